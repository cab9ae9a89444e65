//! Keeps the certificate and the registration.
//!
//! A standby creates what is absent and adds the CA that it presents, or a rolling upgrade could
//! never make it ready. All other changes are the leader's.

use std::{collections::HashMap, convert::Infallible, error, sync::Arc, time::Duration};

use jiff::Timestamp;
use serde_json::Value;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};
use tokio_rustls::TlsAcceptor;
use windlass_engine::{
    Error, Object, ObjectId, Resource,
    backoff::{Backoff, SHORT, earliest},
    cluster::Query,
    operator::{Harness, Predecessor},
    secret::Redactor,
    watch::Observer,
};

use super::{
    certificate::{self, Certificate},
    registration::{self, Entries, MUTATING, VALIDATING},
    takeover::{self, Charge},
    trust::{Bundle, Trust},
};
use crate::{Settings, creation::create};

/// Files cannot be watched.
const FOLDER_INTERVAL: Duration = Duration::from_secs(1);
/// A renewal goes by the wall clock, which can leap.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

type Failure = Box<dyn error::Error + Send + Sync>;

/// What is registered, with a CA that this replica's certificate has.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Registered {
    Probes,
    Pods,
}

/// The end of one pass. It makes one write at most, and the next pass sees the result.
enum Outcome {
    Wrote,
    Settled(Registered),
}

/// The configurations that lead, or could lead, to Windlass.
struct Live {
    mutating: Option<Arc<Object>>,
    validating: Option<Arc<Object>>,
    original: Option<Arc<Object>>,
}

impl Live {
    fn ours(&self) -> impl Iterator<Item = &Arc<Object>> {
        let repointed = self.original.iter().filter(|it| takeover::is_repointed(it));
        (self.mutating.iter().chain(&self.validating)).chain(repointed)
    }

    fn bundles(&self) -> Vec<Bundle> {
        let entries = self.ours().flat_map(|it| it.list("/webhooks"));
        entries.map(registration::bundle_of).collect()
    }

    fn takes_pods(&self) -> bool {
        (self.mutating.as_deref()).is_some_and(registration::takes_pods)
    }
}

pub(super) struct Keeper<'a> {
    settings: &'a Settings,
    harness: &'a Harness,
    observer: Observer,
    predecessor: Predecessor,
    trust: Trust,
    acceptor: watch::Sender<Option<TlsAcceptor>>,
    /// Whether a review sent as pods' are has come through.
    reachable: watch::Receiver<bool>,
    /// The entries last sent and what the server made of them: some drop fields, or add their own.
    stored_as: HashMap<ObjectId, (Vec<Value>, Vec<Value>)>,
    /// Why the newest certificate cannot be had, as last logged.
    complaint: String,
    /// What this pass began with.
    is_leading: bool,
    is_leased: Option<bool>,
    wake: Option<Instant>,
}

impl<'a> Keeper<'a> {
    pub fn new(
        settings: &'a Settings,
        harness: &'a Harness,
        acceptor: watch::Sender<Option<TlsAcceptor>>,
        reachable: watch::Receiver<bool>,
    ) -> Self {
        Self {
            settings,
            harness,
            observer: Observer::new(&harness.cluster),
            predecessor: Predecessor::new(&harness.cluster, "", crate::ORIGINAL_LEASE),
            trust: Trust::new(settings.cert_lifetime),
            acceptor,
            reachable,
            stored_as: HashMap::new(),
            complaint: String::new(),
            is_leading: false,
            is_leased: None,
            wake: None,
        }
    }

    pub async fn run(mut self, stage: watch::Sender<Result<Registered, String>>) -> Infallible {
        let (mut backoff, mut last_busy) = (Backoff::default(), Instant::now());
        loop {
            let state = match self.pass().await {
                Ok(Outcome::Settled(registered)) => Some(Ok(registered)),
                Ok(Outcome::Wrote) => None,
                Err(error) if error.downcast_ref().is_some_and(Error::is_conflict) => None,
                Err(error) => Some(Err(format!("cannot register the webhook: {error}"))),
            };
            let is_settled = matches!(state, Some(Ok(_)));
            if let Some(state) = state.filter(|it| *it != *stage.borrow()) {
                if let Err(reason) = &state {
                    tracing::warn!(reason, "the webhook needs attention");
                }
                stage.send_modify(|stage| *stage = state);
            }
            if is_settled {
                self.until_changed().await;
                continue;
            }
            // This also slows a fight with another writer.
            if last_busy.elapsed() > SHORT {
                backoff.reset();
            }
            sleep_until(backoff.failed(SHORT)).await;
            last_busy = Instant::now();
        }
    }

    async fn until_changed(&mut self) {
        tokio::select! {
            () = self.observer.changed(self.wake) => {}
            Ok(()) = self.reachable.changed() => {}
            () = self.harness.leadership.won(), if !self.is_leading => {}
            () = self.predecessor.until_absent(), if self.is_leased == Some(true) => {}
            () = self.predecessor.until_present(), if self.is_leased == Some(false) => {}
        }
    }

    async fn pass(&mut self) -> Result<Outcome, Failure> {
        self.is_leading = self.harness.leadership.is_leading();
        let Some(newest) = self.best_certificate().await? else {
            return Ok(Outcome::Wrote);
        };
        let live = Live {
            mutating: self.get(&registration::own_id(MUTATING)).await?,
            validating: self.get(&registration::own_id(VALIDATING)).await?,
            original: self.get(&takeover::pod_configuration()).await?,
        };
        let (registered, now) = (live.bundles(), Instant::now());
        if self.trust.advance(&newest, &registered, now) {
            self.acceptor.send_replace(Some(newest.acceptor.clone()));
            tracing::info!("presenting a new certificate");
        }
        let entries = Entries {
            url: self.settings.url.as_ref(),
            ca_bundle: (self.trust.bundle(&newest, &registered, now)).to_ca_bundle(),
        };
        self.wake = earliest(self.wake, self.trust.next_step(now));
        Ok(match self.register(&live, &entries).await? {
            true => Outcome::Wrote,
            false if live.takes_pods() => Outcome::Settled(Registered::Pods),
            false => Outcome::Settled(Registered::Probes),
        })
    }

    async fn get(&self, id: &ObjectId) -> Result<Option<Arc<Object>>, Error> {
        let query = Query::one(&Resource::built_in(id.kind.clone()), id);
        Ok(self.observer.view(&query).await?.get(id))
    }

    /// The one in use stands in for a newer one that cannot be had, so that all else is still kept.
    async fn best_certificate(&mut self) -> Result<Option<Certificate>, Failure> {
        let error = match self.newest_certificate().await {
            Err(error) if !error.downcast_ref().is_some_and(Error::is_conflict) => error,
            found => {
                self.complaint.clear();
                return found;
            }
        };
        let reason = error.to_string();
        let presented = self.trust.presented().cloned().ok_or(error)?;
        if self.complaint != reason {
            tracing::warn!(reason, "keeping the webhook's present certificate");
            self.complaint = reason;
        }
        self.wake = Some(Instant::now() + FOLDER_INTERVAL);
        Ok(Some(presented))
    }

    /// None if it has just been issued.
    async fn newest_certificate(&mut self) -> Result<Option<Certificate>, Failure> {
        let settings = self.settings;
        if let Some(folder) = &settings.cert_dir {
            self.wake = Some(Instant::now() + FOLDER_INTERVAL);
            return Ok(Some(Certificate::in_folder(folder)?));
        }
        let (hosts, now) = (registration::hosts(settings.url.as_ref()), Timestamp::now());
        let stored = self.get(&certificate::secret_id()).await?;
        if let Some(secret) = &stored {
            let left = certificate::time_to_renewal(secret, &hosts, settings.cert_lifetime, now);
            self.wake = self
                .is_leading
                .then(|| Instant::now() + left.min(LONGEST_WAIT));
            let read = Certificate::in_secret(secret);
            if !self.is_leading || (read.is_ok() && !left.is_zero()) {
                return Ok(Some(read?));
            }
        }
        let secret = certificate::issue(&hosts, settings.cert_lifetime, now)?;
        self.store_secret(secret, stored.as_deref()).await?;
        tracing::info!("issued a certificate for the webhook");
        Ok(None)
    }

    async fn store_secret(&self, mut secret: Object, stored: Option<&Object>) -> Result<(), Error> {
        let redactor = Redactor::of_secret(&secret);
        let written = match stored {
            None => create(&self.harness.cluster, secret).await,
            Some(stored) => {
                secret.set(&["type"], stored.text("/type"));
                secret.set(&["metadata", "resourceVersion"], stored.resource_version());
                self.replace(&secret).await.map(drop)
            }
        };
        written.map_err(|error| redactor.redact_error(error))
    }

    async fn replace(&self, object: &Object) -> Result<Object, Error> {
        let cluster = match self.is_leading {
            true => self.harness.cluster.clone(),
            false => self.harness.cluster.unfenced(),
        };
        let resource = Resource::built_in(object.kind());
        let stored = cluster.replace(&resource, object).await?;
        let view = (self.observer)
            .view(&Query::one(&resource, &object.id()))
            .await?;
        view.offer(Arc::new(stored.clone()));
        Ok(stored)
    }

    /// Says whether it wrote.
    async fn register(&mut self, live: &Live, entries: &Entries<'_>) -> Result<bool, Error> {
        let is_leased = self.predecessor.is_present().await?;
        self.is_leased = Some(is_leased);
        let charge = Charge::of(live.original.as_deref(), is_leased, live.takes_pods());
        let takes_over =
            charge == Charge::Ours || charge == Charge::Due && *self.reachable.borrow();
        if self.is_leading && takes_over && self.take_over(live, entries).await? {
            return Ok(true);
        }
        let is_in_charge = charge == Charge::Ours;
        // Validation comes first, so that it is there by the time that pods are admitted.
        for (kind, stored, wanted) in [
            (
                VALIDATING,
                &live.validating,
                entries.validating(is_in_charge),
            ),
            (MUTATING, &live.mutating, entries.mutating(is_in_charge)),
        ] {
            let Some(stored) = stored else {
                let made = registration::configuration(&registration::own_id(kind), &wanted);
                create(&self.harness.cluster, made).await?;
                return Ok(true);
            };
            if self.is_leading && self.set_entries(stored, (**stored).clone(), wanted).await? {
                return Ok(true);
            }
        }
        Ok(!self.is_leading && self.add_own_authority(live).await?)
    }

    async fn take_over(&mut self, live: &Live, entries: &Entries<'_>) -> Result<bool, Error> {
        if let Some(original) = &live.original {
            let mut marked = (**original).clone();
            takeover::mark_repointed(&mut marked);
            if (self.set_entries(original, marked, vec![entries.pods()])).await? {
                return Ok(true);
            }
        }
        for id in takeover::failing_configurations() {
            if let Some(failing) = self.get(&id).await?.filter(|it| !it.is_terminating()) {
                let resource = Resource::built_in(id.kind.clone());
                self.harness.cluster.delete(&resource, &failing).await?;
                tracing::info!(object = %id, "removed an earlier operator's webhook");
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn add_own_authority(&mut self, live: &Live) -> Result<bool, Error> {
        let Some(own) = self.trust.presented().map(|it| it.authorities.clone()) else {
            return Ok(false);
        };
        let trusts = |entry: &Value| registration::bundle_of(entry).covers(&own);
        let Some(stored) = (live.ours()).find(|it| !it.list("/webhooks").iter().all(trusts)) else {
            return Ok(false);
        };
        let widened = registration::also_trusting(stored, &own);
        self.set_entries(stored, (**stored).clone(), widened).await
    }

    /// Writes `marked` with these entries, unless `stored` is that already. Says whether it wrote.
    async fn set_entries(
        &mut self,
        stored: &Object,
        mut marked: Object,
        wanted: Vec<Value>,
    ) -> Result<bool, Error> {
        let (id, entries) = (stored.id(), stored.list("/webhooks"));
        let was_sent = |(sent, kept): &(Vec<_>, Vec<_>)| *sent == wanted && kept == entries;
        let holds = entries == wanted || self.stored_as.get(&id).is_some_and(was_sent);
        if holds && marked == *stored {
            return Ok(false);
        }
        marked.set(&["webhooks"], wanted.clone());
        let kept = self.replace(&marked).await?.list("/webhooks").to_vec();
        tracing::info!(object = %id, "registered the webhook");
        self.stored_as.insert(id, (wanted, kept));
        Ok(true)
    }
}
