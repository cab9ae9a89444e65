//! Secrets: their one canonical form, and keeping their values out of messages.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;
use windlass_external::redact::{self, Matching};

use crate::{Error, Object, kinds, object::entries};

/// What stands in for a Secret's value. It is not base64, so no server accepts it as one.
pub const HIDDEN: &str = "<hidden>";

/// A Secret that the server would refuse. It names the key, never the value.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{field} {problem}")]
pub struct MalformedSecret {
    field: String,
    problem: &'static str,
}

/// Checks a Secret's values and folds `stringData` into `data`. Other kinds pass untouched.
///
/// The server tracks no owner for what `stringData` writes, so it could never remove such a key.
pub fn normalize(object: &mut Object) -> Result<(), MalformedSecret> {
    if !object.is(&kinds::SECRET) {
        return Ok(());
    }
    let mut data = values(object, "data")?;
    if let Some((key, _)) = data.iter().find(|(_, value)| decode(value).is_none()) {
        return Err(MalformedSecret {
            field: format!("data.{key}"),
            problem: "is not base64",
        });
    }
    let plain = values(object, "stringData")?.into_iter();
    data.extend(plain.map(|(key, value)| (key, STANDARD.encode(value))));
    object.remove(&["stringData"]);
    for (key, value) in data {
        object.set(&["data", &key], value);
    }
    Ok(())
}

fn values(object: &Object, section: &str) -> Result<Vec<(String, String)>, MalformedSecret> {
    let entry = |(key, value): (&String, &Value)| match value {
        Value::String(text) => Ok((key.clone(), text.clone())),
        Value::Null => Ok((key.clone(), String::new())),
        _ => Err(MalformedSecret {
            field: format!("{section}.{key}"),
            problem: "must be a string; put it in quotes",
        }),
    };
    match &object.0[section] {
        Value::Null => Ok(Vec::new()),
        Value::Object(map) => map.iter().map(entry).collect(),
        _ => Err(MalformedSecret {
            field: section.to_owned(),
            problem: "must be a map",
        }),
    }
}

/// Decodes a value of `data`. Like the server, it passes over line breaks.
pub fn decode(value: &str) -> Option<Vec<u8>> {
    STANDARD.decode(value.replace(['\r', '\n'], "")).ok()
}

/// Replaces a Secret's values with [`HIDDEN`]. Other kinds pass untouched.
pub fn hide(object: &mut Object) {
    if !object.is(&kinds::SECRET) {
        return;
    }
    // A misspelt field, or another tool's copy of the object, can hold the values too.
    let is_copy = |text: &str| text.contains("\"data\"") || text.contains("\"stringData\"");
    if let Some(Value::Object(annotations)) = object.0.pointer_mut("/metadata/annotations") {
        annotations.retain(|_, value| !value.as_str().is_some_and(is_copy));
    }
    let known = [
        "apiVersion",
        "kind",
        "metadata",
        "type",
        "immutable",
        "data",
        "stringData",
    ];
    let fields = object.0.as_object_mut().into_iter().flatten();
    for (_, value) in fields.filter(|(key, _)| !known.contains(&key.as_str())) {
        *value = HIDDEN.into();
    }
    for section in ["data", "stringData"] {
        if let Some(Value::Object(map)) = object.remove(&[section]) {
            map.keys()
                .for_each(|key| object.set(&["data", key], HIDDEN));
        }
    }
}

/// Removes secret values from text that a server wrote, which may quote any part of a request.
#[derive(Clone)]
pub struct Redactor(redact::Redactor);

impl Default for Redactor {
    fn default() -> Self {
        Self(redact::Redactor::new(HIDDEN, Matching::Fragments))
    }
}

impl Redactor {
    /// One that knows the values of a Secret in canonical form.
    pub fn of_secret(object: &Object) -> Self {
        let mut redactor = Self::default();
        redactor.learn_secret(object);
        redactor
    }

    /// The error, without secret text in the server's words.
    pub fn redact_error(&self, mut error: Error) -> Error {
        if let Error::Refused(status) = &mut error {
            status.message = self.redact(&status.message);
        }
        error
    }

    /// Learns the values of a Secret in canonical form. Other kinds teach nothing.
    pub fn learn_secret(&mut self, object: &Object) {
        let data = entries(&object.0["data"]).filter(|_| object.is(&kinds::SECRET));
        for value in data.filter_map(|(_, value)| value.as_str()) {
            self.learn(&decode(value).unwrap_or_else(|| value.into()));
        }
    }

    /// Learns one value, in each way that a Go program would print it.
    pub fn learn(&mut self, value: &[u8]) {
        self.0.insert_encodings(value);
    }

    /// The message, with each run of secret text replaced by [`HIDDEN`].
    pub fn redact(&self, message: &str) -> String {
        self.0.redact(message)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secret(mut body: Value) -> Object {
        body["apiVersion"] = "v1".into();
        body["kind"] = "Secret".into();
        Object(body)
    }

    #[test]
    fn string_data_wins_over_data() {
        let mut object =
            secret(json!({"data": {"a": "b2xk", "b": "Yg=="}, "stringData": {"a": "new"}}));
        normalize(&mut object).unwrap();
        assert_eq!(object, secret(json!({"data": {"a": "bmV3", "b": "Yg=="}})));
    }

    #[test]
    fn a_bad_value_is_named_by_key_alone() {
        for (body, message) in [
            (
                json!({"stringData": {"pin": 4711}}),
                "stringData.pin must be a string; put it in quotes",
            ),
            (
                json!({"data": {"token": "hunter2!"}}),
                "data.token is not base64",
            ),
            (json!({"data": ["hunter2"]}), "data must be a map"),
        ] {
            assert_eq!(
                normalize(&mut secret(body)).unwrap_err().to_string(),
                message
            );
        }
    }

    #[test]
    fn every_spelling_and_any_long_part_is_hidden() {
        let mut redactor = Redactor::default();
        redactor.learn(b"correct horse\nbattery");
        redactor.learn(b"pin");
        for (message, redacted) in [
            (r"got correct horse\nbattery.", "got <hidden>."),
            ("got Y29ycmVjdCBob3Jz...", "got <hidden>..."),
            ("got [112 105 110]", "got [<hidden>]"),
            ("spinning on 'pin'", "spinning on '<hidden>'"),
        ] {
            assert_eq!(redactor.redact(message), redacted);
        }
    }
}
