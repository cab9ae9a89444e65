//! Machines to upgrade: real agents, around stand-ins for a node's binary, init and kubelet.
//!
//! A cluster has one Plan, so tests of the operator take a [`Turn`] at a cluster. Tests of the
//! agent alone play its leader, and run side by side.

mod agent;
mod ambush;
mod history;
mod host;
mod init;
mod kubelet;
mod machine;
mod plan;
mod release;
mod signal;
mod stock;
mod turn;
mod web;

use std::sync::{Arc, Once};

pub use self::{
    agent::Preset,
    ambush::{Ambush, Moment},
    host::Role,
    machine::Machine,
    plan::{autopilot, named, plan},
    release::{NEW, NEWER, OLD, Release, script},
    signal::{DATA, VERSION},
    stock::{CENTRAL_CORDONING, STOCK_HOLDER, autopilot_lease, built_in_role, update_server_token},
    turn::{Turn, clock_at},
    web::{Reply, Web, redirecting_to, serving_over_tls},
};
use super::{Cluster, Object, Scene, observed::Observed};

const GROUP_VERSION: &str = "autopilot.k0sproject.io/v1beta2";

/// The key of the label and the taint of every machine's Node. Their value is the scene's name.
pub const FLEET: &str = "e2e.example/fleet";

pub struct Fleet {
    pub scene: Scene,
    pub cluster: Cluster,
    /// Serves downloads and channels.
    pub web: Web,
    outages: Arc<Observed<Outages>>,
}

/// How many controllers are down.
#[derive(Default)]
struct Outages {
    now: usize,
    most: usize,
}

impl Fleet {
    pub fn on(cluster: Cluster) -> Self {
        Self {
            scene: Scene::on(cluster.clone()),
            cluster,
            web: Web::start(),
            outages: Arc::default(),
        }
    }

    /// In the cluster that all tests share, where the test is the leader.
    pub fn without_operator() -> Self {
        static PREPARED: Once = Once::new();
        let fleet = Self::on(Cluster::shared());
        PREPARED.call_once(|| {
            fleet.crds().iter().for_each(|crd| fleet.establish(crd));
            grant_agents(&fleet.cluster);

            fleet.stock_takes_the_lease(true);
        });
        fleet
    }

    /// Autopilot's three.
    pub fn crds(&self) -> Vec<Object> {
        let printed = self.scene.run(&["crds"]).succeeds().stdout();
        let mut crds: Vec<Object> = serde_saphyr::from_multiple(&printed).unwrap();
        crds.retain(|crd| crd["spec"]["group"] == "autopilot.k0sproject.io");
        assert_eq!(crds.len(), 3);
        crds
    }

    pub fn establish(&self, crd: &Object) {
        self.cluster.create(crd);
        self.cluster.until(crd, |crd| crd.is("Established"));
    }

    /// A machine whose agent has registered.
    pub fn running(&self, name: &str, role: Role) -> Machine {
        let machine = self.machine(name, role);
        machine.start_agent(&[]);
        machine
    }

    pub fn worker(&self, name: &str) -> Machine {
        self.running(name, Role::Worker)
    }

    pub fn most_controllers_down(&self) -> usize {
        self.outages.read(|outages| outages.most)
    }
}

/// Applies the RBAC that is shipped for agents, which is all that they have.
pub fn grant_agents(cluster: &Cluster) {
    let shipped = include_str!("../../../../../../agent/rbac.yaml");
    for object in serde_saphyr::from_multiple::<Object>(shipped).unwrap() {
        cluster.create(&object);
    }
}
