//! Deletes one chosen set of objects, and waits until they and all that they own are gone.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use tokio::time::Instant;
use windlass_engine::{
    GroupKind, Object, ObjectId,
    deletion::{Removal, Scope, Step, deployment_of},
    kinds,
    watch::Observer,
};

use super::{
    Fates,
    owned::{owned, views},
    second_look::{judge_going_along, last_look, stays_after_all},
    vigil::Vigil,
};
use crate::{
    Result,
    api::{Applied, ComponentStatus, Entry},
    context::Context,
    event::Action,
    names::COMPONENT_LABEL,
    policy,
    progress::{Progress, some_of},
    store::Record,
};

pub(crate) struct Sweep {
    own: Vec<Entry>,
    /// Objects that are not the component's, as they were when they were chosen.
    others: Vec<Arc<Object>>,
    /// A hook has none: it holds no Namespace or CRD, and nothing of others'.
    fates: Option<Arc<Fates>>,
    scope: Scope,
    removal: Removal,
    deleted: HashSet<ObjectId>,
    vigil: Vigil,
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
            fates: None,
            scope: scope.clone(),
            removal: Removal::new(scope.clone(), since, inherited),
            deleted: HashSet::new(),
            vigil: Vigil::new(),
        }
    }

    pub(super) fn following(mut self, fates: Arc<Fates>) -> Self {
        self.removal.await_readers(fates.policy.readers);
        self.fates = Some(fates);
        self
    }

    /// Knows those of its objects that `entries` say Flux applied by Flux's labels, not by ours.
    pub(super) fn among(mut self, entries: &[Entry]) -> Self {
        let vias = entries
            .iter()
            .filter_map(|it| Some((&it.id, it.via.as_ref()?)));
        let vias: HashMap<&ObjectId, &ObjectId> = vias.collect();
        for entry in &mut self.own {
            entry.via = vias.get(&entry.id).copied().cloned();
        }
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
        // A judgement holds for this pass alone, for any time may go by until the next.
        let mut judged = HashSet::new();
        loop {
            let targets = self.targets(context, observer, record).await?;
            self.removal.withhold(&self.in_doubt(&targets) - &judged);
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
                // The wait for a list or a pod is not this object's. What keeps coming back is no progress.
                if self.deleted.insert(id.clone()) {
                    self.vigil = Vigil::new();
                }
                context.reporter.wrote(record.name(), Action::Deleted, id);
            }
            match step? {
                Step::Record(uids) => {
                    record.status.deletion.owners.extend(uids);
                    context.store.save_status(record).await?;
                }
                Step::Withheld(due) => {
                    judged.extend(due.iter().map(|it| it.uid().to_owned()));
                    self.judge(context, record, due).await?;
                }
                Step::Waiting { left, retry_at } => {
                    return Ok(self.vigil.waiting(&left, record).waking(retry_at));
                }
                Step::InUse(object, pods) => {
                    let message = format!(
                        "{object} is deleted once no pod uses its outputs: waiting for the end of {}",
                        some_of(pods, 3)
                    );
                    return Ok(self.vigil.until_deadline(message, record));
                }
                Step::Done => return Ok(Progress::done("")),
            }
        }
    }

    /// The UIDs of the Namespaces and CRDs, and of what goes only because one of them does.
    fn in_doubt(&self, targets: &[Arc<Object>]) -> HashSet<String> {
        let Some(fates) = &self.fates else {
            return HashSet::new();
        };
        let containers = targets.iter().filter(|it| kinds::is_container(&it.kind()));
        let carried = (self.others.iter()).filter(|it| fates.carriers(it).next().is_some());
        let doubtful = containers.chain(carried);
        doubtful.map(|it| it.uid().to_owned()).collect()
    }

    async fn judge(
        &self,
        context: &Context,
        record: &mut Record,
        due: Vec<Arc<Object>>,
    ) -> Result<()> {
        let Some(fates) = &self.fates else {
            return Ok(());
        };
        let (containers, others): (Vec<_>, Vec<_>) =
            (due.into_iter()).partition(|it| kinds::is_container(&it.kind()));
        judge_going_along(context, fates, &others).await?;
        last_look(context, fates, record, containers).await
    }

    /// An object drops out if, since it was chosen, it got another owner, was marked to stay or was reprieved.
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
        targets.retain(|target| match &self.fates {
            Some(fates) => !stays_after_all(context, fates, target),
            None => target.is_terminating() || !policy::is_protected(target),
        });
        Ok(targets)
    }
}

/// The applies whose UIDs a later run looks into, so that they need not be recorded once more.
pub(super) fn namespaced_applies(status: &ComponentStatus) -> impl Iterator<Item = &Applied> {
    status
        .inventory
        .iter()
        .filter(|it| !it.uid.is_empty() && !it.id.namespace.is_empty())
}
