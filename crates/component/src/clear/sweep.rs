//! Deletes one chosen set of objects, and waits until they and all that they own are gone.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use tokio::time::Instant;
use windlass_engine::{
    GroupKind, Object, ObjectId,
    deletion::{Leftover, Readers, Removal, Scope, Step, deployment_of},
    secret::Redactor,
    watch::Observer,
};

use super::owned::{owned, views};
use crate::{
    Result,
    api::{Applied, ComponentStatus, Entry},
    context::Context,
    event::Action,
    names::COMPONENT_LABEL,
    policy,
    progress::{Progress, Reason, some_of},
    store::Record,
};

pub(crate) struct Sweep {
    own: Vec<Entry>,
    /// Objects that are not the component's, as they were when they were chosen.
    others: Vec<Arc<Object>>,
    scope: Scope,
    removal: Removal,
    /// The UIDs last waited for, and since when none of them has gone.
    waited_for: (HashSet<String>, Instant),
}

impl Sweep {
    /// See [`Removal::new`] for `scope`, `since` and `inherited`.
    pub fn new(
        scope: &Scope,
        since: Instant,
        inherited: BTreeSet<String>,
        own: &[Arc<Object>],
        others: Vec<Arc<Object>>,
    ) -> Self {
        Self {
            own: own
                .iter()
                .map(|live| Entry::new(live.id(), live.version()))
                .collect(),
            others,
            scope: scope.clone(),
            removal: Removal::new(scope.clone(), since, inherited),
            waited_for: (HashSet::new(), Instant::now()),
        }
    }

    pub(super) fn awaiting(mut self, readers: Readers) -> Self {
        self.removal.await_readers(readers);
        self
    }

    pub(super) fn spare(&mut self, ids: &HashSet<ObjectId>) {
        self.own.retain(|entry| !ids.contains(&entry.id));
    }

    /// Sends the deletes that are due, each after the record has what a later run would need.
    pub async fn pass(
        &mut self,
        context: &Context,
        observer: &Observer,
        record: &mut Record,
    ) -> Result<Progress> {
        loop {
            let targets = self.targets(context, observer, record).await?;
            if targets.iter().any(|target| !target.is_terminating()) {
                context.confirm().await?;
            }
            let applied: HashMap<&str, &ObjectId> = namespaced_applies(&record.written)
                .map(|it| (it.uid.as_str(), &it.id))
                .collect();
            let ids: HashSet<&ObjectId> = applied.values().copied().collect();
            let recorded = |child: &Object, uid: &str| {
                record.written.deletion.owners.contains(uid)
                    || applied.contains_key(uid)
                    || deployment_of(child).is_some_and(|(id, _)| ids.contains(&id))
            };
            let step = self.removal.step(observer, &targets, recorded).await;
            for id in self.removal.take_deleted() {
                context.reporter.wrote(record.name(), Action::Deleted, id);
            }
            match step? {
                Step::Record(uids) => {
                    record.status.deletion.owners.extend(uids);
                    context.store.save_status(record).await?;
                }
                Step::Waiting { left, retry_at } => {
                    return Ok(self.waiting(&left, record).waking(retry_at));
                }
                Step::InUse(object, pods) => {
                    let message = format!(
                        "{object} is deleted once no pod uses its outputs: waiting for the end of {}",
                        some_of(pods, 3)
                    );
                    return Ok(self.until_deadline(message, record));
                }
                Step::Done => return Ok(Progress::done("")),
            }
        }
    }

    /// An object drops out if, since it was chosen, it got another owner or was marked to stay.
    async fn targets(
        &self,
        context: &Context,
        observer: &Observer,
        record: &Record,
    ) -> Result<Vec<Arc<Object>>> {
        let mut targets = owned(context, observer, &record.owner, &self.own).await?;
        let kinds: Vec<GroupKind> = self.others.iter().map(|other| other.kind()).collect();
        let views = views(observer, kinds.iter(), |resource| {
            self.scope.queries(resource)
        })
        .await?;
        for (other, kind) in self.others.iter().zip(&kinds) {
            let live = views
                .get(kind)
                .into_iter()
                .flatten()
                .find_map(|view| view.by_uid(other.uid()));
            targets.extend(
                live.filter(|live| live.label(COMPONENT_LABEL) == other.label(COMPONENT_LABEL)),
            );
        }
        targets.retain(|target| target.is_terminating() || !policy::is_protected(target));
        Ok(targets)
    }

    fn waiting(&mut self, left: &[Leftover], record: &Record) -> Progress {
        let uids: HashSet<String> = left.iter().map(|it| it.object.uid().to_owned()).collect();
        if !self.waited_for.0.is_subset(&uids) {
            self.waited_for.1 = Instant::now();
        }
        self.waited_for.0 = uids;
        let is_forbidden = |it: &&Leftover| {
            it.refusal
                .as_ref()
                .is_some_and(|error| error.is_forbidden())
        };
        if let Some(forbidden) = left.iter().find(is_forbidden) {
            return Progress::failed(Reason::DeleteFailed, describe(forbidden));
        }
        let message = format!(
            "waiting for the end of {}",
            some_of(left.iter().map(describe), 10)
        );
        self.until_deadline(message, record)
    }

    fn until_deadline(&self, message: String, record: &Record) -> Progress {
        Progress::working(Reason::Deleting, message).within(
            self.waited_for.1,
            record.spec.progress_within(),
            "no progress",
        )
    }
}

/// The applies whose UIDs a later run looks into, so that they need not be recorded once more.
pub(super) fn namespaced_applies(status: &ComponentStatus) -> impl Iterator<Item = &Applied> {
    status
        .inventory
        .iter()
        .filter(|it| !it.uid.is_empty() && !it.id.namespace.is_empty())
}

/// A webhook that refuses a delete may quote the object.
fn describe(leftover: &Leftover) -> String {
    let mut redactor = Redactor::default();
    redactor.learn_secret(&leftover.object);
    redactor.redact(&leftover.to_string())
}
