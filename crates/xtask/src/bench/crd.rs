//! Generated CRDs.

use anyhow::{Result, ensure};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams},
};
use serde_json::{Value, json};

use super::{blueprint::manifest, workload::LEVEL_LABEL};

const WORDS: &str = "the a of to is if when each must may not set name value field object pod node \
    volume secret label selector policy default optional required list map key port address timeout \
    seconds limit request resource controller cluster namespace reference container image path mode \
    specifies defines overrides ignored empty unique immutable supported deprecated target source";

/// A custom kind at `v1`.
pub fn kind(group: &str, name: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", name))
}

pub fn resource() -> ApiResource {
    ApiResource::erase::<CustomResourceDefinition>(&())
}

pub fn name_of(kind: &ApiResource) -> String {
    format!("{}.{}", kind.plural, kind.group)
}

/// Fails unless the cluster has this many CRDs with the benchmark's label.
pub async fn verify_count(client: Client, wanted: usize) -> Result<()> {
    let api = Api::<DynamicObject>::all_with(client, &resource());
    let ours = ListParams::default().labels(LEVEL_LABEL);
    let found = api.list_metadata(&ours).await?.items.len();
    ensure!(found == wanted, "there are {found} CRDs, not {wanted}");
    Ok(())
}

/// The CRD of a namespaced kind whose `spec` takes any fields.
pub fn small(kind: &ApiResource) -> Value {
    let spec = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    with_spec(kind, spec)
}

/// The same with about `bytes` of nested properties and descriptions, which differ for each `seed`.
pub fn large(kind: &ApiResource, bytes: usize, seed: u64) -> Value {
    let mut generator = SchemaGenerator {
        words: WORDS.split_whitespace().collect(),
        state: seed,
    };
    let (mut properties, mut size) = (serde_json::Map::new(), 0);
    while size < bytes {
        let (name, schema) = generator.property(properties.len(), 2);
        size += name.len() + schema.to_string().len();
        properties.insert(name, schema);
    }
    with_spec(kind, json!({"type": "object", "properties": properties}))
}

fn with_spec(kind: &ApiResource, spec: Value) -> Value {
    let schema = json!({"type": "object", "properties": {"spec": spec}});
    let mut crd = manifest(&resource(), &name_of(kind));
    crd["spec"] = json!({
        "group": kind.group,
        "scope": "Namespaced",
        "names": {"kind": kind.kind, "plural": kind.plural},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
    });
    crd
}

struct SchemaGenerator {
    words: Vec<&'static str>,
    state: u64,
}

impl SchemaGenerator {
    fn property(&mut self, index: usize, depth: usize) -> (String, Value) {
        let name = format!("{}{index}", self.word());
        let description = Vec::from_iter((0..24).map(|_| self.word())).join(" ");
        let mut schema = match depth {
            0 => {
                let scalar = ["string", "integer", "string", "boolean"][index % 4];
                json!({"type": scalar})
            }
            _ => {
                let properties = Value::from_iter((0..5).map(|it| self.property(it, depth - 1)));
                let object = json!({"type": "object", "properties": properties});
                match index % 3 {
                    0 => json!({"type": "array", "items": object}),
                    _ => object,
                }
            }
        };
        schema["description"] = json!(description);
        (name, schema)
    }

    /// A linear congruential generator picks it, so that every run has the same input.
    fn word(&mut self) -> &'static str {
        self.state = (self.state.wrapping_mul(6_364_136_223_846_793_005)).wrapping_add(1);
        self.words[(self.state >> 33) as usize % self.words.len()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_crds_have_the_size_asked_for_and_differ() {
        let kind = kind("large.example", "Widget");
        let [one, other] = [1, 2].map(|seed| large(&kind, 400_000, seed).to_string());
        assert!((400_000..410_000).contains(&one.len()), "{}", one.len());
        assert!(one != other);
    }
}
