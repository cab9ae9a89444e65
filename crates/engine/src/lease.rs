//! A lock made of a Lease, which lets one process at a time write.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use tokio::{
    sync::Mutex,
    time::{Instant, sleep_until, timeout},
};

use crate::{
    Cluster, Error, Object, ObjectId, Resource, Result,
    backoff::{earliest, with_retries},
    cluster::{Fence, Precondition, Query},
    kinds,
    watch::Observer,
};

/// The pause between reads while the watch disagrees with them.
const LAGGING_WATCH: Duration = Duration::from_millis(100);

/// A Lease that this process wants or holds. While it holds it, the cluster's fence is open.
pub struct Lock {
    cluster: Cluster,
    fence: Fence,
    id: ObjectId,
    identity: String,
    duration: Duration,
    outlasts_deletion: bool,
    label: Option<&'static str>,
    /// The Lease as last written, while it is ours.
    held: Mutex<Option<Lease>>,
}

/// A Lease that nobody held when it was read.
pub struct Vacancy(Option<Object>);

impl Vacancy {
    /// Whether its last holder has left this annotation.
    pub fn has(&self, annotation: &str) -> bool {
        self.0
            .as_ref()
            .is_some_and(|it| it.annotation(annotation).is_some())
    }
}

/// Who holds a Lease; `None` if it was released.
pub fn holder(lease: &Object) -> Option<&str> {
    Some(lease.text("/spec/holderIdentity")).filter(|holder| !holder.is_empty())
}

/// How long a Lease stays its holder's without a renewal.
pub fn duration(lease: &Object) -> Duration {
    let seconds = lease.number("/spec/leaseDurationSeconds").unwrap_or(0);
    Duration::from_secs(seconds.clamp(1, 86_400).unsigned_abs())
}

/// When a Lease was last renewed, by its holder's clock.
pub fn renewed(lease: &Object) -> Option<jiff::Timestamp> {
    lease.text("/spec/renewTime").parse().ok()
}

/// Who holds a Lease and until when, unless it is released or has run out by `now`.
pub fn current_holder(lease: &Object, now: jiff::Timestamp) -> Option<(&str, jiff::Timestamp)> {
    let end = renewed(lease)?.checked_add(duration(lease)).ok()?;
    holder(lease).zip((now < end).then_some(end))
}

fn leases() -> Resource {
    Resource::built_in(kinds::LEASE)
}

fn typed(object: Object) -> Result<Lease> {
    serde_json::from_value(object.0)
        .map_err(|error| Error::Malformed(format!("the server sent a malformed Lease: {error}")))
}

fn untyped(lease: &Lease) -> Object {
    Object(serde_json::to_value(lease).unwrap_or_default())
}

impl Lock {
    /// Names a Lease. `identity` must be this process's alone.
    pub fn new(
        cluster: &Cluster,
        namespace: &str,
        name: &str,
        identity: String,
        duration: Duration,
    ) -> Self {
        let id = ObjectId::new(kinds::LEASE, namespace, name);
        Self {
            cluster: cluster.unfenced(),
            fence: cluster.fence().clone(),
            id,
            identity,
            duration,
            outlasts_deletion: false,
            label: None,
            held: Mutex::default(),
        }
    }

    /// Waits out the holder of a Lease that is deleted, who may not know yet and still be writing.
    pub(crate) fn outlasting_deletion(mut self) -> Self {
        self.outlasts_deletion = true;
        self
    }

    /// Also names the holder in this label, in the write that takes the Lease.
    pub(crate) fn labelled(self, label: Option<&'static str>) -> Self {
        Self { label, ..self }
    }

    fn is_ours(&self, lease: &Object) -> bool {
        holder(lease) == Some(&self.identity)
    }

    async fn read(&self) -> Result<Option<Object>> {
        let (namespace, name) = (&self.id.namespace, &self.id.name);
        self.cluster.get(&leases(), namespace, name).await
    }

    /// The Lease, perhaps as it was a moment ago, if it was free then: absent, or released.
    pub async fn peek(&self) -> Option<Vacancy> {
        let (cluster, id) = (self.cluster.early(), &self.id);
        let live = cluster.get(&leases(), &id.namespace, &id.name).await.ok()?;
        let is_free = live.as_ref().and_then(holder).is_none();
        is_free.then_some(Vacancy(live))
    }

    /// Tries once to take a Lease that was free. If it says yes, nobody has held the Lease since then.
    pub async fn take_vacant(&self, vacancy: &Vacancy) -> bool {
        self.take(vacancy.0.clone()).await.is_ok()
    }

    /// Takes the Lease, waiting by watch for its holder to release it or to stop renewing.
    ///
    /// `wait_for` hears of each holder, and says false of one that is known to be dead.
    /// A missing namespace gives a 404.
    pub async fn acquire(&self, mut wait_for: impl FnMut(&str) -> bool) -> Result<()> {
        let observer = Observer::new(&self.cluster);
        // Timed by our own clock from the last change seen: the holder's clock may be anywhere.
        let mut seen = (String::new(), Instant::now());
        loop {
            let live = with_retries(|| self.read()).await?;
            let is_held = live.as_ref().map_or(self.outlasts_deletion, |live| {
                holder(live).is_some_and(|holder| holder != self.identity && wait_for(holder))
            });
            if let Some(live) = &live
                && is_held
                && seen.0 != live.resource_version()
            {
                let expires_at = Instant::now() + duration(live);
                seen = (live.resource_version().to_owned(), expires_at);
            }
            if is_held && Instant::now() < seen.1 {
                self.await_change(&observer, live.as_ref(), seen.1).await;
                continue;
            }
            match with_retries(|| self.take(live.clone())).await {
                Err(error) if error.is_conflict() || (error.is_not_found() && live.is_some()) => {}
                taken => return taken,
            }
        }
    }

    /// Returns soon if the watch shows something other than `live`: it may be ahead, or stuck.
    #[expect(clippy::disallowed_methods, reason = "the caller reads the Lease live")]
    async fn await_change(&self, observer: &Observer, live: Option<&Object>, deadline: Instant) {
        let view = observer.view(&Query::one(&leases(), &self.id)).await;
        let differs = view.is_ok_and(|view| {
            view.get(&self.id).as_deref().map(Object::resource_version)
                != live.map(Object::resource_version)
        });
        let soon = differs.then(|| Instant::now() + LAGGING_WATCH);
        observer.changed(earliest(Some(deadline), soon)).await;
    }

    async fn take(&self, live: Option<Object>) -> Result<()> {
        let mut lease = live.map(typed).transpose()?.unwrap_or_default();
        lease.metadata.namespace = Some(self.id.namespace.clone());
        lease.metadata.name = Some(self.id.name.clone());
        let transitions = lease
            .spec
            .map_or(0, |it| it.lease_transitions.unwrap_or(0).saturating_add(1));
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: self.duration.as_secs().try_into().ok(),
            acquire_time: Some(MicroTime(jiff::Timestamp::now())),
            lease_transitions: Some(transitions),
            ..Default::default()
        });
        if let Some(label) = self.label {
            let labels = lease.metadata.labels.get_or_insert_default();
            labels.insert(label.to_owned(), self.identity.clone());
        }
        *self.held.lock().await = Some(self.write(lease).await?);
        Ok(())
    }

    /// Writes the Lease with a new renewal time, and moves the fence.
    async fn write(&self, mut lease: Lease) -> Result<Lease> {
        let sent = Instant::now();
        lease.spec.get_or_insert_default().renew_time = Some(MicroTime(jiff::Timestamp::now()));
        let (cluster, object) = (&self.cluster, untyped(&lease));
        let written = match lease.metadata.resource_version {
            Some(_) => cluster.replace(&leases(), &object).await,
            None => cluster.apply(&leases(), object, Precondition::Absent).await,
        }?;
        // The last third is for writes that are already on their way.
        self.fence.open_until(sent + self.duration * 2 / 3);
        typed(written)
    }

    /// Changes the Lease if it is still ours, and gives [`Error::Fenced`] if it is not.
    async fn update(&self, change: impl Fn(&mut Lease)) -> Result<()> {
        let mut held = self.held.lock().await;
        while let Some(mut lease) = held.clone() {
            change(&mut lease);
            match self.write(lease).await {
                Ok(written) => {
                    *held = Some(written);
                    return Ok(());
                }
                // Perhaps only the answer to our last write was lost.
                Err(error) if error.is_conflict() || error.is_not_found() => {
                    let ours = self.read().await?.filter(|it| self.is_ours(it));
                    *held = ours.map(typed).transpose()?;
                }
                Err(error) => return Err(error),
            }
        }
        self.fence.close();
        Err(Error::Fenced)
    }

    /// Renews the Lease, and returns only when another has taken it. During an outage the fence closes by itself.
    pub async fn keep(&self) {
        let mut next = Instant::now() + self.duration / 5;
        loop {
            sleep_until(next).await;
            let started = Instant::now();
            next = match timeout(self.duration / 3, self.update(|_| {})).await {
                Ok(Ok(())) => started + self.duration / 5,
                Ok(Err(Error::Fenced)) => return,
                _ => started + self.duration / 30,
            };
        }
    }

    /// The annotations of the Lease that is held.
    pub async fn annotations(&self) -> BTreeMap<String, String> {
        let held = self.held.lock().await.clone();
        held.and_then(|it| it.metadata.annotations)
            .unwrap_or_default()
    }

    /// Sets an annotation or, with `None`, removes it. It outlasts the release.
    pub async fn annotate(&self, key: &str, value: Option<&str>) -> Result<()> {
        if self.annotations().await.get(key).map(String::as_str) == value {
            return Ok(());
        }
        let change = |lease: &mut Lease| {
            let annotations = lease.metadata.annotations.get_or_insert_default();
            match value {
                Some(value) => annotations.insert(key.to_owned(), value.to_owned()),
                None => annotations.remove(key),
            };
        };
        with_retries(|| self.update(change)).await
    }

    /// Lets the next writer in at once. With `delete`, the Lease itself goes.
    pub async fn release(&self, delete: bool) -> Result<()> {
        self.fence.close();
        let mut held = self.held.lock().await.take().map(|lease| untyped(&lease));
        // An interrupted write may have taken or renewed it without our knowing, and this one may fail.
        for _ in 0..3 {
            let live = match held.take() {
                Some(held) => Some(held),
                None => with_retries(|| self.read()).await?,
            };
            let Some(mut live) = live.filter(|it| self.is_ours(it)) else {
                break;
            };
            live.remove(&["spec", "holderIdentity"]);
            let released = if delete {
                self.cluster.delete(&leases(), &live).await.map(drop)
            } else {
                self.cluster.replace(&leases(), &live).await.map(drop)
            };
            match released {
                Err(error) if error.is_transient() => {}
                released => return released,
            }
        }
        Ok(())
    }
}
