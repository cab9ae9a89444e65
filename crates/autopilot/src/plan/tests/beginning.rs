//! Discovery and preflight.

use super::*;

fn targets(status: &PlanStatus) -> String {
    Vec::from_iter(status.targets().map(|(.., it)| it.name.as_str())).join(" ")
}

fn workers(discovery: Value) -> Value {
    update(NEW, json!({"workers": {"discovery": discovery}}))
}

#[test]
fn discovery_takes_names_before_a_selector_and_nothing_for_neither() {
    let fields = |fields: &str| json!({"selector": {"fields": fields}});
    for (discovery, expected) in [
        (json!({"selector": {}}), "w1 w2 w3"),
        (json!({}), ""),
        (json!({"static": {"nodes": ["w3", "w1", "w3"]}}), "w1 w3"),
        (json!({"static": {"nodes": ["w2"]}, "selector": {}}), "w2"),
        (fields("metadata.name=w2"), "w2"),
        (fields("metadata.name != w2, metadata.name!=w3"), "w1"),
    ] {
        let status = World::new("c1 w1 w2 w3", &[workers(discovery.clone())]).begin(&[]);
        assert_eq!(status.state, State::SchedulableWait, "{discovery}");
        assert_eq!(targets(&status), expected, "{discovery}");
    }
}

#[test]
fn a_malformed_field_selector_selects_nothing() {
    for fields in [
        "spec.x=y",
        "metadata.name",
        "metadata.name=",
        "metadata.names=w1",
    ] {
        let command = workers(json!({"selector": {"fields": fields}}));
        let status = World::new("w1", &[command]).begin(&[]);
        assert_eq!((status.state, &*targets(&status)), (State::Warning, ""));
        assert!(status.commands[0].description.contains(fields), "{fields}");
    }
}

#[test]
fn the_node_of_a_controller_is_no_worker() {
    let mut world = World::new("c1 w1 w2", &[update_all(1)]);
    let controller = world.machine("c1");
    controller.set_annotation("autopilot.k0sproject.io/mode", "controller+worker");
    controller.0["status"]["addresses"] = json!([{"type": "Hostname", "address": "w1"}]);
    assert_eq!(targets(&world.begin(&[])), "c1 w2");
}

#[test]
fn what_is_unsound_is_refused_with_its_reason() {
    let with = |pointer: &str, value: Value| {
        let mut command = update_all(1);
        *command.pointer_mut(pointer).unwrap() = value;
        command
    };
    let version = |it: &str| with("/k0supdate/version", it.into());
    let file = |it: Value| with("/k0supdate/platforms/linux-amd64", it);
    let only_workers = update("v1.35.0", json!({"workers": all()}));
    let elsewhere = json!({"linux-arm64": {"url": "https://releases.example/node"}});
    for (command, state, words) in [
        (version("v1.36.0"), State::Warning, "skips a minor version"),
        (version("v1.33.9"), State::Warning, "take c1, w1 back"),
        (version(""), State::Warning, "version is empty"),
        (only_workers, State::Warning, "ahead of the API server"),
        (file(json!({"url": "file:///x"})), State::Warning, "the url"),
        (
            file(json!({"url": "http://x", "sha256": "ab"})),
            State::Warning,
            "64 hex digits",
        ),
        (
            file(json!({"url": "http://x"})),
            State::Warning,
            "plain HTTP",
        ),
        (
            file(json!({"url": "HTTP://x", "sha256": ""})),
            State::Warning,
            "plain HTTP",
        ),
        (update_all(0), State::Warning, "concurrent is below 1"),
        (json!({}), State::Warning, "neither"),
        (
            with("/k0supdate/platforms", elsewhere),
            State::IncompleteTargets,
            "c1 is linux-amd64",
        ),
        (
            workers(json!({"static": {"nodes": ["w9"]}})),
            State::IncompleteTargets,
            "w9 does not exist",
        ),
    ] {
        let status = World::new("c1 w1", &[update_all(1), command]).begin(&[]);
        let description = &status.active().unwrap().description;
        assert_eq!(status.state, state, "{words}: {description}");
        assert!(description.contains(words), "{words}: {description}");
    }
}

#[test]
fn minors_may_follow_each_other_and_force_overrides_the_rules_of_versions() {
    let to = |version| update(version, json!({"controllers": all(), "workers": all()}));
    let mut forced = to("v1.30.0");
    forced["k0supdate"]["forceupdate"] = true.into();
    for commands in [
        vec![to("v1.35.0"), to("v1.36.0")],
        vec![to("v1.34.0")],
        vec![forced],
    ] {
        let status = World::new("c1 w1", &commands).begin(&[]);
        assert_eq!(status.state, State::SchedulableWait, "{status:?}");
    }
}

#[test]
fn an_excluded_role_restricts_only_a_plan_that_targets_it() {
    for (command, expected) in [
        (update_all(1), State::Restricted),
        (workers(json!({"selector": {}})), State::SchedulableWait),
    ] {
        let status = World::new("c1 w1", &[command]).begin(&[Role::Controller]);
        assert_eq!(status.state, expected);
    }
}

#[test]
fn an_object_that_exists_only_at_a_dropped_api_is_named() {
    let mut world = World::new("c1", &[update_all(1)]);
    world.unmigrated = vec!["old-schema".into()];
    let status = world.begin(&[]);
    let description = &status.commands[0].description;
    assert_eq!(status.state, State::Warning);
    assert!(description.contains("v1beta2") && description.contains("old-schema"));
}
