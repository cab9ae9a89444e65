//! The reconciler of the webhook's certificate and registration.
//!
//! A standby creates what is absent and adds the CA that it presents, or a rolling upgrade could
//! never make it ready. All other changes are the leader's.

mod certificates;
mod configurations;
mod last_write;
mod live;

use std::{collections::HashMap, error, sync::Arc};

use jiff::Timestamp;
use tokio::{sync::watch, time::Instant};
use tokio_rustls::TlsAcceptor;
use windlass_engine::{
    Error, Object, ObjectId, Resource,
    backoff::{Backoff, SHORT, earliest},
    cluster::Query,
    controller::{Harness, LastLogged, Next, Reconcile},
    watch::Observer,
};

use self::{last_write::LastWrite, live::Configurations};
use super::{
    STARTING,
    index::Indexed,
    registration::{self, Entries, MUTATING, VALIDATING},
    required::Requirement,
    rotation::Rotation,
    takeover,
};
use crate::{Settings, wake::unseen};

/// More writes in a row than this mean a conflict with another writer, and are slowed down.
const USUAL_WRITES: u64 = 12;

type Failure = Box<dyn error::Error + Send + Sync>;

/// The requests that the webhook is registered for, with a CA that this replica's certificate has.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Registered {
    Probes,
    Pods,
}

/// The result of one pass. A pass writes each object once at most, and the next pass sees it.
enum Outcome {
    Wrote,
    Settled(Registered),
    /// The API server can call this replica, but a configuration is not as it should be.
    Degraded(Registered, String),
}

/// Reconciles the webhook's certificate and configurations.
pub(super) struct WebhookReconciler<'a> {
    settings: &'a Settings,
    harness: &'a Harness,
    observer: Observer,
    leased: takeover::Leased,
    index: Indexed,
    /// As of the last pass.
    required: Vec<Requirement>,
    rotation: Rotation,
    pub acceptor: watch::Sender<Option<TlsAcceptor>>,
    /// When the certificate that is presented expires.
    pub expires: watch::Sender<Timestamp>,
    /// Whether a review sent as pods' are has come through.
    reachable: watch::Receiver<bool>,
    last_writes: HashMap<ObjectId, LastWrite>,
    /// Why the newest certificate cannot be had, as last logged.
    logged_failure: LastLogged,
    /// Whether this process led when the pass began.
    is_leading: bool,
    wake: Option<Instant>,
    pub stage: watch::Sender<Result<Registered, String>>,
    /// The writes in a row, and when the pause after the last one ended.
    writes: (u64, Instant),
    backoff: Backoff,
}

impl Reconcile for WebhookReconciler<'_> {
    type Error = String;
    /// A pass can end at a write, before it has read the rest.
    const KEEPS_WATCHES: bool = true;

    fn observer(&self) -> &Observer {
        &self.observer
    }

    async fn reconcile(&mut self) -> Result<Next, String> {
        self.reachable.mark_unchanged();
        self.leased.mark_unchanged();
        self.index.mark_unchanged();
        let required = self.required.clone();
        let (state, failure) = match self.pass().await {
            Ok(Outcome::Settled(registered)) => (Ok(registered), None),
            Ok(Outcome::Degraded(registered, cause)) => {
                let reason = format!("the webhook is registered only in part: {cause}");
                (Ok(registered), Some(reason))
            }
            Err(error) if !error.downcast_ref().is_some_and(Error::is_conflict) => {
                let reason = format!("cannot register the webhook: {error}");
                (Err(reason.clone()), Some(reason))
            }
            Ok(Outcome::Wrote) | Err(_) => return Ok(self.after_write(required != self.required)),
        };
        (self.stage).send_if_modified(|stage| std::mem::replace(stage, state.clone()) != state);
        failure.map_or(Ok(Next::Wait(self.wake)), Err)
    }

    /// A rotation keeps its times while a configuration fails.
    fn retry_at(&self, _: &String, backoff: &mut Backoff) -> Instant {
        let retry = backoff.failed(SHORT);
        let wake = self.wake.filter(|it| *it > Instant::now());
        wake.map_or(retry, |it| it.min(retry))
    }

    fn report(&mut self, reason: &String) {
        tracing::warn!(reason, "the webhook needs attention");
    }

    async fn woken(&self) {
        tokio::select! {
            () = unseen(&self.reachable) => {}
            () = unseen(&self.leased) => {}
            () = unseen(&self.index) => {}
            () = self.harness.leadership.won(), if !self.is_leading => {}
        }
    }
}

impl<'a> WebhookReconciler<'a> {
    pub fn new(
        settings: &'a Settings,
        harness: &'a Harness,
        reachable: watch::Receiver<bool>,
        leased: takeover::Leased,
        index: Indexed,
    ) -> Self {
        Self {
            settings,
            harness,
            observer: Observer::new(&harness.cluster),
            leased,
            index,
            required: Vec::new(),
            rotation: Rotation::new(settings.cert_lifetime),
            acceptor: watch::Sender::new(None),
            expires: watch::Sender::new(Timestamp::MAX),
            reachable,
            last_writes: HashMap::new(),
            logged_failure: LastLogged::default(),
            is_leading: false,
            wake: None,
            stage: watch::Sender::new(Err(STARTING.to_owned())),
            writes: (0, Instant::now()),
            backoff: Backoff::default(),
        }
    }

    /// Slows down a conflict. A write for new requirements does not count, as many AuthProxyWorkloads may come at once.
    fn after_write(&mut self, has_new_requirements: bool) -> Next {
        let (streak, last) = self.writes;
        let is_fresh = has_new_requirements || last.elapsed() > SHORT;
        let streak = if is_fresh { 0 } else { streak + 1 };
        if streak < USUAL_WRITES {
            self.backoff.reset();
        }
        let until = self.backoff.failed(SHORT);
        self.writes = (streak, until);
        Next::Throttle(until)
    }

    async fn pass(&mut self) -> Result<Outcome, Failure> {
        self.is_leading = self.harness.leadership.is_leading();
        let Some(newest) = self.best_certificate().await? else {
            return Ok(Outcome::Wrote);
        };
        let live = Configurations {
            mutating: self.get(&registration::own_id(MUTATING)).await?,
            validating: self.get(&registration::own_id(VALIDATING)).await,
            original: self.get(&takeover::pod_configuration()).await?,
        };
        let (trust, now) = (live.trust(), Instant::now());
        if (self.rotation).advance(&newest, &trust, now, Timestamp::now()) {
            self.acceptor.send_replace(Some(newest.acceptor.clone()));
            self.expires.send_replace(newest.expires);
            tracing::info!("presenting a new certificate");
        }
        let required = self.requirements(&live);
        self.required.clone_from(&required);
        let entries = Entries {
            required: &required,
            url: self.settings.url.as_ref(),
            ca_bundle: (self.rotation.bundle(&newest, &live.own_bundles(), now)).to_ca_bundle(),
        };
        self.wake = earliest(self.wake, self.rotation.next_step(now));
        let progress = self.register(&live, &entries).await?;
        let registered = match live.takes_pods() {
            true => Registered::Pods,
            false => Registered::Probes,
        };
        let is_callable = (self.rotation.presented()).is_some_and(|it| trust.essential_accepts(it));
        match progress.failures.join("; ") {
            _ if progress.has_changed => Ok(Outcome::Wrote),
            cause if cause.is_empty() => Ok(Outcome::Settled(registered)),
            cause if is_callable => Ok(Outcome::Degraded(registered, cause)),
            cause => Err(cause.into()),
        }
    }

    /// Until the AuthProxyWorkloads have been listed, those that are registered stay.
    fn requirements(&mut self, live: &Configurations) -> Vec<Requirement> {
        match &*self.index.borrow_and_update() {
            Ok(index) => index.required.clone(),
            Err(_) => (live.mutating.as_deref())
                .map(registration::requirements)
                .unwrap_or_default(),
        }
    }

    async fn get(&self, id: &ObjectId) -> Result<Option<Arc<Object>>, Error> {
        let resource = Resource::built_in(id.kind.clone());
        self.observer.one(&resource, id).await
    }

    async fn replace(&self, object: &Object) -> Result<Object, Error> {
        let cluster = match self.is_leading {
            true => self.harness.cluster.clone(),
            false => self.harness.cluster.unfenced(),
        };
        let resource = Resource::built_in(object.kind());
        let stored = cluster.replace(&resource, object).await?;
        let query = Query::one(&resource, &object.id());
        let view = self.observer.view(&query).await?;
        view.offer(Arc::new(stored.clone()));
        Ok(stored)
    }
}
