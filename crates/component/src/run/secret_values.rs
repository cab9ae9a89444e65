//! Reads the secret values of stored blueprints, for a caller that prints text which their pods wrote.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use serde_json::json;
use windlass_api::{
    VariableSource,
    secret_values::{PublicWords, SecretValues},
};
use windlass_engine::{Cluster, Object, ObjectId, Resource, kinds};

use crate::{
    Result,
    apply::Values,
    store::{Record, Store},
};

/// The secret values of these Components and of the rest of their blueprints. It fails unless it can read them all.
pub async fn secret_values(
    cluster: &Cluster,
    components: &BTreeSet<String>,
) -> Result<BTreeSet<String>> {
    let store = Store::new(cluster);
    let mut records = with_their_blueprints(&store, components).await?;
    try_join_all(records.iter_mut().map(|it| store.open_payload(it))).await?;

    let objects = Vec::from_iter(records.iter().flat_map(Record::objects_and_hook));
    let public = PublicWords::of(objects.iter().copied());
    let mut values = BTreeSet::from_iter(objects.iter().flat_map(|it| public.secrets_of(it)));
    for record in &records {
        values.extend(record.spec.secret_values.iter().cloned());
    }
    let parts = assigned_parts(&store, &records, &values).await?;
    values.extend(parts);
    for value in of_variables(cluster, &store, &records).await? {
        // A template may change the case.
        values.extend([value.to_lowercase(), value.to_uppercase(), value]);
    }
    Ok(values)
}

async fn with_their_blueprints(
    store: &Store,
    components: &BTreeSet<String>,
) -> Result<Vec<Record>> {
    let mut records: Vec<Record> = Vec::new();
    for name in components {
        if records.iter().any(|it| it.name() == name) {
            continue;
        }
        let Some(record) = store.get(name).await? else {
            continue;
        };
        match record.owner.blueprint.clone() {
            Some(blueprint) => records.extend(store.list(Some(&blueprint)).await?),
            None => records.push(record),
        }
    }
    Ok(records)
}

/// The `--set` values that are part of one of `values`. A record does not say which of them went into a Secret.
async fn assigned_parts(
    store: &Store,
    records: &[Record],
    values: &BTreeSet<String>,
) -> Result<Vec<String>> {
    let stored = store.assignments(&Vec::from_iter(records)).await?;
    let assignments = records.iter().filter_map(|it| stored.of(it));
    let assigned = SecretValues::from_iter(assignments.flat_map(|it| it.values().cloned()));
    let parts = assigned.found_in(&Object(json!({"values": values})));
    Ok(parts.into_iter().map(str::to_owned).collect())
}

/// The values of the variables that come from Secrets in the cluster.
async fn of_variables(cluster: &Cluster, store: &Store, records: &[Record]) -> Result<Vec<String>> {
    let ids = BTreeSet::from_iter(records.iter().flat_map(secret_sources));
    let secrets = Resource::built_in(kinds::SECRET);
    let reads = (ids.iter()).map(|id| cluster.get(&secrets, &id.namespace, &id.name));
    let live = Vec::from_iter(try_join_all(reads).await?.into_iter().flatten());
    let mut values = Vec::from_iter(live.iter().flat_map(|it| Values::entries(it).into_values()));
    let present = BTreeSet::from_iter(live.iter().map(Object::id));
    for record in records.iter().filter(|it| it.has_hook()) {
        // A hook whose source is gone runs with the values that were kept for it.
        if !secret_sources(record).iter().all(|it| present.contains(it)) {
            let kept = store.kept_variables(&record.owner).await?;
            values.extend(kept.into_iter().flat_map(BTreeMap::into_values));
        }
    }
    Ok(values)
}

fn secret_sources(record: &Record) -> Vec<ObjectId> {
    let sources = record.spec.variables.iter().flat_map(|it| &it.from);
    let ids = sources.map(VariableSource::id);
    ids.filter(|it| it.kind == kinds::SECRET).collect()
}
