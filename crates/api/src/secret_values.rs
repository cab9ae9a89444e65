//! Finds and hides the values of Secrets in objects that are not Secrets.

use std::collections::{BTreeSet, HashSet};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;
use windlass_engine::{
    Object, kinds,
    secret::{HIDDEN, decode},
};
use windlass_external::redact::{Matching, Redactor};

use crate::template::{Template, is_template};

/// A set of secret texts that can all be searched for at once.
#[derive(Clone)]
pub struct SecretValues(Redactor);

impl Default for SecretValues {
    fn default() -> Self {
        Self::from_iter([])
    }
}

impl FromIterator<String> for SecretValues {
    fn from_iter<I: IntoIterator<Item = String>>(values: I) -> Self {
        let mut redactor = Redactor::new(HIDDEN, Matching::Words);
        let values = values.into_iter().filter(|it| !it.trim().is_empty());
        values.for_each(|it| redactor.insert(&it));
        Self(redactor)
    }
}

impl SecretValues {
    /// Those that an object holds outside its name, namespace and kind. A Secret or a CRD holds none.
    pub fn found_in(&self, object: &Object) -> BTreeSet<&str> {
        let mut found = BTreeSet::new();
        if !self.0.is_empty() && !object.is(&kinds::SECRET) && !object.is(&kinds::CRD) {
            content(&mut object.clone()).for_each(|part| {
                each_scalar(part, &mut |it| found.extend(self.held_by(it)));
            });
        }
        found
    }

    /// Replaces them with [`HIDDEN`] outside the object's name, namespace and kind.
    pub fn hide_in_object(&self, object: &mut Object) {
        if !object.is(&kinds::CRD) {
            content(object).for_each(|part| self.hide_in(part));
        }
    }

    /// Replaces them with [`HIDDEN`] in every string and number.
    pub fn hide_in(&self, value: &mut Value) {
        each_scalar(value, &mut |it| match it {
            Value::String(text) => *text = self.hidden(text),
            _ if self.held_by(it).is_empty() => {}
            _ => *it = HIDDEN.into(),
        });
    }

    /// The text, with [`HIDDEN`] for each of them.
    pub fn hidden(&self, text: &str) -> String {
        self.0.redact(text)
    }

    fn held_by(&self, scalar: &Value) -> Vec<&str> {
        let places = match scalar {
            Value::String(text) => self.0.find(text),
            number => self.0.find(&number.to_string()),
        };
        places.into_iter().map(|it| it.1).collect()
    }
}

/// The parts of an object that do not identify it.
fn content(object: &mut Object) -> impl Iterator<Item = &mut Value> {
    let fields = object.0.as_object_mut().into_iter().flatten();
    fields.flat_map(|(key, value)| match (key.as_str(), value) {
        ("apiVersion" | "kind", _) => Vec::new(),
        ("metadata", Value::Object(metadata)) => metadata
            .iter_mut()
            .filter(|it| it.0 != "name" && it.0 != "namespace")
            .map(|it| it.1)
            .collect(),
        (_, value) => vec![value],
    })
}

fn each_scalar(value: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|it| each_scalar(it, visit)),
        Value::Object(map) => map.values_mut().for_each(|it| each_scalar(it, visit)),
        Value::String(_) | Value::Number(_) => visit(value),
        Value::Null | Value::Bool(_) => {}
    }
}

/// The words that cannot be kept secret, because objects are named with them.
#[derive(Default)]
pub struct PublicWords(HashSet<String>);

impl PublicWords {
    /// Those in the names and namespaces of these objects, and the two booleans.
    pub fn of<'a>(objects: impl Iterator<Item = &'a Object>) -> Self {
        let names: HashSet<&str> = objects.flat_map(|it| [it.name(), it.namespace()]).collect();
        let words = names
            .into_iter()
            .flat_map(|name| name.split(['-', '.', ':']).chain([name]));
        Self(words.chain(["true", "false"]).map(str::to_owned).collect())
    }

    /// The other values of a Secret, each plain and in base64. Other kinds have none.
    pub fn secrets_of(&self, object: &Object) -> Vec<String> {
        let section = |name: &str| {
            let map = object.0[name].as_object();
            let map = map.filter(|_| object.is(&kinds::SECRET));
            map.into_iter().flatten().filter_map(|it| it.1.as_str())
        };
        let is_open = |text: &&str| {
            is_template(object) && Template::parse(text).is_ok_and(|it| !it.variables().is_empty())
        };
        let plain = section("stringData").filter(|it| !is_open(it));
        let encoded = section("data").filter_map(decode);
        let values = plain.map(Vec::from).chain(encoded);
        let spellings = |value: Vec<u8>| {
            let plain = String::from_utf8_lossy(value.trim_ascii()).into_owned();
            (!plain.is_empty() && !self.0.contains(&plain))
                .then(|| [STANDARD.encode(&value), plain])
        };
        values.filter_map(spellings).flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of(values: &[&str]) -> SecretValues {
        values.iter().map(|it| (*it).to_owned()).collect()
    }

    #[test]
    fn a_short_value_counts_as_a_word_and_a_long_one_anywhere() {
        // Longer than the part of a value that is indexed.
        let long = "é".repeat(128);
        let values = of(&["pin", "correct-horse", "horse-battery", &long, " "]);
        for (text, hidden) in [
            ("pg://u:pin@h spinning", "pg://u:<hidden>@h spinning"),
            ("xcorrect-horse-batteryx", "x<hidden>x"),
            (&format!("a{long}b"), "a<hidden>b"),
            (&long[2..], &long[2..]),
        ] {
            assert_eq!(values.hidden(text), hidden);
        }
    }

    #[test]
    fn an_object_keeps_its_identity() {
        let mut object = Object(json!({
            "kind": "Widget",
            "metadata": {"name": "pin", "labels": {"a": "pin"}},
            "spec": [4711, 47110],
        }));
        let values = of(&["pin", "4711", "Widget"]);
        assert_eq!(values.found_in(&object), ["4711", "pin"].into());
        values.hide_in_object(&mut object);
        let metadata = json!({"name": "pin", "labels": {"a": HIDDEN}});
        assert_eq!(
            object.0,
            json!({"kind": "Widget", "metadata": metadata, "spec": [HIDDEN, 47110]})
        );
    }

    #[test]
    fn a_name_is_no_secret() {
        let secret = Object(json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "shop-login"},
            "stringData": {"user": "shop", "tls": "true", "password": "pw"},
        }));
        let public = PublicWords::of([&secret].into_iter());
        assert_eq!(public.secrets_of(&secret), ["cHc=", "pw"]);
    }
}
