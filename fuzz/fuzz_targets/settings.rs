//! Any text, as each small language of fields and annotations: no panic, and what is printed reads back.

#![no_main]

use std::{fmt::Display, path::Path, str::FromStr};

use libfuzzer_sys::fuzz_target;
use serde_json::{Value, json};
use windlass_autopilot::{
    options::Options,
    signal::{DATA_ANNOTATION, Signal},
    version,
};
use windlass_engine::{GoDuration, Object, apply::FieldPath};
use windlass_sources::{Ref, Source};

fn round_trip<T: FromStr + Display + PartialEq>(text: &str) {
    if let Ok(parsed) = text.parse::<T>() {
        assert!(parsed.to_string().parse::<T>().is_ok_and(|it| it == parsed));
    }
}

fuzz_target!(|text: &str| {
    round_trip::<GoDuration>(text);
    round_trip::<FieldPath>(text);
    let _ = (version::parse(text), version::minor(text));

    let (url, rest) = text.split_once('\n').unwrap_or((text, ""));
    let mut reference = Ref::default();
    let Ref {
        branch,
        tag,
        semver,
        name,
        commit,
    } = &mut reference;
    *[branch, tag, semver, name, commit][text.len() % 5] = rest.to_owned();
    let _ = Source::parse(url, &reference, Path::new("/project"));

    let options = ["window", "health-gates", "drain-selector", "deadline"];
    let mut annotations = Value::from_iter(options.map(|it| (format!("windlass.dev/{it}"), text)));
    annotations["k0sproject.io/autopilot-signal-version"] = "v2".into();
    annotations[DATA_ANNOTATION] = text.into();
    let object = Object(json!({"metadata": {"annotations": annotations}}));
    let _ = (Options::of(Some(&object)), Signal::of(&object));
});
