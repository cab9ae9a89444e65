//! Keeps the records of the components that cannot be built, while the rest of a revision goes ahead.

use std::collections::{BTreeMap, HashMap, HashSet};

use futures::future::try_join_all;
use windlass_api::{Blueprint, ComponentSpec, Declaration, Rendering, names};
use windlass_engine::{Object, ObjectId};

use super::Blocker;
use crate::{
    Error, Result,
    compose::as_declared,
    run::InputRefusal,
    store::{Record, Store},
};

/// The components whose files are not stored, by the names of their records.
pub(super) type Failures = BTreeMap<String, Blocker>;

fn fail(failed: &mut Failures, name: &str, message: String) {
    failed.entry(name.to_owned()).or_insert(Blocker {
        component: name.to_owned(),
        reason: "BuildFailed".to_owned(),
        message,
        is_failure: true,
    });
}

/// The spec that the files give each component, by the name of its record.
fn declared(blueprint: &Blueprint) -> HashMap<String, &ComponentSpec> {
    let all = blueprint.components.iter();
    all.map(|it| (names::record(&blueprint.name, &it.name), &it.spec))
        .collect()
}

/// The same, and the stored spec of each other component.
fn specs<'a>(blueprint: &'a Blueprint, stored: &'a [Record]) -> HashMap<String, &'a ComponentSpec> {
    let stored = stored.iter().map(|it| (it.name().to_owned(), &it.spec));
    stored.chain(declared(blueprint)).collect()
}

/// A name and those of its ancestors. Records that are edited by hand can be each other's parents.
fn lineage<'a>(name: &'a str, specs: &HashMap<String, &'a ComponentSpec>) -> Vec<&'a str> {
    let parent = |name: &&'a str| specs.get(*name).copied()?.parent.as_deref();
    std::iter::successors(Some(name), parent)
        .take(specs.len() + 1)
        .collect()
}

/// The failures that are known before a plan is made. `ending` are the records that are being deleted.
pub(super) fn find(blueprint: &Blueprint, stored: &[Record], ending: &[Record]) -> Failures {
    let (mut failed, declared) = (Failures::new(), declared(blueprint));
    for build in &blueprint.failed {
        let name = names::record(&blueprint.name, &build.component);
        fail(&mut failed, &name, build.message.clone());
    }
    // What has failed may be what sets the default service account.
    for record in stored.iter().filter(|_| !blueprint.failed.is_empty()) {
        let namespace = |spec: &ComponentSpec| spec.service_account.clone().map(|it| it.namespace);
        let (before, now) = (namespace(&record.spec), declared.get(record.name()));
        if before.is_some() && now.is_some_and(|it| namespace(it) != before) {
            let message = "its service account changes only once all of the revision can be built";
            fail(&mut failed, record.name(), message.to_owned());
        }
    }
    for record in ending.iter().filter(|it| declared.contains_key(it.name())) {
        let blocker = Blocker {
            component: record.name().to_owned(),
            reason: "Deleting".to_owned(),
            message: "it is being deleted, and is stored again once it is gone".to_owned(),
            is_failure: false,
        };
        failed.insert(record.name().to_owned(), blocker);
    }
    failed
}

/// The failed components and all below them. One that would take an object from these fails too.
pub(super) fn kept(
    blueprint: &Blueprint,
    stored: &[Record],
    failed: &mut Failures,
) -> HashSet<String> {
    let (specs, declared) = (specs(blueprint, stored), declared(blueprint));
    loop {
        let is_kept = |name: &&String| {
            lineage(name, &specs)
                .iter()
                .any(|it| failed.contains_key(*it))
        };
        let kept: HashSet<String> = specs.keys().filter(is_kept).cloned().collect();
        let mut holders: HashMap<ObjectId, &str> = HashMap::new();
        for record in stored.iter().filter(|it| kept.contains(it.name())) {
            holders.extend(record.declared().into_iter().map(|it| (it, record.name())));
        }
        let known = failed.len();
        let others = declared
            .iter()
            .filter(|it| !holders.is_empty() && !kept.contains(it.0));
        for (name, spec) in others {
            let mut ids = spec.objects.iter().map(Object::id);
            let Some((id, holder)) = ids.find_map(|it| holders.get_key_value(&it)) else {
                continue;
            };
            let had_it = |it: &Record| it.name() == name && it.declared().contains(id);
            if !stored.iter().any(had_it) {
                fail(
                    failed,
                    name,
                    format!("it declares {id}, which {holder} keeps until that can be built"),
                );
            }
        }
        if failed.len() == known {
            return kept;
        }
    }
}

/// The blueprint with each of [`kept`] as it is stored. One that is not stored is left out, so its dependents wait.
pub(super) async fn keep(
    store: &Store,
    blueprint: &Blueprint,
    stored: &[Record],
    failed: &mut Failures,
) -> Result<Blueprint> {
    let (kept, mut files) = (kept(blueprint, stored, failed), blueprint.clone());
    let is_kept = |name: &str| kept.contains(&names::record(&blueprint.name, name));
    files.components.retain(|it| !is_kept(&it.name));
    (files.inputs.iter_mut()).for_each(|it| it.components.retain(|name, _| !is_kept(name)));
    let mut records = Vec::from_iter(stored.iter().filter(|it| kept.contains(it.name())).cloned());
    let reads = Vec::from_iter(records.iter_mut().map(|it| store.open_payload(it)));
    try_join_all(reads).await?;
    for record in records {
        let Some(name) = (record.spec.origin.as_ref()).map(|it| it.component.clone()) else {
            continue;
        };
        if let Some((inputs, given)) = files.inputs.as_mut().zip(record.given()) {
            let rendering = Rendering {
                empty_files: given.empty_files.clone(),
                ..Rendering::default()
            };
            inputs.components.insert(name.clone(), rendering);
        }
        (files.components).push(Declaration::new(name, as_declared(record.spec)));
    }
    Ok(files)
}

/// Makes an error the failure of the one component that has caused it. If there is none, it gives the error back.
pub(super) fn blame(error: Error, files: &Blueprint, failed: &mut Failures) -> Result<()> {
    let suspects = match &error {
        Error::DeclaredTwice { first, second, .. } => vec![first.clone(), second.clone()],
        Error::Input(refusal) => match &**refusal {
            InputRefusal::Emptied { component, .. }
            | InputRefusal::EmptiedHook { component, .. }
            | InputRefusal::EmptyFile { component, .. } => vec![component.clone()],
            InputRefusal::Unfilled { object, .. } => {
                let mut all = declared(files);
                all.retain(|_, spec| spec.objects.iter().any(|it| it.id() == *object));
                all.into_keys().collect()
            }
            _ => Vec::new(),
        },
        _ => Vec::new(),
    };
    let Some(name) = suspects.into_iter().find(|it| !failed.contains_key(it)) else {
        return Err(error);
    };
    fail(failed, &name, error.to_string());
    Ok(())
}

/// The name of each record's source. It is empty for the blueprint's own.
pub(super) fn sources<'a>(blueprint: &'a Blueprint, stored: &[Record]) -> HashMap<String, &'a str> {
    let record = |name: &String| names::record(&blueprint.name, name);
    let specs = specs(blueprint, stored);
    let own = blueprint.components.iter().map(|it| &it.name);
    let own = own.chain(blueprint.failed.iter().map(|it| &it.component));
    let mut sources: HashMap<String, &str> = own.map(|it| (record(it), "")).collect();
    sources.retain(|name, _| specs.get(name).is_none_or(|it| it.release.is_none()));
    sources.extend((blueprint.sources.iter()).map(|(name, it)| (record(name), it.as_str())));
    // A release, and a component that the files no longer have, count with their parents.
    let source = |name: &String| {
        let mut lineage = lineage(name, &specs).into_iter();
        let found = lineage.find_map(|it| sources.get(it).copied());
        (name.clone(), found.unwrap_or_default())
    };
    specs.keys().chain(sources.keys()).map(source).collect()
}

/// The components that share their source with a failed one. What they drop may be moving to that.
pub(super) fn of_failed_sources(
    blueprint: &Blueprint,
    stored: &[Record],
    failed: &Failures,
) -> HashSet<String> {
    let (mut sources, specs) = (sources(blueprint, stored), specs(blueprint, stored));
    let source = |name| sources.get(name).copied().unwrap_or_default();
    let broken: HashSet<&str> = failed.keys().map(source).collect();
    sources.retain(|name, it| broken.contains(it) && specs.contains_key(name));
    sources.into_keys().collect()
}
