//! The objects that `up` and the component controller are tried with, and their order.

use serde_json::json;

use crate::{harness::*, torture::scenario::*};

#[derive(Clone)]
pub struct App {
    pub key: Object,
    pub settings: Object,
    /// Its pods take a moment to stop.
    pub server: Object,
    pub client: Object,
    pub stale: Object,
    pub extra: Object,
    pub claim: Object,
    pub crd: Object,
    pub widget: Object,
}

impl App {
    pub fn new(scene: &Scene) -> Self {
        let (ns, kind) = (&scene.ns, scene.new_kind());
        let settings = ns.config_map("settings");
        let slow = json!({"metadata": {"annotations": {"sim/stop-after": "0.5"}}});
        Self {
            key: ns.secret("key", "key", "value"),
            server: ns.deployment("server").reading(&settings).with_pods(slow),
            client: ns.config_map("client"),
            stale: ns.config_map("stale"),
            extra: ns.config_map("extra"),
            claim: ns.claim("data"),
            crd: kind.crd(),
            widget: kind.resource(ns, "widget"),
            settings,
        }
    }

    pub fn rules(&self) -> Vec<Rule> {
        let [a, b, c, d, e] = [(); 5].map(|()| self.clone());
        vec![
            rule(
                "a workload follows its settings",
                creating(&self.server),
                move |cluster| cluster.find(&a.settings).is_some(),
            ),
            rule(
                "a dependent starts once its dependency is available",
                creating(&self.client),
                move |cluster| cluster.find(&b.server).is_some_and(|it| it.is("Available")),
            ),
            rule(
                "a dependent goes first",
                deleting(&self.server),
                move |cluster| !is_ours(cluster, &c.client),
            ),
            rule(
                "a workload's dependency stays until its pods are gone",
                deleting(&self.settings),
                move |cluster| {
                    cluster.find(&d.server).is_none() && cluster.list(d.server.pods()).is_empty()
                },
            ),
            rule(
                "a CRD outlives its resources",
                deleting(&self.crd),
                move |cluster| cluster.find(&e.widget).is_none(),
            ),
        ]
    }
}

fn creating(object: &Object) -> impl Matcher + use<> {
    let writes = writing(object);
    move |request: &Request| writes(request) && request.body["metadata"]["resourceVersion"] == "1"
}
