//! The steps around the drain: asking for it, swapping the binary after it, and reporting the end.

use jiff::Timestamp;
use windlass_autopilot::{
    cordon::marker::CordonMarker,
    leader::Leader,
    machine::{Machine, Role, Scope},
    signal::{Signal, Step},
};
use windlass_engine::Result;

use super::{UpgradeReconciler, health};
use crate::{
    binary::sha256,
    journal::{Before, Conclusion, Entry, Restart, Stage},
    registration::label_lease,
    service,
};

/// The port that the API server has unless its ControlNode names another.
const API_PORT: u16 = 6443;

impl UpgradeReconciler {
    pub(super) async fn request_drain(&self, machine: &Machine, signal: &Signal) -> Result<()> {
        // The Lease goes with its Node, and the kubelet makes a new one.
        label_lease(self.observer.cluster(), &self.settings).await?;
        // k0s keeps no note of whose a cordon is, and lifts none after a failure.
        if let Some(node) = self.node_under_k0s(machine).await?
            && let Some(change) = CordonMarker::for_signal(&node, machine, signal).store(&node)
        {
            return Scope::Own.patch(&self.observer, &node, change).await;
        }
        self.advance(machine, signal, Step::Cordoning, "").await
    }

    /// The machine's Node, while k0s leads.
    async fn node_under_k0s(&self, machine: &Machine) -> Result<Option<Machine>> {
        let Some(name) = machine.node_name() else {
            return Ok(None);
        };
        match Leader::k0s(&self.observer).await? {
            Some(_) => Scope::Own.get(&self.observer, Role::Worker, name).await,
            None => Ok(None),
        }
    }

    pub(super) async fn swap(&mut self, machine: &Machine, signal: &Signal) -> Result<()> {
        let (Some(mut entry), binary) = (self.journal.entry().cloned(), self.binary()) else {
            return Ok(());
        };
        let is_swapped = entry.stage == Stage::Swapping && !binary.download().exists();
        let file = match is_swapped {
            true => binary.path().to_owned(),
            false => binary.download(),
        };
        if sha256(file).await.as_ref() != entry.new.as_ref().map(|it| &it.sha256) {
            tracing::warn!("the download is gone or has changed, and is fetched again");
            self.abandon();
            self.observer.signal().raise();
            return Ok(());
        }
        let mut swapped = Ok(());
        if entry.stage == Stage::Fetched {
            (entry.old, entry.stage) = (Some(self.before(machine).await), Stage::Swapping);
            swapped = self.record(entry);
        }
        let cannot = |error| format!("cannot replace {}: {error}", binary.path().display());
        match swapped.and_then(|()| binary.swap().map_err(cannot)) {
            Ok(()) => self.advance(machine, signal, Step::Restart, "").await?,
            Err(why) => self.fail(signal, Step::Failed, why),
        }
        Ok(())
    }

    async fn before(&self, machine: &Machine) -> Before {
        let mut version = self.running_version().await.ok();
        if version.is_none() {
            let binary = self.binary();
            version = service::file_version(&self.settings, binary.path())
                .await
                .ok();
        }
        let is_controller = machine.role() == Role::Controller;
        let mut served_at = machine.api_address(API_PORT).filter(|_| is_controller);
        if let Some(address) = served_at
            && let Err(why) = health::serves(self.observer.cluster(), address).await
        {
            tracing::warn!(
                why,
                "this controller's API server will not be checked after the restart"
            );
            served_at = None;
        }
        Before { version, served_at }
    }

    /// The signal is at `Restart`. Without a journal, another agent or k0s itself made the swap.
    pub(super) async fn begin_restart(&mut self, signal: &Signal) {
        let mut restart = Restart::default();
        if let Some(mut entry) = self.journal.entry().cloned()
            && entry.stage == Stage::Swapping
        {
            entry.stage = Stage::Restarting(restart);
            return self.record_anyway(entry);
        }
        let (order, binary) = (&signal.order, self.binary());
        let found = sha256(binary.path().to_owned()).await.unwrap_or_default();
        if !order.matches_hash(&found) {
            let path = binary.path().display();
            let why = format!("{path} is not the file that the signal names");
            return self.fail(signal, Step::Failed, why);
        }
        let running = self.running_version().await;
        if !order.forceupdate && running.as_ref() == Ok(&order.version) {
            restart.ended = Some(Timestamp::now());
        }
        self.record_anyway(Entry::new(signal, Stage::Restarting(restart)));
    }

    pub(super) async fn conclude(
        &self,
        machine: &Machine,
        signal: &Signal,
        mut end: Conclusion,
    ) -> Result<()> {
        // At `UnCordoning`, a k0s leader would lift an administrator's cordon.
        if end.step == Step::UnCordoning
            && let Some(node) = self.node_under_k0s(machine).await?
            && node.is_cordoned()
            && CordonMarker::of(&node.object).is_some_and(|it| !it.is_ours)
        {
            end.step = Step::Completed;
        }
        let signal = signal.at(end.step, Timestamp::now());
        self.write_signal(machine, &signal, &end.reason, end.restarted)
            .await
    }
}
