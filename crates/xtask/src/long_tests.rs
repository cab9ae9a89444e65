//! Runs the end-to-end tests in the forms that take too long for `cargo test`.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::cargo;

/// The control plane of the oldest Kubernetes that Windlass supports.
const OLDEST: [&str; 3] = [
    "kubernetes-server=1.30",
    "kubernetes-client=1.34.3",
    "etcd=3.4.16",
];

const SCENARIOS: [&str; 9] = [
    "up_and_down",
    "chart",
    "component",
    "sync",
    "rollout",
    "stack",
    "authproxy",
    "autopilot",
    "openshift",
];

#[derive(Args)]
pub struct Torture {
    /// Only this scenario
    #[arg(value_parser = SCENARIOS)]
    scenario: Option<String>,
    /// Only this fault, such as KillAfter; with `:N`, only at that write
    #[arg(long, default_value = "all")]
    fault: String,
}

#[derive(Args)]
pub struct Differential {
    /// How many cases
    #[arg(long, default_value = "2000")]
    cases: u64,
    /// The number of the first case
    #[arg(long, default_value = "0")]
    seed: u64,
}

impl Torture {
    pub fn run(self) -> Result<()> {
        let filter = (self.scenario).map_or(String::new(), |it| format!("scenarios::{it}"));
        run(tests(&format!("torture::{filter}")).env("WINDLASS_TORTURE", self.fault))
    }
}

impl Differential {
    pub fn run(self) -> Result<()> {
        run(tests("differential::")
            .env("WINDLASS_CASES", self.cases.to_string())
            .env("WINDLASS_SEED", self.seed.to_string()))
    }
}

pub fn on_oldest_kubernetes() -> Result<()> {
    run(tests("").env(
        "WINDLASS_KUBE_BIN",
        windlass_sandbox::tools::install(&OLDEST)?,
    ))
}

fn tests(filter: &str) -> Command {
    let mut command = cargo::command();
    // With `--workspace`, it shares the build of the other tests.
    command.args([
        "test",
        "--workspace",
        "--test=e2e",
        "--",
        filter,
        "--test-threads=10",
    ]);
    command
}

fn run(tests: &mut Command) -> Result<()> {
    ensure!(
        tests.status().context("cannot run cargo")?.success(),
        "a test failed"
    );
    Ok(())
}
