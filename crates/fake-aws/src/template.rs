//! Parses as much of a template as AWS checks before it starts an operation.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::Fault;

/// A type of one of these services that is not listed is unknown. Other services' are believed.
const KNOWN_TYPES: [(&str, &[&str]); 2] = [
    ("SQS", &["Queue", "QueuePolicy", "QueueInlinePolicy"]),
    (
        "SNS",
        &["Topic", "TopicPolicy", "TopicInlinePolicy", "Subscription"],
    ),
];

/// A parsed CloudFormation template.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Template {
    pub parameters: BTreeMap<String, Parameter>,
    pub resources: BTreeMap<String, Resource>,
    pub transform: Option<Value>,
    #[serde(skip)]
    document: Value,
}

/// One entry of a template's `Parameters`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Parameter {
    r#type: String,
    default: Option<Value>,
    allowed_values: Option<Vec<Value>>,
    no_echo: Value,
}

/// One entry of a template's `Resources`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Resource {
    pub r#type: String,
    pub condition: Option<String>,
    properties: Value,
}

impl Template {
    pub fn parse(body: &str) -> Result<Self, Fault> {
        let malformed = |why: &str| Fault::validation(format!("Template format error: {why}"));
        let mut options = serde_saphyr::Options::default();
        options.local_tags_as_maps = true;
        let document: Value = serde_saphyr::from_str_with_options(body, options)
            .map_err(|_| malformed("YAML not well-formed."))?;
        let template =
            Self::deserialize(&document).map_err(|_| malformed("unsupported structure."))?;
        if template.resources.is_empty() {
            return Err(malformed("At least one Resources member must be defined."));
        }
        let mut resources = template.resources.values();
        if let Some(unknown) = resources.find(|resource| !resource.is_known()) {
            let kind = &unknown.r#type;
            return Err(malformed(&format!("Unrecognized resource types: [{kind}]")));
        }
        Ok(Self {
            document,
            ..template
        })
    }

    /// The given values, and the defaults of the rest.
    pub fn resolve(
        &self,
        mut given: BTreeMap<String, String>,
    ) -> Result<BTreeMap<String, String>, Fault> {
        let refusal = |key, why| Fault::validation(format!("Parameters: [{key}] {why}"));
        if let Some(key) = given.keys().find(|it| !self.parameters.contains_key(*it)) {
            return Err(refusal(key.clone(), "do not exist in the template"));
        }
        for (key, parameter) in &self.parameters {
            let value = given.remove(key).or(parameter.default.as_ref().map(scalar));
            let value = value.ok_or_else(|| refusal(key.clone(), "must have values"))?;
            parameter.check(key, &value)?;
            given.insert(key.clone(), value);
        }
        Ok(given)
    }

    pub fn check_capabilities(&self, granted: &[String]) -> Result<(), Fault> {
        let has = |capability: &str| granted.iter().any(|it| it == capability);
        let resources = self.resources.values();
        let mut iam = resources.filter(|it| it.r#type.starts_with("AWS::IAM::"));
        let missing = if self.transform.is_some() && !has("CAPABILITY_AUTO_EXPAND") {
            "CAPABILITY_AUTO_EXPAND"
        } else if has("CAPABILITY_NAMED_IAM") {
            return Ok(());
        } else if iam.clone().any(Resource::is_named) {
            "CAPABILITY_NAMED_IAM"
        } else if iam.next().is_some() && !has("CAPABILITY_IAM") {
            "CAPABILITY_IAM"
        } else {
            return Ok(());
        };
        let message = format!("Requires capabilities : [{missing}]");
        Err(Fault::new(
            400,
            "InsufficientCapabilitiesException",
            message,
        ))
    }

    /// Whether AWS would see nothing to do. It overlooks descriptions, comments and layout.
    pub fn is_equivalent(&self, other: &Self) -> bool {
        let sections = ["Resources", "Outputs", "Conditions", "Mappings"];
        let is_same = |section: &&str| self.document.get(section) == other.document.get(section);
        self.transform.is_none() && sections.iter().all(is_same)
    }

    /// Whether it imports that export by its literal name.
    pub fn imports(&self, export: &str) -> bool {
        let import = format!("ImportValue\":{}", Value::from(export));
        self.document.to_string().contains(&import)
    }

    pub fn hides(&self, key: &str) -> bool {
        let parameter = self.parameters.get(key);
        parameter.is_some_and(|it| scalar(&it.no_echo) == "true")
    }
}

impl Parameter {
    /// The refusals quote the value, as some of AWS's do.
    fn check(&self, key: &str, value: &str) -> Result<(), Fault> {
        let allows = |allowed: &Vec<Value>| allowed.iter().any(|it| scalar(it) == value);
        let constraint = if !self.allowed_values.as_ref().is_none_or(allows) {
            "must be one of AllowedValues"
        } else if self.r#type == "Number" && value.parse::<f64>().is_err() {
            "must be a number"
        } else {
            return Ok(());
        };
        let message = format!("Parameter '{key}' with value '{value}' {constraint}");
        Err(Fault::validation(message))
    }
}

impl Resource {
    fn is_known(&self) -> bool {
        match self.r#type.split("::").collect::<Vec<_>>()[..] {
            ["Custom", _] => true,
            ["AWS", service, kind] => {
                let known = KNOWN_TYPES.iter().find(|(name, _)| *name == service);
                known.is_none_or(|(_, kinds)| kinds.contains(&kind))
            }
            _ => false,
        }
    }

    fn is_named(&self) -> bool {
        let names = ["RoleName", "UserName", "GroupName", "ManagedPolicyName"];
        names.iter().any(|name| self.properties.get(name).is_some())
    }
}

fn scalar(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOPIC: &str = "Resources: {Topic: {Type: AWS::SNS::Topic}}";

    #[test]
    fn an_import_is_found_in_either_form() {
        for value in ["!ImportValue vpc", "{'Fn::ImportValue': vpc}"] {
            let body = format!("{TOPIC}\nOutputs:\n  Vpc:\n    Value: {value}");
            let template = Template::parse(&body).unwrap();
            assert!(template.imports("vpc") && !template.imports("vp"));
        }
    }

    #[test]
    fn a_description_is_no_change_unless_there_is_a_transform() {
        let with = |line| Template::parse(&format!("{TOPIC}\n{line}")).unwrap();
        assert!(with("Description: new").is_equivalent(&with("")));
        assert!(!with("Transform: Macro").is_equivalent(&with("Transform: Macro")));
    }
}
