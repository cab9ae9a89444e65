//! A namespace for one test of AuthProxyWorkloads. Their webhook is one for a whole cluster.

use std::{
    ops::Deref,
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::Instant,
};

use http::{
    Method,
    header::{CONTENT_TYPE, WARNING},
};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use super::{
    DEADLINE, Installation, Namespace, Object, Operator, RUNTIME, Scene, Selection, cluster::RETRY,
    cluster_scoped, scene::SYSTEM_NAMESPACE,
};

pub const PROXY_API: &str = "cloudsql.cloud.google.com/v1";
pub const ADMISSION_API: &str = "admissionregistration.k8s.io/v1";
pub const MUTATING: &str = "MutatingWebhookConfiguration";
pub const VALIDATING: &str = "ValidatingWebhookConfiguration";

const SHARED_CONTROLLERS: &str = "component,rollout,authproxy";
/// Without `component`, whose rights would hide any that these lack.
const OWN_CONTROLLERS: &str = "rollout,authproxy";

impl Namespace {
    /// An AuthProxyWorkload that selects `workload` by name, with one instance whose port is in `NAME_PORT`.
    pub fn proxy(&self, name: &str, workload: &Object) -> Object {
        let variable = format!("{}_PORT", name.to_uppercase().replace('-', "_"));
        self.object(PROXY_API, "AuthProxyWorkload", name)
            .with(json!({"spec": {
                "workloadSelector": {"kind": workload["kind"], "name": workload.name()},
                "instances": [{"connectionString": format!("project:region:{name}"), "portEnvName": variable}],
            }}))
    }

    pub fn pod(&self, name: &str) -> Object {
        let pod = self.object("v1", "Pod", name);
        pod.with(self.deployment(name)["spec"]["template"].clone())
    }
}

impl Object {
    /// A pod's proxy containers.
    pub fn proxies(&self) -> Vec<Object> {
        let lists = ["/spec/initContainers", "/spec/containers"].map(|it| self.list(it));
        let containers = lists.concat().into_iter().map(Object);
        (containers.filter(|it| it.text("/name").starts_with("csql-"))).collect()
    }
}

/// Windlass's webhook configuration of that kind.
pub fn registration(kind: &str) -> Object {
    cluster_scoped(ADMISSION_API, kind, "windlass-authproxy")
}

pub fn certificate_secret() -> Object {
    Namespace(SYSTEM_NAMESPACE.into()).object("v1", "Secret", "webhook-certificate")
}

/// The ConfigMap whose `image` is the default.
pub fn default_image_record() -> Object {
    Namespace(SYSTEM_NAMESPACE.into()).object("v1", "ConfigMap", "authproxy")
}

/// For what cannot be watched.
#[track_caller]
pub fn eventually<R>(what: &str, mut find: impl FnMut() -> Option<R>) -> R {
    let deadline = Instant::now() + DEADLINE;
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        thread::sleep(RETRY);
    }
}

impl Scene {
    /// What a create would store.
    pub fn dry_run(&self, object: &Object) -> kube::Result<Object> {
        let url = format!("{}?dryRun=All", object.collection_path());
        self.cluster.send(Method::POST, &url, object)
    }

    /// What admission warns of, at a create that it allows.
    #[track_caller]
    pub fn warnings(&self, object: &Object) -> Vec<String> {
        let request = http::Request::post(format!("{}?dryRun=All", object.collection_path()));
        let body = kube::client::Body::from(object.0.to_string().into_bytes());
        let request = request.header(CONTENT_TYPE, "application/json").body(body);
        let sending = async {
            self.cluster
                .plane
                .client()
                .unwrap()
                .send(request.unwrap())
                .await
        };
        let answer = RUNTIME.block_on(sending).unwrap();
        assert!(answer.status().is_success(), "{}", answer.status());
        let warnings = answer.headers().get_all(WARNING).iter();
        warnings.map(|it| it.to_str().unwrap().to_owned()).collect()
    }

    /// Waits until the webhook has heard of every AuthProxyWorkload written so far: one watch brings them all, in order.
    #[track_caller]
    pub fn until_webhook_is_current(&self) {
        static MARKERS: AtomicUsize = AtomicUsize::new(0);
        let name = format!("marker{}", MARKERS.fetch_add(1, Ordering::Relaxed));
        let elsewhere = Namespace("default".into());
        let pod = elsewhere.pod(&name);
        let marker = elsewhere.proxy(&name, &pod);
        eventually("the webhook answers", || self.dry_run(&marker).ok());
        self.cluster.create(&marker);
        eventually("the webhook has caught up", || {
            self.dry_run(&pod).ok()?.proxies().pop()
        });
        self.cluster.delete(&marker);
    }

    /// Creates an AuthProxyWorkload, and waits until new pods get its proxy.
    #[track_caller]
    pub fn create_proxy(&self, proxy: &Object) -> Object {
        let created = self.cluster.create(proxy);
        self.until_webhook_is_current();
        created
    }
}

/// A scene in the cluster where one operator runs for as long as the tests do.
pub struct ProxyScene {
    scene: Scene,
    pub operator: &'static Operator,
}

impl ProxyScene {
    pub fn new() -> Self {
        static SHARED: LazyLock<Operator> = LazyLock::new(|| {
            let host = Installation::of(SHARED_CONTROLLERS).host();
            let operator = start(host, SHARED_CONTROLLERS, &[]);
            operator.until_ready();
            operator
        });
        Self {
            scene: Scene::on(SHARED.host.cluster.clone()),
            operator: &SHARED,
        }
    }
}

impl Deref for ProxyScene {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.scene
    }
}

impl Drop for ProxyScene {
    fn drop(&mut self) {
        self.operator.print_share_of(self);
    }
}

/// A scene that starts its own operators. Such scenes take turns at one cluster.
pub struct SoleProxyScene {
    scene: Scene,
    pub installation: MutexGuard<'static, Installation>,
}

impl SoleProxyScene {
    /// No operator, registration, certificate, default image or AuthProxyWorkload is there.
    pub fn new() -> Self {
        static SHARED: LazyLock<Mutex<Installation>> =
            LazyLock::new(|| Installation::of(OWN_CONTROLLERS).into());
        let installation = SHARED.lock();
        let scene = installation.scene();
        forget_earlier_operators(&scene);
        Self {
            scene,
            installation,
        }
    }

    /// Starts an operator, and waits until it is ready.
    #[track_caller]
    pub fn operator(&self, flags: &[&str]) -> Operator {
        let operator = self.start(self.installation.host(), flags);
        operator.until_ready();
        operator
    }

    /// Does not wait. `host` is from [`Installation::host`].
    pub fn start(&self, host: Scene, flags: &[&str]) -> Operator {
        start(host, OWN_CONTROLLERS, flags)
    }
}

impl Deref for SoleProxyScene {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.scene
    }
}

fn start(host: Scene, controllers: &str, flags: &[&str]) -> Operator {
    let defaults = [
        ["--controllers", controllers],
        ["--webhook-bind-address", "127.0.0.1:0"],
        ["--webhook-url", "https://127.0.0.1:0"],
    ];
    let defaults = defaults.iter().filter(|[flag, _]| !flags.contains(flag));
    Operator::start_with(host, |command| command.args(flags).args(defaults.flatten()))
}

fn forget_earlier_operators(scene: &Scene) {
    let cluster = &scene.cluster;
    let all = |api_version, kind| cluster.list(Selection::all(api_version, kind, ""));
    let mut leftovers = [MUTATING, VALIDATING]
        .map(|it| all(ADMISSION_API, it))
        .concat();
    leftovers.extend([certificate_secret(), default_image_record()]);
    let leases = all("coordination.k8s.io/v1", "Lease").into_iter();
    leftovers.extend(leases.filter(|it| !it.text("/metadata/namespace").starts_with("kube-")));
    leftovers.iter().for_each(|it| cluster.delete(it));
    // The API server forgets a webhook in its own time.
    let proxy = scene.ns.proxy("any", &scene.ns.pod("any"));
    eventually("no webhook is called", || scene.dry_run(&proxy).ok());
    for proxy in all(PROXY_API, "AuthProxyWorkload") {
        cluster.patch(&proxy, json!({"metadata": {"finalizers": Value::Null}}));
        cluster.delete(&proxy);
    }
}
