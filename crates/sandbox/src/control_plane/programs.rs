//! The four programs of a control plane and their arguments.
//!
//! They run in the state folder and name its files relatively. That keeps the sockets'
//! paths within the limit of about 100 bytes, however deep the folder is.

use std::{
    env,
    net::{Ipv4Addr, TcpListener},
    path::Path,
    process::Command,
};

use serde_json::json;

use crate::{Error, Result, Tools, files};

/// One of the programs of a control plane.
#[derive(Clone, Copy)]
pub enum Program {
    Etcd,
    ApiServer,
    ControllerManager,
    Scheduler,
}

/// etcd asks nobody for credentials, so it listens only on sockets in the private state folder.
/// It wants a socket's name to look like a host and a port.
pub const ETCD_SOCKET: &str = "etcd-client:0";
const ETCD_PEER_SOCKET: &str = "etcd-peer:0";

/// A port that is free now. Someone else may still take it first.
pub fn pick_port() -> Result<u16> {
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|it| it.local_addr());
    Ok((address.map_err(Error::system("find a free port on 127.0.0.1"))?).port())
}

const API_SERVER: &[&str] = &[
    "--bind-address=127.0.0.1",
    // Without these two, it exits on a machine that has no default route.
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    "--tls-cert-file=server.crt",
    "--tls-private-key-file=server.key",
    "--client-ca-file=ca.crt",
    "--token-auth-file=tokens.csv",
    "--authorization-mode=RBAC",
    "--allow-privileged=true",
    "--service-account-issuer=https://kubernetes.default.svc",
    "--service-account-key-file=sa.pub",
    "--service-account-signing-key-file=sa.key",
    "--service-cluster-ip-range=10.96.0.0/16",
    "--egress-selector-config-file=egress.json",
];

/// Flags that override those in [`API_SERVER`], and let the API server reach nodes, pods and Services.
pub fn for_real_nodes(address: Ipv4Addr) -> [String; 5] {
    [
        "--bind-address=0.0.0.0".to_owned(),
        format!("--advertise-address={address}"),
        "--endpoint-reconciler-type=lease".to_owned(),
        "--kubelet-preferred-address-types=InternalIP".to_owned(),
        "--egress-selector-config-file=".to_owned(),
    ]
}

const CONTROLLER_MANAGER: &[&str] = &[
    "--root-ca-file=ca.crt",
    "--service-account-private-key-file=sa.key",
    // A path that cannot exist. It would create any other, and again whenever it is removed.
    "--flex-volume-plugin-dir=/dev/null/flex",
    // A claim made before its StorageClass waits for the next sync, by default 15 s away.
    "--pvclaimbinder-sync-period=2s",
];

const API_CLIENT: &[&str] = &[
    "--kubeconfig=kubeconfig",
    "--secure-port=0",
    "--leader-elect=false",
    "--kube-api-qps=500",
    "--kube-api-burst=1000",
];

impl Program {
    pub fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
            Self::Scheduler => "kube-scheduler",
        }
    }

    #[expect(
        clippy::disallowed_methods,
        reason = "a daemon, in the watchdog's process group"
    )]
    pub fn command(self, tools: &Tools, dir: &Path, api_port: u16) -> Command {
        let mut command = Command::new(tools.path(self.name()));
        // The user's ETCD_*, KUBERNETES_* and proxy variables are not meant for these programs.
        let kept = env::vars_os().filter(|(name, _)| name == "PATH" || name == "HOME");
        command.current_dir(dir).env_clear().envs(kept);
        match self {
            Self::Etcd => etcd(&mut command),
            Self::ApiServer => command
                .arg(format!("--etcd-servers=unix://{ETCD_SOCKET}"))
                .arg(format!("--secure-port={api_port}"))
                .args(API_SERVER),
            Self::ControllerManager => command.args(API_CLIENT).args(CONTROLLER_MANAGER),
            Self::Scheduler => command.args(API_CLIENT),
        };
        command
    }
}

fn etcd(command: &mut Command) -> &mut Command {
    let client = format!("unix://{ETCD_SOCKET}");
    let peer = format!("unix://{ETCD_PEER_SOCKET}");
    if cfg!(target_arch = "aarch64") {
        command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
    }
    command
        .args([
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            // A single member elects itself after one heartbeat, and later heartbeats only cost CPU time.
            "--heartbeat-interval=100",
            "--election-timeout=500",
        ])
        .arg(format!("--listen-client-urls={client}"))
        .arg(format!("--advertise-client-urls={client}"))
        .arg(format!("--listen-peer-urls={peer}"))
        .arg(format!("--initial-advertise-peer-urls={peer}"))
        .arg(format!("--initial-cluster=default={peer}"))
}

/// Routes the API server's calls to Services and pods into a socket that nobody holds.
/// Otherwise it would dial their addresses on the host's real network.
pub fn write_egress_config(dir: &Path) -> Result<()> {
    let config = json!({
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [{
            "name": "cluster",
            "connection": {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": "no-pods.sock"}}},
        }],
    });
    files::write(&dir.join("egress.json"), config.to_string())
}
