//! Reconciles UpdateConfigs: asks each one's server on schedule, and writes the Plan for a newer version.

mod client;
mod offer;
mod schedule;
mod server;
mod token;

use std::{convert::Infallible, time::Duration};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use windlass_engine::{
    Error, Object, Result,
    backoff::instant_of,
    cluster::{Patch, Precondition, Query},
    conditions::whole_seconds,
    controller::{Harness, Managed, Next, Reconcile, Regarding, Severity, run_each},
    readiness::Health,
    watch::Observer,
};

use self::{
    client::UpdateClient, offer::Offer, schedule::Schedule, server::parse_server, token::Token,
};
use crate::{
    FIELD_MANAGER,
    api::{PLAN_NAME, PlanSpec, UPDATE_FINALIZER, UpdateSpec, plans, update_configs},
    machine::{Fleet, Machine, Role},
    options::Options,
    progress, version,
};

/// Follows the channel of each UpdateConfig. `period` is the time between two checks of a periodic one.
pub(crate) async fn run(harness: &Harness, period: Duration) -> Infallible {
    let uid = |config: &Object| is_served(config).then(|| config.uid().to_owned());
    let reconciler = |uid| ChannelReconciler {
        harness: harness.clone(),
        observer: Observer::new(&harness.cluster),
        uid,
        period,
        next: None,
    };
    let start = |uids: Vec<String>| uids.into_iter().map(reconciler);
    run_each(&harness.cluster, &Query::all(&update_configs()), uid, start).await
}

/// Reconciles one UpdateConfig.
struct ChannelReconciler {
    harness: Harness,
    observer: Observer,
    uid: String,
    period: Duration,
    /// The generation that is followed, and its next check.
    next: Option<(Option<i64>, Option<Timestamp>)>,
}

impl Reconcile for ChannelReconciler {
    type Error = Error;
    const LONGEST_PAUSE: Duration = Duration::from_secs(60);

    fn observer(&self) -> &Observer {
        &self.observer
    }

    async fn reconcile(&mut self) -> Result<Next> {
        let view = self.observer.view(&Query::all(&update_configs())).await?;
        let Some(config) = view.by_uid(&self.uid).filter(|it| is_served(it)) else {
            return Ok(Next::Finished);
        };
        let Some(patch) = Patch::finalizer(&config, UPDATE_FINALIZER, !config.is_terminating())
        else {
            return self.follow_schedule(&config).await;
        };
        let config = Managed::new(&self.harness.cluster, &view, config);
        config.written_by(FIELD_MANAGER).patch(patch).await?;
        Ok(Next::Wait(None))
    }

    fn report(&mut self, error: &Error) {
        tracing::debug!(%error, "cannot follow a channel");
    }
}

impl ChannelReconciler {
    async fn follow_schedule(&mut self, config: &Object) -> Result<Next> {
        let spec = UpdateSpec::deserialize(&config.0["spec"]).map_err(|it| it.to_string());
        let read = spec.and_then(|spec| Ok((Schedule::of(&spec, self.period)?, spec)));
        let known = self.next.filter(|it| it.0 == config.generation());
        let now = Timestamp::now();
        let next = match (&read, known) {
            (Err(_), Some(_)) => None,
            (Err(why), None) => {
                self.emit(config, Severity::Warning, "InvalidSchedule", why);
                None
            }
            (Ok((schedule, _)), None) => {
                let note = schedule.describe(now);
                self.emit(config, Severity::Normal, "Scheduled", &note);
                schedule.first(now)
            }
            (Ok((schedule, spec)), Some((_, Some(due)))) if due <= now => {
                match self.check(config, spec, schedule).await {
                    // The cluster, not the update server: this check is tried again.
                    Err(error) if error.is_transient() => return Err(error),
                    Err(error) => {
                        self.emit(config, Severity::Warning, "CheckFailed", &error.to_string())
                    }
                    Ok(()) => {}
                }
                schedule.after_check(now, Timestamp::now())
            }
            (Ok(_), Some((_, due))) => due,
        };
        self.next = Some((config.generation(), next));
        Ok(Next::Wait(next.map(instant_of)))
    }

    fn emit(&self, config: &Object, severity: Severity, reason: &str, note: &str) {
        tracing::info!(config = config.name(), reason, "{note}");
        let recorder = &self.harness.recorder;
        recorder.record(Regarding::object(config), severity, reason, note);
    }

    /// Reads the token, and says so if this server does not get it.
    async fn token(&self, config: &Object, spec: &UpdateSpec) -> Result<Option<Token>> {
        let token = Token::read(&self.harness.cluster).await?;
        if let (Some(token), Ok(server)) = (&token, parse_server(&spec.update_server))
            && let Some(why) = token.why_withheld(&server)
        {
            self.emit(config, Severity::Normal, "TokenWithheld", &why);
        }
        Ok(token)
    }

    async fn check(&self, config: &Object, spec: &UpdateSpec, schedule: &Schedule) -> Result<()> {
        // It would not be passed on, and the Plan would run without it.
        if let Some(fault) = Options::misspelt(config).pop() {
            return Err(Error::Malformed(fault));
        }
        let cluster = &self.harness.cluster;
        // Not this task's observer, which every Node would then wake.
        let fleet = Fleet::observe(&Observer::new(cluster)).await?;
        let current = running_version(&fleet).ok_or_else(|| {
            Error::Malformed("no node reports a version to compare with".to_owned())
        })?;
        let plan = cluster.get(&plans(), "", PLAN_NAME).await?;
        let token = self.token(config, spec).await?;
        let client = UpdateClient {
            token: token.as_ref(),
            cluster,
            config,
            spec,
            fleet: &fleet,
            current,
        };
        let last_state = plan.as_ref().map_or("", |it| it.text("/status/state"));
        let offer = match schedule {
            Schedule::Periodic { .. } => client.index().await?,
            _ => client.next_version(last_state).await?,
        };
        let last_spec = plan.as_ref().and_then(|it| PlanSpec::of(it).ok());
        if !offer.is_newer_than(current, last_spec.as_ref()) {
            if let Some(late) = outdated_machine(&fleet, current).filter(|_| plan.is_none()) {
                let note = format!(
                    "the cluster counts as {current}, but {} runs {}; a Plan of your own can finish that upgrade",
                    late.name(),
                    late.version()
                );
                self.emit(config, Severity::Warning, "NodesBehind", &note);
            }
            return Ok(());
        }
        let is_unfinished =
            |it: &Object| it.is_terminating() || progress::plan_health(it) != Health::Current;
        let wait = match schedule.closed_until(Timestamp::now()) {
            Some(opening) => format!("the window opens at {opening}"),
            None if plan.as_ref().is_some_and(is_unfinished) => {
                format!("the Plan {PLAN_NAME} is not Completed")
            }
            None => return self.write_plan(config, spec, &offer, plan.as_ref()).await,
        };
        let note = format!("{} is available, but {wait}", offer.version);
        self.emit(config, Severity::Normal, "UpdateWaiting", &note);
        Ok(())
    }

    async fn write_plan(
        &self,
        config: &Object,
        spec: &UpdateSpec,
        offer: &Offer,
        live: Option<&Object>,
    ) -> Result<()> {
        let (cluster, plans) = (&self.harness.cluster, plans());
        let wanted = offer.plan(spec, whole_seconds(Timestamp::now()));
        let wanted = wanted.map_err(Error::Malformed)?;
        let mut plan = Object(json!({
            "apiVersion": plans.kind.api_version(&plans.version),
            "kind": plans.kind.kind,
            "metadata": {"name": PLAN_NAME},
            "spec": wanted,
        }));
        for key in Options::keys() {
            // The Plan keeps its other options: one may be an administrator's pause.
            if let Some(value) = config.annotation(&key) {
                plan.set_annotation(&key, value);
            }
        }
        match live {
            Some(live) => {
                let patch = Patch::unchanged(live, plan.0);
                cluster.patch_as(FIELD_MANAGER, &plans, live, patch).await?
            }
            None => cluster.apply(&plans, plan, Precondition::Absent).await?,
        };
        let note = format!("the Plan now installs {}", offer.version);
        self.emit(config, Severity::Normal, "PlanWritten", &note);
        Ok(())
    }
}

fn is_served(config: &Object) -> bool {
    !config.is_terminating() || config.finalizers().any(|it| it == UPDATE_FINALIZER)
}

/// The cluster's version. It is the highest, so that a channel which is behind one controller takes none back.
fn running_version(fleet: &Fleet) -> Option<&str> {
    let highest = |role| {
        let versions = fleet.of(role).map(|it| it.version());
        let versions = versions.filter_map(|it| Some((version::parse(it)?, it)));
        versions.max().map(|(_, text)| text)
    };
    highest(Role::Controller).or_else(|| highest(Role::Worker))
}

/// A machine that runs an older release than `current`. A kubelet reports no `+k0s.N`, so that part is ignored.
fn outdated_machine<'a>(fleet: &'a Fleet, current: &str) -> Option<&'a Machine> {
    let release = |text| version::parse(text).map(|it| (it.major, it.minor, it.patch));
    (fleet.all()).find(|it| release(it.version()).is_some_and(|it| Some(it) < release(current)))
}
