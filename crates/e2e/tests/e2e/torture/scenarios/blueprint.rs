//! `up`, an `up` that rolls, moves, adds and prunes, and `down` with a hook and a Namespace.

use std::process::Command;

use serde_json::{Value, json};

use super::app::App;
use crate::{
    harness::*,
    torture::{scenario::*, state::standing},
};

pub struct Blueprint {
    scene: Scene,
    app: App,
    backup: Object,
    precious: Object,
}

impl Scenario for Blueprint {
    const NAME: &str = "up and down";
    const DRIVER: Driver = Driver::Command;
    const LANES: usize = 2;

    fn new() -> Self {
        let scene = Scene::new();
        Self {
            app: App::new(&scene.ns),
            backup: scene.ns.config_map("backup"),
            precious: scene.ns.config_map("precious"),
            scene,
        }
    }

    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn configure(&self, phase: Phase, command: &mut Command) {
        match phase {
            Phase::Delete => command.args(["down", "--yes", "--name", &self.scene.name]),
            _ => command.args(["up", "files"]),
        };
    }

    fn change(&self, phase: Phase) {
        let (app, moved) = (&self.app, self.scene.ns.config_map("moved"));
        let precious = self.precious.annotated("windlass.dev/prune", "disabled");
        let space = self.scene.new_namespace().manifest();
        let second = app.settings.holding("second");
        let (first, last) = match phase {
            Phase::Create => (vec![&app.settings], vec![&app.stale, &moved]),
            _ => (vec![&second, &moved], vec![&app.extra]),
        };
        self.scene.declare(&[
            component("a", &[&first[..], &[&app.key, &precious, &space]].concat()),
            component("b", &[&app.server])
                .after("a")
                .cleanup(&[&self.backup]),
            component("c", &[&last[..], &[&app.client]].concat()).after("b"),
        ]);
    }

    fn has_reached(&self, phase: Phase) -> bool {
        let (cluster, records) = (&self.scene.cluster, self.scene.records());
        match phase {
            _ if cluster.find(&self.precious).is_none() => false,
            Phase::Delete => {
                records.is_empty()
                    && cluster.list(self.app.server.pods()).is_empty()
                    && cluster
                        .find(&self.scene.new_namespace().manifest())
                        .is_none()
            }
            _ => records.len() == 3 && records.iter().all(|it| is_ready(cluster, it)),
        }
    }

    fn rules(&self) -> Vec<Rule> {
        let (backup, app) = (self.backup.clone(), self.app.clone());
        let mut rules = self.app.rules();
        let is_start = writing(&backup);
        let is_start = move |it: &Request| is_start(it) && !it.is_delete();
        rules.push(rule("a hook runs in its turn", is_start, move |cluster| {
            is_ours(cluster, &app.server) && !is_ours(cluster, &app.client)
        }));
        rules
    }

    fn state(&self) -> Value {
        let scene = &self.scene;
        let records = Value::from_iter(scene.records().iter().map(|it| standing(Some(it))));
        let has_lease = scene.cluster.find(&scene.lease()).is_some();
        json!({"records": records, "payloads": scene.payloads().len(), "lease": has_lease})
    }

    fn efforts(&self) -> Vec<usize> {
        vec![revision(&self.scene.cluster, &self.app.server)]
    }
}
