//! Reads the inputs of a set's workloads, and settles the marks that each is to carry.

use std::collections::HashMap;

use tokio::time::Instant;
use windlass_engine::{ObjectId, digest::Key, kinds, watch::Observer};
use windlass_rollout::{Marks, Reading, Source, is_opted_out};

use super::{Writes, backing::Standings, decide::Need, item::Item, settled::Standing};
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

fn standing(item: &Item, writes: Writes) -> Standing {
    match item
        .live
        .as_ref()
        .filter(|_| item.need == Some(Need::Nothing) && !item.is_drifted)
    {
        Some(live) => Standing::Settled(live.resource_version().to_owned()),
        None if item.wants_write(Instant::now(), writes) => Standing::Unsettled,
        None => Standing::Adrift,
    }
}

/// How the ConfigMaps and Secrets among `items` stand.
pub(super) fn declared_sources(items: &[Item], writes: Writes) -> Standings {
    let sources = items.iter().filter(|it| is_source(it));
    sources
        .map(|it| (it.id.clone(), standing(it, writes)))
        .collect()
}

/// Says whether any input is missing or unsettled, so that a later look may find more.
pub(super) async fn plan(
    context: &Context,
    observer: &Observer,
    owner: &Owner,
    items: &mut [Item],
    key: Option<&Key>,
    writes: Writes,
) -> Result<bool> {
    let own: HashMap<&ObjectId, &Item> = items
        .iter()
        .filter(|it| is_source(it))
        .map(|it| (&it.id, it))
        .collect();
    let mut readings: HashMap<ObjectId, Reading> = HashMap::new();
    for input in items.iter().flat_map(|item| &item.inputs) {
        if let Some(key) = key.filter(|_| !readings.contains_key(&input.id)) {
            let reading = match own.get(&input.id) {
                Some(item) => item.live.as_ref().map_or(Reading::Missing, |live| {
                    reading(&Source::of(key, live), &standing(item, writes))
                }),
                None => read_other(context, observer, key, &input.id).await?,
            };
            readings.insert(input.id.clone(), reading);
        }
    }
    for item in items
        .iter_mut()
        .filter(|item| kinds::is_long_running(&item.source))
    {
        let stamp = || Marks::stamped(item.last.as_ref().and_then(|last| last.stamp.clone()));
        let present = item.live.as_deref().map_or_else(stamp, Marks::of);
        let seen = |reading: &Reading| {
            if item.live.is_some() {
                reading.clone()
            } else {
                reading.clone().as_it_is()
            }
        };
        let read: Vec<_> = item
            .inputs
            .iter()
            .filter_map(|input| Some((input, seen(readings.get(&input.id)?))))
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
        .any(|it| !matches!(it, Reading::Data(_) | Reading::OptedOut)))
}

fn reading(source: &Source, standing: &Standing) -> Reading {
    match standing {
        _ if is_opted_out(&source.head) => Reading::OptedOut,
        Standing::Settled(_) => Reading::Data(source.digest.clone()),
        Standing::Unsettled => Reading::Unsettled(source.digest.clone()),
        Standing::Adrift => Reading::Adrift(source.digest.clone()),
    }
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
                &context
                    .settled
                    .standing(id, &source.head, observer.signal()),
            ),
            None => Reading::Missing,
        },
    )
}
