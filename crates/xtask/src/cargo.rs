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

/// Builds the release binary with what `adjust` adds to the command, and returns where cargo put it.
pub fn build_release(adjust: impl FnOnce(&mut Command) -> &mut Command) -> Result<PathBuf> {
    let mut cargo = command();
    cargo
        .args("rustc --locked --release --package windlass --bin windlass".split(' '))
        .arg("--message-format=json-render-diagnostics")
        .stderr(Stdio::inherit());
    let output = adjust(&mut cargo).output().context("cannot run cargo")?;
    ensure!(output.status.success(), "cannot build windlass");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Message>();
    let binary = messages.flatten().find_map(|message| message.executable);
    binary.context("cargo named no windlass binary")
}
