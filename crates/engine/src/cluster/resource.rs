//! Where a kind is served, and the URLs that reach its objects.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{Error, GroupKind, Object, ObjectId, Result, kinds};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// One served version of a kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Resource {
    /// The kind.
    pub kind: GroupKind,
    /// The version.
    pub version: String,
    /// Its name in URLs.
    pub plural: String,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
}

impl Resource {
    /// A built-in kind at `v1`, for use without discovery.
    pub fn built_in(kind: GroupKind) -> Self {
        let singular = kind.kind.to_lowercase();
        let plural = match singular.strip_suffix('y') {
            Some(stem) => format!("{stem}ies"),
            None if singular.ends_with('s') => singular + "es",
            None => singular + "s",
        };
        let namespaced = kinds::built_in_is_namespaced(&kind).unwrap_or(true);
        Self {
            kind,
            version: "v1".to_owned(),
            plural,
            namespaced,
        }
    }

    /// A custom kind at `v1` that has no namespace and a regular plural.
    pub fn cluster_scoped(kind: GroupKind) -> Self {
        Self {
            namespaced: false,
            ..Self::built_in(kind)
        }
    }

    /// The namespace that an object of this kind really has when `namespace` is asked for.
    pub fn scope<'a>(&self, namespace: &'a str) -> &'a str {
        if self.namespaced { namespace } else { "" }
    }

    /// The id of the CRD that would define this kind.
    pub fn crd(&self) -> ObjectId {
        let name = format!("{}.{}", self.plural, self.kind.group);
        ObjectId::new(kinds::CRD, "", name)
    }

    /// The URL of the objects in one namespace; with the empty string, in all.
    pub(super) fn collection_url(&self, namespace: &str) -> Result<String> {
        let mut url = match &*self.kind.group {
            "" => format!("/api/{}", segment(&self.version)?),
            group => format!("/apis/{}/{}", segment(group)?, segment(&self.version)?),
        };
        if !self.scope(namespace).is_empty() {
            url += &format!("/namespaces/{}", segment(namespace)?);
        }
        Ok(format!("{url}/{}", segment(&self.plural)?))
    }

    pub(super) fn object_url(&self, namespace: &str, name: &str) -> Result<String> {
        if self.namespaced && namespace.is_empty() {
            let kind = &self.kind.kind;
            return Err(Error::Malformed(format!("{kind} {name} needs a namespace")));
        }
        let collection = self.collection_url(namespace)?;
        Ok(format!("{collection}/{}", segment(name)?))
    }
}

/// An empty name would turn the delete of an object into that of its whole collection.
fn segment(text: &str) -> Result<String> {
    if matches!(text, "" | "." | "..") || text.contains(['/', '%']) {
        return Err(Error::Malformed(format!(
            "{text:?} cannot be the name of anything in a cluster"
        )));
    }
    Ok(encode(text))
}

pub(super) fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// How much of each object a query fetches and keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Detail {
    /// All of it.
    Full,
    /// Its metadata, without what can hold a copy of the body.
    Metadata,
    /// That metadata, and the values at these JSON pointers.
    Only(&'static [&'static str]),
}

/// Some objects of one kind, to list or to watch.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Query {
    /// The kind.
    pub resource: Resource,
    /// The namespace; empty for all.
    pub namespace: String,
    /// A label selector; empty for all.
    pub labels: String,
    /// The name of one object; empty for all.
    pub name: String,
    /// For pods, the node that they are on; empty for all.
    pub node: String,
    /// How much of each to keep.
    pub detail: Detail,
}

impl Query {
    /// Every object of a kind, in full.
    pub fn all(resource: &Resource) -> Self {
        Self {
            resource: resource.clone(),
            namespace: String::new(),
            labels: String::new(),
            name: String::new(),
            node: String::new(),
            detail: Detail::Full,
        }
    }

    /// One object, in full.
    pub fn one(resource: &Resource, id: &ObjectId) -> Self {
        Self {
            name: id.name.clone(),
            ..Self::all(resource).within(&id.namespace)
        }
    }

    /// The conditions of every CRD. All who wait for a kind share this watch.
    pub fn crd_conditions() -> Self {
        Self::all(&Resource::built_in(kinds::CRD)).only(&["/status/conditions"])
    }

    /// Only those in a namespace.
    pub fn within(mut self, namespace: &str) -> Self {
        self.namespace = self.resource.scope(namespace).to_owned();
        self
    }

    /// Only those that a label selector matches.
    pub fn labelled(mut self, labels: &str) -> Self {
        self.labels = labels.to_owned();
        self
    }

    /// Only the pods of one node.
    pub fn on_node(mut self, node: &str) -> Self {
        self.node = node.to_owned();
        self
    }

    /// Only their metadata.
    pub fn metadata(mut self) -> Self {
        self.detail = Detail::Metadata;
        self
    }

    /// Only their metadata, and the values at some JSON pointers that lead through maps.
    pub fn only(mut self, pointers: &'static [&'static str]) -> Self {
        self.detail = Detail::Only(pointers);
        self
    }

    pub(super) fn url(&self, parameters: &str) -> Result<String> {
        let mut url = self.resource.collection_url(&self.namespace)? + "?" + parameters;
        if !self.labels.is_empty() {
            url += &format!("&labelSelector={}", encode(&self.labels));
        }
        let fields = [("metadata.name", &self.name), ("spec.nodeName", &self.node)];
        let fields = fields.iter().filter(|(_, value)| !value.is_empty());
        let fields = Vec::from_iter(fields.map(|(field, value)| {
            let value = value.replace('\\', r"\\");
            format!("{field}={}", value.replace(',', r"\,").replace('=', r"\="))
        }));
        if !fields.is_empty() {
            url += &format!("&fieldSelector={}", encode(&fields.join(",")));
        }
        Ok(url)
    }

    /// Makes an object of an answer fit to keep.
    pub(crate) fn tidy(&self, object: &mut Object) {
        if let Detail::Only(pointers) = self.detail {
            let mut whole = std::mem::take(object);
            for pointer in ["/metadata"].iter().chain(pointers) {
                if let Some(value) = whole.0.pointer_mut(pointer) {
                    object.set(&Vec::from_iter(pointer.split('/').skip(1)), value.take());
                }
            }
        }
        // Lists and metadata-only answers leave out the kind, or give their own.
        let Resource { kind, version, .. } = &self.resource;
        object.set(&["apiVersion"], kind.api_version(version));
        object.set(&["kind"], kind.kind.as_ref());
        if self.detail != Detail::Full {
            object.remove(&["metadata", "managedFields"]);
            object.remove(&["metadata", "annotations", crate::apply::LAST_APPLIED]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_path_segment() {
        let secrets = Resource::built_in(kinds::SECRET);
        assert_eq!(
            secrets.object_url("a", "b c?d#e").unwrap(),
            "/api/v1/namespaces/a/secrets/b%20c%3Fd%23e"
        );
        for (namespace, name) in [("a", ""), ("a", ".."), ("a", "b/c"), ("", "b"), ("..", "b")] {
            assert!(
                secrets.object_url(namespace, name).is_err(),
                "{namespace:?} {name:?}"
            );
        }
    }
}
