//! Reads the inputs of a set's workloads, and settles the marks that each is to carry.

use std::collections::HashMap;

use windlass_engine::{ObjectId, digest::Key, kinds, watch::Observer};
use windlass_rollout::{Marks, Reading, Source, is_opted_out};

use super::{decide::Need, item::Item};
use crate::{Result, context::Context, progress::some_of, store::Owner};

/// The marks that a workload should have.
pub(super) struct Roll {
    pub marks: Marks,
    /// They are not those that it has.
    pub is_due: bool,
    /// Which inputs changed, if that replaces the pods.
    pub cause: Option<String>,
}

fn is_source(item: &Item) -> bool {
    (item.id.kind == kinds::CONFIG_MAP || item.id.kind == kinds::SECRET)
        && item.need != Some(Need::Ignore)
}

/// The resource version of a source, if it is as declared.
fn settled_version(item: &Item) -> Option<&str> {
    let live = item
        .live
        .as_ref()
        .filter(|_| item.need == Some(Need::Nothing) && !item.is_drifted)?;
    Some(live.resource_version())
}

/// Says whether any input is missing or unsettled, so that a later look may find more.
pub(super) async fn plan(
    context: &Context,
    observer: &Observer,
    owner: &Owner,
    items: &mut [Item],
    key: Option<&Key>,
) -> Result<bool> {
    let own: HashMap<&ObjectId, &Item> = items
        .iter()
        .filter(|it| is_source(it))
        .map(|it| (&it.id, it))
        .collect();
    let versions = own
        .iter()
        .map(|(id, item)| ((*id).clone(), settled_version(item).map(str::to_owned)));
    context.settled.publish(&owner.name, versions.collect());
    let mut readings: HashMap<ObjectId, Reading> = HashMap::new();
    for input in items.iter().flat_map(|item| &item.inputs) {
        if let Some(key) = key.filter(|_| !readings.contains_key(&input.id)) {
            let reading = match own.get(&input.id) {
                Some(item) => read_own(item, key),
                None => read_other(context, observer, key, &input.id).await?,
            };
            readings.insert(input.id.clone(), reading);
        }
    }
    for item in items
        .iter_mut()
        .filter(|item| kinds::is_long_running(&item.source))
    {
        let present = item.live.as_deref().map(Marks::of).unwrap_or_default();
        let read: Vec<_> = item
            .inputs
            .iter()
            .filter_map(|input| Some((input, readings.get(&input.id)?.clone())))
            .collect();
        let (marks, changed) = match key {
            Some(key) => present.next(key, &read),
            None => (present.clone().without_inputs(), Vec::new()),
        };
        let cause = (!changed.is_empty())
            .then(|| format!("{} changed", some_of(changed.iter().map(|it| &it.id), 3)));
        item.plan_roll(
            Roll {
                is_due: marks != present,
                marks,
                cause,
            },
            owner,
        );
    }
    Ok(readings
        .values()
        .any(|it| matches!(it, Reading::Missing | Reading::Unsettled)))
}

fn reading(source: &Source, is_settled: bool) -> Reading {
    match () {
        () if is_opted_out(&source.head) => Reading::OptedOut,
        () if is_settled => Reading::Data(source.digest.clone()),
        () => Reading::Unsettled,
    }
}

fn read_own(item: &Item, key: &Key) -> Reading {
    item.live.as_ref().map_or(Reading::Missing, |live| {
        reading(&Source::of(key, live), settled_version(item).is_some())
    })
}

async fn read_other(
    context: &Context,
    observer: &Observer,
    key: &Key,
    id: &ObjectId,
) -> Result<Reading> {
    let version = context.settled.version(id);
    Ok(
        match context
            .sources
            .read(observer, key, id, version.as_deref())
            .await?
        {
            Some(source) => reading(
                &source,
                context.settled.holds(id, &source.head, observer.signal()),
            ),
            None => Reading::Missing,
        },
    )
}
