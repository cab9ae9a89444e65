//! What runs on a machine, as its init, its kubelet and its API server share it.

use std::{fs, path::PathBuf, process::Command, sync::Arc, thread, time::Duration};

use http::Method;
use serde_json::Value;
use tempfile::TempDir;

use super::{GROUP_VERSION, OLD, Outages, release::sound};
use crate::harness::{Cluster, Gate, Namespace, Object, cluster_scoped, observed::Observed};

/// A controller's API server answers this long after the restart command has returned.
const WARM_UP: Duration = Duration::from_millis(150);

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Worker,
    Controller,
    ControllerAndWorker,
}

impl Role {
    pub fn has_kubelet(self) -> bool {
        self != Self::Controller
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Worker => "worker",
            Self::Controller => "controller",
            Self::ControllerAndWorker => "controller+worker",
        }
    }
}

/// One restart, and how the Node was when it began.
#[derive(Clone, Debug, Default)]
pub struct Restart {
    /// What the binary that was in place claims to be.
    pub version: String,
    pub cordoned: bool,
    pub pods: Vec<String>,
}

#[derive(Default)]
pub(super) struct State {
    pub running: Option<String>,
    pub restarts: Vec<Restart>,
    /// The next restart lasts until it opens.
    pub hold: Option<Gate>,
    pub warming_up: bool,
    /// Its Node is not Ready, and its `/readyz` fails.
    pub ailing: bool,
    /// It does not renew its Lease.
    pub silent: bool,
    /// Someone may be waiting for it to renew its Lease.
    pub awaited: bool,
    pub switched_off: bool,
}

pub struct Host {
    pub name: String,
    pub role: Role,
    pub(super) cluster: Cluster,
    pub(super) state: Observed<State>,
    outages: Arc<Observed<Outages>>,
    home: TempDir,
}

impl Host {
    pub(super) fn new(name: String, role: Role, fleet: &super::Fleet) -> Self {
        let host = Self {
            name,
            role,
            cluster: fleet.cluster.clone(),
            state: Observed::default(),
            outages: fleet.outages.clone(),
            home: TempDir::new().unwrap(),
        };
        fs::create_dir(host.path("bin")).unwrap();
        fs::write(host.path("bin/node"), sound(OLD)).unwrap();
        host.set_running(Some(OLD.into()));
        host
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.home.path().join(relative)
    }

    pub fn node(&self) -> Object {
        cluster_scoped("v1", "Node", &self.name)
    }

    pub fn lease(&self) -> Object {
        Namespace("kube-node-lease".into()).object("coordination.k8s.io/v1", "Lease", &self.name)
    }

    /// The object that carries its signals.
    pub fn target(&self) -> Object {
        match self.role {
            Role::Worker => self.node(),
            _ => cluster_scoped(GROUP_VERSION, "ControlNode", &self.name),
        }
    }

    /// A machine outlasts the API server, so it takes a failed request for no answer.
    pub(super) fn look_up(&self, url: &str) -> Option<Object> {
        self.cluster.send(Method::GET, url, &Value::Null).ok()
    }

    /// Stops the service and starts whatever binary is in place. Gives its exit status.
    pub(super) fn restart(self: &Arc<Self>) -> i32 {
        self.set_running(None);
        let restart = self.look_around();
        let hold = self.change(|state| {
            state.restarts.push(restart);
            state.hold.take()
        });
        hold.inspect(Gate::pass);
        let (code, version) = self.run_binary("serve");
        let came_up = !version.is_empty();
        self.change(|state| {
            (state.ailing, state.awaited) = (!came_up, true);
            state.warming_up = self.role != Role::Worker;
        });
        let host = self.clone();
        self.set_running(came_up.then_some(version));
        thread::spawn(move || {
            thread::sleep(WARM_UP);
            host.change(|state| state.warming_up = false);
        });
        code
    }

    fn look_around(&self) -> Restart {
        let pods = format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{}", self.name);
        let pods = self.look_up(&pods).unwrap_or(Object(Value::Null));
        let pods = pods.list("/items").iter().cloned().map(Object);
        Restart {
            version: self.run_binary("version").1,
            cordoned: (self.look_up(&self.node().path())).is_some_and(|node| node.is_cordoned()),
            pods: pods.map(|pod| pod.name().into()).collect(),
        }
    }

    fn run_binary(&self, argument: &str) -> (i32, String) {
        let mut shell = Command::new("/bin/sh");
        let output = shell.arg(self.path("bin/node")).arg(argument).output();
        let output = output.unwrap();
        let printed = String::from_utf8_lossy(&output.stdout).trim().into();
        (output.status.code().unwrap(), printed)
    }

    /// The file `running` is what the agent's version command reads.
    fn set_running(&self, version: Option<String>) {
        let _ = match &version {
            Some(version) => fs::write(self.path("running.new"), version)
                .and_then(|()| fs::rename(self.path("running.new"), self.path("running"))),
            None => fs::remove_file(self.path("running")),
        };
        self.change(|state| state.running = version);
    }

    /// Counts a controller as down from the start of a restart until it answers again.
    fn change<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let is_down = |state: &State| {
            let is_up = state.running.is_some() && !state.warming_up;
            usize::from(self.role != Role::Worker && !state.restarts.is_empty() && !is_up)
        };
        self.state.change(|state| {
            let was_down = is_down(state);
            let result = change(state);
            self.outages.change(|outages| {
                outages.now = outages.now + is_down(state) - was_down;
                outages.most = outages.most.max(outages.now);
            });
            result
        })
    }

    pub(super) fn is_serving(&self) -> bool {
        (self.state).read(|state| state.running.is_some() && !state.warming_up && !state.ailing)
    }
}
