//! One declared object, and what is known of it.

use std::sync::Arc;

use tokio::time::Instant;
use windlass_engine::{
    Error, Object, ObjectId, Resource,
    backoff::{Backoff, SHORT},
    cluster::Query,
    deletion::Leftover,
    digest::Key,
    kinds,
    order::Wave,
    readiness::{Criteria, Health, assess},
    watch::Observer,
};

use super::{
    Rules, Values,
    decide::{Facts, Live, Need, decide, removes_itself},
    declared::Declared,
    fight::Fight,
    served::{Kinds, Served},
};
use crate::{
    api::Applied,
    policy,
    progress::{Progress, Reason},
    store::Owner,
};

pub(super) struct Item {
    pub id: ObjectId,
    pub wave: Wave,
    /// As stored, perhaps a template.
    pub source: Object,
    /// As it is sent, or why that is not known.
    pub declared: Result<Declared, Progress>,
    pub last: Option<Applied>,
    pub live: Option<Arc<Object>>,
    /// `None` while it cannot be told.
    pub need: Option<Need>,
    pub standing: Progress,
    pub setback: Option<Setback>,
    /// It is not ours, so the shared watch does not show it, and it has one of its own.
    pub watched_alone: bool,
    /// The UID that we deleted in order to replace it, which a watch may still show.
    pub replaced: Option<String>,
    pub fight: Fight,
    /// A resource version, and the digest of our fields at it.
    digested: (String, String),
}

/// A write that failed.
pub(super) struct Setback {
    /// Its `wake_at` is the time of the next try.
    pub progress: Progress,
    pub backoff: Backoff,
}

pub(super) const NOT_YET: &str = "not applied yet";

fn not_yet() -> Progress {
    Progress::working(Reason::Progressing, NOT_YET)
}

impl Item {
    pub fn new(source: &Object, last: Option<&Applied>) -> Self {
        Self {
            id: source.id(),
            wave: Wave::of(source),
            source: source.clone(),
            declared: Err(not_yet()),
            last: last.cloned(),
            live: None,
            need: None,
            standing: not_yet(),
            setback: None,
            // Even an attempt to create it would be a write.
            watched_alone: policy::is_create_only(source),
            replaced: None,
            fight: Fight::default(),
            digested: Default::default(),
        }
    }

    pub fn prepare(&mut self, owner: &Owner, values: &Values, key: Option<&Key>) {
        self.declared = Declared::new(&self.source, owner, values, key);
        self.setback = None;
    }

    pub fn is_applied(&self) -> bool {
        matches!(self.need, Some(Need::Nothing | Need::Ignore))
    }

    pub fn is_ready(&self) -> bool {
        self.standing.is_done()
    }

    pub fn is_refused(&self) -> bool {
        self.setback.is_some()
    }

    pub fn is_repair(&self) -> bool {
        matches!(self.need, Some(Need::Recreate | Need::Revert))
    }

    pub fn wants_write(&self, now: Instant) -> bool {
        let next_try = self
            .setback
            .as_ref()
            .and_then(|setback| setback.progress.wake_at);
        !matches!(
            self.need,
            None | Some(Need::Nothing | Need::Ignore | Need::Await)
        ) && next_try.is_none_or(|at| at <= now)
            && !(self.is_repair() && self.fight.truce_until(now).is_some())
    }

    /// Reads the live object, and settles `need` and `standing`.
    pub async fn observe(&mut self, observer: &Observer, kinds: &Kinds, rules: &Rules) {
        self.need = None;
        let standing = match (kinds.of(&self.source), &self.declared) {
            _ if policy::is_ignored(&self.source) => {
                self.need = Some(Need::Ignore);
                Ok(Progress::done(""))
            }
            (Some(Ok(served)), _) => self.observe_served(observer, served, rules).await,
            (Some(Err(error)), _) => Err(error.clone()),
            (None, Err(unknown)) => Ok(unknown.clone()),
            (None, Ok(_)) => {
                (self.live, self.need) = (None, Some(Need::Create));
                Ok(self
                    .setback
                    .as_ref()
                    .map_or_else(not_yet, |it| it.progress.clone()))
            }
        };
        self.standing = standing.unwrap_or_else(|error| match error {
            Error::NotServed { .. } => Progress::working(Reason::KindNotServed, error),
            _ if error.is_transient() => {
                Progress::working(Reason::RequestFailed, error).waking(Instant::now() + SHORT)
            }
            _ => Progress::failed(Reason::RequestFailed, error),
        });
    }

    async fn observe_served(
        &mut self,
        observer: &Observer,
        served: &Served,
        rules: &Rules,
    ) -> Result<Progress, Error> {
        let mut live = served.view.get(&self.id);
        if live.is_none() && self.watched_alone {
            live = observer
                .view(&Query::one(&served.resource, &self.id))
                .await?
                .get(&self.id);
        }
        self.see(
            live.filter(|live| {
                self.replaced.as_deref() != Some(live.uid()) || live.is_terminating()
            }),
        );
        if let Some(ended) = self.ended_unseen(served, rules) {
            return Ok(ended);
        }
        let need = match self.decide(rules) {
            Ok(need) => need,
            Err(unknown) => return Ok(unknown),
        };
        if need == Need::Recreate
            && let Some(terminating) = self.await_namespace(observer).await?
        {
            return Ok(terminating);
        }
        self.need = Some(need);
        Ok(self.judge(need, served, rules))
    }

    fn see(&mut self, live: Option<Arc<Object>>) {
        // Whatever stood in the way of an object has gone with it.
        if self.live.is_some() && live.is_none() {
            self.setback = None;
        }
        self.live = live;
    }

    /// A Job with a short time to live can end and vanish between two passes.
    fn ended_unseen(&mut self, served: &Served, rules: &Rules) -> Option<Progress> {
        let last = self
            .last
            .as_mut()
            .filter(|last| !last.completed && removes_itself(&self.source))?;
        let going = self
            .live
            .clone()
            .filter(|live| live.uid() == last.uid && live.is_terminating());
        let mut job = Object::clone(&*going.or_else(|| served.view.removed_job(&last.uid))?);
        job.remove(&["metadata", "deletionTimestamp"]);
        match assess(&job, criteria(served, rules)) {
            Health::Current => last.completed = true,
            Health::Failed(why)
                if self
                    .declared
                    .as_ref()
                    .is_ok_and(|it| it.digest == last.declared) =>
            {
                return Some(Progress::failed(Reason::HealthCheckFailed, why));
            }
            _ => {}
        }
        None
    }

    fn decide(&mut self, rules: &Rules) -> Result<Need, Progress> {
        let declared = self.declared.as_ref().map_err(Progress::clone)?;
        if let Some(live) = self
            .live
            .as_ref()
            .filter(|live| live.resource_version() != self.digested.0)
        {
            self.digested = (
                live.resource_version().to_owned(),
                declared.digest_of_live(live),
            );
        }
        Ok(decide(&Facts {
            declared: &declared.object,
            digest: &declared.digest,
            last: self.last.as_ref(),
            live: self.live.as_deref().map(|object| Live {
                object,
                digest: &self.digested.1,
                is_ours: rules.owner.owns(object),
            }),
            is_hook: rules.is_hook,
        }))
    }

    /// Nothing can be made in a namespace that is going. Its watch says when it is back.
    async fn await_namespace(&mut self, observer: &Observer) -> Result<Option<Progress>, Error> {
        if self.id.namespace.is_empty() {
            return Ok(None);
        }
        let id = ObjectId::new(kinds::NAMESPACE, "", &self.id.namespace);
        let query = Query::one(&Resource::built_in(kinds::NAMESPACE), &id);
        let message = match observer.view(&query).await?.get(&id) {
            Some(namespace) if !namespace.is_terminating() => return Ok(None),
            Some(object) => format!(
                "waiting for the end of {}",
                Leftover {
                    object,
                    refusal: None
                }
            ),
            None => format!("waiting for {id}, which does not exist"),
        };
        self.setback = None;
        Ok(Some(Progress::working(
            Reason::NamespaceTerminating,
            message,
        )))
    }

    fn judge(&mut self, need: Need, served: &Served, rules: &Rules) -> Progress {
        if matches!(need, Need::Nothing | Need::Ignore | Need::Await) {
            self.setback = None;
        }
        if let Some(setback) = &self.setback {
            return setback.progress.clone();
        }
        let truce = self.fight.truce_until(Instant::now());
        match (need, self.live.clone()) {
            (Need::Ignore, _) => Progress::done(""),
            (Need::Nothing, Some(live)) => self.health(&live, served, rules),
            (Need::Await, Some(object)) => {
                let reason = if object.is(&kinds::NAMESPACE) {
                    Reason::NamespaceTerminating
                } else {
                    Reason::Progressing
                };
                let left = Leftover {
                    object,
                    refusal: None,
                };
                Progress::working(reason, format!("waiting for the end of {left}"))
            }
            // A rival's edits must not hold up what depends on the object.
            (Need::Revert, Some(live)) if truce.is_some() => {
                self.need = Some(Need::Nothing);
                self.health(&live, served, rules).waking(truce)
            }
            (Need::Revert, _) => {
                Progress::working(Reason::Drifted, "it was edited since it was applied")
            }
            (Need::Recreate, _) => {
                Progress::working(Reason::Drifted, "it was deleted since it was applied")
                    .waking(truce)
            }
            _ => not_yet(),
        }
    }

    fn health(&mut self, live: &Object, served: &Served, rules: &Rules) -> Progress {
        let hide = |why: String| {
            self.declared
                .as_ref()
                .map_or(why.clone(), |it| it.redactor.redact(&why))
        };
        let progress = match assess(live, criteria(served, rules)) {
            Health::Current => Progress::done(""),
            Health::InProgress(why) => Progress::working(Reason::Progressing, hide(why)),
            Health::Undecided(why, wait) => {
                Progress::working(Reason::Progressing, hide(why)).waking(Instant::now() + wait)
            }
            Health::Failed(why) if live.is(&kinds::JOB) && !rules.is_hook => Progress::failed(
                Reason::HealthCheckFailed,
                format!("{}; delete it to run it again", hide(why)),
            ),
            Health::Failed(why) => Progress::failed(Reason::HealthCheckFailed, hide(why)),
        };
        if let Some(last) = self.last.as_mut().filter(|_| live.is(&kinds::JOB)) {
            // Nobody would see the end of a Job that is not awaited.
            last.completed = progress.is_done() || (!rules.waits && removes_itself(live));
        }
        progress
    }
}

fn criteria<'a>(served: &Served, rules: &'a Rules) -> Criteria<'a> {
    Criteria {
        checks: &rules.checks,
        traits: served.traits,
        to_completion: rules.is_hook,
        now: jiff::Timestamp::now(),
    }
}
