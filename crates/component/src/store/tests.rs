//! What a record says of its objects and of itself.

use serde_json::json;
use windlass_api::{Entry, names::ORPHAN_ANNOTATION};

use crate::{
    progress::{Progress, Reason},
    tests::{annotated, config_map, stored},
};

fn names(entries: impl IntoIterator<Item = Entry>) -> String {
    Vec::from_iter(entries.into_iter().map(|it| it.id.name)).join(" ")
}

#[test]
fn whatever_may_exist_is_tracked_and_what_is_not_declared_is_retired() {
    let id = |name| config_map(name).id();
    let marked = annotated("v1 ConfigMap n/marked", "windlass.dev/prune", "disabled");
    let spec = json!({
        "objects": [marked, config_map("unmarked")],
        "inventory": [
            {"id": id("dropped"), "v": "v1", "protected": true},
            {"id": id("moved"), "v": "v1", "heir": "b.other"},
            {"id": id("secret"), "v": "v1", "inPayload": true},
            {"id": id("unmarked"), "v": "v1", "protected": true},
        ],
    });
    let applied = ["applied", "dropped"].map(|it| json!({"id": id(it), "v": "v1"}));
    let mut record = stored(
        "b.a",
        json!({"spec": spec, "status": {"inventory": applied}}),
    );
    assert_eq!(
        names(record.tracked()),
        "applied dropped marked moved secret unmarked"
    );
    assert_eq!(names(record.retired()), "applied dropped moved");
    assert_eq!(names(record.prunable()), "applied dropped");
    let protected = record.tracked().into_iter().filter(|it| it.protected);
    assert_eq!(names(protected), "dropped marked");

    record.spec.destroy_only = Some(true);
    assert_eq!(names(record.retired()), "applied dropped moved unmarked");
}

#[test]
fn an_orphan_is_never_torn_down() {
    const TIME: &str = "2026-01-01T00:00:00Z";
    let deleted = || json!({"deletionTimestamp": TIME});
    let saying =
        |value| json!({"deletionTimestamp": TIME, "annotations": {ORPHAN_ANNOTATION: value}});
    let cascade = json!({"deletionTimestamp": TIME, "finalizers": ["orphan"]});
    let operand = json!({"origin": {"component": "a", "source": "", "driver": "Operand"}});
    // The metadata and the spec, then `is_orphan` and `is_leaving`.
    let cases = [
        (json!({}), json!({}), [false, false]),
        (deleted(), json!({}), [false, true]),
        (saying("true"), json!({}), [true, false]),
        (saying("yes"), json!({}), [true, false]),
        (saying("false"), json!({}), [false, true]),
        (cascade, json!({}), [true, false]),
        (json!({"finalizers": ["orphan"]}), json!({}), [false, false]),
        (json!({}), json!({"destroy": false}), [false, false]),
        (deleted(), json!({"destroy": false}), [true, false]),
        (deleted(), operand, [true, false]),
        (deleted(), json!({"suspend": true}), [false, false]),
        (
            deleted(),
            json!({"managementState": "Unmanaged"}),
            [false, false],
        ),
        (
            json!({}),
            json!({"managementState": "Removed"}),
            [false, true],
        ),
    ];
    for (row, (metadata, spec, expected)) in cases.into_iter().enumerate() {
        let mut record = stored("b.a", json!({"metadata": metadata, "spec": spec}));
        assert_eq!(
            [record.is_orphan(), record.is_leaving()],
            expected,
            "row {row}"
        );
        record.is_abandoned = true;
        assert!(record.is_orphan() && !record.is_leaving(), "row {row}");
    }
}

#[test]
fn each_phase_has_its_conditions() {
    let drifted = Progress {
        concern: Some((Reason::Drifted, String::new())),
        ..Progress::done("")
    };
    let pruning = Progress {
        is_available: true,
        ..Progress::working(Reason::Pruning, "")
    };
    // The conditions that are true, with their reasons.
    for (progress, expected) in [
        (Progress::done(""), "Ready:Ready Available:Ready"),
        (drifted, "Ready:Ready Available:Ready Degraded:Drifted"),
        (
            pruning,
            "Available:Pruning Progressing:Pruning Reconciling:Pruning",
        ),
        (
            Progress::failed(Reason::TimedOut, ""),
            "Degraded:TimedOut Stalled:TimedOut",
        ),
        (Progress::idle(Reason::Suspended, ""), ""),
    ] {
        let mut record = stored("b.a", json!({}));
        record.show(&progress);
        let held = record
            .status
            .conditions
            .iter()
            .filter(|it| it.status == "True");
        let held = Vec::from_iter(held.map(|it| format!("{}:{}", it.type_, it.reason)));
        assert_eq!(held.join(" "), expected);
    }
    let mut record = stored("b.a", json!({}));
    record.show(&Progress::idle(Reason::Unmanaged, ""));
    let statuses = record.status.conditions.iter().map(|it| &it.status);
    assert_eq!(Vec::from_iter(statuses), ["Unknown"; 4]);
}

#[test]
fn a_stored_status_counts_only_for_its_generation() {
    let mut record = stored("b.a", json!({}));
    record.show(&Progress::done("1 object ready"));
    assert!(!record.was_ready() && !record.differs_only_in_words());
    record.written = record.status.clone();
    assert!(record.was_ready() && record.was(Reason::Ready));
    record.show(&Progress::done("2 objects ready"));
    assert!(record.differs_only_in_words());
    record.stored.metadata.generation = Some(3);
    assert!(!record.was_ready() && !record.was(Reason::Ready));
}
