//! The workloads that restart without being written by the run's own components.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use futures::future::try_join_all;
use windlass_api::{names::COMPONENT_LABEL, policy::is_injected_secret};
use windlass_engine::{
    Object, ObjectId, Resource, cluster::Query, digest::Key, kinds, order::companion,
    watch::Observer,
};
use windlass_rollout::{Input, Selection, Source};

use super::{
    Restart,
    predictions::{Predicted, Predictions},
};
use crate::{Result, event::ObjectRef};

/// The workloads whose pods a run would replace, each with its reasons.
#[derive(Default)]
pub(crate) struct Restarts(BTreeMap<ObjectId, Restart>);

impl Restarts {
    pub fn add(&mut self, workload: &Object, reason: String, is_certain: bool) {
        let restart = self.0.entry(workload.id()).or_insert_with(|| Restart {
            object: ObjectRef(workload.id()),
            reasons: Vec::new(),
            certain: false,
        });
        restart.certain |= is_certain;
        restart.reasons.push(reason);
    }

    pub fn into_list(self) -> Vec<Restart> {
        self.0.into_values().collect()
    }

    /// Adds those that a companion selects, and those outside the run that read what it changes.
    pub async fn add_outside_run(
        &mut self,
        observer: &Observer,
        predictions: &Predictions,
        declared: &HashSet<ObjectId>,
        deleted: &HashSet<ObjectId>,
    ) -> Result<()> {
        let mut causes = predictions.all();
        let is_companion =
            |it: &Option<Arc<Object>>| it.as_deref().is_some_and(companion::is_companion);
        causes.retain(|_, it| match &*it {
            Predicted::Known { before, after } if is_companion(before) || is_companion(after) => {
                before != after
            }
            Predicted::Known { before, .. } => before.is_some() && !it.changed_keys().is_empty(),
            Predicted::Unknown(_) => true,
        });
        let namespaces = BTreeSet::from_iter(causes.keys().map(|it| it.namespace.as_str()));
        let mut companions: HashMap<&str, Vec<_>> = HashMap::new();
        for (id, cause) in &causes {
            if let Predicted::Known { before, after } = cause
                && (is_companion(before) || is_companion(after))
            {
                let beside = companions.entry(id.namespace.as_str()).or_default();
                beside.push((id, before.as_deref(), after.as_deref()));
            }
        }
        for workload in workloads(observer, namespaces).await? {
            if deleted.contains(&workload.id()) || workload.is_terminating() {
                continue;
            }
            for &(id, before, after) in companions.get(workload.namespace()).into_iter().flatten() {
                if companion::effect(before, &workload) != companion::effect(after, &workload) {
                    let reason = format!("what {id} adds to its pods changes");
                    self.add(&workload, reason, true);
                }
            }
            if !declared.contains(&workload.id()) {
                self.add_reader(observer, &workload, &causes).await?;
            }
        }
        Ok(())
    }

    async fn add_reader(
        &mut self,
        observer: &Observer,
        workload: &Object,
        causes: &BTreeMap<ObjectId, Predicted>,
    ) -> Result<()> {
        let is_owned = workload.label(COMPONENT_LABEL).is_some();
        let annotated = Selection::annotated(workload).inputs(observer).await?;
        for input in Selection::all_used(workload).inputs(observer).await? {
            let is_rolled = is_owned || annotated.iter().any(|it| it.id == input.id);
            match causes.get(&input.id) {
                Some(Predicted::Known {
                    before: Some(before),
                    after: Some(after),
                }) if differs(&input, before, after) => {
                    if is_injected_secret(after) && !is_owned {
                        self.add(workload, format!("{} changes", input.id), true);
                    } else if is_rolled {
                        let reason =
                            format!("{} changes, and the operator rolls it for that", input.id);
                        self.add(workload, reason, false);
                    }
                }
                Some(Predicted::Unknown(why)) if is_rolled => {
                    self.add(workload, may_change(&input.id, why), false)
                }
                _ => {}
            }
        }
        Ok(())
    }
}

pub(crate) fn may_change(source: &ObjectId, why: &str) -> String {
    format!("{source} may change, as {why}")
}

fn differs(input: &Input, before: &Arc<Object>, after: &Arc<Object>) -> bool {
    let digest = |it: &Object| input.digest(&Source::of(&Key::new(b""), it));
    digest(after).is_some_and(|it| Some(it) != digest(before))
}

async fn workloads(observer: &Observer, namespaces: BTreeSet<&str>) -> Result<Vec<Object>> {
    let kinds = [kinds::DEPLOYMENT, kinds::STATEFUL_SET, kinds::DAEMON_SET].map(Resource::built_in);
    let within = |it| kinds.iter().map(move |kind| Query::all(kind).within(it));
    let queries = Vec::from_iter(namespaces.into_iter().flat_map(within));
    let lists = try_join_all(queries.iter().map(|it| observer.cluster().list(it)));
    Ok(lists.await?.concat())
}
