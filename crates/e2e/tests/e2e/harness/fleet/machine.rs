//! One machine, as a test handles it.

use std::{fs, ops::Deref, os::unix::fs::PermissionsExt, path::PathBuf, sync::Arc};

use base64::{Engine, engine::general_purpose::STANDARD};

use parking_lot::Mutex;
use serde_json::json;

use super::{
    FLEET, Fleet, OLD, Release, Role,
    host::{Host, Restart},
    init::{Init, Supervisor},
    kubelet,
    release::sound,
};
use crate::harness::{
    Gate, Namespace, Object, Run, eventually,
    proxy::Proxy,
    server::{Certificate, Server, json_response},
    watchdog::Watchdog,
};

pub struct Machine {
    pub(super) agent: Mutex<Option<Run>>,
    /// Sees its agent's requests, and no others.
    pub proxy: Proxy,
    pub(super) watchdog: Watchdog,
    pub(super) supervisor: Mutex<Option<Supervisor>>,
    /// A controller's `/readyz`.
    pub(super) api_server: Server,
    pub(super) host: Arc<Host>,
    _init: Init,
}

impl Fleet {
    /// A machine that runs [`OLD`], and no agent yet.
    pub fn machine(&self, name: &str, role: Role) -> Machine {
        let fleet = &self.scene.name;
        let host = Arc::new(Host::new(format!("{fleet}-{name}"), role, self));
        fs::set_permissions(host.path("bin/node"), PermissionsExt::from_mode(0o755)).unwrap();
        if role.has_kubelet() {
            kubelet::start(&host, fleet);
        }
        let (mut api_server, asked) = (Server::bind(Certificate::common()), host.clone());
        api_server.serve(move |request| {
            let is_ready = request.uri().path() == "/readyz" && asked.is_serving();
            async move { Ok(json_response(if is_ready { 200 } else { 500 }, &json!({}))) }
        });
        Machine {
            agent: Mutex::default(),
            proxy: Proxy::start(&self.cluster),
            watchdog: Watchdog::start(),
            supervisor: Mutex::default(),
            api_server,
            _init: Init::start(&host),
            host,
        }
    }
}

impl Deref for Machine {
    type Target = Host;

    fn deref(&self) -> &Host {
        &self.host
    }
}

impl Machine {
    pub fn restarts(&self) -> Vec<Restart> {
        self.state.read(|state| state.restarts.clone())
    }

    /// The version of the binary at each restart.
    pub fn restarted_with(&self) -> Vec<String> {
        self.restarts().into_iter().map(|it| it.version).collect()
    }

    /// Waits until the nth restart has begun.
    #[track_caller]
    pub fn until_restart(&self, nth: usize) {
        (self.state).until("a restart", |state| state.restarts.get(nth - 1).map(drop));
    }

    /// Restarts into the binary that is in place, with no agent asking for it.
    pub fn come_up(&self) {
        self.host.restart();
    }

    /// The next restart lasts until the gate is opened.
    pub fn hold_restart(&self) -> Gate {
        let gate = Gate::default();
        self.state.change(|state| state.hold = Some(gate.clone()));
        gate
    }

    /// While it ails, its Node is not Ready and its `/readyz` fails.
    pub fn set_ailing(&self, ailing: bool) {
        self.state.change(|state| state.ailing = ailing);
        if self.role.has_kubelet() {
            (self.cluster).until(&self.node(), |node| node.is("Ready") != ailing);
        }
    }

    /// While it is silent, its Node stays as it was and its Lease is not renewed.
    pub fn set_silent(&self, silent: bool) {
        self.state.change(|state| state.silent = silent);
    }

    pub fn is_cordoned(&self) -> bool {
        self.role.has_kubelet() && self.cluster.get(&self.node()).is_cordoned()
    }

    pub fn set_cordoned(&self, cordoned: bool) {
        (self.cluster).patch(&self.node(), json!({"spec": {"unschedulable": cordoned}}));
    }

    /// A pod that a drain evicts. Its controller is its namespace, which makes no other.
    pub fn pod(&self, namespace: &Namespace, name: &str) -> Object {
        let controller = self.cluster.get(&namespace.manifest());
        self.bare_pod(namespace, name).owned_by(&controller)
    }

    /// A pod of no owner on this Node, with its name as the label `app`.
    pub fn bare_pod(&self, namespace: &Namespace, name: &str) -> Object {
        let pod = namespace.object("v1", "Pod", name).labelled("app", name);
        pod.with(json!({"spec": {
            "nodeName": self.name,
            "tolerations": [{"key": FLEET, "operator": "Exists"}],
            "containers": [{"name": "main", "image": "app.example/main:1"}],
        }}))
    }

    /// Something that is served over TLS, with a certificate that only [`Self::ca_file`] vouches for.
    pub fn readyz_url(&self) -> String {
        format!("{}/readyz", self.api_server.url)
    }

    pub fn ca_file(&self) -> PathBuf {
        let pem = STANDARD.decode(Certificate::common().bundle).unwrap();
        fs::write(self.path("ca.pem"), pem).unwrap();
        self.path("ca.pem")
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    /// The names in a folder, sorted.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names = Vec::from_iter(names);
        names.sort();
        names
    }

    /// An agent hears in its own time that it was called off, and a file cannot be watched.
    #[track_caller]
    pub fn until_download_is_discarded(&self) {
        let is_gone = || (!self.path("bin/node.tmp").exists()).then_some(());
        eventually("the download is discarded", is_gone);
    }

    /// It runs the release, after one restart, and nothing of the upgrade is left but the backup.
    #[track_caller]
    pub fn assert_upgraded(&self, release: &Release) {
        assert_eq!(self.restarted_with(), [&*release.version], "{}", self.name);
        self.assert_runs(release);
        assert_eq!(self.read("bin/node.previous"), sound(OLD));
        assert!(!self.is_cordoned(), "{} is still cordoned", self.name);
    }

    #[track_caller]
    pub fn assert_runs(&self, release: &Release) {
        assert_eq!(self.read("running"), release.version);
        assert_eq!(self.read("bin/node"), release.content);
        assert_eq!(self.files("bin"), ["node", "node.previous"]);
    }

    #[track_caller]
    pub fn assert_runs_the_old_binary(&self) {
        assert_eq!(self.read("running"), OLD);
        assert_eq!(self.read("bin/node"), sound(OLD));
        assert!(!self.path("bin/node.tmp").exists());
    }

    #[track_caller]
    pub fn assert_untouched(&self) {
        self.assert_runs_the_old_binary();
        assert_eq!(self.files("bin"), ["node"]);
        assert_eq!(self.restarted_with(), [""; 0]);
        assert!(!self.is_cordoned(), "{} is cordoned", self.name);
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.state.change(|state| state.switched_off = true);
        if let Some(target) = self.look_up(&self.target().path()) {
            eprintln!("--- {target}\n{}", target["metadata"]["annotations"]);
        }
        for object in [self.target(), self.node()] {
            let _ = (self.cluster).send(http::Method::DELETE, &object.path(), &json!(null));
        }
    }
}
