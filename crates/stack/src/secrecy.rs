//! Decides which outputs of a stack are secret, and so are in no status and no ConfigMap.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use windlass_engine::{Object, ObjectId, kinds};

use crate::api::{OutputsTarget, StoreKind};

/// A shorter value turns up by chance inside other words, so it counts only as a whole one.
const SHORTEST_PART: usize = 4;

/// The values of a stack's outputs, by name.
pub(crate) type Outputs = BTreeMap<String, String>;

/// The Secret in which the operator keeps a Stack's secret outputs, for the Stacks that read them.
pub(crate) fn store_of(stack: &Object) -> ObjectId {
    let name = format!("stack-outputs-{}", stack.uid());
    ObjectId::new(kinds::SECRET, stack.namespace(), name)
}

/// The resource version at which a Stack's status says that this Secret holds its secret outputs.
pub(crate) fn recorded_version<'a>(stack: &'a Object, secret: &str) -> Option<&'a str> {
    stack.0["status"]["outputSecrets"][secret].as_str()
}

/// The values of the parameters that came from a Secret, or from another stack's secret outputs.
#[derive(Default)]
pub(crate) struct SecretValues(Vec<String>);

impl SecretValues {
    pub fn add(&mut self, value: &str) {
        // `Fn::Base64` gives the second.
        let spellings = [value.trim().to_owned(), STANDARD.encode(value)];
        self.0
            .extend(spellings.into_iter().filter(|it| !it.is_empty()));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn appear_in(&self, text: &str) -> bool {
        let is_word = |at: usize, length: usize| {
            !text[..at].ends_with(char::is_alphanumeric)
                && !text[at + length..].starts_with(char::is_alphanumeric)
        };
        self.0.iter().any(|value| {
            let mut found = text.match_indices(value.as_str());
            found.any(|(at, _)| value.len() >= SHORTEST_PART || is_word(at, value.len()))
        })
    }
}

/// The filter that separates secret outputs from public ones.
pub(crate) struct OutputFilter<'a> {
    pub target: Option<&'a OutputsTarget>,
    pub values: &'a SecretValues,
    /// While the outputs may hold an earlier secret value, which is not among `values`: those that were public before.
    pub only_public: Option<&'a Outputs>,
}

impl OutputFilter<'_> {
    /// Takes the secret ones out of `outputs`.
    pub fn withhold(&self, outputs: &mut Outputs) -> Outputs {
        let all = std::mem::take(outputs).into_iter();
        let secret;
        (secret, *outputs) = all.partition(|(name, value)| self.is_secret(name, value));
        secret
    }

    fn is_secret(&self, name: &str, value: &str) -> bool {
        let goes_to_secret = self.target.is_some_and(|it| {
            it.kind == StoreKind::Secret
                && (it.keys.is_empty() || it.keys.values().any(|it| it == name))
        });
        let is_unproven =
            (self.only_public).is_some_and(|it| it.get(name).is_none_or(|it| it != value));
        goes_to_secret || is_unproven || self.values.appear_in(value)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_output_is_secret_by_its_target_or_by_its_value() {
        let outputs = json!({"Url": "db://u:hunter2@h", "Coded": "aHVudGVyMg==", "Host": "h-12", "Port": "1"});
        let outputs: Outputs = serde_json::from_value(outputs).unwrap();
        let host = Outputs::from([("Host".into(), "h-12".into()), ("Port".into(), "2".into())]);
        let to = |kind: &str, keys| json!({"kind": kind, "name": "out", "keys": keys});
        for (target, secret, only_public, expected) in [
            (json!(null), "", None, ""),
            (to("ConfigMap", json!({})), "", None, ""),
            (to("Secret", json!({})), "", None, "Coded Host Port Url"),
            (to("Secret", json!({"Host": "Url"})), "", None, "Url"),
            (json!(null), "hunter2", None, "Coded Url"),
            (json!(null), "hunter2\n", None, "Url"),
            (json!(null), "1", None, "Port"),
            (json!(null), "rotated", Some(&host), "Coded Port Url"),
        ] {
            let target: Option<OutputsTarget> = serde_json::from_value(target).unwrap();
            let (mut values, mut public) = (SecretValues::default(), outputs.clone());
            values.add(secret);
            let secrecy = OutputFilter {
                target: target.as_ref(),
                values: &values,
                only_public,
            };
            let withheld = secrecy.withhold(&mut public);
            assert_eq!(public.len() + withheld.len(), outputs.len());
            assert_eq!(Vec::from_iter(withheld.into_keys()).join(" "), expected);
        }
    }
}
