//! A cluster with as much of OpenShift as its controller managers' operator meets.

use std::{process::Command, sync::LazyLock};

use http::Method;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use super::{
    Cluster, Installation, Namespace, Object, Operator, Scene, cluster_scoped, manifests::crd,
    stand_ins::StandIn,
};

const CONFIG: &str = "config.openshift.io";
const OPERATOR: &str = "operator.openshift.io";
pub const MASTER: &str = "node-role.kubernetes.io/master";

/// One of the two operands: its namespace, and the name of its Deployment.
#[derive(Clone, Copy)]
pub struct Manager(&'static str, &'static str);

pub const MAIN: Manager = Manager("openshift-controller-manager", "controller-manager");
pub const ROUTE: Manager = Manager(
    "openshift-route-controller-manager",
    "route-controller-manager",
);

impl Manager {
    pub fn ns(self) -> Namespace {
        Namespace(self.0.into())
    }

    pub fn deployment(self) -> Object {
        self.ns().object("apps/v1", "Deployment", self.1)
    }

    pub fn service(self) -> Object {
        self.ns().object("v1", "Service", self.1)
    }

    pub fn map(self, name: &str) -> Object {
        self.ns().object("v1", "ConfigMap", name)
    }

    pub fn certificate(self) -> Object {
        self.ns().secret("serving-cert", "tls.crt", "first")
    }
}

pub fn subject() -> Object {
    cluster_scoped(
        &format!("{OPERATOR}/v1"),
        "OpenShiftControllerManager",
        "cluster",
    )
}

pub fn setting(kind: &str, name: &str) -> Object {
    cluster_scoped(&format!("{CONFIG}/v1"), kind, name)
}

pub fn report() -> Object {
    setting("ClusterOperator", MAIN.0)
}

pub fn client_ca() -> Object {
    Namespace("openshift-kube-apiserver".into()).config_map("client-ca")
}

pub fn node(number: u8) -> Object {
    cluster_scoped("v1", "Node", &format!("sandbox-{number}"))
}

pub fn capabilities(enabled: &[&str]) -> Value {
    json!({"capabilities": {"enabledCapabilities": enabled, "knownCapabilities": ["Build", "DeploymentConfig", "ImageRegistry"]}})
}

pub struct OpenShift {
    pub cluster: Cluster,
    pub installation: Installation,
    _service_ca: StandIn,
}

/// The one cluster in which an operator has settled, for a test that leaves it so.
pub struct Settled {
    pub world: &'static OpenShift,
    pub operator: &'static Operator,
    _turn: MutexGuard<'static, ()>,
}

impl Settled {
    pub fn take_turn() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        static SHARED: LazyLock<(OpenShift, Operator)> = LazyLock::new(|| {
            let world = OpenShift::new();
            let operator = world.operator("1");
            (world, operator)
        });
        let settled = Self {
            _turn: TURN.lock(),
            world: &SHARED.0,
            operator: &SHARED.1,
        };
        settled.world.until_well();
        settled
    }
}

impl OpenShift {
    /// With one master, and only the three kinds that the operator cannot do without.
    pub fn new() -> Self {
        let installation = Installation::of("openshift");
        let cluster = installation.cluster.clone();
        let services = super::Selection::all("v1", "Service", "");
        let bundles = super::Selection::all("v1", "ConfigMap", MAIN.0);
        let world = Self {
            _service_ca: StandIn::default()
                .watching(&cluster, services, issue_certificate)
                .watching(&cluster, bundles, fill_bundle),
            cluster,
            installation,
        };
        for name in [
            "infra",
            "config",
            "kube-apiserver",
            "controller-manager-operator",
        ] {
            world
                .cluster
                .create(&Namespace(format!("openshift-{name}")).manifest());
        }
        let (cluster, version) = (&world.cluster, setting("ClusterVersion", "version"));
        world.define(&[&subject(), &report(), &version]);
        cluster.create(&client_ca());
        cluster.patch(&node(1), json!({"metadata": {"labels": {MASTER: ""}}}));
        world.put(
            &version.with(json!({"status": capabilities(&["DeploymentConfig", "ImageRegistry"])})),
        );
        world.put(&subject().with(json!({"spec": {"managementState": "Managed"}})));
        world
    }

    /// Makes the CRDs of these objects' kinds.
    pub fn define(&self, samples: &[&Object]) {
        let define = |sample: &&Object| {
            let group = sample.text("/apiVersion").trim_end_matches("/v1");
            let definition = crd(
                group,
                sample.text("/kind"),
                json!({"subresources": {"status": {}}}),
            );
            self.cluster
                .create(&definition.with(json!({"spec": {"scope": "Cluster"}})))
        };
        for crd in Vec::from_iter(samples.iter().map(define)) {
            self.cluster.until(&crd, |it| it.is("Established"));
        }
    }

    /// Creates an object with its status, and without the pause that a plain create of a new kind gets.
    pub fn put(&self, object: &Object) {
        self.cluster.apply(object);
        if !object["status"].is_null() {
            self.cluster.set_status(object, object["status"].clone());
        }
    }

    pub fn operator(&self, version: &str) -> Operator {
        self.operator_on(self.installation.host(), version, |it| it)
    }

    pub fn operator_on(
        &self,
        host: Scene,
        version: &str,
        more: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Operator {
        Operator::start_with(host, |command| more(as_release(command, version)))
    }

    /// Waits until both statuses say Available, not Degraded and not Progressing, of the latest spec.
    #[track_caller]
    pub fn until_well(&self) -> Object {
        let is_well = |live: &Object| {
            let is_good = |it: &Value| {
                let kind = it["type"].as_str().unwrap();
                it["status"]
                    == if kind.ends_with("Available") || kind == "Upgradeable" {
                        "True"
                    } else {
                        "False"
                    }
            };
            let known = live
                .list("/status/conditions")
                .iter()
                .filter(|it| it["reason"] != "NoData");
            live.is("Available") && known.clone().all(is_good)
        };
        self.cluster
            .until(&subject(), |it| it.is_observed() && is_well(it));
        self.cluster.until(&report(), is_well)
    }

    #[track_caller]
    pub fn until_config(&self, manager: Manager, wanted: impl Fn(&Object) -> bool) -> Object {
        let parse = |map: &Object| {
            serde_json::from_str(map.text("/data/config.yaml")).unwrap_or(Object(Value::Null))
        };
        parse(
            &self
                .cluster
                .until(&manager.map("config"), |it| wanted(&parse(it))),
        )
    }

    /// How often each manager's pods have been replaced, once all is well.
    #[track_caller]
    pub fn rollouts(&self) -> [u32; 2] {
        self.until_well();
        [MAIN, ROUTE].map(|it| self.cluster.rollouts(&it.deployment()))
    }

    /// Each manager's pods are replaced so many times for `change`.
    #[track_caller]
    pub fn assert_rolls(&self, times: [u32; 2], change: impl FnOnce()) {
        let before = self.rollouts();
        change();
        let wanted = [before[0] + times[0], before[1] + times[1]];
        self.cluster.until_rollouts(&MAIN.deployment(), wanted[0]);
        self.cluster.until_rollouts(&ROUTE.deployment(), wanted[1]);
        // Once both have repaired something, they have heard of all that came before.
        for manager in [MAIN, ROUTE] {
            self.cluster.assert_comes_back(&manager.ns().object(
                "networking.k8s.io/v1",
                "NetworkPolicy",
                "default-deny",
            ));
        }
        assert_eq!(self.rollouts(), wanted);
    }
}

/// Gives an operator the flags and the environment that it has in that release of OpenShift.
pub fn as_release<'a>(command: &'a mut Command, version: &str) -> &'a mut Command {
    command
        .args(["--controllers", "openshift"])
        .env("POD_NAME", "the-pod")
        .env("IMAGE", format!("app.example/main:{version}"))
        .env(
            "ROUTE_CONTROLLER_MANAGER_IMAGE",
            format!("app.example/route:{version}"),
        )
        .envs(["RELEASE_VERSION", "OPERATOR_IMAGE_VERSION"].map(|it| (it, version)))
}

fn issue_certificate(cluster: &Cluster, service: &Object) {
    let name =
        service.text("/metadata/annotations/service.beta.openshift.io~1serving-cert-secret-name");
    let secret =
        Namespace(service.text("/metadata/namespace").into()).secret(name, "tls.crt", "first");
    if !name.is_empty() {
        // It may exist, or its namespace be on its way out.
        let _ = cluster.send(Method::POST, &secret.collection_path(), &secret);
    }
}

/// As the network operator does.
fn fill_bundle(cluster: &Cluster, map: &Object) {
    if map.name() == "openshift-global-ca" && map["data"].is_null() {
        let filled = map.clone().with(json!({"data": {"ca-bundle.crt": "ca"}}));
        // It may have changed or gone since.
        let _ = cluster.send(Method::PUT, &map.path(), &filled);
    }
}
