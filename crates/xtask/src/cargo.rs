//! Has cargo build the program.

use std::{
    env,
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

/// A line of cargo's JSON output.
#[derive(Deserialize)]
struct Message {
    executable: Option<PathBuf>,
}

/// The root of the workspace.
pub fn root() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn command() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(root());
    cargo
}

/// Builds the binary with a profile and further flags for rustc, and returns where cargo put it.
pub fn build(profile: &str, rustc_flags: &[&str]) -> Result<PathBuf> {
    let output = command()
        .args("rustc --locked --package windlass --bin windlass".split(' '))
        .args(["--profile", profile])
        .args(["--message-format=json-render-diagnostics", "--"])
        .args(rustc_flags)
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(output.status.success(), "cannot build windlass");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Message>();
    let binary = messages.flatten().find_map(|message| message.executable);
    binary.context("cargo named no windlass binary")
}
