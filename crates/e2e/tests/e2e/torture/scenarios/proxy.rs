//! An AuthProxyWorkload for a running Deployment comes, changes its port, and goes.

use std::process::Command;

use http::Method;
use serde_json::{Value, json};

use crate::{
    harness::*,
    torture::{scenario::*, state::standing},
};

pub struct Proxy {
    host: Scene,
    web: Object,
    proxy: Object,
    scene: SoleProxyScene,
}

impl Scenario for Proxy {
    const NAME: &str = "authproxy";
    const DRIVER: Driver = Driver::OperatorWithWebhook;

    fn new() -> Self {
        let scene = SoleProxyScene::new();
        let web = scene.ns.deployment("web");
        scene.cluster.create(&web);
        scene.cluster.until(&web, |it| it.is("Available"));
        Self {
            host: scene.installation.host(),
            proxy: scene.ns.proxy("db", &web),
            web,
            scene,
        }
    }

    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn host(&self) -> &Scene {
        &self.host
    }

    fn configure(&self, _: Phase, command: &mut Command) {
        command.args([
            "--controllers=rollout,authproxy",
            "--webhook-bind-address=127.0.0.1:0",
        ]);
        command.arg("--webhook-url=https://127.0.0.1:0");
    }

    fn change(&self, phase: Phase) {
        let instances = json!([{"connectionString": "project:region:db", "port": 6000}]);
        let body = match phase {
            Phase::Create => self.proxy.clone(),
            Phase::Edit => self.proxy.with(json!({"spec": {"instances": instances}})),
            Phase::Delete => return self.scene.cluster.delete(&self.proxy),
        };
        let url = format!("{}?fieldManager=e2e&force=true", self.proxy.path());
        eventually("the webhook admits it", || {
            self.scene.cluster.send(Method::PATCH, &url, &body).ok()
        });
    }

    fn has_reached(&self, phase: Phase) -> bool {
        match (phase, self.scene.cluster.find(&self.proxy)) {
            (Phase::Delete, live) => live.is_none(),
            (_, live) => live.is_some_and(|it| {
                let condition = it.condition("UpToDate");
                condition["reason"] == "FinishedReconcile"
                    && condition["observedGeneration"] == it["metadata"]["generation"]
            }),
        }
    }

    fn rules(&self) -> Vec<Rule> {
        let (pods, writes) = (self.web.pods(), writing(&self.proxy));
        let releases =
            move |it: &Request| writes(it) && it.body["metadata"]["finalizers"] == json!([]);
        let is_eviction = |it: &Request| it.path.ends_with("/eviction");
        vec![
            rule(
                "it outlives the last pod that runs its proxy",
                releases,
                move |cluster| {
                    cluster
                        .list(pods.clone())
                        .iter()
                        .all(|it| it.proxies().is_empty() || it["status"]["phase"] != "Running")
                },
            ),
            // While the only operator is dead, no pod starts without its proxy.
            rule("no pod has to be evicted", is_eviction, |_| false).only_after_faults(),
        ]
    }

    fn state(&self) -> Value {
        standing(self.scene.cluster.find(&self.proxy).as_ref())
    }

    fn efforts(&self) -> Vec<usize> {
        vec![revision(&self.scene.cluster, &self.web)]
    }
}
