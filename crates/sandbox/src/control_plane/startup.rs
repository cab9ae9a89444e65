//! The conditions that a new control plane must meet before it is ready. The caller sets the deadlines.

use std::{fmt::Debug, path::Path};

use k8s_openapi::{
    api::core::v1::{ConfigMap, Container, Node, Pod, PodSpec, ServiceAccount},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DeleteParams, GetParams, ObjectMeta, PostParams},
    core::Request,
    runtime::wait::{Condition, await_condition, conditions},
};
use serde::de::DeserializeOwned;
use tokio::time::sleep;

use crate::{Error, Result, files::POLL, sim};

/// Waits until a socket's file exists. It does not connect, because the full path may be too long for that.
pub async fn socket_exists(path: &Path) -> Result<()> {
    while !path.exists() {
        sleep(POLL).await;
    }
    Ok(())
}

pub async fn api_server_is_ready(client: &Client) -> Result<()> {
    loop {
        let request = Request::new("").get("readyz", &GetParams::default());
        let request = request.map_err(Error::api("ask for /readyz"))?;
        // The body is not read, because the status is enough.
        if client.request_stream(request).await.is_ok() {
            return Ok(());
        }
        sleep(POLL * 2).await;
    }
}

pub async fn install_crds(client: &Client, crds: &[CustomResourceDefinition]) -> Result<()> {
    let api = Api::all(client.clone());
    for crd in crds {
        let name = crd.name_any();
        api.create(&PostParams::default(), crd)
            .await
            .map_err(Error::api(format!("install the CRD {name}")))?;
        until(&api, &name, conditions::is_crd_established()).await?;
    }
    Ok(())
}

/// Waits for all that a user's first pod needs, and proves it with a pod.
pub async fn pods_can_run(client: &Client) -> Result<()> {
    let untainted = |node: Option<&Node>| {
        node.and_then(|node| node.spec.as_ref())
            .is_some_and(|spec| spec.taints.as_ref().is_none_or(Vec::is_empty))
    };
    for node in sim::NODES {
        until(&Api::all(client.clone()), node, untainted).await?;
    }
    for namespace in ["default", "kube-system"] {
        until(
            &Api::<ServiceAccount>::namespaced(client.clone(), namespace),
            "default",
            exists,
        )
        .await?;
        until(
            &Api::<ConfigMap>::namespaced(client.clone(), namespace),
            "kube-root-ca.crt",
            exists,
        )
        .await?;
    }
    let pods = Api::namespaced(client.clone(), "kube-system");
    let probe = probe_pod();
    let name = probe.name_any();
    pods.create(&PostParams::default(), &probe)
        .await
        .map_err(Error::api("create a first pod"))?;
    until(&pods, &name, conditions::is_pod_running()).await?;
    let at_once = DeleteParams::default().grace_period(0);
    pods.delete(&name, &at_once)
        .await
        .map_err(Error::api("delete the first pod"))?;
    Ok(())
}

fn probe_pod() -> Pod {
    let container = Container {
        name: "probe".into(),
        image: Some("probe".into()),
        ..Container::default()
    };
    Pod {
        metadata: ObjectMeta {
            name: Some("sandbox-probe".into()),
            ..ObjectMeta::default()
        },
        spec: Some(PodSpec {
            containers: vec![container],
            ..PodSpec::default()
        }),
        status: None,
    }
}

fn exists<K>(object: Option<&K>) -> bool {
    object.is_some()
}

async fn until<K>(api: &Api<K>, name: &str, condition: impl Condition<K>) -> Result<()>
where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let seen = await_condition(api.clone(), name, condition).await;
    seen.map(drop).map_err(Error::api(format!("watch {name}")))
}
