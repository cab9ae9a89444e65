//! Computes the ClusterOperator's status, in which each condition is the union of the operator's conditions of that suffix.

use jiff::{SignedDuration, Timestamp};

use crate::{
    api::{
        CONFIG_NAMESPACE, ClusterOperatorStatus, Condition, ConditionStatus, OPERATOR_NAMESPACE,
        OperatorStatus, Reference, Version, operator_config,
    },
    manager::Manager,
};

/// Each condition, whether it is good when it holds, and for how long a bad member is tolerated.
const UNIONS: [(&str, bool, Option<SignedDuration>); 5] = [
    ("Degraded", false, Some(SignedDuration::from_mins(2))),
    ("Progressing", false, None),
    ("Available", true, None),
    ("Upgradeable", true, None),
    ("EvaluationConditionsDetected", false, None),
];

/// Also gives when it changes by the passing of time alone.
pub fn cluster_operator(
    mut status: ClusterOperatorStatus,
    operator: &OperatorStatus,
    now: Timestamp,
) -> (ClusterOperatorStatus, Option<Timestamp>) {
    let mut changes_at = None;
    for (kind, is_good, inertia) in UNIONS {
        let mut members = Vec::from_iter(&operator.conditions);
        members.retain(|it| it.kind.ends_with(kind));
        members.sort_by_key(|it| &it.kind);
        let bad = members.iter().filter(|it| it.status != is_good.into());
        let counts_from = |it: &&Condition| it.last_transition_time?.checked_add(inertia?).ok();
        let tolerated_until = bad.map(counts_from).min().flatten().filter(|it| *it > now);
        changes_at = changes_at.or(tolerated_until);
        union(kind, is_good, &members, tolerated_until.is_some())
            .set_in(&mut status.conditions, now);
    }
    if let Some(version) = operator.version.clone() {
        let name = "operator".to_owned();
        match status.versions.iter_mut().find(|it| it.name == name) {
            Some(known) => known.version = version,
            None => status.versions.push(Version { name, version }),
        }
    }
    status.related_objects = related();
    (status, changes_at)
}

fn union(kind: &str, is_good: bool, members: &[&Condition], is_tolerated: bool) -> Condition {
    let mut bad = members.to_vec();
    bad.retain(|it| it.status != is_good.into());
    if members.is_empty() {
        return Condition::new(kind, ConditionStatus::Unknown, "NoData", "");
    }
    if bad.is_empty() || is_tolerated {
        let said = Some(message(members)).filter(|it| !it.is_empty());
        let said = said.as_deref().unwrap_or("All is well");
        return Condition::new(kind, is_good, "AsExpected", said);
    }
    let reason = |it: &&Condition| {
        let prefix = it.kind.strip_suffix(kind).unwrap_or_default();
        match it.reason.as_str() {
            "" => prefix.to_owned(),
            reason => format!("{prefix}_{reason}"),
        }
    };
    let mut reasons = Vec::from_iter(bad.iter().map(reason));
    reasons.sort();
    let is_unknown = bad.iter().all(|it| it.status == ConditionStatus::Unknown);
    let status = if is_unknown {
        ConditionStatus::Unknown
    } else {
        (!is_good).into()
    };
    Condition::new(kind, status, &reasons.join("::"), &message(&bad))
}

fn message(members: &[&Condition]) -> String {
    let mut lines = Vec::new();
    for member in members {
        for line in member.message.lines() {
            let line = format!("{}: {line}", member.kind);
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
    }
    lines.join("\n")
}

fn related() -> Vec<Reference> {
    let reference = |group: &str, resource: &str, name: &str| Reference {
        group: group.to_owned(),
        resource: resource.to_owned(),
        namespace: String::new(),
        name: name.to_owned(),
    };
    let own = operator_config();
    let own = reference(&own.kind.group, "openshiftcontrollermanagers", &own.name);
    let namespaces = [
        CONFIG_NAMESPACE,
        "openshift-config-managed",
        OPERATOR_NAMESPACE,
        Manager::Main.namespace(),
        Manager::Route.namespace(),
    ];
    let mut all = vec![own];
    all.extend(namespaces.map(|it| reference("", "namespaces", it)));
    all
}
