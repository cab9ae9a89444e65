//! Three Components that are written by hand, and that depend on each other.

use std::{process::Command, sync::LazyLock};

use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use super::app::App;
use crate::{
    harness::*,
    torture::{scenario::*, state::standing},
};

pub struct Components {
    scene: Scene,
    app: App,
    /// An operator acts on every Component of its cluster.
    _turn: MutexGuard<'static, Installation>,
}

impl Components {
    fn records(&self) -> [Object; 3] {
        ["a", "b", "c"].map(|it| self.scene.record(it))
    }
}

impl Scenario for Components {
    const NAME: &str = "component";

    fn new() -> Self {
        static SHARED: LazyLock<Mutex<Installation>> = LazyLock::new(|| Installation::new().into());
        let turn = SHARED.lock();
        let scene = turn.host();
        let all = Selection::all("windlass.dev/v1alpha1", "Component", "");
        for left in scene.cluster.list(all) {
            scene
                .cluster
                .patch(&left, json!({"metadata": {"finalizers": null}}));
            scene.cluster.delete(&left);
        }
        Self {
            app: App::new(&scene.ns),
            scene,
            _turn: turn,
        }
    }

    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn configure(&self, _: Phase, command: &mut Command) {
        command.arg("--controllers=component");
    }

    fn change(&self, phase: Phase) {
        let (cluster, app, [a, b, c]) = (&self.scene.cluster, &self.app, self.records());
        let after = |it: &Object| json!({"spec": {"dependsOn": [it.name()]}});
        match phase {
            Phase::Create => {
                cluster.apply(&a.with(declaring(&[&app.settings, &app.key])));
                cluster.apply(&b.with(declaring(&[&app.server])).with(after(&a)));
                cluster.apply(
                    &c.with(declaring(&[&app.client, &app.stale]))
                        .with(after(&b)),
                );
            }
            Phase::Edit => {
                cluster.patch(&a, declaring(&[&app.settings.holding("second"), &app.key]));
                cluster.patch(&c, declaring(&[&app.client, &app.extra]));
            }
            Phase::Delete => [a, b, c].iter().for_each(|it| cluster.delete(it)),
        }
    }

    fn has_reached(&self, phase: Phase) -> bool {
        let cluster = &self.scene.cluster;
        self.records().iter().all(|it| match phase {
            Phase::Delete => cluster.find(it).is_none(),
            _ => is_ready(cluster, it),
        })
    }

    fn rules(&self) -> Vec<Rule> {
        self.app.rules()
    }

    fn state(&self) -> Value {
        let live = self.records().map(|it| self.scene.cluster.find(&it));
        Value::from_iter(live.iter().map(|it| standing(it.as_ref())))
    }

    fn efforts(&self) -> Vec<usize> {
        vec![revision(&self.scene.cluster, &self.app.server)]
    }
}
