//! The verdict on every object of a deletion. It is made without I/O, for the dry run and for the real one.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::{Arc, OnceLock},
};

use windlass_api::names::COMPONENT_LABEL;
use windlass_engine::{
    Object, ObjectId,
    apply::later_owner,
    deletion::{Survey, deployment_of},
    kinds,
    order::deletion_ranks,
    watch::Observer,
};

use super::{
    Cause, DeleteRequest, KeepReason, Policy,
    contents::Contents,
    extras::{self, ExtraDeletes},
    facts::{Facts, Role, Snapshot, Targets},
    handover::Handover,
    losses::Losses,
    outcome::Outcome,
    schedule::Schedule,
    verdict::{Verdict, verdict},
    volumes,
};
use crate::{
    Result,
    context::Context,
    delegate,
    event::Remark,
    progress::some_of,
    store::{OwnerIndex, Record},
};

/// The answer to a [`DeleteRequest`]: what is deleted and in which order, what is lost with it, and what stays.
pub(crate) struct DeletePlan {
    pub schedule: Schedule,
    pub losses: Losses,
    pub(super) targets: Vec<Targets>,
    /// Where each Component is in `targets`.
    places: HashMap<String, usize>,
    pub(super) outcome: Outcome,
    /// What this process acts with, and therefore deletes last.
    pub(super) last: HashSet<ObjectId>,
    pub(super) extras: HashMap<String, ExtraDeletes>,
    pub(super) handovers: Vec<Handover>,
    /// For each Deployment, gone or not, the UIDs of its ReplicaSets that have pods.
    pub(super) replica_sets: HashMap<ObjectId, BTreeSet<String>>,
    pub(super) cause: Cause,
    pub(super) policy: Policy,
    pub(super) snapshot: Snapshot,
    pub(super) contents: Contents,
    pub(super) owners: Arc<OwnerIndex>,
    survey: OnceLock<Arc<Survey>>,
}

impl DeletePlan {
    pub(super) fn new(
        request: &DeleteRequest<'_>,
        targets: Vec<Targets>,
        handovers: Vec<Handover>,
        schedule: Schedule,
        snapshot: Snapshot,
    ) -> Self {
        let listing = snapshot.listing.clone();
        let mut replica_sets: HashMap<ObjectId, BTreeSet<String>> = HashMap::new();
        for (deployment, set) in listing.objects.iter().filter_map(|pod| deployment_of(pod)) {
            let sets = replica_sets.entry(deployment).or_default();
            sets.insert(set.to_owned());
        }
        let contents = Contents::new(listing);
        let mut outcome = Outcome::of(&targets, &contents);
        outcome.deletes_generated = request.policy.delete_volumes;
        let hooks = request.going.iter().flat_map(Record::hook);
        outcome.own_ids.extend(hooks.map(Object::id));
        let releases = request.going.iter().flat_map(Record::releases);
        outcome.releases = releases
            .map(|it| (it.0.to_owned(), it.1.to_owned()))
            .collect();
        let names = targets.iter().map(|it| it.name().to_owned());
        let mut plan = Self {
            schedule,
            losses: Losses::default(),
            places: names.zip(0..).collect(),
            targets,
            outcome,
            last: HashSet::new(),
            extras: HashMap::new(),
            handovers,
            replica_sets,
            cause: request.cause,
            policy: request.policy,
            snapshot,
            contents,
            owners: request.owners.clone(),
            survey: OnceLock::new(),
        };
        plan.note_lost_by_appliers();
        while plan.judge_all() {}
        plan.losses = Losses::of(&plan);
        plan.extras = extras::assign(&plan);
        plan.note_unlabelled();
        let retained = plan.losses.retained.drain(..);
        plan.outcome.kept.extend(retained);
        plan
    }

    pub(super) fn facts<'a>(&'a self, role: Role<'a>, outcome: &'a Outcome) -> Facts<'a> {
        Facts {
            role,
            policy: self.policy,
            snapshot: &self.snapshot,
            contents: &self.contents,
            owners: &self.owners,
            outcome,
            takeovers: None,
            pods: None,
        }
    }

    /// Judges all that is still to go, and says whether any of it stays: what it uses, owns or lies in may then have to.
    fn judge_all(&mut self) -> bool {
        let listing = self.snapshot.listing.clone();
        let generated = volumes::generated(self);
        let name = |at: &usize| self.targets[*at].name().to_owned();
        let by_uid = generated
            .iter()
            .map(|(at, it)| (it.uid().to_owned(), name(at)));
        self.outcome.generated = by_uid.collect();
        let own = self.targets.iter().flat_map(|one| {
            let live = one.live.iter();
            live.map(move |it| (Role::Own(one), it))
        });
        let claims = (generated.iter()).map(|(at, it)| (Role::Generated(&self.targets[*at]), it));
        let open = |(_, live): &(_, &Arc<Object>)| !self.outcome.kept.contains_key(&live.id());
        let judged = |(role, live): (_, &Arc<Object>)| {
            let facts = self.facts(role, &self.outcome);
            (live.clone(), verdict(live, &facts))
        };
        let mut verdicts = Vec::from_iter(own.filter(open).map(judged));
        let is_final = |it: &Verdict| matches!(it, Verdict::Delete | Verdict::DeleteLast);
        // Whether a claim counts as generated depends on what becomes of its StatefulSet.
        if verdicts.iter().all(|(_, it)| is_final(it)) {
            verdicts.extend(claims.filter(open).map(judged));
        }
        let mut has_changed = false;
        self.last.clear();
        for (live, verdict) in verdicts {
            let reason = match verdict {
                Verdict::Delete => continue,
                Verdict::DeleteLast => {
                    self.last.insert(live.id());
                    continue;
                }
                Verdict::HandOver(owner) => KeepReason::Declared(owner.name),
                Verdict::Keep(reason) => reason,
            };
            has_changed |= self.outcome.keep(&live, reason, &listing);
        }
        has_changed
    }

    /// What an applier lists and another tool has now stays, and so does the Namespace around it.
    fn note_lost_by_appliers(&mut self) {
        let entries = self.targets.iter().flat_map(|it| it.entries.values());
        let listed = entries.filter(|it| it.via.is_some());
        let ids: HashSet<&ObjectId> = listed.clone().map(|it| &it.id).collect();
        let ours: HashSet<&ObjectId> = listed.filter_map(|it| it.via.as_ref()).collect();
        let Snapshot {
            listing, needed, ..
        } = &self.snapshot;
        for live in listing.objects.iter().filter(|_| !ids.is_empty()) {
            let id = live.id();
            let is_lost = ids.contains(&id)
                && !live.is_terminating()
                && !needed.contains_key(&id)
                && delegate::applier_of(live).is_none_or(|it| !ours.contains(&it));
            if let Some(tool) = later_owner(live).filter(|_| is_lost) {
                (self.outcome.kept).insert(id, KeepReason::TakenOver(tool));
            }
        }
    }

    /// What is tracked and exists without our label is not deleted, and that is said.
    fn note_unlabelled(&mut self) {
        let entries = self.targets.iter().flat_map(Targets::deletable);
        let tracked = entries.filter(|it| it.via.is_none());
        let tracked: HashSet<&ObjectId> = tracked.map(|it| &it.id).collect();
        for live in &self.snapshot.listing.objects {
            if live.label(COMPONENT_LABEL).is_none()
                && tracked.contains(&live.id())
                && !self.outcome.goes(live)
            {
                let kept = self.outcome.kept.entry(live.id());
                kept.or_insert(KeepReason::Unlabelled);
            }
        }
    }

    pub(super) fn targets_of(&self, component: &str) -> Option<&Targets> {
        self.targets.get(*self.places.get(component)?)
    }

    /// Those of the objects that a Component gives up that exist.
    pub fn live_of(&self, component: &str) -> &[Arc<Object>] {
        self.targets_of(component).map_or(&[], |it| &it.live)
    }

    /// The live objects that a Component deletes, in order.
    pub fn deletes(&self, component: &str) -> Vec<Arc<Object>> {
        let live = self.live_of(component).iter();
        let live = Vec::from_iter(live.filter(|it| self.outcome.own.contains_key(it.uid())));
        let ranks = deletion_ranks(&Vec::from_iter(live.iter().map(|it| it.as_ref())));
        let mut ranked = Vec::from_iter(ranks.into_iter().zip(live));
        ranked.sort_by_cached_key(|(rank, it)| {
            let id = it.id();
            (self.last.contains(&id), *rank, id)
        });
        ranked.into_iter().map(|it| it.1.clone()).collect()
    }

    /// What stays, and why.
    pub fn reasons(&self) -> impl Iterator<Item = (&ObjectId, &KeepReason)> + Clone {
        self.outcome.kept.iter()
    }

    /// The same, to be reported. Outside `down`, a move is told with the component that gets the object.
    pub fn kept(&self) -> impl Iterator<Item = Remark> {
        let is_move =
            |it: &KeepReason| matches!(it, KeepReason::Declared(_) | KeepReason::Moving(_));
        (self.reasons())
            .filter(move |(_, reason)| self.cause == Cause::Down || !is_move(reason))
            .map(|(id, reason)| Remark::new(id.clone(), reason.to_string()))
    }

    /// The kinds that could not be listed.
    pub fn blind_spots(&self) -> &[String] {
        &self.snapshot.listing.blind_spots
    }

    /// The warning for a prune of something that a custom resource may name or be owned by, if some cannot be listed.
    ///
    /// `down` shows all the blind spots with its question instead.
    pub(super) fn unseen_users(&self) -> Option<String> {
        let refusals = self.snapshot.listing.refusals.iter();
        let unseen =
            refusals.filter(|it| it.1.is_missing_right() && !kinds::is_built_in(&it.0.group));
        let unseen = BTreeSet::from_iter(unseen.map(|it| &it.0));
        let deletes = self.cause != Cause::Down && !self.outcome.own.is_empty();
        (deletes && !unseen.is_empty()).then(|| {
            let kinds = some_of(unseen, 5);
            format!("there is no right to list {kinds}, so it is unknown whether any of those use what is pruned, or go with it")
        })
    }

    /// Whether anything is deleted, or any hook runs, before the Components take their turns.
    pub fn has_preliminaries(&self) -> bool {
        let has_balancers =
            |it: &ExtraDeletes| !it.early.is_empty() || !it.foreign_early.is_empty();
        !self.schedule.hooks_after.is_empty() || self.extras.values().any(has_balancers)
    }

    /// Settles every move. It comes before any Component goes, or a new owner could go without what it gets.
    pub async fn hand_over(&self, context: &Context, observer: &Observer) -> Result<()> {
        Handover::send_all(&self.handovers, context, observer).await
    }

    /// Starts the watches by which the descendants of what goes will be awaited.
    pub async fn watch_descendants(&self, observer: &Observer) -> Result<()> {
        let (listing, live) = (
            &self.snapshot.listing,
            self.targets.iter().flat_map(|it| &it.live),
        );
        let mut going = live.filter(|it| self.outcome.own.contains_key(it.uid()));
        // What a custom controller makes cannot be foreseen.
        if going.any(|it| !kinds::is_built_in(it.kind_parts().0)) {
            (self.survey).get_or_init(|| listing.keep_current(observer.cluster()));
        }
        let all = listing.objects.iter();
        let to_delete = all.filter(|it| self.outcome.is_deleted(it.uid()));
        let owned = to_delete.filter(|it| !it.owner_references().is_empty());
        let catalog = observer.cluster().catalog().await?;
        self.snapshot.scope.prefetch(observer, &catalog, owned);
        Ok(())
    }

    /// The claims in the listing.
    pub(super) fn volume_claims(&self) -> impl Iterator<Item = &Arc<Object>> {
        (self.snapshot.listing.objects.iter()).filter(|it| it.is(&kinds::CLAIM))
    }
}
