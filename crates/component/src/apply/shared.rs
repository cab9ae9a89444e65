//! The fields of an object that are not, or not only, ours.

use windlass_api::policy;
use windlass_engine::{
    Cluster, Error, GroupKind, Object, Resource,
    apply::{Additions, Drift, FieldPath, MalformedPath, Placeholders, we_own},
    cluster::Query,
    kinds,
    watch::Observer,
};
use windlass_rollout::RolloutAnnotations;

use super::Rules;
use crate::progress::some_of;

const AUTOSCALER: GroupKind = GroupKind::known("autoscaling", "HorizontalPodAutoscaler");
const REPLICAS: [&str; 2] = ["spec", "replicas"];
/// Removing the stamp of a restart would restart the pods once more.
const RESTARTERS: [&str; 2] = [windlass_rollout::FIELD_MANAGER, "kubectl-rollout"];

/// The fields of one object that others may change, and the sections in which strict mode allows no additions.
pub(crate) struct SharedFields {
    /// What the user has left to others.
    pub ignored: Vec<FieldPath>,
    /// Those, and what is compared apart: the number of replicas, and the marks of rollouts.
    pub undigested: Vec<FieldPath>,
    pub placeholders: Placeholders,
    strict_sections: &'static [&'static str],
}

impl SharedFields {
    pub fn of(object: &Object, rules: &Rules) -> Result<Self, MalformedPath> {
        let by_rule = rules.drift.ignore.iter();
        let by_rule = by_rule.filter(|rule| rule.matches(&object.id()));
        let mut ignored = policy::ignored_fields(object)?;
        ignored.extend(by_rule.flat_map(|rule| rule.paths.clone()));
        if object.is(&kinds::SECRET) {
            let as_stored =
                |path: &FieldPath| path.to_string().replacen("/stringData", "/data", 1).parse();
            ignored = ignored.iter().map(as_stored).collect::<Result<_, _>>()?;
        }
        let mut undigested = ignored.clone();
        if is_scalable(object) {
            undigested.push(FieldPath::of(&REPLICAS));
        }
        if kinds::is_long_running(object) {
            undigested.extend(RolloutAnnotations::paths());
        }
        let strict_sections: &[&str] = match object.kind_parts() {
            _ if rules.drift.strict != Some(true) => &[],
            _ if kinds::is_workload(object) => &["spec"],
            ("", "ConfigMap") => &["data", "binaryData"],
            // An edited port is another item, whose name would clash with that of ours.
            ("", "Service") => &["spec/ports"],
            ("rbac.authorization.k8s.io", _) if object.0["aggregationRule"].is_null() => {
                &["rules", "subjects", "aggregationRule"]
            }
            _ => &[],
        };
        Ok(Self {
            ignored,
            undigested,
            placeholders: Placeholders::of(object),
            strict_sections,
        })
    }

    /// What is never taken from others in `live`.
    pub fn exempt(&self, live: &Object) -> Vec<FieldPath> {
        let mut exempt = self.undigested.clone();
        exempt.extend(self.placeholders.filled_paths(live));
        // A custom resource too can be handed to an autoscaler, by dropping its replicas.
        let mut entries = live.managed_fields().iter();
        if entries.any(|it| it["subresource"] == "scale") {
            exempt.push(FieldPath::of(&REPLICAS));
        }
        exempt
    }

    /// What strict mode removes.
    pub fn additions(&self, live: &Object) -> Additions {
        if self.strict_sections.is_empty() {
            return Additions::default();
        }
        Additions::to(live, self.strict_sections, &self.exempt(live), &RESTARTERS)
    }

    /// The number of replicas, if that is ours to restore.
    pub fn replicas(&self, declared: &Object, of: &Object) -> Option<i64> {
        declared.number("/spec/replicas")?;
        let is_ignored = self.ignored.iter().any(|path| path.covers(&REPLICAS));
        of.number("/spec/replicas").filter(|_| !is_ignored)
    }

    /// Puts in `object` the live values of what others may change. Says whether a later change by them would matter.
    pub fn keep(&self, live: &Object, object: &mut Object, is_autoscaled: bool) -> bool {
        let before = (!self.ignored.is_empty()).then(|| object.clone());
        self.ignored
            .iter()
            .for_each(|path| path.keep(&live.0, &mut object.0));
        // Were we to give the field up, the server would put its default of 1 in.
        let replicas = object.number("/spec/replicas");
        let keeps_replicas = match replicas {
            Some(_) => is_autoscaled,
            None => is_scalable(object) && we_own(live, &REPLICAS),
        };
        let kept = live.number("/spec/replicas");
        let kept = kept.filter(|live| keeps_replicas && replicas != Some(*live));
        kept.iter().for_each(|kept| object.set(&REPLICAS, *kept));
        self.placeholders.omit_filled(live, object);
        kept.is_some()
            || !self.placeholders.is_empty()
            || before.is_some_and(|before| before != *object)
    }

    /// Which fields differ from what is declared, and who has changed them, in words.
    pub fn describe_drift(&self, declared: &Object, live: &Object, is_autoscaled: bool) -> String {
        let skipped = match is_autoscaled {
            true => &self.undigested,
            false => &self.ignored,
        };
        let mut drift = Drift::between(declared, &self.placeholders.unfilled(live), skipped);
        let added = self.additions(live).drift;
        drift.fields.extend(added.fields);
        drift.managers.extend(added.managers);
        match (some_of(&drift.fields, 5), some_of(&drift.managers, 3)) {
            (fields, _) if fields.is_empty() => "it was edited".to_owned(),
            (fields, managers) if managers.is_empty() => format!("{fields} removed"),
            (fields, managers) => format!("{fields} changed by {managers}"),
        }
    }
}

fn is_scalable(object: &Object) -> bool {
    object.number("/spec/replicas").is_some()
        || matches!(
            object.kind_parts(),
            ("apps", "Deployment" | "StatefulSet" | "ReplicaSet")
        )
}

pub(super) fn scales(autoscaler: &Object, workload: &Object) -> bool {
    autoscaler.is(&AUTOSCALER)
        && autoscaler.namespace() == workload.namespace()
        && autoscaler.text("/spec/scaleTargetRef/kind") == workload.kind_parts().1
        && autoscaler.text("/spec/scaleTargetRef/name") == workload.name()
}

fn autoscalers_beside(workload: &Object) -> Query {
    Query::all(&Resource::built_in(AUTOSCALER))
        .within(workload.namespace())
        .only(&["/spec/scaleTargetRef"])
}

/// Whether a HorizontalPodAutoscaler targets the workload, by watch.
pub(super) async fn is_autoscaled(observer: &Observer, workload: &Object) -> Result<bool, Error> {
    let autoscalers = observer.view(&autoscalers_beside(workload)).await?.all();
    Ok(autoscalers.iter().any(|it| scales(it, workload)))
}

/// The same, asked once.
pub(super) async fn has_autoscaler(cluster: &Cluster, workload: &Object) -> Result<bool, Error> {
    if !is_scalable(workload) {
        return Ok(false);
    }
    let autoscalers = cluster.list(&autoscalers_beside(workload)).await?;
    Ok(autoscalers.iter().any(|it| scales(it, workload)))
}
