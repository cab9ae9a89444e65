//! A machine's agent, as a process with the shipped rights and no path outside the machine's folder.

use std::{fs, process::Command};

use parking_lot::{MappedMutexGuard, MutexGuard};
use serde_json::json;

use super::{Machine, Role, init::Supervisor};
use crate::harness::{PROGRAM, Run, command};

/// How the agent restarts the machine, and learns what runs there.
#[derive(Clone, Copy)]
pub enum Preset {
    /// A command for each.
    Commands,
    /// A command to restart, and the Node's `kubeletVersion`.
    K3s,
    /// The status socket.
    K0s,
}

impl Machine {
    /// Starts an agent in place of any earlier one, and waits until it has registered.
    #[track_caller]
    pub fn start_agent(&self, flags: &[&str]) {
        self.launch(self.agent_command(Preset::Commands).args(flags));
        self.until_logged("registered");
    }

    pub fn launch(&self, command: &mut Command) {
        self.kill_agent();
        self.watchdog.guard(command);
        *self.agent.lock() = Some(Run::logged(command, self.proxy.log()));
    }

    /// Launches the command in a shell that has run `prelude`.
    pub fn launch_after(&self, prelude: &str, agent: &Command) {
        let mut shell = self.command("/bin/sh");
        shell.args(["-c", &format!(r#"{prelude}; exec "$0" "$@""#), PROGRAM]);
        self.launch(shell.args(agent.get_args()));
    }

    pub fn kill_agent(&self) {
        self.agent.lock().take();
    }

    pub fn agent(&self) -> MappedMutexGuard<'_, Run> {
        MutexGuard::map(self.agent.lock(), |agent| agent.as_mut().unwrap())
    }

    #[track_caller]
    pub fn until_logged(&self, message: &str) {
        (self.agent()).until_logged(1, |line| line["message"] == message);
    }

    pub fn agent_command(&self, preset: Preset) -> Command {
        let mut command = self.command(PROGRAM);
        command.args([
            "agent",
            "--node-name",
            &self.name,
            "--role",
            self.role.name(),
        ]);
        for (flag, path) in [
            ("--binary", "bin/node"),
            ("--state-dir", "state"),
            ("--images-dir", "data/images"),
            ("--status-socket", "status.sock"),
        ] {
            command.arg(flag).arg(self.path(path));
        }
        if self.role != Role::Worker {
            let address = self.api_server.url.trim_start_matches("https://");
            command.args(["--api-address", address]);
        }
        // The arguments show whether a shell has seen the command.
        let restart = self.path("restart");
        let restart = format!("/bin/sh {restart:?} $HOME 'two words' * ; >redirected");
        let running = format!("cat {:?}", self.path("running"));
        match preset {
            Preset::Commands => command
                .args(["--preset", "kubelet", "--restart-command", &restart])
                .args(["--running-version-command", &running]),
            Preset::K3s => command.args(["--preset", "k3s", "--restart-command", &restart]),
            Preset::K0s => {
                (self.supervisor.lock()).get_or_insert_with(|| Supervisor::start(&self.host));
                command.args(["--preset", "k0s"])
            }
        };
        command
    }

    fn command(&self, program: &str) -> Command {
        let plane = &self.cluster.plane;
        let groups = match self.role {
            Role::Worker => &["windlass:agents"][..],
            _ => &["windlass:agents", "windlass:controller-agents"],
        };
        let user = json!({"token": plane.admin_token(), "as": self.name, "as-groups": groups});
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": self.proxy.address()}],
            "users": [{"name": "test", "user": user}],
        });
        fs::write(self.path("kubeconfig"), kubeconfig.to_string()).unwrap();
        let mut command = command(program, &self.path(""), plane.tools().bin_dir());
        command.env("KUBECONFIG", self.path("kubeconfig"));
        command
    }
}
