//! Runs the fault trials of the end-to-end tests in full.

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::cargo;

const SCENARIOS: [&str; 7] = [
    "up_and_down",
    "component",
    "rollout",
    "stack",
    "authproxy",
    "autopilot",
    "openshift",
];

#[derive(Args)]
pub struct Options {
    /// Only this scenario
    #[arg(value_parser = SCENARIOS)]
    scenario: Option<String>,
    /// Only this fault, such as KillAfter; with `:N`, only at that write
    #[arg(long, default_value = "all")]
    fault: String,
}

pub fn run(options: Options) -> Result<()> {
    let filter = options
        .scenario
        .map_or(String::new(), |it| format!("scenarios::{it}"));
    // With `--workspace`, it shares the build of the other tests.
    let status = cargo::command()
        .args(["test", "--workspace", "--test=e2e", "--"])
        .args([&format!("torture::{filter}"), "--test-threads=10"])
        .env("WINDLASS_TORTURE", options.fault)
        .status()
        .context("cannot run cargo")?;
    ensure!(status.success(), "a trial failed");
    Ok(())
}
