use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::*;

const VALUES: [(&str, &str); 8] = [
    ("host", "db.eu.example"),
    ("dir", "/srv/app/logs"),
    ("Word", "Éclair Box"),
    ("empty", ""),
    ("n", "3"),
    ("flag", "true"),
    ("quote", "\""),
    ("lines", "a\nb\n"),
];

fn lookup(name: &str) -> Option<&'static str> {
    let found = VALUES.iter().find(|(key, _)| *key == name);
    found.map(|(_, value)| *value)
}

fn expand(text: &str) -> Result<String, FillError> {
    Template::parse(text)?.expand(&lookup)
}

fn filled(body: Value, unset_is_empty: bool) -> Result<Value, FillError> {
    let mut object = Object(body);
    object.set_annotation(TEMPLATE_ANNOTATION, "true");
    let variables = VALUES.map(|(key, value)| (key.to_owned(), value.to_owned()));
    fill(&object, &variables.into(), unset_is_empty).map(|object| object.0)
}

#[test]
fn every_form_expands() {
    for (template, expected) in [
        ("at ${host}:${n}", "at db.eu.example:3"),
        ("$host $ $(x) \\${n}", "$host $ $(x) \\3"),
        ("$${host} $$ $$${n}", "${host} $ $3"),
        ("${lines}", "a\nb\n"),
        ("${no:-a} ${no:=b} ${no=c} ${empty:-d} ${n:-e}", "a b c d 3"),
        ("${no:-<${no:-${n}}>}${no:-}", "<3>"),
        ("${#host}", "13"),
        ("${host:3} ${host:3:2} ${host:40}.", "eu.example eu ."),
        ("${host:${n}:40} ${host:x}", "eu.example db.eu.example"),
        ("${host^} ${host^^}", "Db.eu.example DB.EU.EXAMPLE"),
        ("${Word,} ${Word,,}${empty^}", "éclair Box éclair box"),
        ("${host#*.} ${host##*.}", "eu.example example"),
        ("${host%.*} ${host%%.*}", "db.eu db"),
        (
            "${dir##*/} ${dir%/*} ${dir#/???}",
            "logs /srv/app /app/logs",
        ),
        (
            "${host#[a-d][^a].} ${host%[a-e]}",
            "eu.example db.eu.exampl",
        ),
        ("${host#[} ${host#x*}", "db.eu.example db.eu.example"),
        ("${host/./-} ${host//./}", "db-eu.example dbeuexample"),
        ("${host/#db/x} ${host/%example/x}", "x.eu.example db.eu.x"),
        ("${dir//\\//_}", "_srv_app_logs"),
    ] {
        assert_eq!(expand(template).as_deref(), Ok(expected), "{template}");
    }
}

#[test]
fn only_a_single_line_loses_its_line_ending() {
    for (value, expected) in [
        ("a\n", "a"),
        ("a\r\n", "a"),
        ("a\n\n", "a"),
        ("a ", "a "),
        ("a\nb", "a\nb"),
        ("a\r\nb\r\n", "a\r\nb\r\n"),
    ] {
        assert_eq!(without_line_ending(value), expected);
    }
}

#[test]
fn a_script_keeps_the_dollars_that_escape_no_brace() {
    let template = Template::parse_keeping_dollars("$$ $$$ a$$b $${n} $$${n} ${n}$$").unwrap();
    assert_eq!(template.expand(&lookup).unwrap(), "$$ $$$ a$$b ${n} $3 3$$");
}

#[test]
fn mistakes_are_told_apart_and_quote_nothing() {
    for template in ["${no}", "${#no}", "${no^^}", "${empty:-${no}}"] {
        assert_eq!(expand(template), Err(FillError::Unset("no".into())));
    }
    for template in ["${", "${}", "${hunter2", "${hunter2[0]}", "${n/hunter2}"] {
        let error = expand(template).unwrap_err();
        assert!(matches!(error, FillError::Malformed(_)), "{template}");
        assert!(!error.to_string().contains("hunter2"));
    }
}

#[test]
fn a_pseudo_parameter_of_cloudformation_is_never_taken_for_a_variable() {
    for template in ["${AWS::Region}", "${host::Region}", "${Queue.Arn}"] {
        let error = expand(template).unwrap_err();
        assert!(matches!(error, FillError::Malformed(_)), "{template}");
        assert_eq!(expand(&format!("${template}")).as_deref(), Ok(template));
    }
}

#[test]
fn limits_stop_nesting_and_growth() {
    let nested = |open: &str, depth| open.repeat(depth) + "x" + &"}".repeat(depth);
    assert_eq!(expand(&nested("${no:-", 256)).as_deref(), Ok("x"));
    assert_eq!(expand(&nested("${no:-", 257)), Err(FillError::TooDeep));
    assert_eq!(expand(&nested("${host//e/", 60)), Err(FillError::TooLong));
    assert_eq!(expand(&"${n}$$".repeat(100_000)).unwrap().len(), 200_000);
}

#[test]
fn a_result_is_read_again_unless_it_is_quoted() {
    for (template, expected) in [
        ("${n}", json!(3)),
        ("${n}.5", json!(3.5)),
        ("${flag}", json!(true)),
        ("${empty}", json!("")),
        ("${quote}${lines}${quote}", json!("a\nb\n")),
        ("${n}Gi", json!("3Gi")),
        ("${quote}${n}${quote}", json!("3")),
        ("${no:='7'}", json!("7")),
        ("\"${n}\"", json!("\"3\"")),
        ("${n}\n", json!("3\n")),
        ("${no:-[1]}", json!("[1]")),
        ("3", json!("3")),
    ] {
        let object = filled(json!({"spec": {"x": [template]}}), false).unwrap();
        assert_eq!(object["spec"]["x"][0], expected, "{template}");
    }
}

#[test]
fn identity_keys_and_text_keep_their_shape() {
    let with = |n: &str| {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"${n}": n},
            "metadata": {"name": "${name}", "labels": {"a": n}},
            "spec": {"env": [{"value": n}], "args": [n]}})
    };
    assert_eq!(filled(with("${n}"), false), Ok(with("3")));
    assert_eq!(filled(with("${no}"), true), Ok(with("")));

    let mut object = Object(with("${a:-${b}} $${c}"));
    assert!(variables_in(&object).is_empty());
    assert_eq!(fill(&object, &BTreeMap::new(), false), Ok(object.clone()));
    object.set_annotation(TEMPLATE_ANNOTATION, "true");
    assert_eq!(Vec::from_iter(variables_in(&object)), ["a", "b"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn escaped_text_comes_back_exactly(text in "[${}\\\\a1é\"' \n]{0,12}") {
        prop_assert_eq!(&filled(json!({"x": escape(&text)}), false).unwrap()["x"], &json!(text));
    }

    #[test]
    fn narrowing_changes_no_result(
        text in r"(\$\{(n|quote|Word|empty)([:#%/^,=][-1*/é\[\]]{0,3})?\}|[$ {1]){0,4}\$\{n\}(\$\{quote\})?",
    ) {
        if let Ok(template) = Template::parse(&text) {
            let narrowed = template.narrow(&|name| name == "n", &lookup).unwrap();
            prop_assume!(template.variables().contains("n"));
            prop_assert_eq!(filled(json!({"x": narrowed}), false), filled(json!({"x": text}), false));
        }
    }
}
