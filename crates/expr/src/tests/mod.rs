//! A host for the tests.

mod generated;
mod language;
mod limits;
mod templates;

use serde_json::json;

use crate::{Error, Evaluator, Host, Origin, Value};

const TOKEN: &str = "hunter2";

/// A host with fixed variables, files, outputs and secrets.
struct TestHost {
    /// Terraform has run, and secrets may be read.
    is_later: bool,
}

impl Host for TestHost {
    fn variable(&self, name: &str) -> Option<Value> {
        let all = json!({
            "cluster": {"driver": "talos", "nodes": {"b": {"ip": "10.0.0.2"}, "a": {"ip": "10.0.0.1"}}},
            "numbers": [3, 1, 2],
            "lines": "one\n\ntwo",
            "indirect": "${cluster.driver}",
            "endpoint": "${terraform_output('net', 'host')}:443",
            "itself": "x${itself}",
        });
        let login = [
            ("user".into(), "ada".into()),
            ("token".into(), Value::from(TOKEN).secret()),
        ];
        match name {
            "login" => Some(crate::Map::from(login).into()),
            _ => all.get(name).map(Value::from),
        }
    }

    fn env(&self, name: &str) -> Option<String> {
        (name == "SET").then(|| "${not code}".to_owned())
    }

    fn file(&self, path: &str, _: Option<&Origin>) -> Result<Option<String>, String> {
        Ok((path == "a.yaml").then(|| r#"[{"name": "${input.name}"}]"#.to_owned()))
    }

    /// JSON is enough here.
    fn parse_yaml(&self, text: &str) -> Result<Value, String> {
        Ok(serde_json::from_str(text).map_or(text.into(), |it: serde_json::Value| (&it).into()))
    }

    fn terraform_output(&self, _: &str, key: &str) -> Result<Option<Value>, String> {
        let outputs = json!({"host": "lb.example", "policy": "${aws:username}"});
        Ok(self.is_later.then(|| (&outputs[key]).into()))
    }

    fn secret(&self, vault: &str, item: &str, field: &str) -> Result<Option<String>, String> {
        Ok(self.is_later.then(|| format!("{vault}/{item}/{field}")))
    }
}

fn expand(value: impl Into<Value>, is_later: bool) -> Result<Value, Error> {
    Evaluator::default().expand(&value.into(), &TestHost { is_later })
}

fn eval(expression: &str) -> Result<Value, Error> {
    expand(format!("${{{expression}}}"), true)
}

#[track_caller]
fn assert_refused(expression: &str, words: &str) {
    let shown = &expression[..expression.floor_char_boundary(80)];
    let message = eval(expression)
        .err()
        .unwrap_or_else(|| panic!("{shown} is accepted"))
        .message;
    assert!(message.contains(words), "{shown}: {message}");
}
