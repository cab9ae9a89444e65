//! Creates the simulated Nodes, and sends the heartbeats that keep them Ready.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{
    api::{coordination::v1::Lease, core::v1::Node},
    apimachinery::pkg::apis::meta::v1::{MicroTime, Time},
};
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};

pub const NODES: [&str; 3] = ["sandbox-1", "sandbox-2", "sandbox-3"];
const MANAGER: &str = "windlass-sandbox";
const HEARTBEAT: Duration = Duration::from_secs(10);

pub async fn register(client: &Client) -> kube::Result<()> {
    let nodes = Api::<Node>::all(client.clone());
    let version = client.apiserver_version().await?.git_version;
    for name in NODES {
        nodes
            .patch(
                name,
                &PatchParams::apply(MANAGER),
                &Patch::Apply(node(name)),
            )
            .await?;
        nodes
            .patch_status(
                name,
                &PatchParams::default(),
                &Patch::Merge(status(&version)),
            )
            .await?;
    }
    Ok(())
}

pub async fn keep_alive(client: Client) {
    loop {
        for name in NODES {
            if let Err(error) = heartbeat(&client, name).await {
                tracing::debug!(%error, name, "a simulated node missed a heartbeat");
            }
        }
        tokio::time::sleep(HEARTBEAT).await;
    }
}

async fn heartbeat(client: &Client, name: &str) -> kube::Result<()> {
    let lease = json!({
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": name},
        "spec": {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": MicroTime(Timestamp::now())},
    });
    let leases = Api::<Lease>::namespaced(client.clone(), "kube-node-lease");
    leases
        .patch(
            name,
            &PatchParams::apply(MANAGER).force(),
            &Patch::Apply(lease),
        )
        .await?;

    // After an outage or a suspend the node has been marked Unknown, and only we can undo that.
    let nodes = Api::<Node>::all(client.clone());
    let status = nodes.get(name).await?.status.unwrap_or_default();
    if status
        .conditions
        .iter()
        .flatten()
        .any(|condition| condition.status == "Unknown")
    {
        let patch = json!({"status": {"conditions": conditions()}});
        nodes
            .patch_status(name, &PatchParams::default(), &Patch::Merge(patch))
            .await?;
    }
    Ok(())
}

fn node(name: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {
            "kubernetes.io/hostname": name,
            "kubernetes.io/os": "linux",
            "kubernetes.io/arch": "amd64",
        }},
    })
}

/// A Node's status. It has no addresses, so that `kubectl logs` and `exec` fail at once.
fn status(version: &str) -> Value {
    let room =
        json!({"cpu": "10000", "memory": "100Ti", "ephemeral-storage": "1Pi", "pods": "10000"});
    json!({"status": {
        "capacity": room,
        "allocatable": room,
        "conditions": conditions(),
        "nodeInfo": {"kubeletVersion": version, "operatingSystem": "linux", "architecture": "amd64"},
    }})
}

fn conditions() -> Value {
    let now = Time(Timestamp::now());
    json!([{
        "type": "Ready",
        "status": "True",
        "reason": "KubeletReady",
        "message": "this node is simulated and runs no containers",
        "lastHeartbeatTime": now,
        "lastTransitionTime": now,
    }])
}
