//! Judges an applier's objects again before its delegate deletes them.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use tokio::time::Instant;
use windlass_api::Entry;
use windlass_engine::{Object, ObjectId, deletion::Scope, kinds, watch::owners};

use crate::{
    Result,
    context::{Context, Pass},
    delegate::Delegate,
    delete::{Deletion, KeepReason, batch::recheck_and_record, recheck::Fresh},
};

impl Deletion {
    /// Whether the delegate may delete the objects. If it would take one that must stay, later stages delete the rest.
    pub(super) async fn judge(
        &mut self,
        pass: &mut Pass<'_>,
        delegate: &dyn Delegate,
        applier: &Object,
        listed: &[Entry],
    ) -> Result<bool> {
        let saved = &pass.record.status.deletion.kustomizations;
        // Its objects are not to go at all, as when it has only moved to another namespace.
        if saved.iter().all(|it| it.id != applier.id()) {
            return Ok(false);
        }
        let applied = pass.owned(listed).await?;
        self.keep_taken(pass.context, pass.record.name(), &applied)
            .await?;
        let containers = applied.iter().filter(|it| kinds::is_container(&it.kind()));
        let stays = |id: ObjectId| self.plan.has_kept(&id) || self.plan.last.contains(&id);
        let containers = Vec::from_iter(containers.filter(|it| !stays(it.id())).cloned());
        recheck_and_record(pass, &self.plan, containers).await?;
        let (staying, going): (Vec<_>, Vec<_>) = applied.iter().partition(|it| stays(it.id()));
        let owners = owners_among(pass.context, &going).await?;
        pass.record.status.deletion.owners.extend(owners);
        Ok(staying.iter().all(|it| delegate.keeps(it)))
    }

    /// Keeps the objects of each applier, and what it needs, if it was marked or taken over since the plan was made.
    pub(in crate::delete) async fn keep_with_appliers(&self, pass: &mut Pass<'_>) -> Result<()> {
        let Some(delegate) = self.delegated.delegate else {
            return Ok(());
        };
        let own = self.delegated.appliers();
        for applier in pass.owned(&own).await? {
            if !self.plan.own_stays(pass.record, &applier) {
                continue;
            }
            let id = applier.id();
            let listed = (self.entries.iter()).filter(|it| it.via.as_ref() == Some(&id));
            let listed = Vec::from_iter(listed.cloned());
            let applied = pass.owned(&listed).await?;
            let needs = delegate.needs(&applier);
            let planned = self.plan.targets.iter().flat_map(|it| &it.live);
            let needed = planned.filter(|it| needs.contains(&it.id()));
            let staying = applied.iter().chain(needed);
            for live in staying.filter(|it| !it.is_terminating()) {
                self.plan.keep(live, KeepReason::StaysWith(id.clone()));
            }
        }
        Ok(())
    }

    /// Gives up the objects that were marked, or found another owner, since the plan was made.
    async fn keep_taken(
        &mut self,
        context: &Context,
        component: &str,
        applied: &[Arc<Object>],
    ) -> Result<()> {
        let owners = context.store.owners().await?;
        let fresh = Fresh {
            owners: Some(&owners),
            ..Fresh::default()
        };
        let stays = |it: &&Arc<Object>| self.plan.stays(it, Some(component), fresh);
        let excluded = applied.iter().filter(stays).map(|it| it.id()).collect();
        self.exclude(&excluded);
        Ok(())
    }
}

/// The UIDs by which all that these objects own can be found once the delegate has deleted them.
async fn owners_among(context: &Context, objects: &[&Arc<Object>]) -> Result<BTreeSet<String>> {
    let mut uids = BTreeSet::new();
    if objects.is_empty() {
        return Ok(uids);
    }
    let scope = Scope::around(&Vec::from_iter(objects.iter().map(|it| it.id())));
    let listing = context.target.list_scope(&scope, Instant::now()).await?;
    let descendants = listing.descendants(objects.iter().map(|it| it.uid()));
    let family = objects.iter().chain(&descendants);
    let members: HashSet<&str> = family.map(|it| it.uid()).collect();
    let parents = descendants.iter().flat_map(|it| owners(it));
    uids.extend(parents.filter(|it| members.contains(it)).map(str::to_owned));
    // These may yet make something.
    let workloads = objects.iter().filter(|it| kinds::is_workload(it));
    uids.extend(workloads.map(|it| it.uid().to_owned()));
    Ok(uids)
}
