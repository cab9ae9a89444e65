//! Success means that the live objects say what the files say.

mod at_rest;
mod dropped;
mod obstacles;
mod others;

use serde_json::{Value, json};

use crate::{harness::*, plan::changes};

/// A Deployment without pods.
fn idle(scene: &Scene) -> Object {
    scene
        .ns
        .deployment("web")
        .with(json!({"spec": {"replicas": 0}}))
}

/// Installs the scene's custom kind with this schema for its spec, and gives a resource that has no spec.
fn custom(scene: &Scene, spec: Value) -> Object {
    let kind = scene.new_kind();
    let mut crd = kind.crd();
    let schema = json!({"type": "object", "properties": {"spec": spec}});
    crd.0["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = schema;
    scene.cluster.create(&crd);
    scene.cluster.until(&crd, |it| it.is("Established"));
    kind.resource(&scene.ns, "one").with(json!({"spec": null}))
}

impl Scene {
    /// Brings a blueprint of this one object up, and gives the live object.
    #[track_caller]
    fn deploy(&self, object: &Object) -> Object {
        self.declare(&[component("app", &[object])]);
        self.up(&[]).succeeds();
        self.cluster.get(object)
    }

    /// Changes the object in place. `plan` must name each of `foretold`, and a second `up` must write nothing.
    #[track_caller]
    fn change_to(&self, object: &Object, foretold: &[&str]) -> (Object, Run) {
        self.declare(&[component("app", &[object])]);
        let change = changes(&self.plan(&[], 3)).remove(0);
        assert!(
            change["action"] == "change" && change["unknown"].is_null(),
            "{change:?}"
        );
        change.assert_holds(foretold);
        let mut up = self.up(&[]);
        up.succeeds().sent_no(Request::is_delete);
        self.up(&[]).succeeds().sent_no(self.any_change());
        (self.cluster.get(object), up)
    }
}
