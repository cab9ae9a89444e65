//! What a deletion takes and what it leaves: one pure judgement, for the preview and for the deed.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::time::Instant;
use windlass_engine::{
    Object, ObjectId,
    apply::{later_owner, owner_after_flux},
    deletion::{Readers, Scope, Survey, deployment_of},
    kinds,
    order::backing,
    watch::Observer,
};

use super::{
    Going, containers::Contents, guards::Guards, handover::heir, takeovers::Takeovers, volumes,
};
use crate::{
    Result,
    api::Entry,
    context::Context,
    event::Remark,
    flux::{self, Needed},
    names::COMPONENT_LABEL,
    policy,
    store::{Claims, Place},
};

/// What the user has allowed.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Policy {
    pub delete_adopted: bool,
    pub delete_volumes: bool,
    /// A Namespace or CRD may take along volumes, and objects that no Component owns. Pruning may destroy what is outside the cluster.
    pub take_foreign: bool,
    /// The pods that a backing object waits for.
    pub readers: Readers,
}

/// What one Component deletes, or minds, besides its own objects.
#[derive(Default)]
pub(super) struct Duties {
    /// UIDs of its own objects that are, or own, a load balancer.
    pub early: HashSet<String>,
    /// Others' load balancers in its namespaces.
    pub foreign_early: Vec<Arc<Object>>,
    /// Others' objects that need its controllers in order to go.
    pub foreign: Vec<Arc<Object>>,
    /// Others' backing objects that need its controllers. They outlive its other workloads.
    pub foreign_backing: Vec<Arc<Object>>,
    /// Claims that go, and whose StorageClass it holds.
    pub served_claims: Vec<Arc<Object>>,
    /// UIDs of the claims that its StatefulSets generated.
    pub generated: BTreeSet<String>,
    pub generated_doomed: Vec<Arc<Object>>,
    pub holds_namespace: bool,
}

pub(crate) struct Fates {
    /// What stays, and why.
    pub kept: BTreeMap<ObjectId, String>,
    /// Claims whose data is lost.
    pub volumes: Vec<Remark>,
    /// Backing objects whose deletion destroys something outside the cluster.
    pub external: Vec<Remark>,
    /// What goes along without being ours.
    pub foreign: Vec<Remark>,
    /// The Components that go whole.
    pub going: HashSet<String>,
    /// Holding it lets every stage of every component share it.
    pub survey: Arc<Survey>,
    pub(super) needed: Needed,
    pub(super) policy: Policy,
    pub(super) scope: Scope,
    pub(super) since: Instant,
    /// UIDs of our objects that go, and of all that they own.
    pub(super) doomed: HashSet<String>,
    /// The Namespaces and CRDs that go.
    containers: HashMap<Place, Arc<Object>>,
    /// What was to go and has been reported as kept since, by whichever component.
    reprieved: Mutex<HashSet<ObjectId>>,
    takeovers: Takeovers,
    /// What was ours and is another tool's, at the plan or since.
    taken_over: Mutex<HashSet<ObjectId>>,
    /// The Namespaces and CRDs of ours, whether they go or not.
    places: HashMap<Place, ObjectId>,
    pub(super) duties: HashMap<String, Duties>,
    /// For each Deployment, gone or not, the UIDs of its ReplicaSets that have pods.
    pub(super) replica_sets: HashMap<ObjectId, BTreeSet<String>>,
}

/// One look at all that some objects can own or hold.
#[derive(Clone)]
pub(crate) struct Look {
    pub(super) scope: Scope,
    pub(super) survey: Arc<Survey>,
    pub(super) needed: Needed,
}

impl Look {
    pub async fn around(context: &Context, entries: &[Entry]) -> Result<Self> {
        Self::since(context, entries, Instant::now()).await
    }

    /// It may be one that is still held, if that began no earlier.
    pub async fn since(context: &Context, entries: &[Entry], since: Instant) -> Result<Self> {
        let scope = Scope::around(entries.iter().map(|entry| &entry.id));
        let survey = context.cluster.survey(&scope, since).await?;
        Ok(Self {
            scope,
            survey,
            needed: Needed::default(),
        })
    }

    /// As it would be once some objects are gone.
    pub fn without(&self, is_gone: impl Fn(&Object) -> bool) -> Self {
        let left = self.survey.objects.iter().filter(|it| !is_gone(it));
        let left = left.map(|it| Object::clone(it)).collect();
        Self {
            survey: Arc::new(Survey::of(
                left,
                self.survey.blind_spots.clone(),
                self.survey.taken,
            )),
            ..self.clone()
        }
    }

    /// Keeps what Flux Kustomizations that stay have need of.
    pub fn sparing(self, needed: Needed) -> Self {
        Self { needed, ..self }
    }
}

/// Who else has an object that still carries the labels of its Kustomization.
pub(super) fn taker_from_flux(live: &Object, claims: &Claims) -> Option<String> {
    let named = live
        .label(COMPONENT_LABEL)
        .and_then(|it| claims.claimants.get(it));
    // One that only awaits pruning has been given up.
    let tracker = named.filter(|it| it.tracked.get(&live.id()) == Some(&false));
    let tracker = tracker.map(|it| format!("the Component {}", it.owner.name));
    tracker.or_else(|| owner_after_flux(live))
}

impl Fates {
    pub fn judge(going: &[Going<'_>], claims: &Claims, policy: Policy, look: Look) -> Self {
        let Look {
            scope,
            survey,
            needed,
        } = look;
        let mut replica_sets: HashMap<ObjectId, BTreeSet<String>> = HashMap::new();
        for (deployment, set) in survey.objects.iter().filter_map(|pod| deployment_of(pod)) {
            replica_sets
                .entry(deployment)
                .or_default()
                .insert(set.to_owned());
        }
        let mut fates = Self {
            kept: BTreeMap::new(),
            volumes: Vec::new(),
            external: Vec::new(),
            foreign: Vec::new(),
            going: going
                .iter()
                .filter(|it| it.is_whole)
                .map(|it| it.record.name().to_owned())
                .collect(),
            since: survey.taken,
            survey: survey.clone(),
            needed,
            policy,
            scope,
            doomed: HashSet::new(),
            containers: HashMap::new(),
            reprieved: Mutex::default(),
            takeovers: Takeovers::since(going),
            taken_over: Mutex::default(),
            places: (going.iter().flat_map(|it| &it.live))
                .filter_map(|it| Some((Place::made_by(it)?, it.id())))
                .collect(),
            duties: HashMap::new(),
            replica_sets,
        };
        going.iter().for_each(|one| fates.judge_own(one, claims));
        fates.note_lost_by_flux(going);
        let roots = going
            .iter()
            .flat_map(|it| &it.live)
            .filter(|it| !kinds::is_container(&it.kind()));
        let owned = survey.descendants(
            roots
                .map(|it| it.uid())
                .filter(|uid| fates.doomed.contains(*uid)),
        );
        fates
            .doomed
            .extend(owned.into_iter().map(|it| it.uid().to_owned()));
        let foreign = fates.judge_containers(going, claims);
        let collected = fates.collected_after(&survey, &foreign);
        let leaving = foreign.iter().filter(|(_, it)| it.is_terminating());
        let at_risk = survey.taken_along(leaving.map(|(_, it)| it.uid()));
        let at_risk = at_risk.into_iter().map(|it| it.uid()).collect();
        volumes::judge(&mut fates, going, claims, &collected, &at_risk);
        fates.note_external(going, &foreign, &collected);
        Guards::new(going).assign(&mut fates, foreign);
        fates.note_disowned(going);
        fates
    }

    fn judge_own(&mut self, going: &Going<'_>, claims: &Claims) {
        let marked: HashSet<&ObjectId> = going
            .entries
            .iter()
            .filter(|it| it.protected)
            .map(|it| &it.id)
            .collect();
        let by_flux: HashSet<&str> = going.applied_by_flux().map(|it| it.uid()).collect();
        for live in &going.live {
            let taker = match by_flux.contains(live.uid()) {
                true => taker_from_flux(live, claims),
                false => later_owner(live),
            };
            if taker.is_some() {
                self.taken_over.get_mut().insert(live.id());
            }
            let heir = heir(live, &going.record.owner, claims, &self.going);
            if let Some(heir) = heir.filter(|heir| !self.going.contains(&heir.name)) {
                self.kept.insert(
                    live.id(),
                    format!("the Component {} declares it", heir.name),
                );
            } else if policy::is_protected(live) || marked.contains(&live.id()) {
                self.kept
                    .insert(live.id(), "it is marked never to be deleted".to_owned());
            } else if let Some(reason) = self.would_harm(live, taker) {
                self.kept.insert(live.id(), reason);
            } else {
                self.doomed.insert(live.uid().to_owned());
            }
        }
    }

    fn would_harm(&self, live: &Object, taker: Option<String>) -> Option<String> {
        if let Some(owner) = taker {
            return Some(format!("{owner} has taken it over"));
        }
        if let Some(reason) = self.needed.reason(&live.id()) {
            return Some(reason.clone());
        }
        let mut owned = self.survey.taken_along([live.uid()]).into_iter();
        let marked = owned.find(|it| it.is(&kinds::CLAIM) && policy::is_protected(it))?;
        Some(format!(
            "it would take along {}, which is marked never to be deleted",
            marked.id()
        ))
    }

    /// Gives the objects that go along, each with the Component whose Namespace or CRD takes it.
    fn judge_containers<'a>(
        &mut self,
        going: &[Going<'a>],
        claims: &Claims,
    ) -> Vec<(&'a str, Arc<Object>)> {
        let survey = self.survey.clone();
        let contents = Contents::new(&survey, claims, self, false);
        let (mut kept, mut taken, mut holders) = (Vec::new(), BTreeMap::new(), Vec::new());
        let mut places = HashMap::new();
        for one in going {
            let containers = one.live.iter().filter(|it| kinds::is_container(&it.kind()));
            for container in containers.filter(|it| self.doomed.contains(it.uid())) {
                if let Some(reason) = contents.reason_to_keep(container) {
                    kept.push((container, reason));
                    continue;
                }
                places.extend(Place::made_by(container).map(|it| (it, container.clone())));
                for foreign in contents.foreign(container) {
                    taken.insert(
                        foreign.id(),
                        (one.record.name(), foreign.clone(), container.id()),
                    );
                }
                if container.is(&kinds::NAMESPACE) {
                    holders.push(one.record.name());
                }
            }
        }
        self.containers = places;
        for (container, reason) in kept {
            self.doomed.remove(container.uid());
            self.kept.insert(container.id(), reason);
        }
        for holder in holders {
            self.duties_of(holder).holds_namespace = true;
        }
        let listed = taken.iter().filter(|(id, _)| id.kind != kinds::CLAIM);
        self.foreign = listed
            .map(|(id, (_, _, container))| {
                Remark::new(id.clone(), format!("it goes with {container}"))
            })
            .collect();
        taken
            .into_values()
            .map(|(holder, foreign, _)| (holder, foreign))
            .collect()
    }

    /// By UID, what goes only because others' resources of a CRD do, and why. The Namespaces among it are listed.
    fn collected_after<'a>(
        &mut self,
        survey: &'a Survey,
        foreign: &'a [(&str, Arc<Object>)],
    ) -> HashMap<&'a str, String> {
        let mut collected = HashMap::new();
        for (_, owner) in foreign {
            for object in survey.taken_along([owner.uid()]) {
                if self.is_doomed(object) || self.takes_namespace(object.namespace()) {
                    continue;
                }
                let reason = format!("it goes with {}", owner.id());
                let is_news = collected.insert(object.uid(), reason.clone()).is_none();
                if is_news && object.is(&kinds::NAMESPACE) {
                    self.foreign.push(Remark::new(object.id(), reason));
                }
            }
        }
        collected
    }

    fn note_external(
        &mut self,
        going: &[Going<'_>],
        foreign: &[(&str, Arc<Object>)],
        collected: &HashMap<&str, String>,
    ) {
        let known = going.iter().flat_map(|it| &it.live);
        let known = known.chain(&self.survey.objects);
        let taken: HashSet<&str> = foreign.iter().map(|(_, it)| it.uid()).collect();
        let goes = |it: &&Arc<Object>| {
            self.doomed.contains(it.uid())
                || taken.contains(it.uid())
                || collected.contains_key(it.uid())
                || self.takes_namespace(it.namespace())
        };
        let loss = |it: &Arc<Object>| Some(Remark::new(it.id(), backing::of(it)?.loss(it)?));
        let losses = BTreeSet::from_iter(known.filter(goes).filter_map(loss));
        self.external = losses.into_iter().collect();
    }

    /// What a Kustomization lists and another tool has now stays, and so does the Namespace around it.
    fn note_lost_by_flux(&mut self, going: &[Going<'_>]) {
        let listed = going
            .iter()
            .flat_map(|it| &it.entries)
            .filter(|it| it.via.is_some());
        let ids: HashSet<&ObjectId> = listed.clone().map(|it| &it.id).collect();
        let ours: HashSet<&ObjectId> = listed.filter_map(|it| it.via.as_ref()).collect();
        for live in self.survey.objects.iter().filter(|_| !ids.is_empty()) {
            let id = live.id();
            let is_lost = ids.contains(&id)
                && !live.is_terminating()
                && self.needed.reason(&id).is_none()
                && flux::applier(live).is_none_or(|it| !ours.contains(&it));
            if let Some(owner) = later_owner(live).filter(|_| is_lost) {
                self.kept.insert(id, format!("{owner} has taken it over"));
            }
        }
    }

    /// What is tracked and exists without our label is not deleted, and that is said.
    fn note_disowned(&mut self, going: &[Going<'_>]) {
        let tracked: HashSet<&ObjectId> = going
            .iter()
            .flat_map(|it| &it.entries)
            .filter(|it| it.via.is_none())
            .map(|it| &it.id)
            .collect();
        let taken: HashSet<&ObjectId> =
            self.foreign.iter().map(|remark| &remark.object.0).collect();
        let unlabelled = self
            .survey
            .objects
            .iter()
            .filter(|it| it.label(COMPONENT_LABEL).is_none());
        for id in unlabelled
            .filter(|it| !self.doomed.contains(it.uid()))
            .map(|it| it.id())
        {
            if tracked.contains(&id) && !taken.contains(&id) && !self.takes_namespace(&id.namespace)
            {
                self.kept
                    .entry(id)
                    .or_insert_with(|| "it does not carry this blueprint's labels".to_owned());
            }
        }
    }

    /// Starts the watches by which the descendants of what goes will be awaited.
    pub async fn watch_descendants(&self, observer: &Observer) -> Result<()> {
        let doomed = self.survey.objects.iter().filter(|it| self.is_doomed(it));
        let owned = doomed.filter(|it| !it.owner_references().is_empty());
        let catalog = observer.cluster().catalog().await?;
        for kind in BTreeSet::from_iter(owned.map(|it| it.kind())) {
            let queries = catalog
                .preferred(&kind)
                .into_iter()
                .flat_map(|it| self.scope.queries(it));
            queries.for_each(|it| observer.prefetch(&it));
        }
        Ok(())
    }

    /// Whether an object is ours and goes, or is owned by one that does.
    pub fn is_doomed(&self, live: &Object) -> bool {
        self.doomed.contains(live.uid())
    }

    pub(super) fn takes_namespace(&self, name: &str) -> bool {
        (self.containers).contains_key(&Place::Namespace(name.to_owned()))
    }

    /// Keeps an object that was to go. Says whether that is news.
    pub(super) fn reprieve(&self, id: ObjectId) -> bool {
        self.reprieved.lock().insert(id)
    }

    pub(super) fn is_reprieved(&self, id: &ObjectId) -> bool {
        self.reprieved.lock().contains(id)
    }

    /// The tool that has taken an object of ours since the plan.
    pub(super) fn note_takeover(&self, live: &Object) -> Option<String> {
        let taker = self.takeovers.taker(live)?;
        self.taken_over.lock().insert(live.id());
        Some(taker)
    }

    /// Whether an object is another tool's now, and lies in a Namespace or CRD that was kept.
    pub(super) fn keeps_for_taker(&self, id: &ObjectId) -> bool {
        let mut containers = Place::around(id).filter_map(|place| self.places.get(&place));
        self.taken_over.lock().contains(id) && containers.any(|it| self.has_kept(it))
    }

    /// Whether an object was reported as kept, by the plan or since.
    pub(super) fn has_kept(&self, id: &ObjectId) -> bool {
        self.kept.contains_key(id) || self.is_reprieved(id)
    }

    /// The Namespaces and CRDs without which an object would stay.
    pub(super) fn carriers(&self, object: &Object) -> impl Iterator<Item = &Arc<Object>> {
        let is_generated = |it: &Duties| it.generated.contains(object.uid());
        let goes_anyway = self.is_doomed(object)
            || (self.policy.delete_volumes && self.duties.values().any(is_generated));
        let places = Place::around(&object.id()).filter(move |_| !goes_anyway);
        places.filter_map(|place| self.containers.get(&place))
    }

    pub(super) fn duties_of(&mut self, component: &str) -> &mut Duties {
        self.duties.entry(component.to_owned()).or_default()
    }

    /// What stays, and why.
    pub fn kept(&self) -> impl Iterator<Item = Remark> {
        self.kept
            .iter()
            .map(|(id, reason)| Remark::new(id.clone(), reason))
    }
}
