//! What is known of a field's type from its place alone, without a schema.

use serde_json::Value;
use windlass_engine::{Object, kinds, order::backing};

use super::scalar::{exact_scalar, may_be_typed, unquoted};

/// A place in an object, as far as substitution cares. The items of a list share its slot.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    place: Place,
    built_in: bool,
    /// The fields of its spec that a domain knows to hold only strings.
    text_fields: &'static [&'static str],
}

/// The kinds of field that substitution treats differently.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    /// Only a ConfigMap or a Secret has a field that is in base64.
    Top {
        base64_field: Option<&'static str>,
    },
    Metadata,
    Spec,
    Identity,
    Env,
    Base64,
    Text,
    /// It holds a string, unless a schema says otherwise.
    LikelyText,
    Other,
}

/// The result of filling in one string.
#[derive(Debug)]
pub struct Filled {
    /// Its value, unless a schema says otherwise.
    pub value: Value,
    /// Its text, if a schema could make another value of that.
    pub untyped: Option<String>,
}

impl Filled {
    pub(super) fn string(text: String) -> Self {
        Self {
            value: Value::String(text),
            untyped: None,
        }
    }
}

impl Slot {
    /// The top of `object`.
    pub fn of(object: &Object) -> Self {
        let base64_field = match object.kind_parts() {
            ("", "Secret") => Some("data"),
            ("", "ConfigMap") => Some("binaryData"),
            _ => None,
        };
        Self {
            place: Place::Top { base64_field },
            built_in: kinds::is_built_in(object.kind_parts().0),
            text_fields: backing::of(object).map_or(&[], |it| it.text_fields()),
        }
    }

    /// The slot under `key`.
    pub fn child(self, key: &str) -> Self {
        let place = match (self.place, key) {
            (Place::Base64 | Place::Text | Place::LikelyText, _) => self.place,
            (Place::Top { .. }, "apiVersion" | "kind")
            | (Place::Metadata, "name" | "namespace") => Place::Identity,
            (Place::Top { .. }, "metadata") => Place::Metadata,
            (Place::Top { .. }, "spec") => Place::Spec,
            (Place::Top { base64_field }, _) if base64_field == Some(key) => Place::Base64,
            (Place::Top { base64_field }, "data" | "stringData") if base64_field.is_some() => {
                Place::Text
            }
            (Place::Metadata, "labels" | "annotations") => Place::Text,
            (Place::Spec, _) if self.text_fields.contains(&key) => Place::Text,
            (Place::Env, "value") | (_, "labels" | "annotations" | "matchLabels") => {
                Place::LikelyText
            }
            // A server may have fields and kinds that are newer than the built-in schemas.
            (_, "args" | "command" | "nodeSelector" | "selector") if self.built_in => {
                Place::LikelyText
            }
            (_, "env") if self.built_in => Place::Env,
            _ => Place::Other,
        };
        Self { place, ..self }
    }

    /// Whether it is `apiVersion`, `kind`, the name or the namespace.
    pub fn is_identity(self) -> bool {
        self.place == Place::Identity
    }

    /// Whether a filled string stays a string here when no schema knows the field.
    pub fn is_text(self) -> bool {
        self.is_always_text() || self.place == Place::LikelyText
    }

    pub(super) fn is_always_text(self) -> bool {
        matches!(self.place, Place::Identity | Place::Base64 | Place::Text)
    }

    /// Reads the result of a template that stood without quotes.
    pub(super) fn read(self, text: String) -> Filled {
        let inner = unquoted(&text);
        if self.place == Place::Base64 {
            // The line breaks of wrapped base64 are no part of the value that it encodes.
            return Filled::string(inner.unwrap_or(text).replace('\n', ""));
        }
        if inner.is_some() || self.is_always_text() || !may_be_typed(&text) {
            return Filled::string(inner.unwrap_or(text));
        }
        let typed = exact_scalar(&text).filter(|_| !self.is_text());
        Filled {
            value: typed.unwrap_or_else(|| Value::String(text.clone())),
            untyped: Some(text),
        }
    }
}
