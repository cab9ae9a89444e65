//! Which of a record's entries exist, and are still its own.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use windlass_engine::{
    Error, GroupKind, Object, Resource,
    cluster::Query,
    watch::{Observer, View},
};

use crate::{Result, api::Entry, context::Context, store::Owner};

/// The live objects of `entries` that carry the owner's label.
pub(crate) async fn owned(
    context: &Context,
    observer: &Observer,
    owner: &Owner,
    entries: &[Entry],
) -> Result<Vec<Arc<Object>>> {
    let kinds = entries.iter().map(|entry| &entry.id.kind);
    let views = views(observer, kinds, |resource| vec![context.labelled(resource)]).await?;
    // Two entries can name one object, if one gave a namespace to a kind that has none.
    let mut seen = BTreeSet::new();
    Ok(entries
        .iter()
        .filter_map(|entry| views.get(&entry.id.kind)?.first()?.get(&entry.id))
        .filter(|live| owner.owns(live) && seen.insert(live.uid().to_owned()))
        .collect())
}

/// The watches of some kinds. A kind is left out only if no object of it can exist.
pub(super) async fn views<'a>(
    observer: &Observer,
    kinds: impl Iterator<Item = &'a GroupKind>,
    queries: impl Fn(&Resource) -> Vec<Query>,
) -> Result<BTreeMap<&'a GroupKind, Vec<View>>> {
    let mut wanted = Vec::new();
    for kind in kinds.collect::<BTreeSet<_>>() {
        let located = observer.cluster().locate(kind, "").await?;
        wanted.extend(located.iter().flat_map(&queries).map(|query| (kind, query)));
    }
    wanted
        .iter()
        .for_each(|(_, query)| observer.prefetch(query));
    let mut views: BTreeMap<_, Vec<View>> = BTreeMap::new();
    for (kind, query) in wanted {
        match observer.view(&query).await {
            Ok(view) => views.entry(kind).or_default().push(view),
            Err(Error::NotServed { .. })
                if observer.cluster().locate(kind, "").await?.is_none() => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(views)
}
