//! Deletes one chosen set of objects, and waits until they and all that they own are gone.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use tokio::time::Instant;
use windlass_api::{Applied, ComponentStatus, Entry, names::COMPONENT_LABEL};
use windlass_engine::{
    GroupKind, Object, ObjectId, Resource,
    cluster::Query,
    deletion::{Deleter, Readers, Scope, Step, deployment_of},
    kinds,
    order::is_used_by_pods,
    watch::Observer,
};

use super::{ActivePlan, deadline::ProgressDeadline, owned::views, recheck::Fresh, users::Users};
use crate::{
    Result,
    context::Pass,
    progress::{Progress, some_of},
};

/// The objects that one stage of a deletion deletes together.
pub(crate) struct DeleteBatch {
    own: Vec<Entry>,
    /// Objects that are not the component's, as they were when they were chosen.
    others: Vec<Arc<Object>>,
    /// A hook has none: it holds no Namespace or CRD, and nothing of others'.
    plan: Option<Arc<ActivePlan>>,
    readers: Readers,
    /// By UID: the version of each object, and the plan's revision, at its last recheck.
    checked: HashMap<String, (String, usize)>,
    scope: Scope,
    removal: Deleter,
    deleted: HashSet<ObjectId>,
    deadline: ProgressDeadline,
}

impl DeleteBatch {
    /// See [`Deleter::new`] for `scope`, `since` and `inherited`.
    pub fn new(
        scope: &Scope,
        since: Instant,
        inherited: BTreeSet<String>,
        own: &[Arc<Object>],
        others: Vec<Arc<Object>>,
    ) -> Self {
        Self {
            own: own.iter().map(|live| Entry::of(live)).collect(),
            others,
            plan: None,
            readers: Readers::Terminating,
            checked: HashMap::new(),
            scope: scope.clone(),
            removal: Deleter::new(scope.clone(), since, inherited),
            deleted: HashSet::new(),
            deadline: ProgressDeadline::new(),
        }
    }

    pub(super) fn following(mut self, plan: Arc<ActivePlan>, readers: Readers) -> Self {
        self.removal.await_readers(readers);
        (self.plan, self.readers) = (Some(plan), readers);
        self
    }

    /// Knows those of its objects that `entries` say a delegate applied by the delegate's labels, not by ours.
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

    pub(super) fn exclude(&mut self, ids: &HashSet<ObjectId>) {
        self.own.retain(|entry| !ids.contains(&entry.id));
    }

    pub(super) fn into_gone(self) -> HashSet<String> {
        self.removal.into_gone()
    }

    /// Sends the deletes that are due, each after the record has what a later run would need.
    pub async fn execute(&mut self, pass: &mut Pass<'_>) -> Result<Progress> {
        // A judgement holds for this pass alone, for any time may go by until the next.
        let mut judged = HashSet::new();
        loop {
            let targets = self.targets(pass).await?;
            self.removal
                .withhold(&self.needing_recheck(&targets) - &judged);
            if targets.iter().any(|target| !target.is_terminating()) {
                pass.context.confirm().await?;
            }
            let applied: HashMap<&str, &ObjectId> = namespaced_applies(&pass.record.written)
                .map(|it| (it.uid.as_str(), &it.id))
                .collect();
            let ids: HashSet<&ObjectId> = applied.values().copied().collect();
            let recorded = |child: &Object, uid: &str| {
                pass.record.written.deletion.owners.contains(uid)
                    || applied.contains_key(uid)
                    || deployment_of(child).is_some_and(|(id, _)| ids.contains(&id))
            };
            let step = self
                .removal
                .step(&pass.context.target, pass.observer, &targets, recorded)
                .await;
            for id in self.removal.take_deleted() {
                // The wait for a list or a pod is not this object's. What keeps coming back is no progress.
                if self.deleted.insert(id.clone()) {
                    self.deadline = ProgressDeadline::new();
                }
                pass.report_deleted(id);
            }
            match step? {
                Step::Record(uids) => {
                    pass.record.status.deletion.owners.extend(uids);
                    pass.save_status().await?;
                }
                Step::Withheld(due) => {
                    judged.extend(due.iter().map(|it| it.uid().to_owned()));
                    self.recheck_withheld(pass, due).await?;
                }
                Step::Waiting { left, retry_at } => {
                    return Ok(self.deadline.waiting(&left, pass).waking(retry_at));
                }
                Step::InUse(object, pods) => {
                    let what = match is_used_by_pods(&object.kind) {
                        true => "it",
                        false => "its outputs",
                    };
                    let message = format!(
                        "{object} is deleted once no pod uses {what}: waiting for the end of {}",
                        some_of(pods, 3)
                    );
                    return Ok(self.deadline.until_deadline(message, pass));
                }
                Step::Done => return Ok(Progress::done("")),
            }
        }
    }

    /// The UIDs of the Namespaces and CRDs, and of what goes only because one of them does.
    fn needing_recheck(&self, targets: &[Arc<Object>]) -> HashSet<String> {
        let Some(plan) = &self.plan else {
            return HashSet::new();
        };
        let containers = targets.iter().filter(|it| kinds::is_container(&it.kind()));
        let carried = (self.others.iter()).filter(|it| !plan.carriers(it).is_empty());
        let uncertain = containers.chain(carried);
        uncertain.map(|it| it.uid().to_owned()).collect()
    }

    async fn recheck_withheld(&self, pass: &mut Pass<'_>, due: Vec<Arc<Object>>) -> Result<()> {
        let Some(plan) = &self.plan else {
            return Ok(());
        };
        let (containers, others): (Vec<_>, Vec<_>) =
            (due.into_iter()).partition(|it| kinds::is_container(&it.kind()));
        plan.recheck_carried(pass.context, &others).await?;
        recheck_and_record(pass, plan, containers).await
    }

    /// An object drops out if, since it was chosen, it got another owner or another verdict.
    async fn targets(&mut self, pass: &mut Pass<'_>) -> Result<Vec<Arc<Object>>> {
        let mut targets = pass.owned(&self.own).await?;
        let own = targets.len();
        let kinds: Vec<GroupKind> = self.others.iter().map(|other| other.kind()).collect();
        let queries = |resource: &Resource| self.scope.queries(resource);
        let views = views(pass.observer, kinds.iter(), queries).await?;
        for (other, kind) in self.others.iter().zip(&kinds) {
            let mut views = views.get(kind).into_iter().flatten();
            let live = views.find_map(|view| view.by_uid(other.uid()));
            let owner = other.label(COMPONENT_LABEL);
            targets.extend(live.filter(|live| live.label(COMPONENT_LABEL) == owner));
        }
        let Some(plan) = self.plan.clone() else {
            targets.retain(|it| it.is_terminating() || !super::is_kept_without_plan(it));
            return Ok(targets);
        };
        let pods = self.pods_beside(pass.observer, &plan, &targets).await?;
        let fresh = Fresh {
            pods: Some(&pods),
            ..Fresh::default()
        };
        // One keep can lead to another, of an object that was judged before it.
        loop {
            let revision = plan.revision();
            let numbered = targets.iter().enumerate();
            let going = numbered.filter(|(at, live)| {
                let version = (live.resource_version().to_owned(), revision);
                let component = (*at < own).then(|| pass.record.name());
                let is_settled =
                    self.checked.get(live.uid()) == Some(&version) && !pods.names(&live.id());
                let goes = is_settled || !plan.stays(live, component, fresh);
                (self.checked).extend(goes.then(|| (live.uid().to_owned(), version)));
                goes
            });
            let going = going.map(|(_, live)| live.clone()).collect();
            if plan.revision() == revision {
                return Ok(going);
            }
        }
    }

    /// The pods that could have begun to use a target since the plan. In a teardown, that matters only for a claim.
    async fn pods_beside(
        &self,
        observer: &Observer,
        plan: &ActivePlan,
        targets: &[Arc<Object>],
    ) -> Result<Users> {
        let (users, mut pods) = (&plan.snapshot.users, Vec::new());
        let matters = |it: &&Arc<Object>| match self.readers {
            _ if it.is_terminating() || users.unlisted.contains(&kinds::POD) => false,
            Readers::All => is_used_by_pods(&it.kind()),
            Readers::Terminating => it.is(&kinds::CLAIM),
        };
        let namespaces = targets.iter().filter(matters).map(|it| it.namespace());
        for namespace in BTreeSet::from_iter(namespaces) {
            let query = Query::all(&Resource::built_in(kinds::POD)).within(namespace);
            pods.extend(observer.view(&query).await?.all());
        }
        Ok(users.among(&pods))
    }
}

/// Judges the Namespaces and CRDs whose own delete is next, and records the claims in those that go.
pub(super) async fn recheck_and_record(
    pass: &mut Pass<'_>,
    plan: &ActivePlan,
    containers: Vec<Arc<Object>>,
) -> Result<()> {
    let name = Some(pass.record.name());
    let rechecked = plan.recheck_containers(pass.context, containers, name);
    let claims = rechecked.await?;
    if claims.is_empty() {
        return Ok(());
    }
    pass.record.status.deletion.owners.extend(claims);
    pass.save_deletion().await
}

/// The applies whose UIDs a later run looks into, so that they need not be recorded once more.
pub(super) fn namespaced_applies(status: &ComponentStatus) -> impl Iterator<Item = &Applied> {
    let applies = status.inventory.iter();
    applies.filter(|it| !it.uid.is_empty() && !it.id.namespace.is_empty())
}
