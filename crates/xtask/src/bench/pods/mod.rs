//! Times what the operator does to pods: admitting one, and rolling them for a changed ConfigMap.

pub mod admission;
pub mod reload;

use std::{
    fs,
    net::{Ipv4Addr, TcpListener},
    path::PathBuf,
    process::Stdio,
};

use anyhow::{Context, Result};
use k8s_openapi::{
    api::apps::v1::Deployment,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{Api, Client};
use serde_json::{Value, json};
use tokio::process::Child;

use super::{
    arena::{Arena, Entrant},
    contender::step,
    namespace::Namespace,
};

/// The operator with the controllers `rollout` and `authproxy`, and a namespace to work in.
struct Stage {
    client: Client,
    dir: PathBuf,
    _operator: Child,
}

impl Stage {
    async fn set(arena: &Arena, windlass: &Entrant, name: &str) -> Result<Self> {
        let (client, dir) = (arena.plane().client()?, arena.folder(name)?);
        let print = step("crds --controllers authproxy");
        let crds = arena.execute(windlass, &print, &dir).await?;
        for crd in serde_saphyr::from_multiple::<CustomResourceDefinition>(&crds)? {
            (Api::all(client.clone()).create(&Default::default(), &crd)).await?;
        }
        Namespace::create(client.clone(), name).await?;
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let mut operator = arena.command(windlass, &dir);
        operator
            .args(step("operator --controllers rollout,authproxy"))
            .args(step(
                "--metrics-bind-address 0 --health-probe-bind-address 0",
            ))
            .arg(format!("--webhook-bind-address={address}"))
            .arg(format!("--webhook-url=https://{address}"))
            .stdout(Stdio::null())
            .stderr(fs::File::create(dir.join("operator.log"))?);
        Ok(Self {
            client,
            dir,
            _operator: operator.spawn().context("cannot start the operator")?,
        })
    }

    fn log(&self) -> String {
        let log = fs::read_to_string(self.dir.join("operator.log"));
        format!("the operator logged:\n{}", log.unwrap_or_default())
    }
}

/// Its one pod reads the ConfigMap of the same name.
fn deployment(name: &str, annotations: Value) -> Result<Deployment> {
    let labels = json!({"app": name});
    let container = json!({
        "name": "app",
        "image": "registry.example/app:1",
        "ports": [{"name": "http", "containerPort": 8080}],
        "envFrom": [{"configMapRef": {"name": name, "optional": true}}],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}},
    });
    Ok(serde_json::from_value(json!({
        "metadata": {"name": name, "labels": labels, "annotations": annotations},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
    }))?)
}
