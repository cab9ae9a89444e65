//! A Plan drains and upgrades a worker, is edited for the next release, and is deleted.

use std::process::Command;

use serde_json::{Value, json};

use crate::{
    harness::{fleet::*, *},
    torture::scenario::*,
};

pub struct Upgrade {
    host: Scene,
    worker: Machine,
    releases: [Release; 2],
    fleet: Turn,
}

impl Upgrade {
    fn plan(&self, index: usize) -> Object {
        let plan = plan(&[self.releases[index].on_workers(&[&self.worker])]);
        plan.with(json!({"spec": {"id": index.to_string()}}))
    }
}

impl Scenario for Upgrade {
    const NAME: &str = "autopilot";
    const LANES: usize = 2;

    fn new() -> Self {
        let fleet = Turn::take();
        let (worker, ns) = (fleet.worker("w"), &fleet.scene.ns);
        fleet
            .cluster
            .until_present(&ns.object("v1", "ServiceAccount", "default"));
        let pod = fleet.cluster.create(&worker.pod(ns, "app"));
        fleet.cluster.until(&pod, |it| it.is("Ready"));
        Self {
            host: fleet.host(),
            releases: [NEW, NEWER].map(|it| fleet.release(it)),
            worker,
            fleet,
        }
    }

    fn scene(&self) -> &Scene {
        &self.fleet.scene
    }

    fn host(&self) -> &Scene {
        &self.host
    }

    fn configure(&self, _: Phase, command: &mut Command) {
        command.args([
            "--controllers=autopilot",
            "--kube-api-port",
            &self.host.proxy.port(),
        ]);
    }

    fn change(&self, phase: Phase) {
        match phase {
            Phase::Create => drop(self.fleet.cluster.apply(&self.plan(0))),
            Phase::Edit => self.fleet.edit(&self.plan(1)),
            Phase::Delete => self.fleet.cluster.delete(&autopilot()),
        }
    }

    fn has_reached(&self, phase: Phase) -> bool {
        let plan = self.fleet.cluster.find(&autopilot());
        let has_installed = |index: usize| {
            plan.as_ref().is_some_and(|it| it.state() == "Completed")
                && self.worker.read("running") == self.releases[index].version
        };
        match phase {
            Phase::Create => has_installed(0),
            Phase::Edit => has_installed(1),
            Phase::Delete => plan.is_none(),
        }
    }

    fn state(&self) -> Value {
        let (plan, worker) = (self.fleet.cluster.find(&autopilot()), &self.worker);
        json!({
            "plan": plan.map(|it| json!([it.state(), it["metadata"]["finalizers"]])),
            "cordoned": worker.is_cordoned(),
            "in flight": self.fleet.cluster.get(&worker.target()).is_in_flight(),
            "drained first": worker.restarts().iter().all(|it| it.cordoned && it.pods.is_empty()),
            "runs what it has": worker.read("bin/node").contains(&worker.read("running")),
        })
    }

    fn efforts(&self) -> Vec<usize> {
        vec![self.worker.restarts().len()]
    }
}
