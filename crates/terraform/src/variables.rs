//! Splits a component's inputs between a variable file and the environment.

use serde_json::Value;

use crate::{Input, Inputs, environment::Variables, interface::Interface, literal};

/// Inputs cannot set these; a module relies on them to find its own context.
const RESERVED: [&str; 3] = ["context_id", "context_path", "os_type"];

/// A component's inputs, as the text of a variable file and as environment variables.
#[derive(Default)]
pub struct SplitInputs {
    pub file: String,
    pub environment: Variables,
}

pub fn split(inputs: &Inputs, interface: &Interface) -> SplitInputs {
    let mut split = SplitInputs::default();
    // Only declared names are used, which are known to be identifiers.
    for (name, attributes) in &interface.variables {
        let Some(input) = inputs.get(name) else {
            continue;
        };
        // As in Windsor, an empty string counts as a value only if it was deferred.
        let is_unset = input.value.is_null() || (input.value == "" && !input.deferred);
        if is_unset || RESERVED.contains(&&**name) {
            continue;
        }
        if input.deferred || input.sensitive || interface.is_sensitive(name) {
            let text = for_environment(&input.value, attributes.get("type"));
            split.environment.insert(format!("TF_VAR_{name}"), text);
        } else {
            split.file += &format!("{name} = {}\n", literal::value(&input.value));
        }
    }
    split
}

/// The inputs that have a value and no variable. Windsor runs on with those, so they cannot be refused.
pub fn undeclared<'a>(inputs: &'a Inputs, interface: &Interface) -> Vec<&'a String> {
    let has_value = |it: &Input| !it.value.is_null() && it.value != "";
    let names = inputs.iter().filter(|it| has_value(it.1)).map(|it| it.0);
    Vec::from_iter(names.filter(|it| !interface.variables.contains_key(*it)))
}

/// The text of a `TF_VAR_` variable. Terraform takes it literally if the variable's type is primitive or missing,
/// and parses it as HCL otherwise.
fn for_environment(value: &Value, declared: Option<&String>) -> String {
    let declared = declared.map_or("string", String::as_str);
    match (declared, value) {
        ("string" | "number" | "bool", Value::String(text)) => text.clone(),
        ("string" | "number" | "bool", other) => other.to_string(),
        // Windsor lets JSON text stand for a collection.
        (_, Value::String(text)) if declared != "any" => {
            literal::value(&serde_json::from_str(text).unwrap_or_else(|_| value.clone()))
        }
        _ => literal::value(value),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_input_goes_to_the_file_or_the_environment_or_is_dropped() {
        for (declared, value, deferred, sensitive, file, environment) in [
            ("", json!([1]), false, false, "v = [1]\n", None),
            ("", json!(""), false, false, "", None),
            ("", json!(""), true, false, "", Some("")),
            ("", json!(null), true, false, "", None),
            ("", json!("${a}"), true, false, "", Some("${a}")),
            ("", json!("s"), false, true, "", Some("s")),
            ("sensitive = true", json!("s"), false, false, "", Some("s")),
            (
                "type = string",
                json!({"a": 1}),
                true,
                false,
                "",
                Some(r#"{"a":1}"#),
            ),
            (
                "type = any",
                json!("1 + 1"),
                true,
                false,
                "",
                Some(r#""1 + 1""#),
            ),
            (
                "type = list(any)",
                json!("[1,2]"),
                true,
                false,
                "",
                Some("[1, 2]"),
            ),
            (
                "type = list(any)",
                json!(["$"]),
                true,
                false,
                "",
                Some(r#"["\u0024"]"#),
            ),
        ] {
            let mut interface = Interface::default();
            let text = format!("variable v {{\n{declared}\n}}\nvariable os_type {{}}");
            interface.add_hcl(&text).unwrap();
            let input = Input {
                value,
                deferred,
                sensitive,
            };
            let inputs = ["v", "os_type", "un\ndeclared"].map(|it| (it.to_owned(), input.clone()));
            let split = split(&inputs.into(), &interface);
            assert_eq!(split.file, file);
            assert_eq!(
                Vec::from_iter(split.environment.values()),
                Vec::from_iter(environment)
            );
        }
    }
}
