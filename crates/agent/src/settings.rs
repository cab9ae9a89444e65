//! The agent's settings, and their defaults for each kind of node.

use std::{ffi::OsString, net::IpAddr, path::PathBuf, str::FromStr, time::Duration};

use regex::Regex;
use reqwest::Certificate;
use windlass_autopilot::machine::Role;

/// The settings of one node's agent, from its flags and its preset.
pub struct Settings {
    /// The name of its ControlNode or, for a worker, of its Node.
    pub name: String,
    /// The name of its Node.
    pub kubelet_name: String,
    /// What it runs.
    pub role: NodeRole,
    /// Holds the journal.
    pub state_dir: PathBuf,
    /// The file that is replaced.
    pub binary: PathBuf,
    /// What makes a binary print its version.
    pub version_args: Argv,
    /// Finds the version in a command's output.
    pub version_pattern: Option<Regex>,
    /// Where the running version is learnt.
    pub running_version: VersionFrom,
    /// How the node is restarted.
    pub restart: RestartBy,
    /// This program, with the arguments that lead to [`crate::restart::run_once`].
    pub restarter: (PathBuf, Vec<OsString>),
    /// k0s's socket.
    pub status_socket: PathBuf,
    /// Where bundles go.
    pub images_dir: Option<PathBuf>,
    /// How long a restarted node has to be healthy.
    pub health_timeout: Duration,
    /// A controller's API server, and its port.
    pub api_address: Option<(IpAddr, Option<u16>)>,
    /// How files are fetched.
    pub downloads: Downloads,
    /// Stay passive while k0s's own Autopilot is on.
    pub yields_to_built_in: bool,
}

impl Settings {
    /// The objects through which it is signalled.
    pub(crate) fn machines(&self) -> impl Iterator<Item = (Role, &str)> {
        let (is_controller, has_kubelet) = (self.role.is_controller(), self.role.has_kubelet());
        let controller = is_controller.then_some((Role::Controller, &*self.name));
        let worker = has_kubelet.then_some((Role::Worker, &*self.kubelet_name));
        controller.into_iter().chain(worker)
    }
}

/// The settings for downloading binaries and bundles.
pub struct Downloads {
    /// Certificate authorities that are trusted beside the system's.
    pub authorities: Vec<Certificate>,
    /// The most tries of a download that meets network errors or a 5xx.
    pub attempts: u32,
    /// The longest silence.
    pub stall_timeout: Duration,
    /// The longest download, with all its tries.
    pub timeout: Duration,
}

impl Downloads {
    /// The certificates in a PEM file.
    pub fn authorities_in(pem: &[u8]) -> Result<Vec<Certificate>, String> {
        let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem);
        let found = Certificate::from_pem_bundle(pem).ok();
        let found = found.filter(|it| !it.is_empty());
        let found = found.ok_or("it holds no certificate in PEM")?;
        windlass_external::http::client(&found, |it| it).map(|_| found)
    }
}

/// The parts of Kubernetes that a node runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NodeRole {
    /// A kubelet.
    Worker,
    /// A control plane.
    Controller,
    /// Both.
    ControllerAndWorker,
}

impl NodeRole {
    /// Whether it has a ControlNode.
    pub fn is_controller(self) -> bool {
        self != Self::Worker
    }

    /// Whether it has a Node.
    pub fn has_kubelet(self) -> bool {
        self != Self::Controller
    }
}

/// The source of the node's running version.
#[derive(Clone, Debug, PartialEq)]
pub enum VersionFrom {
    /// k0s's status socket.
    Socket,
    /// The Node's `kubeletVersion`.
    Node,
    /// The output of this command.
    Command(Argv),
}

/// The way in which a node is restarted.
#[derive(Clone, Debug, PartialEq)]
pub enum RestartBy {
    /// SIGTERM to the process behind k0s's status socket. Init starts it again.
    Signal,
    /// This command.
    Command(Argv),
}

/// An argument list that is never empty. No shell ever sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct Argv(pub(crate) Vec<String>);

impl Argv {
    fn of(words: &[&str]) -> Self {
        Self(words.iter().map(|it| (*it).to_owned()).collect())
    }
}

impl FromStr for Argv {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match shlex::split(text) {
            None => Err("a quote is not closed"),
            Some(words) if words.is_empty() => Err("it is empty"),
            Some(words) => Ok(Self(words)),
        }
    }
}

/// The defaults for one kind of node.
pub struct Preset {
    /// The path of the binary.
    pub binary: &'static str,
    /// The arguments that make the binary print its version.
    pub version_args: Argv,
    /// The source of the running version.
    pub running_version: VersionFrom,
    /// The way to restart the node.
    pub restart: RestartBy,
    /// The folder for bundles of images.
    pub images_dir: Option<&'static str>,
}

impl Preset {
    /// k0s, in any role.
    pub fn k0s() -> Self {
        Self {
            binary: "/usr/local/bin/k0s",
            version_args: Argv::of(&["version"]),
            running_version: VersionFrom::Socket,
            restart: RestartBy::Signal,
            images_dir: Some("/var/lib/k0s/images"),
        }
    }

    /// k3s, as its install script sets it up.
    pub fn k3s(role: NodeRole) -> Self {
        Self {
            binary: "/usr/local/bin/k3s",
            images_dir: Some("/var/lib/rancher/k3s/agent/images"),
            ..Self::unit(match role.is_controller() {
                true => "k3s",
                false => "k3s-agent",
            })
        }
    }

    /// A kubelet, as Kubernetes' packages set it up.
    pub fn kubelet() -> Self {
        Self::unit("kubelet")
    }

    fn unit(name: &str) -> Self {
        Self {
            binary: "/usr/bin/kubelet",
            version_args: Argv::of(&["--version"]),
            running_version: VersionFrom::Node,
            restart: RestartBy::Command(Argv::of(&["systemctl", "restart", name])),
            images_dir: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_split_into_words_and_nothing_is_expanded() {
        let words: Argv = r#"'/opt/my node' restart "a b" $(id) ; *"#.parse().unwrap();
        assert_eq!(
            words.0,
            ["/opt/my node", "restart", "a b", "$(id)", ";", "*"]
        );
        assert!("a 'b".parse::<Argv>().is_err() && " ".parse::<Argv>().is_err());
    }
}
