//! Writes JSON values as HCL literals. Strings are escaped so that none is evaluated as a template.

use serde_json::Value;

pub fn value(value: &Value) -> String {
    match value {
        Value::String(text) => string(text),
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(self::value).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Object(members) => {
            let member = |(key, it): (&String, _)| format!("{} = {}", string(key), self::value(it));
            let members: Vec<_> = members.iter().map(member).collect();
            format!("{{{}}}", members.join(", "))
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

pub fn string(text: &str) -> String {
    let mut quoted = String::from('"');
    for char in text.chars() {
        match char {
            '"' | '\\' => quoted.extend(['\\', char]),
            '\n' => quoted.push_str("\\n"),
            // Doubling the sign, HCL's own escape, is ambiguous in a run of them.
            _ if matches!(char, '$' | '%') || char.is_control() => {
                quoted.push_str(&format!("\\u{:04x}", u32::from(char)));
            }
            _ => quoted.push(char),
        }
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_string_cannot_become_a_template() {
        for (value, expected) in [
            (json!("a\"b\\\n\t"), r#""a\"b\\\n\u0009""#),
            (json!("${x}%{y}"), r#""\u0024{x}\u0025{y}""#),
            (json!([1, -2.5, true, null]), "[1, -2.5, true, null]"),
            (
                json!({"for": {"${k}": []}}),
                r#"{"for" = {"\u0024{k}" = []}}"#,
            ),
        ] {
            assert_eq!(super::value(&value), expected);
        }
    }
}
