//! Any text, as a value with variables: no panic, no hang, no value in an error, and no number that is respelt.

#![no_main]

use libfuzzer_sys::fuzz_target;
use serde_json::json;
use windlass_api::{names::TEMPLATE_ANNOTATION, template::{Template, exact_scalar, fill, variables_in}};
use windlass_engine::Object;

const SECRET: &str = "hunter2-é-hunter2";

fuzz_target!(|text: &str| {
    let object = Object(json!({
        "apiVersion": "v1",
        "kind": "Widget",
        "metadata": {"name": "a", "annotations": {TEMPLATE_ANNOTATION: "true", "a": text}},
        "spec": {"replicas": text},
    }));
    let variables = [("S", SECRET), ("N", "3"), ("E", ""), ("G", "*[a-")];
    let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned()));
    variables_in(&object);
    assert_eq!(Template::parse_keeping_dollars(text).is_ok(), Template::parse(text).is_ok());
    assert!(exact_scalar(text).is_none_or(|it| it.to_string() == text));
    match fill(&object, &variables.into(), text.len() % 2 == 0) {
        Ok(filled) => assert_eq!(filled.id(), object.id()),
        Err(error) => assert!(text.contains(SECRET) || !error.to_string().contains(SECRET)),
    }
});
