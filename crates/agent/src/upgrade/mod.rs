//! Carries out this node's upgrades. Each pass takes one step, chosen from the signal and the journal.

mod activation;
mod fetching;
mod health;
mod restarting;
mod swapping;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::time::Instant;
use windlass_autopilot::{
    machine::{Machine, Role, Scope},
    signal::{Note, Signal, Step},
};
use windlass_engine::{
    Cluster, Error, Result,
    backoff::{SHORT, earliest},
    controller::{Next, NotReady, Reconcile, Recorder, Regarding, Severity},
    watch::Observer,
};

use crate::{
    LONGEST_PAUSE, Settings,
    binary::{Binary, discard},
    journal::{Conclusion, Entry, Journal, Stage},
    service::{self, HealthError},
};

/// Reconciles this node with the upgrade that its signal asks for.
pub struct UpgradeReconciler {
    settings: Arc<Settings>,
    observer: Observer,
    recorder: Recorder,
    not_ready: NotReady,
    journal: Journal,
    /// The faults of signals that have been reported.
    reported: Vec<String>,
    /// When the ControlNode's version is next compared with the running one.
    version_due: Instant,
}

/// An error's message. For a 403 it also says which rights would help.
pub fn describe_error(error: &Error) -> String {
    match error.is_forbidden() {
        true => format!("403 Forbidden: {error}; the agent needs the rights in agent/rbac.yaml"),
        false => error.to_string(),
    }
}

impl Reconcile for UpgradeReconciler {
    type Error = Error;
    const LONGEST_PAUSE: Duration = LONGEST_PAUSE;

    fn observer(&self) -> &Observer {
        &self.observer
    }

    async fn reconcile(&mut self) -> Result<Next> {
        self.finish_restart().await;
        self.until_active().await;
        let passed = self.pass().await;
        let error = passed.as_ref().err().filter(|it| !it.is_conflict());
        self.not_ready
            .set(Vec::from_iter(error.map(describe_error)));
        passed.map(Next::Wait)
    }

    fn report(&mut self, error: &Error) {
        tracing::warn!(reason = describe_error(error), "not ready");
    }
}

impl UpgradeReconciler {
    pub fn new(
        cluster: &Cluster,
        settings: Arc<Settings>,
        journal: Journal,
        not_ready: NotReady,
    ) -> Self {
        Self {
            settings,
            observer: Observer::new(cluster),
            recorder: Recorder::start(cluster),
            not_ready,
            journal,
            reported: Vec::new(),
            version_due: Instant::now(),
        }
    }

    /// Does what the journal leaves to do that needs no API server.
    pub async fn resume(&mut self) {
        if self.stage() == Some(&Stage::Fetching) {
            self.abandon();
        }
        self.finish_restart().await;
    }

    async fn pass(&mut self) -> Result<Option<Instant>> {
        let version_due = self.keep_version_current().await?;
        let mut machines = Vec::new();
        for (role, name) in self.settings.machines() {
            machines.extend(Scope::Own.get(&self.observer, role, name).await?);
        }
        self.report_malformed(&machines);
        let in_flight = Vec::from_iter(
            machines
                .iter()
                .filter_map(|it| Some((it, it.signal_in_flight()?))),
        );
        let key = self.journal.entry().map(|it| &it.signal);
        // A signal with no status was sent anew, even if it reads the same.
        let journalled = in_flight
            .iter()
            .find(|(_, it)| it.step().is_some() && Some(&it.key()) == key);
        if journalled.is_none() {
            self.abandon();
        }
        let retry = match journalled.or(in_flight.first()) {
            Some((machine, signal)) => self.step(machine, signal).await?,
            None => None,
        };
        Ok(earliest(retry, version_due))
    }

    async fn step(&mut self, machine: &Machine, signal: &Signal) -> Result<Option<Instant>> {
        let is_taken_for_a_worker = self.settings.role.is_controller()
            && machine.role() == Role::Worker
            && !signal.order.is_bundle;
        match (signal.step(), self.stage().cloned()) {
            (None, _) if is_taken_for_a_worker => {
                let why = "it is a controller, and was signalled as a worker; restart its agent, which makes its ControlNode";
                self.advance(machine, signal, Step::Failed, why).await?;
            }
            (None, _) => return self.acknowledge(machine, signal).await,
            (Some(Step::Cordoning | Step::UnCordoning), _) => {}
            (_, Some(Stage::Concluded(conclusion))) => {
                self.conclude(machine, signal, conclusion).await?
            }
            (Some(Step::Downloading), _) if signal.order.is_bundle => {
                self.fetch_bundle(machine, signal).await
            }
            _ if signal.order.is_bundle => {}
            (Some(Step::Downloading), Some(Stage::Fetched)) => {
                self.request_drain(machine, signal).await?
            }
            (Some(Step::ApplyingUpdate), Some(Stage::Fetched | Stage::Swapping)) => {
                self.swap(machine, signal).await?
            }
            (Some(Step::Downloading | Step::ApplyingUpdate), _) => {
                self.fetch_binary(machine, signal).await
            }
            _ => self.begin_restart(signal).await,
        }
        Ok(None)
    }

    async fn acknowledge(&self, machine: &Machine, signal: &Signal) -> Result<Option<Instant>> {
        let (mut step, mut reason) = (Step::Downloading, "");
        if !signal.order.is_bundle && !signal.order.forceupdate {
            match self.running_version().await {
                Ok(version) if version == signal.order.version => {
                    (step, reason) = (Step::Completed, "it had the version already")
                }
                Ok(_) => {}
                Err(health_error) => {
                    let why = format!(
                        "the running version is not known: {}",
                        health_error.into_text()
                    );
                    self.write_signal(machine, signal, &why, None).await?;
                    return Ok(Some(Instant::now() + SHORT));
                }
            }
        }
        self.advance(machine, signal, step, reason).await?;
        Ok(None)
    }

    async fn advance(&self, machine: &Machine, signal: &Signal, to: Step, why: &str) -> Result<()> {
        let signal = signal.at(to, Timestamp::now());
        self.write_signal(machine, &signal, why, None).await
    }

    /// Writes the signal and its note, if the object is as it was read.
    async fn write_signal(
        &self,
        machine: &Machine,
        signal: &Signal,
        reason: &str,
        restarted: Option<Timestamp>,
    ) -> Result<()> {
        let note = (!reason.is_empty() || restarted.is_some())
            .then(|| Note::new(signal, reason, restarted));
        if machine.valid_signal() != Some(signal) || machine.note() != note {
            let change = signal.patch(note.as_ref());
            Scope::Own.patch(&self.observer, machine, change).await?;
            let step = signal.step().map(|it| it.to_string());
            let version = &signal.order.version;
            tracing::info!(step, reason, version, "signal moved on");
        }
        Ok(())
    }

    /// Stores the entry in the journal, and wakes the next pass, which acts on it.
    fn record(&mut self, entry: Entry) -> Result<(), String> {
        self.observer.signal().raise();
        self.journal.store(entry)
    }

    /// Like `record`, for a step that must be taken even if the disk is full.
    fn record_anyway(&mut self, entry: Entry) {
        if let Err(error) = self.record(entry) {
            tracing::warn!(error, "going on without the journal");
        }
    }

    /// Leaves the node as it was, and has the next pass say why.
    fn fail(&mut self, signal: &Signal, step: Step, reason: String) {
        self.abandon();
        self.record_end(signal, step, reason);
    }

    /// Records the end of a signal for which nothing was restarted.
    fn record_end(&mut self, signal: &Signal, step: Step, reason: String) {
        let conclusion = Conclusion {
            step,
            reason,
            restarted: None,
        };
        self.record_anyway(Entry::new(signal, Stage::Concluded(conclusion)));
    }

    /// Undoes all that the journal's entry has done, unless the node was restarted.
    fn abandon(&mut self) {
        let binary = self.binary();
        match self.stage() {
            None => return,
            Some(Stage::Fetching | Stage::Fetched) => {
                discard(&binary.download());
                self.partial_bundle().iter().for_each(|it| discard(it));
            }
            Some(Stage::Swapping) => {
                if let Err(error) = binary.restore() {
                    tracing::error!(%error, "cannot put the old binary back");
                }
            }
            Some(_) => {}
        }
        self.journal.clear();
    }

    fn stage(&self) -> Option<&Stage> {
        self.journal.entry().map(|it| &it.stage)
    }

    async fn running_version(&self) -> Result<String, HealthError> {
        service::running_version(&self.settings, &self.observer).await
    }

    fn binary(&self) -> Binary {
        Binary::at(&self.settings.binary)
    }

    fn report_malformed(&mut self, machines: &[Machine]) {
        let faults = machines
            .iter()
            .filter_map(|it| Some((it, it.signal.as_ref().err()?)));
        for (machine, fault) in faults.clone().filter(|(_, it)| !self.reported.contains(it)) {
            tracing::warn!(fault, "ignoring a malformed signal");
            let regarding = Regarding::object(&machine.object);
            self.recorder
                .record(regarding, Severity::Warning, "MalformedSignal", fault);
        }
        self.reported = faults.map(|(_, it)| it.clone()).collect();
    }
}
