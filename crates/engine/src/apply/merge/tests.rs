use serde_json::json;

use super::*;
use crate::apply::owners::named;

fn object(kind: &str, spec: Value, sets: &[(&str, Value)]) -> Object {
    let entry = |(manager, set): &(&str, Value)| {
        let operation = if *manager == "windlass" {
            "Apply"
        } else {
            "Update"
        };
        json!({"manager": manager, "operation": operation, "fieldsV1": {"f:spec": set}})
    };
    let metadata = json!({"managedFields": Vec::from_iter(sets.iter().map(entry))});
    Object(json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec}))
}

fn merged(live: &Object, spec: Value, history: &AppliedFields, exempt: &[FieldPath]) -> Merged {
    let merge = Merge {
        declared: &Object(json!({"metadata": {}, "spec": spec})),
        live,
        history,
        exempt,
    };
    merge.run(&Adjustments::default())
}

#[test]
fn a_dropped_field_goes_whoever_holds_it_and_an_added_one_stays() {
    let spec = json!({"ours": 1, "shared": 1, "edited": 1, "added": 1, "default": 1});
    let ours = json!({"f:ours": {}, "f:shared": {}});
    let earlier = object("A", spec.clone(), &[("windlass", json!({"f:edited": {}}))]);
    let history = AppliedFields::of(&earlier, &earlier);
    let theirs = json!({"f:shared": {}, "f:edited": {}, "f:added": {}});
    let live = object(
        "A",
        spec.clone(),
        &[("windlass", ours.clone()), ("helm", theirs.clone())],
    );

    let result = merged(&live, json!({"new": 1}), &history, &[]);
    assert_eq!(
        result.object.0["spec"],
        json!({"added": 1, "default": 1, "new": 1})
    );
    assert_eq!(named(&result.held), "spec.edited, spec.shared");

    let exempt = [FieldPath::of(&["spec"])];
    let result = merged(&live, json!({}), &history, &exempt);
    assert_eq!(
        result.object.0["spec"],
        json!({"shared": 1, "edited": 1, "added": 1, "default": 1})
    );
    assert!(result.held.is_empty());

    let secret = object("Secret", spec, &[("windlass", ours), ("rotator", theirs)]);
    let result = merged(&secret, json!({}), &history, &[]);
    assert_eq!(
        [named(&result.held), named(&result.spared)],
        ["spec.shared", "spec.edited"]
    );
    assert!(result.additions.is_empty());
}

#[test]
fn a_finalizer_that_has_no_manager_outlasts_the_last_of_ours() {
    let set = json!({"f:metadata": {"f:finalizers": {r#"v:"ours""#: {}}}});
    let entry = json!({"manager": "windlass", "operation": "Apply", "fieldsV1": set});
    let metadata = json!({"managedFields": [entry], "finalizers": ["ours", "protection"]});
    let live = Object(json!({"metadata": metadata}));
    let result = merged(&live, json!({}), &AppliedFields::default(), &[]);
    assert_eq!(Vec::from_iter(result.object.finalizers()), ["protection"]);
}

#[test]
fn a_map_of_ours_takes_its_defaults_along_but_not_what_others_own_in_it() {
    let spec = json!({"probe": {"path": "/", "period": 10}, "notes": {"a": "1", "b": "2"}});
    let ours = json!({"f:probe": {"f:path": {}}, "f:notes": {"f:a": {}}});
    let live = object(
        "A",
        spec,
        &[("windlass", ours), ("x", json!({"f:notes": {"f:b": {}}}))],
    );
    let result = merged(&live, json!({}), &AppliedFields::default(), &[]);
    assert_eq!(result.object.0["spec"], json!({"notes": {"b": "2"}}));
}

#[test]
fn items_are_paired_by_their_keys_and_those_of_others_keep_their_place() {
    let port = |port: u16, protocol: &str| json!({"port": port, "protocol": protocol, "node": 7});
    let key = |port: u16, protocol: &str| format!(r#"k:{{"port":{port},"protocol":"{protocol}"}}"#);
    let spec =
        json!({"ports": [port(1, "TCP"), port(53, "UDP"), port(53, "TCP")], "args": ["a", "b"]});
    let ours = json!({"f:args": {}, "f:ports": {
        key(53, "UDP"): {".": {}, "f:port": {}, "f:protocol": {}},
        key(53, "TCP"): {".": {}, "f:port": {}},
    }});
    let theirs = json!({"f:ports": {key(1, "TCP"): {".": {}}, key(53, "UDP"): {"f:node": {}}}});
    let live = object("A", spec, &[("windlass", ours), ("x", theirs)]);
    let declared = json!({"ports": [{"port": 53}], "args": ["b"]});
    let result = merged(&live, declared, &AppliedFields::default(), &[]);
    let expected = json!({"ports": [port(1, "TCP"), port(53, "TCP")], "args": ["b"]});
    assert_eq!(result.object.0["spec"], expected);
    assert_eq!(named(&result.held), "spec.ports[53]");
}
