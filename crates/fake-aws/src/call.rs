//! One call of AWS's query protocol.

use std::{collections::BTreeMap, fmt, time::Instant};

use http::{HeaderMap, header::AUTHORIZATION};

/// A call, as the log and the interceptors see it.
#[derive(Clone, Debug)]
pub struct Call {
    /// Such as `CreateStack`. Empty for a service that speaks another protocol.
    pub action: String,
    /// The name of the stack that it is about, however the call points at it. Empty if none.
    pub stack: String,
    /// As signed, such as `cloudformation` or `sts`.
    pub service: String,
    /// As signed.
    pub region: String,
    /// As signed.
    pub access_key: String,
    /// The form, with such keys as `StackName` and `Tags.member.1.Key`.
    pub fields: BTreeMap<String, String>,
    /// When it arrived.
    pub time: Instant,
    /// The code of the error that it was answered with.
    pub error: Option<String>,
}

impl Call {
    pub(crate) fn parse(headers: &HeaderMap, body: &[u8]) -> Self {
        let signature = headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok());
        let scope = signature.and_then(|it| it.split_once("Credential="));
        let scope: Vec<&str> = scope.map_or("", |(_, it)| it).split('/').collect();
        let part = |index: usize| scope.get(index).copied().unwrap_or_default();
        let fields = form_urlencoded::parse(body).into_owned().collect();
        Self {
            service: part(3).into(),
            access_key: part(0).into(),
            ..Self::new(part(2), fields)
        }
    }

    pub(crate) fn new(region: &str, fields: BTreeMap<String, String>) -> Self {
        let pointers = ["StackName", "ChangeSetName", "StackDriftDetectionId"];
        let pointer = pointers.iter().find_map(|key| fields.get(*key));
        // The ID of a stack, and the proxy's of a change set or a detection, have the name second.
        let name = pointer.map_or("", |it| it.split('/').nth(1).unwrap_or(it));
        Self {
            action: fields.get("Action").cloned().unwrap_or_default(),
            stack: name.into(),
            service: "cloudformation".into(),
            region: region.into(),
            access_key: String::new(),
            fields,
            time: Instant::now(),
            error: None,
        }
    }

    /// Whether it changes a stack or a change set. Starting a drift detection does not.
    pub fn is_write(&self) -> bool {
        let verbs = [
            "Create", "Update", "Delete", "Execute", "Continue", "Cancel", "Rollback",
        ];
        verbs.iter().any(|verb| self.action.starts_with(verb))
    }

    /// One field of the form.
    pub fn field(&self, key: &str) -> Option<&str> {
        self.fields.get(key).map(String::as_str)
    }

    /// Whether the field is `true`.
    pub fn is_set(&self, key: &str) -> bool {
        self.field(key) == Some("true")
    }

    /// A list of strings. An empty list that was sent is not `None`.
    pub fn list(&self, key: &str) -> Option<Vec<String>> {
        let members = self.column(key, "");
        (!members.is_empty() || self.fields.contains_key(key)).then_some(members)
    }

    /// One field, with its leading dot, of each member of a list.
    pub(crate) fn column(&self, list: &str, field: &str) -> Vec<String> {
        let member = |index| self.fields.get(&format!("{list}.member.{index}{field}"));
        (1..).map_while(member).cloned().collect()
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let error = self.error.as_deref().unwrap_or_default();
        write!(f, "{} {} {error}", self.action, self.stack)
    }
}
