//! The inputs of a create or an update: template, parameters, tags and options.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use windlass_engine::digest::{Key, sha256_hex};

use crate::{
    api::{CAPABILITIES, OnFailure, StackSpec},
    api_group::{CONTROLLED_BY, OWNED_BY},
};

const TEMPLATE_BYTES: usize = 51_200;
/// AWS takes 50, and two are ours.
const TAGS: usize = 48;
const NAME_BYTES: usize = 128;
pub(crate) const ONE_TEMPLATE: &str =
    "exactly one of template, templateUrl and templateFrom must be given";

/// A CloudFormation template, as its text or as its URL.
#[derive(Clone, PartialEq, Serialize)]
pub(crate) enum Template {
    Body(String),
    Url(String),
}

/// All that is sent to AWS, but for the ownership tags. Its JSON is digested: a change of form updates every stack.
///
/// It is not `Debug`, so that no parameter can reach a log.
#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct Inputs {
    pub template: Template,
    pub parameters: BTreeMap<String, String>,
    pub tags: BTreeMap<String, String>,
    pub capabilities: BTreeSet<String>,
    pub role: Option<String>,
    pub topics: Option<Vec<String>>,
    /// The name, region and `onFailure`, which can still change after a create was refused.
    fixed: (String, String, Option<OnFailure>),
}

/// The template and parameters that were read from `templateFrom` and `parametersFrom`.
#[derive(Default)]
pub(crate) struct Referenced {
    pub template: Option<String>,
    pub parameters: BTreeMap<String, String>,
}

impl Inputs {
    /// Checks again what the CRD checks, for an object may be older than the CRD.
    pub fn merge(
        spec: &StackSpec,
        referenced: Referenced,
        default_tags: &BTreeMap<String, String>,
        default_capabilities: &[String],
    ) -> Result<Self, String> {
        let given = |text: &String| Some(text.clone()).filter(|it| !it.is_empty());
        let (body, url) = (given(&spec.template), given(&spec.template_url));
        let template = match (body, url, referenced.template) {
            (Some(body), None, None) | (None, None, Some(body)) => Template::Body(body),
            (None, Some(url), None) => Template::Url(url),
            _ => return Err(ONE_TEMPLATE.into()),
        };
        let (mut parameters, mut tags) = (referenced.parameters, default_tags.clone());
        parameters.extend(spec.parameters.clone());
        tags.extend(spec.tags.clone());
        tags.retain(|key, _| key != CONTROLLED_BY && key != OWNED_BY);
        let capabilities = spec.capabilities.iter().chain(default_capabilities);
        let inputs = Self {
            template,
            parameters,
            tags,
            capabilities: capabilities.cloned().collect(),
            role: given(&spec.role_arn),
            topics: spec.notification_arns.clone(),
            fixed: (
                spec.stack_name.clone(),
                spec.region.clone(),
                spec.on_failure,
            ),
        };
        inputs.violation().map_or(Ok(inputs), Err)
    }

    fn violation(&self) -> Option<String> {
        let mut capabilities = self.capabilities.iter();
        if let Some(unknown) = capabilities.find(|it| !CAPABILITIES.contains(&it.as_str())) {
            return Some(format!(
                "the capability {unknown:?} is none of {}",
                CAPABILITIES.join(", ")
            ));
        }
        Some(match &self.template {
            // AWS would quote all of it before it came to the point.
            Template::Body(body) if body.len() > TEMPLATE_BYTES => format!(
                "the template has {} bytes, and AWS takes {TEMPLATE_BYTES}; put it in S3 and give templateUrl",
                body.len()
            ),
            _ if self.tags.len() > TAGS => format!(
                "there are {} tags, and AWS takes {TAGS} beside the two ownership tags",
                self.tags.len()
            ),
            _ if self.role.as_ref().is_some_and(|it| it.len() < 20) => {
                "roleArn must have 20 characters or more".into()
            }
            _ if self.topics.as_ref().is_some_and(|it| it.len() > 5) => {
                "notificationArns can have 5 topics at most".into()
            }
            _ => return None,
        })
    }

    /// With a key, it tells nothing about a Secret's values.
    pub fn digest(&self, key: Option<&Key>) -> String {
        let bytes = serde_json::to_vec(self).unwrap_or_default();
        match key {
            Some(key) => key.digest(&bytes),
            None => format!("{:.24}", sha256_hex(&bytes)),
        }
    }
}

/// Whether AWS takes it as the name of a stack.
pub(crate) fn is_stack_name(name: &str) -> bool {
    name.len() <= NAME_BYTES
        && name.starts_with(|first: char| first.is_ascii_alphabetic())
        && !name.contains(|it: char| !it.is_ascii_alphanumeric() && it != '-')
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn merged(spec: Value) -> Result<Inputs, String> {
        let pairs =
            |value| BTreeMap::from(["a", "b"].map(|key| (key.to_owned(), String::from(value))));
        let referenced = Referenced {
            template: None,
            parameters: pairs("referenced"),
        };
        let spec = serde_json::from_value(spec).unwrap();
        Inputs::merge(
            &spec,
            referenced,
            &pairs("default"),
            &[CAPABILITIES[0].into()],
        )
    }

    #[test]
    fn the_spec_overrides_defaults_but_not_ownership_and_the_digest_never_changes() {
        let inputs = merged(json!({
            "template": "t", "parameters": {"a": "own"}, "tags": {"a": "own", OWNED_BY: "x"},
            "capabilities": [CAPABILITIES[0]], "notificationArns": [],
        }));
        let inputs = inputs.unwrap();
        let sent = r#"{"template":{"Body":"t"},"parameters":{"a":"own","b":"referenced"},"tags":{"a":"own","b":"default"},"capabilities":["CAPABILITY_IAM"],"role":null,"topics":[],"fixed":["","",null]}"#;
        assert_eq!(serde_json::to_string(&inputs).unwrap(), sent);
        assert_eq!(inputs.digest(None), sha256_hex(sent.as_bytes())[..24]);
        assert_ne!(inputs.digest(None), inputs.digest(Some(&Key::new(b"key"))));
    }

    #[test]
    fn what_the_crd_would_refuse_is_refused() {
        let tags: BTreeMap<_, _> = (0..47).map(|it| (it.to_string(), "")).collect();
        for (spec, cause) in [
            (json!({}), "exactly one"),
            (json!({"template": "t", "templateUrl": "u"}), "exactly one"),
            (json!({"template": "t".repeat(51_201)}), "51201 bytes"),
            (json!({"template": "t", "tags": tags}), "49 tags"),
            (json!({"template": "t", "capabilities": ["ALL"]}), "\"ALL\""),
            (json!({"template": "t", "roleArn": "short"}), "roleArn"),
            (
                json!({"template": "t", "notificationArns": vec!["a"; 6]}),
                "5 topics",
            ),
        ] {
            let refusal = merged(spec).err().unwrap();
            assert!(refusal.contains(cause), "{refusal}");
        }
    }

    #[test]
    fn a_name_is_a_letter_and_then_letters_digits_or_dashes() {
        let names = ["a-1", "a.b", "1a", "", "arn:aws", &"a".repeat(129)];
        assert_eq!(
            names.map(is_stack_name),
            [true, false, false, false, false, false]
        );
    }
}
