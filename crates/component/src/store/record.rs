//! A Component in memory, with what it keeps elsewhere put back in.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use kube::ResourceExt;
use windlass_api::{
    Applied, Assignments, Component, ComponentSpec, ComponentStatus, Driver, Entry, Given,
    ManagementState,
    names::{BLUEPRINT_LABEL, COMPONENT_LABEL, DOWN_ANNOTATION, ORPHAN_ANNOTATION},
    policy,
};
use windlass_engine::{Object, ObjectId, conditions::condition, kinds};

use crate::{
    Error, Result,
    progress::{Phase, Progress, Reason},
};

/// A pass over this many objects takes less than a request does.
const FEW: usize = 100;
/// For each further object. It is several times what that adds to a pass.
const GATHERING: Duration = Duration::from_micros(60);

/// The labels by which an object belongs to a Component.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Owner {
    pub name: String,
    pub blueprint: Option<String>,
}

impl Owner {
    pub fn owns(&self, live: &Object) -> bool {
        live.label(COMPONENT_LABEL) == Some(&self.name)
    }

    pub fn label(&self, object: &mut Object) {
        object.set_label(COMPONENT_LABEL, &self.name);
        if let Some(blueprint) = &self.blueprint {
            object.set_label(BLUEPRINT_LABEL, blueprint);
        }
    }
}

/// A Component resource as it was read, with the spec and the status that are to be written next.
#[derive(Clone)]
pub(crate) struct Record {
    pub owner: Owner,
    /// As the server last showed it. Without a UID, it is not stored yet.
    pub stored: Component,
    /// While `payload` is set, the objects in the payload are missing from it.
    pub spec: ComponentSpec,
    /// The status to write next.
    pub status: ComponentStatus,
    /// The status that the server has.
    pub written: ComponentStatus,
    /// Why an inventory could not be read. Only `up`, which writes a new one, may go on.
    pub lost: Option<Error>,
    /// It is being deleted because its CRD is, or with `--cascade=orphan`.
    pub is_abandoned: bool,
    /// The `--set` values to store when it is saved.
    pub assignments: Option<Arc<Assignments>>,
}

impl Record {
    pub fn new(stored: Component) -> Self {
        let status = stored.status.clone().unwrap_or_default();
        Self {
            owner: Owner {
                name: stored.name_any(),
                blueprint: stored.labels().get(BLUEPRINT_LABEL).cloned(),
            },
            spec: stored.spec.clone(),
            written: status.clone(),
            lost: None,
            is_abandoned: false,
            assignments: None,
            status,
            stored,
        }
    }

    pub(super) fn lose(&mut self, error: Error) {
        self.stored.spec.inventory_ref = None;
        self.stored.status = None;
        self.lost = Some(error);
    }

    /// Fails unless it is known which objects the record tracks.
    pub fn check_whole(&self) -> Result<()> {
        self.lost.clone().map_or(Ok(()), Err)
    }

    pub fn name(&self) -> &str {
        &self.owner.name
    }

    /// What the `up` that stored it was given, if the record says.
    pub fn given(&self) -> Option<&Given> {
        self.stored.spec.origin.as_ref()?.given.as_ref()
    }

    /// The time before which an object must have been made to count as adopted without a mark. See [`Given::adopted_before`].
    pub fn adopted_before(&self) -> Option<Timestamp> {
        let origin = self.spec.origin.as_ref()?;
        let time = match &origin.given {
            Some(given) => &given.adopted_before,
            None => &self.stored.metadata.creation_timestamp,
        };
        (time.as_ref().map(|it| it.0)).filter(|_| origin.driver == Driver::Direct)
    }

    /// The name of the Secret with that run's `--set` values.
    pub fn set_secret(&self) -> Option<&str> {
        self.given()?.set_secret.as_deref()
    }

    /// Whether its payload is shut, and holds any object that is no Secret.
    pub fn hides_objects(&self) -> bool {
        let mut entries = self.spec.inventory.iter();
        self.spec.payload.is_some()
            && entries.any(|it| it.in_payload && it.id.kind != kinds::SECRET)
    }

    pub fn driver(&self) -> Driver {
        let origin = self.spec.origin.as_ref();
        origin.map_or(Driver::Direct, |it| it.driver)
    }

    pub fn is_flux(&self) -> bool {
        self.driver() == Driver::Flux
    }

    pub fn is_operand(&self) -> bool {
        self.driver() == Driver::Operand
    }

    pub fn is_stored(&self) -> bool {
        self.stored.metadata.uid.is_some()
    }

    pub fn is_terminating(&self) -> bool {
        self.stored.metadata.deletion_timestamp.is_some()
    }

    /// Whether the record may go while its objects stay.
    pub fn is_orphan(&self) -> bool {
        let annotation = self.stored.annotations().get(ORPHAN_ANNOTATION);
        annotation.is_some_and(|value| value != "false")
            || self.is_abandoned
            || self.is_operand()
            || (self.is_terminating() && self.stored.finalizers().iter().any(|it| it == "orphan"))
            || (self.is_terminating() && self.spec.stays())
    }

    /// Whether the operator takes its objects down, or has.
    pub fn is_leaving(&self) -> bool {
        let state = self.spec.management_state.unwrap_or_default();
        (self.is_terminating() || state == ManagementState::Removed)
            && !self.is_orphan()
            && !self.spec.is_suspended()
            && state != ManagementState::Unmanaged
    }

    /// Whether it is the record that says that `down` has begun on its blueprint.
    pub fn is_marked_down(&self) -> bool {
        self.stored.labels().contains_key(DOWN_ANNOTATION)
    }

    /// The objects to apply on the way up.
    pub fn objects(&self) -> &[Object] {
        match self.spec.is_destroy_only() {
            true => &[],
            false => &self.spec.objects,
        }
    }

    /// The same, each with the name of the record.
    pub fn named_objects(&self) -> impl Iterator<Item = (&str, &Object)> {
        self.objects().iter().map(|it| (self.name(), it))
    }

    /// An edge from its name to that of each dependency.
    pub fn edges(&self) -> impl Iterator<Item = (&str, &str)> {
        self.spec
            .dependencies()
            .map(|to| (self.name(), to.as_str()))
    }

    /// An edge from its name to each name in `afterApplied`.
    pub fn after_applied_edges(&self) -> impl Iterator<Item = (&str, &str)> {
        let names = self.spec.after_applied.iter();
        names.map(|to| (self.name(), to.as_str()))
    }

    /// How long the events of its objects are gathered after a pass. A pass looks at every object, so one for each event
    /// would cost the square of their number.
    pub fn between_passes(&self) -> Duration {
        let count = self.spec.inventory.len().max(self.spec.objects.len());
        GATHERING * u32::try_from(count.saturating_sub(FEW)).unwrap_or(u32::MAX)
    }

    /// Whether the stored status knows of any apply.
    pub fn has_started(&self) -> bool {
        !self.written.inventory.is_empty()
    }

    /// An edge from its name to that of its parent, if it has one.
    pub fn parent_edge(&self) -> Option<(&str, &str)> {
        Some((self.name(), self.spec.parent.as_deref()?))
    }

    /// The objects to run on the way down.
    pub fn hook(&self) -> impl Iterator<Item = &Object> {
        let own = self.spec.objects.iter();
        own.filter(|_| self.spec.is_destroy_only())
            .chain(self.spec.cleanup.iter().flat_map(|hook| &hook.objects))
    }

    pub fn objects_and_hook(&self) -> impl Iterator<Item = &Object> {
        self.objects().iter().chain(self.hook())
    }

    /// Whether a teardown has anything to run.
    pub fn has_hook(&self) -> bool {
        let current = self
            .spec
            .release
            .as_ref()
            .and_then(|it| it.current.as_ref());
        self.has_cleanup() || current.is_some_and(|it| it.has_delete_hooks)
    }

    /// Whether [`Self::hook`] has objects, in the payload or not.
    pub fn has_cleanup(&self) -> bool {
        self.spec.is_destroy_only() || self.spec.cleanup.is_some()
    }

    /// Whether it keeps, or is about to keep, anything in Secrets that a later write can make useless.
    pub fn has_blobs(&self) -> bool {
        self.stored.spec.payload.is_some() || self.stored.spec.inventory_ref.is_some()
    }

    /// What is declared, known without opening the payload.
    pub fn declared(&self) -> HashSet<ObjectId> {
        let in_payload = self.spec.inventory.iter().filter(|entry| entry.in_payload);
        let inline = self.objects().iter().map(Object::id);
        in_payload.map(|it| it.id.clone()).chain(inline).collect()
    }

    /// Every object that may exist, by id.
    pub fn tracked(&self) -> Vec<Entry> {
        let applied = self.status.inventory.iter();
        let mut entries: BTreeMap<ObjectId, Entry> = applied
            .map(|applied| Entry::new(applied.id.clone(), &applied.v))
            .chain(self.spec.inventory.iter().cloned())
            .map(|entry| (entry.id.clone(), entry))
            .collect();
        for object in self.objects() {
            let entry = entries
                .entry(object.id())
                .or_insert_with(|| Entry::of(object));
            entry.protected = policy::is_protected(object);
        }
        entries.into_values().collect()
    }

    /// The objects of its Flux Kustomizations, as far as a teardown has saved their inventories.
    pub fn delegated(&self) -> Vec<Entry> {
        let inventories = (self.status.deletion.kustomizations.iter()).filter(|_| self.is_flux());
        let objects = inventories.flat_map(|it| it.objects.iter().map(|id| (&it.id, id)));
        Vec::from_iter(objects.map(|(via, id)| Entry::applied_by(via, id.clone())))
    }

    /// All that goes with the Component.
    pub fn all_entries(&self) -> Vec<Entry> {
        [self.own_entries(), self.delegated()].concat()
    }

    /// What it deletes itself when it goes: all that it tracks, and what its chart's hooks have left.
    pub fn own_entries(&self) -> Vec<Entry> {
        [self.tracked(), self.hook_entries()].concat()
    }

    /// What its chart's hooks have made, and is no ordinary object too.
    pub fn hook_entries(&self) -> Vec<Entry> {
        let mut ids = self.status.release.hook_objects.clone();
        for entry in &self.spec.inventory {
            ids.remove(&entry.id);
        }
        ids.into_iter().map(|id| Entry::new(id, "")).collect()
    }

    /// Whether the present revision of its release has succeeded.
    pub fn is_deployed(&self) -> bool {
        let both = self
            .spec
            .release
            .as_ref()
            .zip(self.status.release.deployed.as_ref());
        both.is_some_and(|(release, deployed)| release.revision() == deployed.revision)
    }

    /// The storage namespace and the name of each release whose Secrets it may have written.
    pub fn releases(&self) -> BTreeSet<(&str, &str)> {
        let declared = self.spec.release.iter().filter(|it| it.current.is_some());
        let deployed = self.status.release.deployed.iter();
        (declared.map(|it| (&*it.storage_namespace, &*it.name)))
            .chain(deployed.map(|it| (&*it.storage_namespace, &*it.name)))
            .collect()
    }

    /// Notes that its release is uninstalled, but for the objects of hooks that have stayed.
    pub fn forget_release(&mut self, has_stayed: impl Fn(&ObjectId) -> bool) {
        let status = &mut self.status.release;
        (status.deployed, status.hooks) = (None, None);
        status.hook_objects.retain(has_stayed);
    }

    /// Stops declaring and tracking objects that stay in the cluster. Nothing is saved yet.
    pub fn disown(&mut self, ids: &HashSet<ObjectId>) {
        self.spec.objects.retain(|it| !ids.contains(&it.id()));
        self.spec.inventory.retain(|it| !ids.contains(&it.id));
        self.status.inventory.retain(|it| !ids.contains(&it.id));
    }

    /// The objects that may exist, and are no longer declared.
    pub fn retired(&self) -> Vec<Entry> {
        let (declared, mut entries) = (self.declared(), self.tracked());
        entries.retain(|entry| !declared.contains(&entry.id));
        entries
    }

    /// Those of them that no other Component declares, and that pruning may therefore delete.
    pub fn prunable(&self) -> impl Iterator<Item = Entry> + use<> {
        self.retired()
            .into_iter()
            .filter(|it| it.new_owner.is_none())
    }

    /// Puts applies in the status, in place of earlier ones of the same objects.
    pub fn note(&mut self, applies: impl IntoIterator<Item = Applied>) {
        let all = self.status.inventory.drain(..).chain(applies);
        let by_id: BTreeMap<ObjectId, Applied> = all.map(|one| (one.id.clone(), one)).collect();
        self.status.inventory = by_id.into_values().collect();
    }

    /// Whether the stored status says that the stored spec is ready.
    pub fn was_ready(&self) -> bool {
        self.is_status_current() && self.written.holds("Ready").is_some()
    }

    fn is_status_current(&self) -> bool {
        self.written.observed_generation == self.stored.metadata.generation
    }

    /// Whether the stored status says that its objects are not ready.
    pub fn was_unavailable(&self) -> bool {
        (self.written.conditions.iter()).any(|it| it.type_ == "Available" && it.status == "False")
    }

    /// Whether the stored status gives this reason for the stored spec.
    pub fn was(&self, reason: Reason) -> bool {
        let ready = self.written.conditions.first();
        self.is_status_current() && ready.is_some_and(|it| it.reason == format!("{reason:?}"))
    }

    /// Whether its status shows that `down` had begun on it.
    pub fn was_going_down(&self) -> bool {
        let is_ours_to_end =
            self.is_terminating() || self.spec.management_state == Some(ManagementState::Removed);
        let says_so = self.was(Reason::Deleting) || self.was(Reason::DeleteFailed);
        !is_ours_to_end
            && self.spec.origin.is_some()
            && (says_so || self.written.deletion.hook.is_some())
    }

    /// Whether the status to write says what the stored one does, in other words.
    pub fn differs_only_in_words(&self) -> bool {
        let wordless = |status: &ComponentStatus| {
            let mut status = status.clone();
            for condition in &mut status.conditions {
                condition.message.clear();
            }
            status
        };
        wordless(&self.status) == wordless(&self.written)
    }

    /// Puts the conditions in the status.
    pub fn show(&mut self, progress: &Progress) {
        let (generation, previous) = (self.stored.metadata.generation, &self.written.conditions);
        let own = (progress.reason, progress.message.clone());
        let make = |kind: &str, holds, (reason, message): &(Reason, String)| {
            let status = (progress.reason != Reason::Unmanaged).then_some(holds);
            let reason = format!("{reason:?}");
            condition(previous, generation, kind, status, &reason, message)
        };
        let is_working = progress.phase == Phase::Working;
        let has_failed = progress.phase == Phase::Failed;
        let concern = progress.concern.as_ref().filter(|_| !has_failed);
        let is_degraded = has_failed || concern.is_some();
        let mut conditions = vec![
            make("Ready", progress.is_done(), &own),
            make("Available", progress.is_available, &own),
            make("Progressing", is_working, &own),
            make("Degraded", is_degraded, concern.unwrap_or(&own)),
        ];
        conditions.extend(is_working.then(|| make("Reconciling", true, &own)));
        conditions.extend(has_failed.then(|| make("Stalled", true, &own)));
        (self.status.conditions, self.status.observed_generation) = (conditions, generation);
    }
}
