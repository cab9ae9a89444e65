//! A setting of an OpenShift cluster is made, changed and deleted, and both managers follow it.

use std::{process::Command, sync::LazyLock};

use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use crate::{
    harness::{openshift::*, *},
    torture::{
        scenario::*,
        state::{is_at_rest, standing},
    },
};

pub struct Operand {
    scene: Scene,
    /// Of the two Deployments, before the trial.
    revisions: [usize; 2],
    world: MutexGuard<'static, OpenShift>,
}

fn range(phase: Phase) -> &'static str {
    match phase {
        Phase::Create => "10.1.0.0/24",
        Phase::Edit => "10.2.0.0/24",
        Phase::Delete => "",
    }
}

fn network() -> Object {
    setting("Network", "cluster")
}

fn revisions(cluster: &Cluster) -> [usize; 2] {
    [MAIN, ROUTE].map(|it| revision(cluster, &it.deployment()))
}

impl Scenario for Operand {
    const NAME: &str = "openshift";

    fn new() -> Self {
        static SHARED: LazyLock<Mutex<OpenShift>> = LazyLock::new(|| {
            let world = OpenShift::new();
            world.define(&[&network()]);
            let _operator = world.operator("1");
            world.until_well();
            world.into()
        });
        let world = SHARED.lock();
        Self {
            scene: world.installation.host(),
            revisions: revisions(&world.cluster),
            world,
        }
    }

    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn configure(&self, _: Phase, command: &mut Command) {
        as_release(command, "1");
    }

    fn change(&self, phase: Phase) {
        let spec = json!({"spec": {"externalIP": {"autoAssignCIDRs": [range(phase)]}}});
        match phase {
            Phase::Delete => self.world.cluster.delete(&network()),
            _ => self.world.put(&network().with(spec)),
        }
    }

    fn has_reached(&self, phase: Phase) -> bool {
        let cluster = &self.world.cluster;
        let follows = |manager: &Manager| {
            let map = cluster.get(&manager.map("config"));
            let config: Object = serde_json::from_str(map.text("/data/config.yaml")).unwrap();
            config.text("/ingress/ingressIPNetworkCIDR") == range(phase)
                && is_at_rest(&cluster.get(&manager.deployment()))
        };
        [MAIN, ROUTE].iter().all(follows) && !cluster.get(&report()).is("Progressing")
    }

    fn state(&self) -> Value {
        let cluster = &self.world.cluster;
        let mut all = cluster.list(Selection::all("windlass.dev/v1alpha1", "Component", ""));
        all.extend([subject(), report()].map(|it| cluster.get(&it)));
        Value::from_iter(all.iter().map(|it| standing(Some(it))))
    }

    fn efforts(&self) -> Vec<usize> {
        let now = revisions(&self.world.cluster);
        vec![now[0] - self.revisions[0], now[1] - self.revisions[1]]
    }
}
