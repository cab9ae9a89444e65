//! Three Components that are written by hand and depend on each other, and a fourth that never gets the object which it declares.

use std::process::Command;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::app::App;
use crate::{
    harness::*,
    torture::{scenario::*, state::standing},
};

pub struct Components {
    scene: Scene,
    app: App,
    installation: Option<Installation>,
}

/// The clusters that no trial is using. An operator acts on every Component of its cluster.
static IDLE: Mutex<Vec<Installation>> = Mutex::new(Vec::new());

impl Drop for Components {
    fn drop(&mut self) {
        IDLE.lock().extend(self.installation.take());
    }
}

impl Components {
    fn records(&self) -> [Object; 3] {
        ["a", "b", "c"].map(|it| self.scene.record(it))
    }
}

impl Scenario for Components {
    const NAME: &str = "component";
    const LANES: usize = 3;

    fn new() -> Self {
        let idle = IDLE.lock().pop();
        let installation = idle.unwrap_or_else(Installation::new);
        let scene = installation.host();
        let all = Selection::all("windlass.dev/v1alpha1", "Component", "");
        for left in scene.cluster.list(all) {
            scene
                .cluster
                .patch(&left, json!({"metadata": {"finalizers": null}}));
            scene.cluster.delete(&left);
        }
        Self {
            app: App::new(&scene),
            scene,
            installation: Some(installation),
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
        let heir = self.scene.handwritten("z", &[&app.stale]);
        match phase {
            Phase::Create => {
                let dropped = [&app.claim, &app.crd, &app.widget];
                cluster.apply(&heir.with(after(&self.scene.record("missing"))));
                cluster.apply(&a.with(declaring(
                    &[&[&app.settings, &app.key], &dropped[..]].concat(),
                )));
                cluster.apply(&b.with(declaring(&[&app.server])).with(after(&a)));
                cluster.apply(
                    &c.with(declaring(&[&app.client, &app.stale]))
                        .with(after(&b)),
                );
            }
            Phase::Edit => {
                cluster.delete(&heir);
                cluster.patch(&a, declaring(&[&app.settings.holding("second"), &app.key]));
                cluster.patch(&c, declaring(&[&app.client, &app.extra]));
            }
            Phase::Delete => [a, b, c].iter().for_each(|it| cluster.delete(it)),
        }
    }

    fn has_reached(&self, phase: Phase) -> bool {
        let cluster = &self.scene.cluster;
        let (app, heir) = (&self.app, self.scene.record("z"));
        let gone = match phase {
            Phase::Create => vec![],
            Phase::Edit => vec![&heir, &app.crd],
            Phase::Delete => vec![&heir, &app.crd, &app.claim],
        };
        gone.iter().all(|it| cluster.find(it).is_none())
            && self.records().iter().all(|it| match phase {
                Phase::Delete => cluster.find(it).is_none(),
                _ => is_ready(cluster, it),
            })
    }

    fn rules(&self) -> Vec<Rule> {
        let (mut rules, [holder, ..]) = (self.app.rules(), self.records());
        rules.push(rule(
            "data goes only with its Component",
            deleting(&self.app.claim),
            move |cluster| cluster.get(&holder).is_terminating(),
        ));
        rules
    }

    fn state(&self) -> Value {
        let cluster = &self.scene.cluster;
        let mut live = self.records().map(|it| cluster.find(&it));
        // A create that is cut short may not have made the claim. One that it has made must stay in the inventory.
        let is_claim = |entry: &Value| entry["id"].to_string().contains("PersistentVolumeClaim");
        let inventory =
            (live[0].as_mut()).and_then(|it| it.0["status"]["inventory"].as_array_mut());
        let is_tracked =
            inventory.is_some_and(|it| it.extract_if(.., |it| is_claim(it)).count() > 0);
        let is_lost = cluster.find(&self.app.claim).is_some() && !is_tracked;
        let records = Value::from_iter(live.iter().map(|it| standing(it.as_ref())));
        json!({"records": records, "hasLostClaim": is_lost})
    }

    fn efforts(&self) -> Vec<usize> {
        vec![revision(&self.scene.cluster, &self.app.server)]
    }
}
