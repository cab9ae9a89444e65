//! A workload gets Reloader's annotation, its ConfigMap changes, and it loses the annotation.

use std::{cell::Cell, process::Command};

use serde_json::{Value, json};

use crate::{harness::*, torture::scenario::*};

const AUTO: &str = "reloader.stakater.com/auto";

pub struct Reload {
    scene: Scene,
    map: Object,
    web: Object,
    /// The operator had stored its digests before the edit. A kill can follow a first write that met a conflict.
    was_tracked: Cell<bool>,
    _turn: SoleProxyScene,
}

impl Reload {
    fn is_tracked(&self) -> bool {
        let digests = "/metadata/annotations/windlass.dev~1input-digests";
        !self.scene.cluster.get(&self.web).text(digests).is_empty()
    }
}

impl Scenario for Reload {
    const NAME: &str = "rollout";

    fn new() -> Self {
        let turn = SoleProxyScene::new();
        let scene = turn.installation.host();
        let map = scene.ns.config_map("map");
        Self {
            web: scene.ns.deployment("web").reading(&map),
            map,
            was_tracked: Cell::default(),
            scene,
            _turn: turn,
        }
    }

    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn configure(&self, _: Phase, command: &mut Command) {
        command.arg("--controllers=rollout");
    }

    fn change(&self, phase: Phase) {
        let cluster = &self.scene.cluster;
        match phase {
            Phase::Create => {
                cluster.create(&self.map);
                cluster.create(&self.web.annotated(AUTO, "true"));
            }
            Phase::Edit => {
                self.was_tracked.set(self.is_tracked());
                cluster.edit(&self.map);
            }
            Phase::Delete => cluster.patch(
                &self.web,
                json!({"metadata": {"annotations": {AUTO: null}}}),
            ),
        }
    }

    fn has_reached(&self, phase: Phase) -> bool {
        match phase {
            Phase::Create => self.is_tracked(),
            Phase::Edit if self.was_tracked.get() => revision(&self.scene.cluster, &self.web) > 1,
            // First sight rolls nothing.
            Phase::Edit => self.is_tracked(),
            Phase::Delete => !self.is_tracked(),
        }
    }

    fn state(&self) -> Value {
        self.is_tracked().into()
    }

    fn efforts(&self) -> Vec<usize> {
        vec![revision(&self.scene.cluster, &self.web)]
    }
}
