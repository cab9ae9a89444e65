//! Any text, as a string with expressions and as a condition: no panic, no hang, and no secret let out.

#![no_main]

use std::path::Path;

use libfuzzer_sys::fuzz_target;
use serde_json::json;
use windlass_expr::{Evaluator, Host, Origin, Value};

/// No input makes it without spelling a part of it.
fn token() -> String {
    "hunter2-".repeat(64)
}

struct World {
    is_later: bool,
}

impl Host for World {
    fn variable(&self, name: &str) -> Option<Value> {
        Some(match name {
            "s" => Value::from(token()).secret(),
            "l" => (&json!([3, 1.5, "é", null, [true]])).into(),
            "m" => (&json!({"a": {"b": 1}, "cidr": "10.0.0.0/16"})).into(),
            "o" => "${terraform_output('a', 'b')}".into(),
            "r" => "x${r}".into(),
            _ => return None,
        })
    }

    fn env(&self, name: &str) -> Option<String> {
        (name == "E").then(|| "${l}".to_owned())
    }

    fn file(&self, path: &str, _: Option<&Origin>) -> Result<Option<String>, String> {
        Ok((path == "f").then(|| r#"{"a": "${input}"}"#.to_owned()))
    }

    fn parse_yaml(&self, text: &str) -> Result<Value, String> {
        let parsed: serde_json::Value = serde_json::from_str(text).map_err(|it| it.to_string())?;
        Ok((&parsed).into())
    }

    fn terraform_output(&self, _: &str, key: &str) -> Result<Option<Value>, String> {
        Ok(self.is_later.then(|| key.into()))
    }

    fn secret(&self, _: &str, _: &str, _: &str) -> Result<Option<String>, String> {
        Ok(self.is_later.then(token))
    }
}

fuzz_target!(|text: &str| {
    let (evaluator, world) = (
        Evaluator::default(),
        World {
            is_later: text.len() % 2 == 0,
        },
    );
    let origin = Origin {
        file: Path::new("fuzz").into(),
        line: 1,
        column: 1,
    };
    for text in [text.to_owned(), format!("${{{text}}}")] {
        let string = Value::from(&*text).written_at(origin.clone());
        let _ = (
            evaluator.references(&string),
            evaluator.holds(&string, &world),
        );
        let shown = match evaluator.expand(&string, &world) {
            Ok(value) => value.masked("").to_json().to_string(),
            Err(error) => format!("{:?} {error}", error.position(&text)),
        };
        assert!(!shown.contains(&token()[..24]) || text.contains("hunter2"));
    }
});
