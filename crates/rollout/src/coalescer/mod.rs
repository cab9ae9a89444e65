//! Merges the rollout requests for one workload, so that those which arrive together give one patch.
//!
//! Nothing here has to outlive the process: each cause is found again from what is in the cluster.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::Instant;
use windlass_engine::{
    Object, Resource, Result,
    cluster::Patch,
    controller::{Harness, Regarding, Severity},
    object::deep_merge,
    watch::{Signal, Subscribers},
};

use crate::FIELD_MANAGER;

/// A patch waits this long for another cause, such as the next file of one `kubectl apply`.
const QUIET: Duration = Duration::from_millis(100);
/// Or this long, where one may be a custom resource: kubectl takes half a second over the first of a kind.
const QUIET_FOR_CUSTOM: Duration = Duration::from_secs(1);
/// Causes that never stop do not hold it up for longer than this, on top.
const LONGEST: Duration = Duration::from_millis(900);

/// A request to replace a workload's pods, with the patch that does it.
#[derive(Clone, Debug, PartialEq)]
pub struct RolloutRequest {
    /// A merge patch.
    pub patch: Value,
    /// Why, for an Event.
    pub because: String,
    /// What gets that Event, beside the workload.
    pub related: Vec<Regarding>,
}

/// What one reconciler wants of a workload: a rollout, no rollout, or time to decide.
#[derive(Clone, Debug, PartialEq)]
pub enum RolloutIntent {
    /// That its pods be replaced.
    Request(RolloutRequest),
    /// That they are not, and why new ones would be wrong.
    Hold(String),
    /// Nothing yet. Others' requests wait as long as its own would.
    Interest,
}

impl RolloutIntent {
    fn is_request(&self) -> bool {
        matches!(self, Self::Request(_))
    }
}

/// The outcome of an attempt to send the merged patch.
#[derive(Debug, PartialEq)]
pub enum SendOutcome {
    /// It was sent, and this is the workload now.
    Sent(Object),
    /// Ask again then.
    At(Instant),
    /// The handle's signal says when to ask again.
    Wait,
    /// The same, because another cause holds this very workload, for this reason.
    Held(String),
}

/// Merges the rollout requests for one workload into a single patch. An operator has one, which its controllers share.
#[derive(Clone, Default)]
pub struct Coalescer(Arc<Mutex<State>>);

/// The pending requests and the holds of all reconcilers.
#[derive(Default)]
struct State {
    /// By the workload's UID.
    workloads: HashMap<String, Pending>,
    /// The namespaces that are held; the empty one stands for all.
    held: HashMap<u64, String>,
    waiting: Subscribers,
    serial: u64,
}

/// The intents for one workload, and the times that decide when its patch is due.
#[derive(Default)]
struct Pending {
    /// By handle.
    entries: BTreeMap<u64, Entry>,
    /// When the first and the last request came.
    requested: Option<(Instant, Instant)>,
    /// A patch is on its way, or was until then.
    busy_until: Option<Instant>,
}

/// One reconciler's intent for a workload, and how long it makes the patch wait for further requests.
struct Entry {
    intent: RolloutIntent,
    /// Of the workload that it is about.
    generation: Option<i64>,
    quiet: Duration,
}

/// A guard that keeps the workloads of a namespace from being rolled, until it is dropped.
pub struct Hold(Coalescer, u64);

impl Drop for Hold {
    fn drop(&mut self) {
        let mut state = self.0.0.lock();
        state.held.remove(&self.1);
        state.waiting.wake();
    }
}

/// One reconciler's handle on the coalescer. Its intents are withdrawn when it is dropped.
pub struct RolloutHandle {
    coalescer: Coalescer,
    serial: u64,
    signal: Signal,
    quiet: Duration,
    posted: Vec<String>,
}

impl Coalescer {
    fn next_serial(&self) -> u64 {
        let mut state = self.0.lock();
        state.serial += 1;
        state.serial
    }

    /// For a cause that has yet to look at a namespace, or with the empty string at any.
    pub fn hold(&self, namespace: &str) -> Hold {
        let serial = self.next_serial();
        self.0.lock().held.insert(serial, namespace.to_owned());
        Hold(self.clone(), serial)
    }

    /// `signal` is raised when a request that had to wait may go.
    pub fn rollout_handle(&self, signal: &Signal) -> RolloutHandle {
        RolloutHandle {
            coalescer: self.clone(),
            serial: self.next_serial(),
            signal: signal.clone(),
            quiet: QUIET,
            posted: Vec::new(),
        }
    }
}

impl Pending {
    /// Says whether a hold was lifted.
    fn put(&mut self, serial: u64, new: Option<Entry>, now: Instant) -> bool {
        let before = self.entries.remove(&serial).map(|it| it.intent);
        let after = new.as_ref().map(|it| it.intent.clone());
        self.entries.extend(new.map(|it| (serial, it)));
        if before != after && after.as_ref().is_some_and(RolloutIntent::is_request) {
            self.requested = Some((self.requested.map_or(now, |(first, _)| first), now));
        }
        self.requested
            .take_if(|_| !self.entries.values().any(|it| it.intent.is_request()));
        matches!(before, Some(RolloutIntent::Hold(_))) && after != before
    }

    fn take(
        &mut self,
        generation: Option<i64>,
        now: Instant,
    ) -> Result<Vec<RolloutRequest>, SendOutcome> {
        let (first, last) = self.requested.ok_or(SendOutcome::Wait)?;
        let periods = self.entries.values().map(|it| it.quiet);
        let quiet = periods.fold(QUIET, Duration::max);
        let latest = first + quiet + LONGEST;
        let mut requests = Vec::new();
        for entry in self.entries.values() {
            match &entry.intent {
                RolloutIntent::Hold(because) => return Err(SendOutcome::Held(because.clone())),
                RolloutIntent::Request(request) if entry.generation == generation => {
                    requests.push(request.clone())
                }
                // Its reconciler is about to run again.
                RolloutIntent::Request(_) if now < latest => {
                    return Err(SendOutcome::At(now + QUIET / 10));
                }
                RolloutIntent::Request(_) | RolloutIntent::Interest => {}
            }
        }
        let due = (last + quiet)
            .min(latest)
            .max(self.busy_until.unwrap_or(now));
        if due > now {
            return Err(SendOutcome::At(due));
        }
        self.busy_until = Some(now + LONGEST);
        Ok(requests)
    }
}

impl RolloutHandle {
    /// For a cause that users write as a custom resource.
    #[must_use]
    pub fn for_custom_resource(mut self) -> Self {
        self.quiet = QUIET_FOR_CUSTOM;
        self
    }

    /// Replaces all its intents. Of two on one workload, the later counts.
    pub fn post<'a>(&mut self, intents: impl IntoIterator<Item = (&'a Object, RolloutIntent)>) {
        let mut all: HashMap<String, _> = self.posted.drain(..).map(|uid| (uid, None)).collect();
        for (workload, intent) in intents {
            self.posted.push(workload.uid().to_owned());
            let entry = Entry {
                intent,
                generation: workload.generation(),
                quiet: self.quiet,
            };
            all.insert(workload.uid().to_owned(), Some(entry));
        }
        let (mut state, now) = (self.coalescer.0.lock(), Instant::now());
        for (uid, intent) in all {
            let pending = state.workloads.entry(uid.clone()).or_default();
            let is_lifted = pending.put(self.serial, intent, now);
            if pending.entries.is_empty() {
                state.workloads.remove(&uid);
            }
            if is_lifted {
                state.waiting.wake();
            }
        }
    }

    fn take(&self, workload: &Object, now: Instant) -> Result<Vec<RolloutRequest>, SendOutcome> {
        let mut state = self.coalescer.0.lock();
        state.waiting.add(&self.signal);
        let mut held = state.held.values();
        if held.any(|it| it.is_empty() || it == workload.namespace()) {
            return Err(SendOutcome::Wait);
        }
        let pending = state
            .workloads
            .get_mut(workload.uid())
            .ok_or(SendOutcome::Wait)?;
        pending.take(workload.generation(), now)
    }

    /// Sends every request for a workload in one patch if it is time, and if the workload is still as given.
    pub async fn send(&self, harness: &Harness, workload: &Object) -> Result<SendOutcome> {
        let requests = match self.take(workload, Instant::now()) {
            Ok(requests) => requests,
            Err(turn) => return Ok(turn),
        };
        let mut all = json!({});
        requests
            .iter()
            .for_each(|it| deep_merge(&mut all, &it.patch));
        let sent = patch(harness, workload, all).await;
        if let Some(pending) = self.coalescer.0.lock().workloads.get_mut(workload.uid()) {
            pending.busy_until = None;
            pending.requested.take_if(|_| sent.is_ok());
            pending
                .entries
                .retain(|_, it| sent.is_err() || !it.intent.is_request());
        }
        let now = sent?;
        let causes = Vec::from_iter(requests.iter().map(|it| it.because.as_str())).join("; ");
        let note = format!("the pods of {} are replaced: {causes}", workload.id());
        tracing::info!(reason = "RolledOut", "{note}");
        let recorder = &harness.recorder;
        let related = requests.into_iter().flat_map(|it| it.related);
        for about in related.chain([Regarding::object(workload)]) {
            recorder.record(about, Severity::Normal, "RolledOut", &note);
        }
        Ok(SendOutcome::Sent(now))
    }
}

impl Drop for RolloutHandle {
    fn drop(&mut self) {
        self.post([]);
    }
}

/// Patches a workload if it has not changed since it was read.
pub(crate) async fn patch(harness: &Harness, workload: &Object, change: Value) -> Result<Object> {
    let (cluster, resource) = (&harness.cluster, Resource::built_in(workload.kind()));
    let patch = Patch::unchanged(workload, change);
    cluster
        .patch_as(FIELD_MANAGER, &resource, workload, patch)
        .await
}

#[cfg(test)]
mod tests;
