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

    /// The URL of the objects in one namespace; with the empty string, in all.
    pub(super) fn collection_url(&self, namespace: &str) -> Result<String> {
        let root = group_version_url(&self.kind.group, &self.version)?;
        Ok(match self.scope(namespace) {
            "" => format!("{root}/{}", segment(&self.plural)?),
            namespace => format!(
                "{root}/namespaces/{}/{}",
                segment(namespace)?,
                segment(&self.plural)?
            ),
        })
    }

    pub(super) fn object_url(&self, namespace: &str, name: &str) -> Result<String> {
        if self.namespaced && namespace.is_empty() {
            return Err(Error::Malformed(format!(
                "{} {name} needs a namespace",
                self.kind.kind
            )));
        }
        Ok(format!(
            "{}/{}",
            self.collection_url(namespace)?,
            segment(name)?
        ))
    }

    /// Lists and metadata-only answers leave out the kind, or give their own.
    pub(crate) fn stamp(&self, object: &mut Object) {
        object.set(&["apiVersion"], self.kind.api_version(&self.version));
        object.set(&["kind"], self.kind.kind.as_ref());
    }
}

fn group_version_url(group: &str, version: &str) -> Result<String> {
    Ok(match group {
        "" => format!("/api/{}", segment(version)?),
        group => format!("/apis/{}/{}", segment(group)?, segment(version)?),
    })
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

/// How much of each object to fetch and keep.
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
    pub fn within(self, namespace: &str) -> Self {
        Self {
            namespace: self.resource.scope(namespace).to_owned(),
            ..self
        }
    }

    /// Only those that a label selector matches.
    pub fn labelled(self, labels: &str) -> Self {
        Self {
            labels: labels.to_owned(),
            ..self
        }
    }

    /// Only the pods of one node.
    pub fn on_node(self, node: &str) -> Self {
        Self {
            node: node.to_owned(),
            ..self
        }
    }

    /// Only their metadata.
    pub fn metadata(self) -> Self {
        Self {
            detail: Detail::Metadata,
            ..self
        }
    }

    /// Only their metadata, and the values at some JSON pointers that lead through maps.
    pub fn only(self, pointers: &'static [&'static str]) -> Self {
        Self {
            detail: Detail::Only(pointers),
            ..self
        }
    }

    pub(super) fn url(&self, parameters: &str) -> Result<String> {
        let mut url = format!(
            "{}?{parameters}",
            self.resource.collection_url(&self.namespace)?
        );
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
        self.resource.stamp(object);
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
