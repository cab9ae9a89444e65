//! What identifies a kind and an object, whatever the API version.

use std::{borrow::Cow, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// A kind and its API group. The core group is the empty string.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupKind {
    /// The API group.
    pub group: Cow<'static, str>,
    /// The kind, as manifests spell it.
    pub kind: Cow<'static, str>,
}

impl GroupKind {
    /// A kind that is known at compile time.
    pub const fn known(group: &'static str, kind: &'static str) -> Self {
        Self {
            group: Cow::Borrowed(group),
            kind: Cow::Borrowed(kind),
        }
    }

    /// The kind that a manifest's `apiVersion` and `kind` name.
    pub fn of(api_version: &str, kind: &str) -> Self {
        let (group, _) = split_api_version(api_version);
        Self {
            group: group.to_owned().into(),
            kind: kind.to_owned().into(),
        }
    }

    /// The group and the kind, for matching.
    pub fn parts(&self) -> (&str, &str) {
        (&self.group, &self.kind)
    }

    /// The `apiVersion` of this kind at `version`.
    pub fn api_version(&self, version: &str) -> String {
        if self.group.is_empty() {
            version.to_owned()
        } else {
            format!("{}/{version}", self.group)
        }
    }
}

impl fmt::Display for GroupKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parts() {
            ("", kind) => f.write_str(kind),
            (group, kind) => write!(f, "{kind}.{group}"),
        }
    }
}

/// Splits `apps/v1` into group and version. `v1` has the empty group.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// The kind, namespace and name of one object. Stored as Flux does: `<namespace>_<name>_<group>_<Kind>`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ObjectId {
    /// The kind.
    pub kind: GroupKind,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    /// The name.
    pub name: String,
}

impl ObjectId {
    /// Names an object. Pass an empty namespace for a cluster-scoped one.
    pub fn new(kind: GroupKind, namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            kind,
            namespace: namespace.into(),
            name: name.into(),
        }
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{} {}", self.kind.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind.kind, self.name),
        }
    }
}

impl From<ObjectId> for String {
    fn from(id: ObjectId) -> Self {
        let (group, kind) = id.kind.parts();
        format!("{}_{}_{group}_{kind}", id.namespace, id.name)
    }
}

/// Text that is not a stored [`ObjectId`].
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not of the form <namespace>_<name>_<group>_<Kind>")]
pub struct MalformedId(String);

impl FromStr for ObjectId {
    type Err = MalformedId;

    // Only the name can hold an underscore, so the other parts are cut from both ends.
    fn from_str(text: &str) -> Result<Self, MalformedId> {
        let parse = || {
            let (namespace, rest) = text.split_once('_')?;
            let (rest, kind) = rest.rsplit_once('_')?;
            let (name, group) = rest.rsplit_once('_')?;
            let kind = GroupKind {
                group: group.to_owned().into(),
                kind: kind.to_owned().into(),
            };
            (!name.is_empty() && !kind.kind.is_empty()).then(|| Self::new(kind, namespace, name))
        };
        parse().ok_or_else(|| MalformedId(text.to_owned()))
    }
}

impl TryFrom<String> for ObjectId {
    type Error = MalformedId;

    fn try_from(text: String) -> Result<Self, MalformedId> {
        text.parse()
    }
}

impl schemars::JsonSchema for ObjectId {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "ObjectId".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "pattern": "^[^_]*_.+_[^_]*_[^_]+$"})
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn an_id_survives_storage(
            namespace in "[a-z-]{0,5}", name in "[a-z_:.]{1,9}", group in "[a-z.]{0,5}", kind in "[A-Z][a-z]{0,5}",
        ) {
            let id = ObjectId::new(GroupKind { group: group.into(), kind: kind.into() }, namespace, name);
            prop_assert_eq!(String::from(id.clone()).parse::<ObjectId>().unwrap(), id);
        }
    }

    #[test]
    fn malformed_ids_are_refused() {
        for text in ["", "a_b_C", "a___Kind", "a_b_c_"] {
            assert!(text.parse::<ObjectId>().is_err(), "{text}");
        }
    }
}
