//! Keeps the agent passive while k0s's own Autopilot is on, and the version in its ControlNode current.

use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;
use windlass_autopilot::{
    FIELD_MANAGER,
    machine::{Role, Scope},
};
use windlass_engine::{
    GroupKind, ObjectId, Resource, Result,
    cluster::{Patch, Query},
    controller::{LastLogged, Managed},
};

use super::{UpgradeReconciler, describe_error};

const CLUSTER_ROLE: GroupKind = GroupKind::known("rbac.authorization.k8s.io", "ClusterRole");
const BUILT_IN: &str = "system:nodes:autopilot";
/// Someone may upgrade the node by hand, and that cannot be watched.
const VERSION_INTERVAL: Duration = Duration::from_secs(600);
const VERSION_RETRY: Duration = Duration::from_secs(10);

impl UpgradeReconciler {
    /// Waits while k0s's own agent serves this node. An upgrade that was begun is finished first.
    #[expect(clippy::disallowed_methods, reason = "it reports why it waits")]
    pub async fn until_active(&self) {
        let mut logged = LastLogged::default();
        while self.settings.yields_to_built_in && self.journal.entry().is_none() {
            let id = ObjectId::new(CLUSTER_ROLE, "", BUILT_IN);
            let query = Query::one(&Resource::built_in(CLUSTER_ROLE), &id).metadata();
            let (message, reason) = match self.observer.view(&query).await.map(|it| it.get(&id)) {
                Ok(None) => return,
                Ok(Some(_)) => (
                    "passive",
                    format!("k0s's own Autopilot is on, as {id} shows; see --override-built-in"),
                ),
                Err(error) => ("not ready", describe_error(&error)),
            };
            if logged.is_new(&reason) {
                tracing::warn!(reason, "{message}");
                self.not_ready.set(vec![reason]);
            }
            self.observer.changed(None).await;
        }
    }

    /// Writes the running version to the ControlNode if that is due, and returns when it is due next.
    pub(super) async fn keep_version_current(&mut self) -> Result<Option<Instant>> {
        if !self.settings.role.is_controller() {
            return Ok(None);
        }
        if self.version_due <= Instant::now() {
            let interval = match self.running_version().await {
                Ok(version) => self.publish(&version).await.map(|()| VERSION_INTERVAL)?,
                Err(_) => VERSION_RETRY,
            };
            self.version_due = Instant::now() + interval;
        }
        Ok(Some(self.version_due))
    }

    async fn publish(&self, version: &str) -> Result<()> {
        let (role, name) = (Role::Controller, &self.settings.name);
        let view = self.observer.view(&Scope::Own.query(role, name)).await?;
        let live = view.get(&role.id(name));
        if let Some(live) = live.filter(|it| it.text("/status/k0sVersion") != version) {
            let mut status = json!({"k0sVersion": version});
            status["addresses"] = live.list("/status/addresses").into();
            let patch = Patch::status(&live, status);
            let live = Managed::new(self.observer.cluster(), &view, live);
            live.written_by(FIELD_MANAGER).patch(patch).await?;
        }
        Ok(())
    }
}
