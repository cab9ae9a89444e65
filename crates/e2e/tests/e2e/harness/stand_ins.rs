//! Controllers that run in the test process, for as long as they are not dropped.

use serde_json::json;
use tokio::task::{JoinSet, block_in_place};

use super::{Cluster, Namespace, Object, RUNTIME, Selection, cluster_scoped};

#[must_use]
#[derive(Default)]
pub struct StandIn(JoinSet<()>);

impl StandIn {
    /// Calls `step` for each selected object, and again whenever one of them changes.
    pub(super) fn watching(
        self,
        cluster: &Cluster,
        selection: impl Into<Selection>,
        step: impl Fn(&Cluster, &Object) + Send + Sync + 'static,
    ) -> Self {
        self.on_change(cluster, selection, move |cluster, objects| {
            objects.iter().for_each(|object| step(cluster, object))
        })
    }

    /// Calls `step` with all the selected objects, and again whenever one of them changes.
    pub(super) fn on_change(
        mut self,
        cluster: &Cluster,
        selection: impl Into<Selection>,
        step: impl Fn(&Cluster, &[Object]) + Send + Sync + 'static,
    ) -> Self {
        let (cluster, selection) = (cluster.clone(), selection.into());
        let task = async move {
            let pass = |objects: Vec<Object>| {
                block_in_place(|| step(&cluster, &objects));
                None
            };
            cluster.follow(&selection, pass).await
        };
        self.0.spawn_on(task, RUNTIME.handle());
        self
    }
}

/// Holds `resource`, and makes and holds its `child`. Lets each go once it is deleted, but like
/// any operator only while its `deployment` runs.
pub fn operator(
    cluster: &Cluster,
    deployment: &Object,
    resource: &Object,
    child: &Object,
) -> StandIn {
    let deployment = deployment.clone();
    let finalize = move |cluster: &Cluster, live: &Object| {
        if live.is_terminating() && cluster.find(&deployment).is_some() {
            cluster.release(live);
        }
    };
    let (finalize_child, made) = (finalize.clone(), child.clone());
    let reconcile = move |cluster: &Cluster, live: &Object| {
        if live.is_terminating() {
            cluster.delete(&made);
            finalize(cluster, live);
        } else if cluster.find(&made).is_none() {
            cluster.hold(live);
            let held = json!({"metadata": {"finalizers": [super::HOLD]}});
            cluster.create(&made.owned_by(live).with(held));
        }
    };
    StandIn::default()
        .watching(cluster, resource, reconcile)
        .watching(cluster, child, finalize_child)
}

/// Gives each claim in `namespace` a volume of `class`. Removing a released one is the test's part.
pub fn storage_driver(cluster: &Cluster, namespace: &Namespace, class: &Object) -> StandIn {
    let class = class.clone();
    let claims = namespace.all("v1", "PersistentVolumeClaim");
    StandIn::default().watching(cluster, claims, move |cluster, claim| {
        let volume = volume_for(claim, &class);
        if claim.text("/spec/volumeName").is_empty() && cluster.find(&volume).is_none() {
            cluster.create(&volume);
        }
    })
}

fn volume_for(claim: &Object, class: &Object) -> Object {
    let namespace = claim.text("/metadata/namespace");
    cluster_scoped("v1", "PersistentVolume", &format!("disk-{}", claim.uid()))
        .annotated(
            "pv.kubernetes.io/provisioned-by",
            class.text("/provisioner"),
        )
        .with(json!({"spec": {
            "accessModes": claim["spec"]["accessModes"],
            "capacity": claim["spec"]["resources"]["requests"],
            "claimRef": {"namespace": namespace, "name": claim.name(), "uid": claim.uid()},
            "hostPath": {"path": "/nowhere"},
            "persistentVolumeReclaimPolicy": class["reclaimPolicy"],
            "storageClassName": class.name(),
        }}))
}
