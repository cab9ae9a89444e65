//! What is no longer declared goes; what has only moved does not.

use http::Method;
use serde_json::{Value, json};

use crate::harness::*;

/// A claim and a Deployment that move between two components, each of which also has a ConfigMap.
struct Move {
    scene: Scene,
    claim: Object,
    app: Object,
}

impl Move {
    fn new() -> Self {
        let scene = Scene::new();
        let (claim, app) = (scene.ns.claim("data"), scene.ns.deployment("app"));
        Self { scene, claim, app }
    }

    fn without(&self, name: &str) -> Component {
        component(name, &[&self.scene.ns.config_map(name)])
    }

    fn with(&self, name: &str) -> Component {
        component(
            name,
            &[&self.scene.ns.config_map(name), &self.claim, &self.app],
        )
    }

    fn uids(&self) -> Vec<String> {
        let selections = [(&self.claim).into(), (&self.app).into(), self.app.pods()];
        let live = selections
            .into_iter()
            .flat_map(|some| self.scene.cluster.list(some));
        let staying = live.filter(|live| !live.is_terminating());
        staying.map(|live| live.uid().to_owned()).collect()
    }

    /// Brings up `before`, lets `change` move both to `new`, then removes `old`.
    fn assert_undisturbed(&self, before: &[Component], change: impl FnOnce() -> Run) {
        let Self { scene, claim, app } = self;
        scene.declare(before);
        scene.up(&[]).succeeds();
        let uids = self.uids();
        assert_eq!(uids.len(), 3);

        change()
            .succeeds()
            .sent_no(deleting(claim))
            .sent_no(deleting(app));
        assert_eq!(self.uids(), uids);
        for moved in [claim, app] {
            assert_eq!(scene.cluster.get(moved).owner(), scene.record("new").name());
        }

        scene.declare(&[self.with("new")]);
        scene.up(&["--prune"]).succeeds();
        scene
            .cluster
            .assert_gone(&[&scene.record("old"), &scene.ns.config_map("old")]);
        assert_eq!(self.uids(), uids);
    }
}

#[test]
fn objects_move_to_a_dependent_in_place() {
    let it = Move::new();
    it.assert_undisturbed(&[it.with("old"), it.without("new").after("old")], || {
        it.scene
            .declare(&[it.without("old"), it.with("new").after("old")]);
        it.scene.up(&[])
    });
}

#[test]
fn objects_move_to_a_dependency_in_place() {
    let it = Move::new();
    it.assert_undisturbed(&[it.without("new"), it.with("old").after("new")], || {
        it.scene
            .declare(&[it.with("new"), it.without("old").after("new")]);
        it.scene.up(&[])
    });
}

#[test]
fn objects_outlast_a_move_to_a_component_that_has_to_wait() {
    let it = Move::new();
    let (scene, gate) = (&it.scene, it.scene.ns.config_map("gate"));
    let slow = component(
        "slow",
        &[&scene.ns.deployment("slow").starting_after(&gate)],
    );
    it.assert_undisturbed(&[it.with("old")], || {
        scene.declare(&[it.without("old"), slow, it.with("new").after("slow")]);
        let up = scene.up(&[]);
        up.until_state(&scene.record("old"), "ready");
        scene.cluster.assert_present(&[&it.claim, &it.app]);
        scene.cluster.create(&gate);
        up
    });
}

/// Forbids the deletion of `object` until the binding that is returned is deleted.
fn forbid_deletion(scene: &Scene, object: &Object) -> Object {
    let of_kind = |kind| cluster_scoped("admissionregistration.k8s.io/v1", kind, &scene.name);
    let policy = of_kind("ValidatingAdmissionPolicy").with(json!({"spec": {
        "matchConstraints": {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": scene.ns.0}},
            "resourceRules": [{
                "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["DELETE"],
            }],
        },
        "validations": [{"expression": "false", "message": "under legal hold"}],
    }}));
    let binding = of_kind("ValidatingAdmissionPolicyBinding")
        .with(json!({"spec": {"policyName": scene.name, "validationActions": ["Deny"]}}));
    scene.cluster.create(&policy);
    scene.cluster.create(&binding);
    let path = object.path();
    scene
        .cluster
        .until_refused(Method::DELETE, &path, &Value::Null, "under legal hold");
    binding
}

/// `obstruct` keeps the object from going, and gives the way to stop doing so.
fn assert_pruned_in_the_end<F: FnOnce(&Scene)>(
    why: &str,
    obstruct: impl FnOnce(&Scene, &Object) -> F,
) {
    let scene = Scene::new();
    let (settings, stale) = (
        scene.ns.config_map("settings"),
        scene.ns.config_map("stale"),
    );
    scene.declare(&[component("app", &[&settings, &stale])]);
    scene.up(&[]).succeeds();
    let clear = obstruct(&scene, &stale);

    scene.declare(&[component("app", &[&settings])]);
    let mut up = scene.up(&[]);
    up.until_waiting_for(&["stale", why]);
    up.interrupt();

    scene.declare(&[component("app", &[&settings.holding("second")])]);
    let mut up = scene.up(&[]);
    up.until_waiting_for(&["stale", why]);
    scene
        .cluster
        .until(&settings, |live| live.value() == "second");
    clear(&scene);
    up.succeeds();
    scene.cluster.assert_gone(&[&stale]);
    assert!(
        !scene
            .cluster
            .get(&scene.record("app"))
            .list("/spec/inventory")
            .iter()
            .any(|entry| entry.to_string().contains("stale"))
    );
}

#[test]
fn an_object_whose_deletion_is_refused_is_pruned_once_it_is_allowed() {
    assert_pruned_in_the_end("under legal hold", |scene, stale| {
        let binding = forbid_deletion(scene, stale);
        move |scene: &Scene| scene.cluster.delete(&binding)
    });
}

#[test]
fn an_object_with_a_slow_finalizer_is_tracked_until_it_is_gone() {
    assert_pruned_in_the_end(HOLD, |scene, stale| {
        scene.cluster.hold(stale);
        let stale = stale.clone();
        move |scene: &Scene| scene.cluster.release(&stale)
    });
}

#[test]
fn undeclared_components_go_only_with_prune_and_then_in_order() {
    let scene = Scene::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| scene.ns.config_map(name));
    let staying = component("a", &[&a]);
    scene.declare(&[
        staying.clone(),
        component("b", &[&b]),
        component("c", &[&c]).after("b"),
    ]);
    scene.up(&[]).succeeds();

    scene.declare(&[staying]);
    let mut up = scene.up(&[]);
    up.succeeds().sent_no(Request::is_delete);
    assert!(up.all_output().contains("--prune"));

    let order = scene.witness(deleting(&b), [&c]);
    scene.up(&["--prune"]).succeeds();
    order.assert_all_were_gone();
    scene
        .cluster
        .assert_gone(&[&b, &scene.record("b"), &scene.record("c")]);
    scene.cluster.assert_present(&[&a]);
}

#[test]
fn pruning_keeps_a_namespace_that_would_take_foreign_objects_along() {
    let scene = Scene::new();
    let ns = scene.new_namespace();
    let (settings, namespace) = (scene.ns.config_map("settings"), ns.manifest());
    scene.declare(&[component("app", &[&settings, &namespace])]);
    scene.up(&[]).succeeds();
    let foreign = scene.cluster.create(&ns.config_map("foreign"));

    scene.declare(&[component("app", &[&settings])]);
    scene.up(&[]).succeeds().keeps(&namespace);
    scene.cluster.assert_present(&[&namespace, &foreign]);

    scene.up(&["--prune"]).succeeds();
    scene.cluster.assert_gone(&[&namespace]);
}

#[test]
fn without_pruning_a_removed_object_stays_until_down() {
    let scene = Scene::new();
    let (settings, removed) = (
        scene.ns.config_map("settings"),
        scene.ns.config_map("removed"),
    );
    scene.declare(&[component("app", &[&settings, &removed]).set("prune", false)]);
    scene.up(&[]).succeeds();

    scene.declare(&[component("app", &[&settings]).set("prune", false)]);
    scene.up(&[]).succeeds().sent_no(Request::is_delete);
    scene.down(&[]).succeeds();
    scene.cluster.assert_gone(&[&settings, &removed]);
}

#[test]
fn a_renamed_component_keeps_its_objects_and_runs_no_hook() {
    let scene = Scene::new();
    let (data, hook) = (
        scene.ns.secret("data", "key", "value"),
        scene.ns.job("wipe"),
    );
    scene.declare(&[component("old", &[&data]).cleanup(&[&hook])]);
    scene.up(&[]).succeeds();

    scene.declare(&[component("new", &[&data]).cleanup(&[&hook])]);
    scene
        .up(&["--prune"])
        .succeeds()
        .sent_no(deleting(&data))
        .sent_no(writing(&hook));
    assert_eq!(scene.cluster.get(&data).owner(), scene.record("new").name());
    scene.cluster.assert_gone(&[&scene.record("old")]);
}

#[test]
fn what_a_dependency_drops_outlives_what_its_dependent_drops() {
    let scene = Scene::new();
    let [a, b, server, client] =
        ["a", "b", "server", "client"].map(|name| scene.ns.config_map(name));
    scene.declare(&[
        component("a", &[&a, &server]),
        component("b", &[&b, &client]).after("a"),
    ]);
    scene.up(&[]).succeeds();
    scene.cluster.hold(&client);
    let order = scene.witness(deleting(&server), [&client]);

    scene.declare(&[component("a", &[&a]), component("b", &[&b])]);
    let mut up = scene.up(&[]);
    up.until_waiting_for(&["client", HOLD]);
    scene.cluster.release(&client);
    up.succeeds();
    order.assert_all_were_gone();
}
