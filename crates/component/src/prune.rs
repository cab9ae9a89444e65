//! Deletes what a Component no longer declares, and forgets it only once it is gone.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use tokio::time::Instant;
use windlass_engine::{Object, ObjectId, order::backing, watch::Observer};

use crate::{
    Result,
    api::Entry,
    clear::{Clearing, Fates, Going, Look, Policy, Stage, hand_over, owned},
    context::Context,
    event::{Event, Remark},
    flux::Needed,
    progress::{Progress, Reason},
    store::{Claims, Record},
};

pub(crate) struct Pruning {
    policy: Policy,
    clearing: Option<Clearing>,
    /// Objects that exist, are ours, and stay in the inventory.
    left_tracked: BTreeSet<ObjectId>,
    /// Those of them whose deletion would destroy something outside the cluster, or starve a Kustomization.
    precious: BTreeMap<ObjectId, String>,
    pub is_done: bool,
}

impl Pruning {
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            clearing: None,
            left_tracked: BTreeSet::new(),
            precious: BTreeMap::new(),
            is_done: false,
        }
    }

    /// `declared` are the UIDs of the live objects that are declared. One object can be served under two names.
    pub async fn pass(
        &mut self,
        context: &Context,
        observer: &Observer,
        record: &mut Record,
        declared: &HashSet<&str>,
    ) -> Result<Progress> {
        if self.is_done {
            return Ok(Progress::done(""));
        }
        let retired = record.retired();
        let progress = if retired.is_empty() {
            Progress::done("")
        } else {
            self.clear(context, observer, record, &retired, declared)
                .await?
        };
        if !progress.is_done() {
            let reason = if progress.reason == Reason::Deleting {
                Reason::Pruning
            } else {
                progress.reason
            };
            return Ok(Progress {
                reason,
                message: format!("pruning: {}", progress.message),
                ..progress
            });
        }
        let is_kept = |id: &ObjectId| {
            self.left_tracked.contains(id)
                || self
                    .clearing
                    .as_ref()
                    .is_some_and(|it| it.must_remember(id))
        };
        let gone = retired
            .into_iter()
            .map(|entry| entry.id)
            .filter(|id| !is_kept(id))
            .collect();
        context.store.forget(record, &gone).await?;
        record.status.deletion.owners.clear();
        self.is_done = true;
        Ok(progress)
    }

    async fn clear(
        &mut self,
        context: &Context,
        observer: &Observer,
        record: &mut Record,
        retired: &[Entry],
        declared: &HashSet<&str>,
    ) -> Result<Progress> {
        let entries = (self.clearing.as_ref()).map_or_else(|| retired.to_vec(), Clearing::entries);
        let live = owned(context, observer, &record.owner, &entries).await?;
        let is_pending = live.iter().any(|it| !it.is_terminating());

        if is_pending || self.clearing.is_none() {
            // Read before every delete: another Component may have declared the object a moment ago.
            let claims = context.store.claims().await?;
            let mut spared = hand_over(
                context,
                observer,
                &record.owner,
                &live,
                &claims,
                &HashSet::new(),
            )
            .await?;
            spared.extend(still_declared(&live, declared, &claims));
            if self.clearing.is_none() {
                let needed = Needed::at_pruning(context, record, retired).await?;
                let going = self.going(record, retired, live, &spared, &needed);
                let look = Look::around(context, &going.entries).await?.sparing(needed);
                let fates = Fates::judge(std::slice::from_ref(&going), &claims, self.policy, look);
                let kept = fates.kept().chain(self.held(record));
                kept.for_each(|remark| context.reporter.emit(Event::Kept(remark)));
                self.clearing = Some(Clearing::new(Arc::new(fates), record, going.entries));
            }
            self.clearing
                .iter_mut()
                .for_each(|clearing| clearing.spare(&spared));
        }
        match &mut self.clearing {
            Some(clearing) => clearing.pass(context, observer, record, Stage::LAST).await,
            None => Ok(Progress::done("")),
        }
    }

    /// What a pass would judge, with no write. The look may be as old as `since`.
    pub async fn foresee<'a>(
        &mut self,
        context: &Context,
        observer: &Observer,
        record: &'a Record,
        declared: &HashSet<&str>,
        since: Instant,
    ) -> Result<(Going<'a>, Look)> {
        let retired = record.retired();
        let live = owned(context, observer, &record.owner, &retired).await?;
        let spared = still_declared(&live, declared, &*context.store.claims().await?);
        let needed = Needed::at_pruning(context, record, &retired).await?;
        let going = self.going(record, &retired, live, &spared, &needed);
        let look = Look::since(context, &going.entries, since).await?;
        Ok((going, look.sparing(needed)))
    }

    /// What stays without being judged, and why.
    pub fn held(&self, record: &Record) -> Vec<Remark> {
        let unpruned = self
            .left_tracked
            .iter()
            .filter(|_| record.spec.prune == Some(false));
        let why = "it is no longer declared, and its component has prune: false";
        let precious = self
            .precious
            .iter()
            .map(|(id, why)| Remark::new(id.clone(), why));
        unpruned
            .map(|id| Remark::new(id.clone(), why))
            .chain(precious)
            .collect()
    }

    /// Leaves out what is another's, what is promised to another, and everything if pruning is off.
    fn going<'a>(
        &mut self,
        record: &'a Record,
        retired: &[Entry],
        mut live: Vec<Arc<Object>>,
        spared: &HashSet<ObjectId>,
        needed: &Needed,
    ) -> Going<'a> {
        let prunes = record.spec.prune.unwrap_or(true);
        live.retain(|it| !spared.contains(&it.id()));
        let exists: HashSet<ObjectId> = live.iter().map(|it| it.id()).collect();
        let asks_first = prunes && !self.policy.take_foreign;
        self.precious = live
            .iter()
            .filter(|_| asks_first)
            .filter_map(|it| precious(it))
            .collect();
        let in_use = |id: &ObjectId| Some((id.clone(), needed.reason(id)?.clone()));
        self.precious.extend(exists.iter().filter_map(in_use));

        let is_held = |entry: &&Entry| {
            !prunes || entry.heir.is_some() || self.precious.contains_key(&entry.id)
        };
        self.left_tracked = retired
            .iter()
            .filter(is_held)
            .map(|it| it.id.clone())
            .filter(|id| exists.contains(id))
            .collect();
        live.retain(|it| !self.left_tracked.contains(&it.id()));
        let is_spared = |id: &ObjectId| {
            spared.contains(id) || spared.contains(&ObjectId::new(id.kind.clone(), "", &id.name))
        };
        let entries = retired
            .iter()
            .filter(|it| !is_held(it) && !is_spared(&it.id))
            .cloned()
            .collect();
        Going {
            record,
            entries,
            live,
            is_whole: false,
            frees_load_balancers: false,
        }
    }
}

fn still_declared(
    live: &[Arc<Object>],
    uids: &HashSet<&str>,
    claims: &Claims,
) -> HashSet<ObjectId> {
    let is_declared =
        |it: &&Arc<Object>| uids.contains(it.uid()) || claims.declarers(it).next().is_some();
    live.iter().filter(is_declared).map(|it| it.id()).collect()
}

/// It may only have been renamed or moved, and its successor cannot take over what it stands for.
fn precious(live: &Object) -> Option<(ObjectId, String)> {
    let loss = backing::of(live)
        .filter(|_| !live.is_terminating())?
        .loss(live)?;
    let reason = format!("it is no longer declared; with `up --prune`, {loss}");
    Some((live.id(), reason))
}
