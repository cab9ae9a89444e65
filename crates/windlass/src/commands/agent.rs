//! `windlass agent`.

use std::{
    fs,
    net::{IpAddr, SocketAddr},
    path::PathBuf,
};

use clap::{Args, ValueEnum};
use regex::Regex;
use windlass_agent::{
    Argv, Downloads, NodeRole, Preset, RestartBy, Settings, VersionFrom, restart,
};
use windlass_deploy::{Failure, own_program};
use windlass_engine::{GoDuration, identity};

use crate::{
    args::{is_dns_name, positive, variable},
    output::Message,
    serving::{self, BindAddress},
    session::Session,
};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Distribution {
    K0s,
    K3s,
    Kubelet,
}

#[derive(Clone, Copy, ValueEnum)]
enum Role {
    Worker,
    Controller,
    #[value(name = "controller+worker")]
    Both,
}

#[derive(Args)]
pub struct AgentArgs {
    /// The kind of node, which gives the defaults of the flags below
    #[arg(long, default_value = "k0s")]
    preset: Distribution,
    /// The name of its Node and its ControlNode [default: $AUTOPILOT_HOSTNAME, else the host name]
    #[arg(long, value_name = "NAME")]
    node_name: Option<String>,
    /// The name of its Node, if that differs from the ControlNode's
    #[arg(long, value_name = "NAME")]
    kubelet_name: Option<String>,
    /// What the node runs
    #[arg(long, default_value = "worker")]
    role: Role,
    /// Where the journal is kept
    #[arg(long, value_name = "DIR", default_value = "/var/lib/windlass")]
    state_dir: PathBuf,
    /// The file to replace
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Restarts the node; split into words, and run without a shell
    #[arg(long, value_name = "COMMAND")]
    restart_command: Option<Argv>,
    /// Prints the version that is running; split into words, and run without a shell
    #[arg(long, value_name = "COMMAND")]
    running_version_command: Option<Argv>,
    /// What makes a downloaded binary print its version
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
    version_args: Option<Argv>,
    /// Finds the version in a command's output [default: the first vX.Y.Z, else all of it]
    #[arg(long, value_name = "REGEX")]
    version_pattern: Option<Regex>,
    /// How long a restarted node has to be healthy, before it is rolled back
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = positive)]
    health_timeout: GoDuration,
    /// Where airgap bundles go
    #[arg(long, value_name = "DIR")]
    images_dir: Option<PathBuf>,
    /// k0s's status socket
    #[arg(long, value_name = "FILE", default_value = "/run/k0s/status.sock")]
    status_socket: PathBuf,
    /// Where this controller's API server listens
    #[arg(long, value_name = "IP[:PORT]", value_parser = api_address)]
    api_address: Option<(IpAddr, Option<u16>)>,
    /// More certificate authorities for downloads, in PEM
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// How often a download is tried, after network errors and 5xx
    #[arg(long, value_name = "COUNT", default_value = "10", value_parser = clap::value_parser!(u32).range(1..))]
    download_attempts: u32,
    /// The longest silence of a download server
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = positive)]
    download_stall_timeout: GoDuration,
    /// The longest download, with all its tries
    #[arg(long, value_name = "DURATION", default_value = "6h", value_parser = positive)]
    download_timeout: GoDuration,
    /// Act although k0s's own Autopilot is on
    #[arg(long)]
    override_built_in: bool,
    /// Where to serve /healthz and /readyz, or 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = "0")]
    health_probe_bind_address: BindAddress,
}

fn api_address(text: &str) -> Result<(IpAddr, Option<u16>), &'static str> {
    match (text.parse::<SocketAddr>(), text.parse()) {
        (Ok(address), _) => Ok((address.ip(), Some(address.port()))),
        (_, Ok(ip)) => Ok((ip, None)),
        _ => Err("expected an IP address, or IP:PORT"),
    }
}

/// As a kubelet spells its own.
fn node_name(given: &str) -> Result<String, String> {
    let name = given.trim().to_lowercase();
    match name.len() <= 253 && is_dns_name(&name) {
        true => Ok(name),
        false => Err(format!("{given:?} cannot be the name of a node")),
    }
}

impl AgentArgs {
    pub async fn run(self, session: &Session) -> Result<(), Failure> {
        let address = self.health_probe_bind_address.clone();
        let settings = self.settings(own_program()?).map_err(Failure::Usage)?;
        let serving = async {
            let cluster = session.workflow.client().await?;
            let (version, node) = (env!("CARGO_PKG_VERSION"), &settings.name);
            tracing::info!(version, node, server = cluster.server(), "starting");
            let agent = windlass_agent::Agent::open(cluster, settings).map_err(Failure::Failed)?;
            serving::serve("health", &address, serving::health(agent.readiness())).await?;
            match agent.run().await {}
        };
        // The journal has every step, so there is nothing to finish.
        tokio::select! {
            _ = session.stopper.stopped() => tracing::info!("stopped"),
            failed = serving => return failed,
        }
        Ok(())
    }

    fn settings(self, program: PathBuf) -> Result<Settings, String> {
        let role = match self.role {
            Role::Worker => NodeRole::Worker,
            Role::Controller => NodeRole::Controller,
            Role::Both => NodeRole::ControllerAndWorker,
        };
        let preset = match self.preset {
            Distribution::K0s => Preset::k0s(),
            Distribution::K3s => Preset::k3s(role),
            Distribution::Kubelet => Preset::kubelet(),
        };
        let (name, kubelet_name) = self.names(role)?;
        let downloads = self.downloads()?;
        let command = self.running_version_command;
        let running_version = command.map_or(preset.running_version, VersionFrom::Command);
        if running_version == VersionFrom::Node && !role.has_kubelet() {
            return Err("a controller with no Node needs --running-version-command".to_owned());
        }
        let binary = self.binary.unwrap_or(preset.binary.into());
        if !binary.is_file() {
            return Err(format!(
                "the node's binary {} is not there; see --preset and --binary",
                binary.display()
            ));
        }
        let restart = self.restart_command.map(RestartBy::Command);
        Ok(Settings {
            name,
            kubelet_name,
            role,
            state_dir: self.state_dir,
            binary,
            version_args: self.version_args.unwrap_or(preset.version_args),
            version_pattern: self.version_pattern,
            running_version,
            restart: restart.unwrap_or(preset.restart),
            restarter: (program, vec!["agent-restart".into()]),
            status_socket: self.status_socket,
            images_dir: self.images_dir.or(preset.images_dir.map(PathBuf::from)),
            health_timeout: self.health_timeout.0,
            api_address: self.api_address,
            downloads,
            yields_to_built_in: self.preset == Distribution::K0s && !self.override_built_in,
        })
    }

    fn names(&self, role: NodeRole) -> Result<(String, String), String> {
        let named = self.node_name.clone().or(variable("AUTOPILOT_HOSTNAME"));
        let name = node_name(&named.unwrap_or_else(identity::host))?;
        let kubelet = node_name(self.kubelet_name.as_ref().unwrap_or(&name))?;
        match role.is_controller() {
            true => Ok((name, kubelet)),
            false => Ok((kubelet.clone(), kubelet)),
        }
    }

    fn downloads(&self) -> Result<Downloads, String> {
        let authorities = self.ca_file.as_ref().map(|path| {
            let read = fs::read(path).map_err(|it| it.to_string());
            let found = read.and_then(|pem| Downloads::authorities_in(&pem));
            found.map_err(|why| format!("cannot use {}: {why}", path.display()))
        });
        Ok(Downloads {
            authorities: authorities.transpose()?.unwrap_or_default(),
            attempts: self.download_attempts,
            stall_timeout: self.download_stall_timeout.0,
            timeout: self.download_timeout.0,
        })
    }
}

#[derive(Args)]
pub struct AgentRestartArgs {
    record: PathBuf,
    limit: GoDuration,
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

impl AgentRestartArgs {
    pub async fn run(self, session: &Session) -> Result<(), Failure> {
        let outcome = restart::run_once(&self.record, self.limit.0, &self.command).await;
        let line = crate::output::safe::json(&outcome);
        session.output.send(Message::Document(line));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        agent: AgentArgs,
    }

    fn settings(flags: &str) -> Result<Settings, String> {
        let words = ["agent", "--binary", "/bin/sh"]
            .into_iter()
            .chain(flags.split_whitespace());
        Line::try_parse_from(words)
            .map_err(|it| it.to_string())?
            .agent
            .settings(PathBuf::new())
    }

    #[test]
    fn the_shipped_environment_files_hold_flags_that_the_agent_takes() {
        let files = [
            include_str!("../../../../agent/k0s.env"),
            include_str!("../../../../agent/k3s.env"),
            include_str!("../../../../agent/kubelet.env"),
        ];
        let lines = files.iter().flat_map(|it| it.lines());
        let flags = lines.filter_map(|it| {
            it.trim_start_matches('#')
                .strip_prefix("WINDLASS_AGENT_FLAGS=")
        });
        let restarts = Vec::from_iter(
            flags.map(|it| settings(&format!("--node-name a {it}")).unwrap().restart),
        );
        let unit =
            |name: &str| RestartBy::Command(format!("systemctl restart {name}").parse().unwrap());
        assert_eq!(
            restarts,
            [
                RestartBy::Signal,
                RestartBy::Signal,
                unit("k3s-agent"),
                unit("k3s"),
                unit("kubelet")
            ]
        );
    }

    #[test]
    fn flags_that_cannot_work_are_refused() {
        for (flags, named) in [
            ("--node-name a/b", "a/b"),
            (
                "--node-name a --preset k3s --role controller",
                "--running-version-command",
            ),
            ("--node-name a --health-timeout 0s", "more than 0s"),
            ("--node-name a --api-address localhost:1", "IP"),
            ("--node-name a --ca-file /bin/sh", "PEM"),
        ] {
            assert!(settings(flags).err().unwrap().contains(named), "{flags}");
        }
    }
}
