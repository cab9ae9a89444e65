//! The task of one workload: compare its inputs with their stored digests, and roll it if they differ.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use serde_json::Value;
use tokio::time::Instant;
use windlass_engine::{
    Error, Object, ObjectId, Result,
    backoff::earliest,
    cluster::Query,
    controller::{Meter, Next, Quiet, Reconcile, Regarding, Severity},
    kinds,
    object::deep_merge,
    system::watched_key,
    watch::{Observer, View},
};

use super::{Shared, is_served, rerun, resume};
use crate::{
    InputState, RolloutAnnotations, RolloutHandle, RolloutIntent, RolloutRequest, Selection,
    SendOutcome, coalescer::patch, inputs::template, pause_period,
};

const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// Reconciles one workload with its ConfigMaps and Secrets.
pub(super) struct WorkloadReconciler {
    shared: Arc<Shared>,
    query: Query,
    uid: String,
    observer: Observer,
    rollout_handle: RolloutHandle,
    /// The workload at the last pass.
    last: Option<Arc<Object>>,
    /// The resource version at which its template last changed, if that was seen.
    template_since: Option<u64>,
    warned: Vec<String>,
}

/// The sources that changed, each with its resource version.
type Changed = Vec<(ObjectId, u64)>;

impl Reconcile for WorkloadReconciler {
    type Error = Error;
    const LONGEST_PAUSE: Duration = Duration::from_secs(60);
    const QUIET: Quiet = Quiet::Transient;

    fn observer(&self) -> &Observer {
        &self.observer
    }

    async fn reconcile(&mut self) -> Result<Next> {
        let view = self.observer.view(&self.query).await?;
        let workload = view.by_uid(&self.uid);
        match workload.filter(|it| self.shared.needs_reconciling(it)) {
            Some(workload) => self.pass(&view, &workload).await.map(Next::Wait),
            None => Ok(Next::Finished),
        }
    }

    fn report(&mut self, error: &Error) {
        self.warn_once("RolloutFailed", error.to_string());
    }

    fn meter(&self) -> Option<&Meter> {
        Some(&self.shared.harness.meter)
    }
}

impl WorkloadReconciler {
    pub fn new(shared: &Arc<Shared>, query: &Query, uid: String) -> Self {
        let observer = Observer::new(&shared.harness.cluster);
        Self {
            rollout_handle: shared.coalescer.rollout_handle(observer.signal()),
            shared: shared.clone(),
            query: query.clone(),
            uid,
            observer,
            last: None,
            template_since: None,
            warned: Vec::new(),
        }
    }

    fn warn_once(&mut self, reason: &str, note: String) {
        if let Some(workload) = self.last.as_ref().filter(|_| !self.warned.contains(&note)) {
            tracing::warn!(workload = %workload.id(), reason, "{note}");
            let (recorder, about) = (&self.shared.harness.recorder, Regarding::object(workload));
            recorder.record(about, Severity::Warning, reason, &note);
            self.warned.insert(0, note);
            self.warned.truncate(16);
        }
    }

    async fn pass(&mut self, view: &View, workload: &Arc<Object>) -> Result<Option<Instant>> {
        self.follow_template(view, workload);
        let (present, now) = (RolloutAnnotations::of(workload), Timestamp::now());
        let (mut marks, mut changed) = self.compare(workload, &present).await?;
        let resumes_in = resume::due(workload)
            .map(|due| Duration::try_from(due.duration_since(now)).unwrap_or_default());
        let mut wake_in = resumes_in.filter(|it| !it.is_zero());
        // Pods that are made from a later template read the new data.
        let is_absorbed = changed
            .iter()
            .all(|(_, at)| Some(*at) < self.template_since);
        let pause = pause_period(workload).filter(|_| resumes_in.is_none());
        if workload.is(&kinds::CRON_JOB) && !changed.is_empty() {
            let versions = Vec::from_iter(changed.drain(..).map(|(_, version)| version));
            rerun::start(&self.shared.harness.cluster, workload, &versions).await?;
            marks = marks.without_rollout(&present);
        } else if is_absorbed {
            (marks, changed) = (marks.without_rollout(&present), Vec::new());
        } else if let Some((held, left)) = pause.and_then(|pause| present.holding_back(pause, now))
        {
            (marks, changed, wake_in) = (held, Vec::new(), Some(left));
        }
        let mut causes = Vec::from_iter(changed.iter().map(|(id, _)| format!("{id} changed")));
        let mut change = if marks == present {
            Value::Null
        } else {
            marks.patch(&present)
        };
        if resumes_in == Some(Duration::ZERO) {
            causes.push("the pause that Reloader began is over".to_owned());
            deep_merge(&mut change, &resume::patch());
        }
        let turn = self.write(view, workload, change, causes).await?;
        let wake_at = wake_in.map(|it| Instant::now() + it.min(LONGEST_WAIT));
        Ok(earliest(turn, wake_at))
    }

    fn follow_template(&mut self, view: &View, workload: &Arc<Object>) {
        let last = self.last.replace(workload.clone());
        let Some(last) = last.filter(|it| template(it) != template(workload)) else {
            return;
        };
        // Of several generations, it is not known which changed the template.
        let is_next = last.generation().map(|it| it + 1) == workload.generation();
        self.template_since = view.generation_since(workload).filter(|_| is_next);
    }

    async fn has_other_reconciler(&self, workload: &Object) -> Result<bool> {
        let owners = &self.shared.owners;
        let Some((name, resource)) = workload.label(owners.label).zip(owners.resource.as_ref())
        else {
            return Ok(false);
        };
        let owner = ObjectId::new(resource.kind.clone(), "", name);
        match self.observer.view(&Query::all(resource)).await {
            Err(error) if error.is_not_found() => Ok(false),
            view => Ok(view?.get(&owner).is_some()),
        }
    }

    /// The marks that a workload's inputs call for, and the inputs that differ from `present`.
    async fn compare(
        &mut self,
        workload: &Object,
        present: &RolloutAnnotations,
    ) -> Result<(RolloutAnnotations, Changed)> {
        let selection = Selection::annotated(workload);
        for fault in &selection.faults {
            self.warn_once("InvalidAnnotation", fault.clone());
        }
        if !is_served(workload) && workload.label(self.shared.owners.label).is_none() {
            return Ok((present.clone().without_inputs(), Vec::new()));
        }
        if !is_served(workload) || self.has_other_reconciler(workload).await? {
            return Ok((present.clone(), Vec::new()));
        }
        let (observer, sources) = (&self.observer, &self.shared.sources);
        let key = watched_key(observer).await?;
        let inputs = selection.inputs(observer).await?;
        let (mut readings, mut versions) = (Vec::new(), Vec::new());
        for input in &inputs {
            let Some(source) = sources.read(observer, &key, &input.id, None).await? else {
                readings.push((input, InputState::Missing));
                continue;
            };
            let digest = input.digest(&source);
            readings.push((input, digest.map_or(InputState::OptedOut, InputState::Data)));
            let version = source.head.resource_version().parse().unwrap_or(u64::MAX);
            versions.push((input.id.clone(), version));
        }
        let (marks, changed) = present.next(&key, &readings);
        versions.retain(|(id, _)| changed.iter().any(|it| it.id == *id));
        Ok((marks, versions))
    }

    /// What replaces no pod is written at once. The rest takes its turn.
    async fn write(
        &mut self,
        view: &View,
        workload: &Object,
        change: Value,
        causes: Vec<String>,
    ) -> Result<Option<Instant>> {
        let harness = &self.shared.harness;
        let turn = if causes.is_empty() {
            self.rollout_handle.post([]);
            match change {
                Value::Null => SendOutcome::Wait,
                change => SendOutcome::Sent(patch(harness, workload, change).await?),
            }
        } else {
            let request = RolloutRequest {
                patch: change,
                because: causes.join(", "),
                related: Vec::new(),
            };
            self.rollout_handle
                .post([(workload, RolloutIntent::Request(request))]);
            self.rollout_handle.send(harness, workload).await?
        };
        Ok(match turn {
            SendOutcome::Sent(written) => {
                view.offer(Arc::new(written));
                None
            }
            SendOutcome::At(due) => Some(due),
            SendOutcome::Wait => None,
            SendOutcome::Held(because) => {
                self.warn_once("RolloutHeld", format!("a rollout waits: {because}"));
                None
            }
        })
    }
}
