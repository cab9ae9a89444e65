//! Readiness, suspensions and inventories, judged from tables.

use serde_json::{Value, json};
use windlass_engine::{Object, readiness::Health};

use super::{Flux, Suspension, health::judge};
use crate::delegate::Delegate;

fn merged(mut target: Value, patch: &Value) -> Value {
    let Some(patch) = patch.as_object() else {
        return patch.clone();
    };
    let mut fields = target
        .as_object_mut()
        .map(std::mem::take)
        .unwrap_or_default();
    for (key, value) in patch {
        let old = fields.remove(key).unwrap_or_default();
        if !value.is_null() {
            fields.insert(key.clone(), merged(old, value));
        }
    }
    fields.into()
}

fn ready(patch: Value) -> Object {
    let whole = json!({
        "metadata": {"name": "a", "namespace": "n", "generation": 2, "annotations": {"x": "y"}},
        "spec": {"sourceRef": {"kind": "GitRepository", "name": "s"}},
        "status": {
            "observedGeneration": 2,
            "lastAppliedRevision": "r2",
            "artifact": {"revision": "r2"},
            "conditions": [{"type": "Ready", "status": "True", "observedGeneration": 2}],
        },
    });
    Object(merged(whole, &patch))
}

fn saying(kind: &str, status: &str, generation: i64) -> Value {
    json!({"status": {"conditions": [{"type": kind, "status": status, "observedGeneration": generation}]}})
}

#[test]
fn only_a_current_report_counts() {
    let asked = json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": "t"}}});
    let answered = merged(
        asked.clone(),
        &json!({"status": {"lastHandledReconcileAt": "t"}}),
    );
    let newer = json!({"metadata": {"generation": 3}});
    let cases = [
        (json!({}), json!({}), "ready"),
        (answered, json!({}), "ready"),
        (asked.clone(), json!({}), "waits"),
        (newer.clone(), json!({}), "waits"),
        (json!({}), newer, "waits"),
        (
            json!({}),
            json!({"status": {"artifact": {"revision": "r3"}}}),
            "waits",
        ),
        (json!({"status": null}), json!({}), "waits"),
        (saying("Ready", "True", 1), json!({}), "waits"),
        (saying("Ready", "False", 2), json!({}), "waits"),
        (json!({}), saying("Ready", "False", 2), "waits"),
        (saying("Stalled", "True", 1), json!({}), "waits"),
        (
            merged(asked, &saying("Stalled", "True", 2)),
            json!({}),
            "waits",
        ),
        (saying("Stalled", "True", 2), json!({}), "fails"),
        (json!({}), saying("Stalled", "True", 2), "fails"),
        (json!({"spec": {"suspend": true}}), json!({}), "fails"),
    ];
    for (row, (own, source, expected)) in cases.into_iter().enumerate() {
        let verdict = match judge(&ready(own), Some(&ready(source)), true) {
            Health::Current => "ready",
            Health::Failed(_) => "fails",
            _ => "waits",
        };
        assert_eq!(verdict, expected, "row {row}");
    }
    let both = ready(json!({}));
    assert_ne!(judge(&both, Some(&both), false), Health::Current);
    assert_ne!(judge(&both, None, true), Health::Current);
}

#[test]
fn every_suspension_is_undone_without_a_trace() {
    let set = |live: &Object, suspension: Suspension| {
        let set = Object(merged(
            live.0.clone(),
            &suspension.change(live).unwrap_or(json!({})),
        ));
        assert_eq!(suspension.change(&set), None);
        set
    };
    for spec in [
        json!({}),
        json!({"suspend": true}),
        json!({"dependsOn": [{"name": "b"}]}),
    ] {
        let before = ready(json!({"spec": spec}));
        assert_eq!(Suspension::Off.change(&before), None);
        let suspended = set(&before, Suspension::Suspended);
        let blocked = set(&suspended, Suspension::Blocked);
        assert_eq!(suspended.0["spec"]["suspend"], true);
        assert!(blocked.0["spec"]["suspend"].is_null());
        for changed in [set(&blocked, Suspension::Suspended), suspended, blocked] {
            assert_eq!(set(&changed, Suspension::Off), before);
        }
    }
}

#[test]
fn an_inventory_is_read_whole_or_not_at_all() {
    let listing = |id: &str| ready(json!({"status": {"inventory": {"entries": [{"id": id}]}}}));
    let read = Flux.inventory(&listing(
        "_system__view_rbac.authorization.k8s.io_ClusterRole",
    ));
    assert_eq!(read.unwrap().first().unwrap().name, "system:view");
    assert!(Flux.inventory(&listing("nonsense")).is_err());
}
