//! Moves the secret and the oversized parts of a spec into Secrets, and back.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::json;
use windlass_api::{BlobRef, ComponentSpec, Rendered, Variables, secret_values::SecretValues};
use windlass_engine::{Object, ObjectId, kinds, schema::packing};

use super::{Owner, Record, Store};
use crate::{Error, Result};

/// Every write of a status sends the whole record to etcd again.
const INLINE_BYTES: usize = 256 * 1024;

/// The parts of a spec that are stored in Secrets instead of in the record.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Payload {
    /// A keyed digest of the rest, so that the digest in the record is no help in guessing a password.
    #[serde(default)]
    salt: String,
    #[serde(default)]
    objects: Vec<Object>,
    #[serde(default)]
    cleanup: Vec<Object>,
    #[serde(default)]
    variables: Option<Variables>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    secret_values: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rendered: Option<Arc<Rendered>>,
}

/// All that one render of a chart gave.
#[derive(Clone, Default)]
pub(crate) struct Render {
    pub objects: Vec<Object>,
    pub rendered: Rendered,
    pub secret_values: BTreeSet<String>,
}

impl Render {
    /// That of a spec whose payload is open.
    pub fn of(spec: &ComponentSpec) -> Self {
        Self {
            objects: spec.objects.clone(),
            rendered: spec.rendered.as_deref().cloned().unwrap_or_default(),
            secret_values: spec.secret_values.clone(),
        }
    }
}

impl Payload {
    /// Moves out of `spec` what must not or cannot be inline, and marks it in the inventory.
    pub fn extract(spec: &mut ComponentSpec) -> Option<Self> {
        let secret_values = std::mem::take(&mut spec.secret_values);
        let values = SecretValues::from_iter(secret_values.clone());
        let is_secret =
            |object: &Object| object.is(&kinds::SECRET) || !values.found_in(object).is_empty();
        let cleanup = spec.cleanup.iter().flat_map(|hook| &hook.objects);
        let all = spec.objects.iter().chain(cleanup);
        let mut bytes = 0;
        // Any part of a chart's output may come from a Secret, and one payload is then all that a rollback needs.
        let rendered = spec.rendered.take();
        let too_large = rendered.is_some()
            || all.filter(|it| !is_secret(it)).any(|object| {
                bytes += packing::to_json(&object.0).len();
                bytes > INLINE_BYTES
            });
        let take = |objects: &mut Vec<Object>| {
            Vec::from_iter(objects.extract_if(.., |it| too_large || is_secret(it)))
        };
        let hook = spec.cleanup.as_mut();
        let mut payload = Self {
            objects: take(&mut spec.objects),
            cleanup: hook.map_or(Vec::new(), |hook| take(&mut hook.objects)),
            secret_values,
            rendered,
            ..Self::default()
        };
        // A variable that may fill in a Secret is as secret as the Secret.
        let has_values = |it: &mut Variables| !it.values.is_empty() || !it.defaults.is_empty();
        payload.variables = spec.variables.take_if(has_values);
        let declared = payload.objects.iter().filter(|_| !spec.is_destroy_only());
        let moved: HashSet<ObjectId> = declared.map(Object::id).collect();
        for entry in &mut spec.inventory {
            entry.in_payload = moved.contains(&entry.id);
        }
        (payload != Self::default()).then_some(payload)
    }

    /// Its JSON with sorted keys. The objects are put in as they are, so that no tree holds all their schemas.
    fn sorted_json(&mut self) -> String {
        let objects = std::mem::take(&mut self.objects);
        let mut tree = json!(self);
        tree["objects"] = objects.iter().map(|it| it.0.clone()).collect();
        self.objects = objects;
        packing::to_json(&tree)
    }

    fn restore(self, spec: &mut ComponentSpec) {
        // An object that has moved to another component is struck from the inventory only.
        let marked = spec.inventory.iter().filter(|entry| entry.in_payload);
        let declared: HashSet<&ObjectId> = marked.map(|entry| &entry.id).collect();
        let is_hook = spec.is_destroy_only();
        let is_declared = |it: &Object| is_hook || declared.contains(&it.id());
        spec.objects
            .extend(self.objects.into_iter().filter(is_declared));
        if let Some(hook) = &mut spec.cleanup {
            hook.objects.extend(self.cleanup);
        }
        spec.variables = spec.variables.take().or(self.variables);
        spec.secret_values = self.secret_values;
        spec.rendered = self.rendered;
        spec.payload = None;
    }
}

impl Store {
    pub(super) async fn salted(&self, mut payload: Payload) -> Result<Payload> {
        let key = self.key().await?;
        payload.salt = key.digest(payload.sorted_json().as_bytes());
        Ok(payload)
    }

    /// The render in another payload of a release than its present one.
    pub async fn read_render(&self, owner: &Owner, blob: &BlobRef) -> Result<Render> {
        let payload: Payload = self.read_blob(owner, blob).await?;
        Ok(Render {
            objects: payload.objects,
            rendered: Arc::unwrap_or_clone(payload.rendered.unwrap_or_default()),
            secret_values: payload.secret_values,
        })
    }

    /// Like [`Self::open_payload`], for a caller that can do without one that is lost.
    pub async fn open_payload_unless_lost(&self, record: &mut Record) -> Result<()> {
        match self.open_payload(record).await {
            Err(Error::Unreadable { .. }) => Ok(()),
            opened => opened,
        }
    }

    /// Puts the payload's objects back in the spec.
    pub async fn open_payload(&self, record: &mut Record) -> Result<()> {
        if let Some(blob) = &record.spec.payload {
            let payload: Payload = self.read_blob(&record.owner, blob).await?;
            payload.restore(&mut record.spec);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use windlass_api::{Entry, Hook};

    use super::*;

    fn object(kind: &str, name: &str, value: &str) -> Object {
        Object(
            json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "data": {"a": value}}),
        )
    }

    fn spec(objects: Vec<Object>) -> ComponentSpec {
        ComponentSpec {
            inventory: objects.iter().map(|it| Entry::new(it.id(), "v1")).collect(),
            objects,
            ..Default::default()
        }
    }

    #[test]
    fn secrets_leave_the_spec_and_come_back() {
        let mut template = object("Secret", "hook", "${WORD}");
        template.set_annotation(windlass_api::names::TEMPLATE_ANNOTATION, "true");
        let mut whole = spec(vec![
            object("ConfigMap", "a", "plain"),
            object("Secret", "b", "hush"),
        ]);
        whole.cleanup = Some(Hook {
            objects: vec![template],
            timeout: None,
        });
        whole.variables = Some(Variables {
            values: [("WORD".into(), "hush".into())].into(),
            ..Default::default()
        });
        let mut sealed = whole.clone();
        let payload = Payload::extract(&mut sealed).unwrap();
        assert!(!json!(sealed).to_string().contains("hush"));
        let marks: Vec<bool> = sealed.inventory.iter().map(|it| it.in_payload).collect();
        assert_eq!(marks, [false, true]);
        payload.restore(&mut sealed);
        sealed.inventory.clone_from(&whole.inventory);
        assert_eq!(sealed, whole);
    }

    #[test]
    fn an_object_that_holds_a_secret_value_goes_with_it() {
        let mut whole = spec(vec![
            object("ConfigMap", "a", "plain"),
            object("ConfigMap", "b", "pg://u:pw@db"),
        ]);
        whole.secret_values = ["pw".to_owned()].into();
        let mut sealed = whole.clone();
        let payload = Payload::extract(&mut sealed).unwrap();
        assert_eq!(sealed.objects, whole.objects[..1]);
        payload.restore(&mut sealed);
        sealed.inventory.clone_from(&whole.inventory);
        assert_eq!(sealed, whole);
    }

    #[test]
    fn only_a_large_spec_moves_whole() {
        assert_eq!(
            Payload::extract(&mut spec(vec![object("ConfigMap", "a", "x")])),
            None
        );
        let mut large = spec(vec![object("ConfigMap", "a", &"x".repeat(INLINE_BYTES))]);
        assert_eq!(Payload::extract(&mut large).unwrap().objects.len(), 1);
        assert!(large.objects.is_empty() && large.inventory[0].in_payload);
    }
}
