//! Judges objects again just before their delete, for the plan may be minutes old. A recheck can only keep more.

use std::{
    collections::{HashMap, HashSet},
    ops::Deref,
    sync::Arc,
};

use parking_lot::Mutex;
use windlass_api::names::COMPONENT_LABEL;
use windlass_engine::{Object, ObjectId, Resource, kinds, watch::Observer};

use super::{
    DeletePlan, KeepReason,
    contents::Contents,
    facts::{Facts, Role},
    handover::Handover,
    listing::ContainerListing,
    outcome::Outcome,
    takeovers::Takeovers,
    users::Users,
    verdict::{Verdict, verdict},
};
use crate::{
    Result,
    context::Context,
    event::{Event, Remark, Reporter},
    store::{OwnerIndex, Place, Record},
};

/// A plan that is being carried out, and the keeps that were added since. All Components of a run share it.
pub(crate) struct ActivePlan {
    plan: DeletePlan,
    takeovers: Takeovers,
    /// The plan's outcome, with the late keeps.
    current: Mutex<Outcome>,
    /// Hears of each late keep.
    reporter: Reporter,
}

/// The facts that a recheck has read anew, in place of those of the plan.
#[derive(Clone, Copy, Default)]
pub(super) struct Fresh<'a> {
    pub owners: Option<&'a OwnerIndex>,
    pub contents: Option<&'a Contents>,
    pub pods: Option<&'a Users>,
}

impl Deref for ActivePlan {
    type Target = DeletePlan;

    fn deref(&self) -> &DeletePlan {
        &self.plan
    }
}

impl ActivePlan {
    pub fn new(plan: DeletePlan, reporter: &Reporter) -> Arc<Self> {
        if let Some(warning) = plan.unseen_users() {
            reporter.warn(warning);
        }
        Arc::new(Self {
            reporter: reporter.clone(),
            takeovers: Takeovers::since(&plan.targets),
            current: Mutex::new(plan.outcome.clone()),
            plan,
        })
    }

    /// The verdict on an object now. `component` has it, or with `None`, whichever had it at the plan.
    pub(super) fn verdict(
        &self,
        live: &Object,
        component: Option<&str>,
        fresh: Fresh<'_>,
    ) -> Verdict {
        let of = |names: &HashMap<String, String>| self.targets_of(names.get(live.uid())?);
        let own = component.and_then(|it| self.targets_of(it));
        let role = (own.or_else(|| of(&self.outcome.own)).map(Role::Own))
            .or_else(|| of(&self.outcome.generated).map(Role::Generated))
            .unwrap_or(Role::Along);
        let current = self.current.lock();
        let planned = self.facts(role, &current);
        let facts = Facts {
            owners: fresh.owners.unwrap_or(planned.owners),
            contents: fresh.contents.unwrap_or(planned.contents),
            takeovers: Some(&self.takeovers),
            pods: fresh.pods,
            ..planned
        };
        verdict(live, &facts)
    }

    /// Whether an object stays, as it does from now on if its verdict has changed.
    pub(super) fn stays(&self, live: &Object, component: Option<&str>, fresh: Fresh<'_>) -> bool {
        if live.is_terminating() {
            return false;
        }
        if self.has_kept(&live.id()) {
            return true;
        }
        let reason = match self.verdict(live, component, fresh) {
            Verdict::Delete | Verdict::DeleteLast => return false,
            Verdict::HandOver(owner) => KeepReason::Declared(owner.name),
            Verdict::Keep(reason) => reason,
        };
        self.keep(live, reason);
        true
    }

    /// The same for one of a record's own objects, with nothing read anew but the object.
    pub(super) fn own_stays(&self, record: &Record, live: &Object) -> bool {
        self.stays(live, Some(record.name()), Fresh::default())
    }

    /// Keeps an object that was to go, and reports that once.
    pub(super) fn keep(&self, live: &Object, reason: KeepReason) {
        let remark = Remark::new(live.id(), reason.to_string());
        if (self.current.lock()).keep(live, reason, &self.snapshot.listing) {
            self.reporter.emit(Event::Kept(remark));
        }
    }

    /// Keeps all the objects of a Component that was to go.
    pub fn keep_component(&self, name: &str) {
        self.current.lock().components.remove(name);
        for live in self.live_of(name) {
            self.keep(live, KeepReason::ComponentStays);
        }
    }

    /// Whether an object was reported as kept, by the plan or since.
    pub fn has_kept(&self, id: &ObjectId) -> bool {
        self.current.lock().kept.contains_key(id)
    }

    /// It grows with each late keep, after which any verdict may have changed.
    pub(super) fn revision(&self) -> usize {
        self.current.lock().kept.len()
    }

    /// Why each object stays, by the plan or since.
    pub fn keep_reasons(&self) -> Vec<KeepReason> {
        self.current.lock().kept.values().cloned().collect()
    }

    /// Whether an object that stays for now must stay in the inventory, so that a later run judges it again.
    pub(super) fn stays_in_inventory(&self, id: &ObjectId) -> bool {
        let current = self.current.lock();
        let is_in_kept_container = || {
            let live = self.targets.iter().flat_map(|it| &it.live);
            let kept = live.filter(|it| current.kept.contains_key(&it.id()));
            let mut places = kept.filter_map(|it| Place::made_by(it));
            places.any(|place| Place::around(id).any(|it| it == place))
        };
        match current.kept.get(id) {
            None => self.last.contains(id),
            Some(KeepReason::Declared(_)) => false,
            // Nothing else would tell a later run to keep its Namespace or CRD.
            Some(KeepReason::TakenOver(_)) if is_in_kept_container() => true,
            Some(reason) => reason.stays_in_inventory() || kinds::is_container(&id.kind),
        }
    }

    /// Whether a Component that goes has objects that a later run is to delete.
    pub fn keeps_record(&self, component: &str) -> bool {
        let current = self.current.lock();
        let kept = current.kept.iter();
        let awaited = kept.filter(|(id, it)| it.keeps_record(id, &self.owners));
        let awaited: HashSet<&ObjectId> = awaited.map(|(id, _)| id).collect();
        let places: HashSet<Place> = awaited.iter().flat_map(|it| Place::around(it)).collect();
        let holds_awaited = |live: &Object| {
            matches!(current.kept.get(&live.id()), Some(KeepReason::Holds(..)))
                && Place::made_by(live).is_some_and(|it| places.contains(&it))
        };
        let mut live = self.live_of(component).iter();
        !awaited.is_empty() && live.any(|it| awaited.contains(&it.id()) || holds_awaited(it))
    }

    /// The planned Namespaces and CRDs without which an object would stay.
    pub(super) fn carriers(&self, object: &Object) -> Vec<&Arc<Object>> {
        match self.outcome.goes_by_itself(object) {
            true => Vec::new(),
            false => self.outcome.containers_of(&object.id()).collect(),
        }
    }

    /// Hands over those of a Component's objects that another has declared since the plan, and gives their ids.
    pub(super) async fn hand_over_late(
        &self,
        context: &Context,
        observer: &Observer,
        component: &str,
        live: &[Arc<Object>],
    ) -> Result<HashSet<ObjectId>> {
        let owners = context.store.owners_again(context.blueprint.as_deref());
        let (owners, mut moved) = (owners.await?, Vec::new());
        let fresh = Fresh {
            owners: Some(&owners),
            ..Fresh::default()
        };
        let from = self.targets_of(component).map(|it| &it.owner);
        for live in live {
            match (self.verdict(live, Some(component), fresh), from) {
                (Verdict::HandOver(to), Some(from)) => moved.push(Handover::new(live, from, &to)),
                _ => drop(self.stays(live, Some(component), fresh)),
            }
        }
        Handover::send_all(&moved, context, observer).await?;
        Ok(moved.iter().map(|it| it.parts().0.clone()).collect())
    }

    /// Keeps those of `others` that were to go only with Namespaces or CRDs that now stay.
    pub(super) async fn recheck_carried(
        &self,
        context: &Context,
        others: &[Arc<Object>],
    ) -> Result<()> {
        let planned = others.iter().flat_map(|it| self.carriers(it));
        let planned: HashMap<&str, &Arc<Object>> = planned.map(|it| (it.uid(), it)).collect();
        let (mut live, mut lost) = (Vec::new(), HashSet::new());
        for planned in planned.into_values() {
            let resource = Resource::built_in(planned.kind());
            let now = context.target.get(&resource, "", planned.name()).await?;
            let Some(now) = now.filter(|it| it.uid() == planned.uid() && !it.is_terminating())
            else {
                continue;
            };
            let owner = now.label(COMPONENT_LABEL);
            let deleter = self.outcome.own.get(now.uid()).map(String::as_str);
            if owner == planned.label(COMPONENT_LABEL) || owner == deleter {
                live.push(Arc::new(now));
            } else {
                lost.insert(now.id());
            }
        }
        self.recheck_containers(context, live, None).await?;
        for other in others {
            let carriers = Vec::from_iter(self.carriers(other).into_iter().map(|it| it.id()));
            let stays = (carriers.iter()).all(|it| lost.contains(it) || self.has_kept(it));
            if let Some(carrier) = carriers.first().filter(|_| stays) {
                self.keep(other, KeepReason::StaysWith(carrier.clone()));
            }
        }
        Ok(())
    }

    /// Judges Namespaces and CRDs by what they hold now, and gives the UIDs of the volume claims in those that go.
    pub(super) async fn recheck_containers(
        &self,
        context: &Context,
        mut containers: Vec<Arc<Object>>,
        component: Option<&str>,
    ) -> Result<Vec<String>> {
        let mut lost_claims = Vec::new();
        containers.retain(|it| !self.stays(it, component, Fresh::default()));
        if containers.is_empty() {
            return Ok(lost_claims);
        }
        let listing = ContainerListing::of(&context.target, &containers).await?;
        // The batch that would notice a takeover may come later, or no longer see the object as ours.
        let held = listing.all.objects.iter();
        for own in held.filter(|it| self.outcome.own.contains_key(it.uid())) {
            self.stays(own, None, Fresh::default());
        }
        let owners = context.store.owners().await?;
        let contents = Contents::new(listing.all.clone());
        let fresh = Fresh {
            owners: Some(&owners),
            contents: Some(&contents),
            pods: None,
        };
        for container in containers {
            if !self.stays(&container, component, fresh) {
                listing.check_complete(&container)?;
                let claims = contents.of(&container).filter(|it| it.is(&kinds::CLAIM));
                lost_claims.extend(claims.map(|it| it.uid().to_owned()));
            }
        }
        Ok(lost_claims)
    }

    /// Whether a Component has an object that is deleted after the run's last other write.
    pub fn has_last(&self, component: &str) -> bool {
        let mut ids = self.live_of(component).iter().map(|it| it.id());
        !self.last.is_empty() && ids.any(|id| self.last.contains(&id) && !self.has_kept(&id))
    }

    /// Those objects as they are now, each with its Component, without any that is to stay after all.
    pub async fn recheck_last(&self, context: &Context) -> Result<Vec<(String, Arc<Object>)>> {
        let mut found = Vec::new();
        for one in self.targets.iter().filter(|it| self.has_last(it.name())) {
            for planned in one.live.iter().filter(|it| self.last.contains(&it.id())) {
                let kind = planned.kind();
                let resource = context.target.resolve(&kind, planned.version()).await?;
                let (namespace, name) = (planned.namespace(), planned.name());
                let live = context.target.get(&resource, namespace, name).await?;
                let live = live.filter(|it| it.uid() == planned.uid() && !it.is_terminating());
                let live = live.filter(|it| !self.stays(it, None, Fresh::default()));
                found.extend(live.map(|it| (one.name().to_owned(), Arc::new(it))));
            }
        }
        let live = found.iter().map(|(_, it)| it.clone());
        let containers = Vec::from_iter(live.filter(|it| kinds::is_container(&it.kind())));
        self.recheck_containers(context, containers, None).await?;
        found.retain(|(_, it)| !self.has_kept(&it.id()));
        Ok(found)
    }
}
