//! Secrets and ConfigMaps that are not Windlass's, and a workload that reloads for two of them.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Secret},
};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, Patch, PatchParams},
};
use serde_json::{Value, json};

/// Of each kind.
const COUNT: usize = 600;
const BYTES: usize = 50_000;
/// Every tenth was applied by kubectl, which leaves a copy of the body in the metadata.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub async fn make(client: &Client, namespace: &str) -> Result<()> {
    let pairs = stream::iter(0..COUNT).map(|index| write(client, namespace, index, 0));
    pairs.buffer_unordered(4).try_collect::<()>().await?;
    let (name, labels) = (name(0), json!({"app": "reader"}));
    let container = json!({
        "name": "app",
        "image": "registry.invalid/app:1",
        "envFrom": [{"configMapRef": {"name": name}}, {"secretRef": {"name": name}}],
    });
    let reader = json!({
        "metadata": {"name": "reader", "annotations": {"reloader.stakater.com/auto": "true"}},
        "spec": {
            "replicas": 0,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
    });
    apply(
        client,
        namespace,
        ApiResource::erase::<Deployment>(&()),
        reader,
    )
    .await
}

/// Writes one Secret and one ConfigMap.
pub async fn write(client: &Client, namespace: &str, index: usize, version: usize) -> Result<()> {
    let (index, value) = (index % COUNT, format!("{version:x>BYTES$}"));
    let copy = index.is_multiple_of(10).then_some((LAST_APPLIED, &value));
    let annotations = Value::from_iter(copy.map(|(key, value)| (key, value.as_str())));
    for (resource, field) in [
        (ApiResource::erase::<Secret>(&()), "stringData"),
        (ApiResource::erase::<ConfigMap>(&()), "data"),
    ] {
        let metadata = json!({"name": name(index), "annotations": annotations});
        let object = json!({"metadata": metadata, field: {"value": value}});
        apply(client, namespace, resource, object).await?;
    }
    Ok(())
}

fn name(index: usize) -> String {
    format!("stranger-{index}")
}

async fn apply(
    client: &Client,
    namespace: &str,
    kind: ApiResource,
    mut object: Value,
) -> Result<()> {
    (object["apiVersion"], object["kind"]) = (json!(kind.api_version), json!(kind.kind));
    let name = object["metadata"]["name"].as_str().unwrap_or_default();
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &kind);
    let params = PatchParams::apply("bench").force();
    api.patch_metadata(name, &params, &Patch::Apply(&object))
        .await?;
    Ok(())
}
