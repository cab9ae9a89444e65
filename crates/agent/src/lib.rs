//! The node's side of an upgrade: download, verify, swap, restart, check, and roll back.

mod binary;
mod download;
mod file_name;
mod journal;
mod registration;
pub mod restart;
mod service;
mod settings;
mod upgrade;

use std::{convert::Infallible, sync::Arc, time::Duration};

use tokio::time::sleep_until;
use windlass_autopilot::{api::CRDS, cordon};
use windlass_engine::{
    Cluster,
    backoff::Backoff,
    controller::{Gate, LastLogged, NotReady, Readiness, run},
};

pub use self::settings::{Argv, Downloads, NodeRole, Preset, RestartBy, Settings, VersionFrom};
use self::{journal::Journal, upgrade::UpgradeReconciler};

const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// The agent of one node.
pub struct Agent {
    cluster: Cluster,
    settings: Arc<Settings>,
    gate: Gate,
    not_ready: NotReady,
    reconciler: UpgradeReconciler,
}

impl Agent {
    /// Locks the state folder, and reads the journal. It asks the cluster nothing.
    pub fn open(cluster: Cluster, settings: Settings) -> Result<Self, String> {
        let (journal, settings) = (Journal::open(&settings.state_dir)?, Arc::new(settings));
        let not_ready = NotReady::default();
        not_ready.set(vec!["the agent has not registered yet".to_owned()]);
        Ok(Self {
            gate: Gate::new(&cluster, &CRDS),
            reconciler: UpgradeReconciler::new(
                &cluster,
                settings.clone(),
                journal,
                not_ready.clone(),
            ),
            not_ready,
            cluster,
            settings,
        })
    }

    /// The state that the agent's readiness probe reports.
    pub fn readiness(&self) -> Readiness {
        Readiness::of(&self.gate, &self.not_ready)
    }

    /// Waits for the cluster, registers, and then serves this node's signals.
    pub async fn run(mut self) -> Infallible {
        let opened = async {
            // The API server may be what this node is to bring back.
            self.reconciler.resume().await;
            self.gate.opened().await;
        };
        // The watch of every CRD ends here, for a cluster has many agents.
        tokio::select! {
            never = self.gate.follow() => match never {},
            () = opened => {}
        }
        self.reconciler.until_active().await;
        self.register().await;
        let cordon = |(role, name)| Box::pin(cordon::run_as_agent(&self.cluster, role, name));
        let cordons = self.settings.machines().map(cordon);
        tokio::select! {
            never = run(self.reconciler) => never,
            (never, ..) = futures::future::select_all(cordons) => never,
        }
    }

    async fn register(&self) {
        let (mut backoff, mut logged) = (Backoff::default(), LastLogged::default());
        while let Err(error) = registration::register(&self.cluster, &self.settings).await {
            let reason = format!("cannot register: {}", upgrade::describe_error(&error));
            if logged.is_new(&reason) {
                tracing::warn!(reason, "not ready");
                self.not_ready.set(vec![reason]);
            }
            sleep_until(backoff.after(&error, LONGEST_PAUSE)).await;
        }
        tracing::info!(node = self.settings.name, "registered");
    }
}
