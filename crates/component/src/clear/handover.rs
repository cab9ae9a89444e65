//! An object that another Component declares is given to it, never deleted.

use std::{collections::HashSet, sync::Arc};

use futures::future::try_join_all;
use serde_json::json;
use windlass_engine::{Object, ObjectId, cluster::Patch, watch::Observer};

use super::{Departure, owned};
use crate::{
    Result,
    context::Context,
    event::Action,
    names::{BLUEPRINT_LABEL, COMPONENT_LABEL},
    store::{Claims, Owner},
};

/// Who gets an object that `owner` gives up. Of two that declare it and both go, the owner deletes it.
pub(super) fn heir<'a>(
    live: &Object,
    owner: &Owner,
    claims: &'a Claims,
    going: &HashSet<String>,
) -> Option<&'a Owner> {
    let others = || claims.declarers(live).filter(|it| it.name != owner.name);
    let is_retired = || claims.declarers(live).all(|it| it.name != owner.name);
    others()
        .find(|it| !going.contains(&it.name))
        .or_else(|| others().next().filter(|_| is_retired()))
}

/// Relabels those of `live` that have an heir, and gives their ids. `going` names the Components that go whole.
pub(crate) async fn hand_over(
    context: &Context,
    observer: &Observer,
    owner: &Owner,
    live: &[Arc<Object>],
    claims: &Claims,
    going: &HashSet<String>,
) -> Result<HashSet<ObjectId>> {
    let bequests = live
        .iter()
        .filter_map(|live| Some((live, heir(live, owner, claims, going)?)));
    let handed = try_join_all(bequests.map(async |(live, heir)| {
        relabel(context, observer, live, heir).await?;
        context
            .reporter
            .wrote(&owner.name, Action::HandedOver, live.id());
        Ok::<_, crate::Error>(live.id())
    }));
    Ok(handed.await?.into_iter().collect())
}

impl Departure<'_> {
    /// Settles every move before any component goes, or an heir could go without what it inherits.
    pub async fn hand_over(&self, context: &Context, observer: &Observer) -> Result<()> {
        let going = self.names();
        let handovers = self.given_up().map(async |(record, entries)| {
            let live = owned(context, observer, &record.owner, &entries).await?;
            hand_over(context, observer, &record.owner, &live, self.claims, &going).await
        });
        try_join_all(handovers.collect::<Vec<_>>()).await.map(drop)
    }
}

async fn relabel(
    context: &Context,
    observer: &Observer,
    live: &Object,
    heir: &Owner,
) -> Result<()> {
    let Some(resource) = context.cluster.locate(&live.kind(), "").await? else {
        return Ok(());
    };
    let labels = json!({COMPONENT_LABEL: heir.name, BLUEPRINT_LABEL: heir.blueprint});
    let patch = json!({"metadata": {"resourceVersion": live.resource_version(), "labels": labels}});
    let patched = context
        .cluster
        .patch(&resource, live, Patch::Merge(patch))
        .await?;
    // The heir may look for it before the watch has caught up.
    observer
        .view(&context.labelled(&resource))
        .await?
        .offer(Arc::new(patched));
    Ok(())
}
