//! Runs the programs that are compared, apart from the user's settings.

use std::{
    iter,
    path::{self, Path, PathBuf},
    process::{Output, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use tokio::{process::Command, time::timeout};

/// How long one process may run.
pub const DEADLINE: Duration = Duration::from_secs(600);

/// The absolute path of a program that must be on `PATH`.
pub fn on_path(program: &str) -> Result<PathBuf> {
    let found = windlass_sandbox::tools::on_path(program);
    let found = found.with_context(|| format!("{program} is not on PATH"))?;
    Ok(path::absolute(found)?)
}

/// None of the user's settings may tune the program, or aim it at another cluster.
pub fn isolated(program: &Path, home: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .current_dir(home)
        .env_clear()
        .env("HOME", home)
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .stdin(Stdio::null())
        .kill_on_drop(true);
    command
}

/// Runs a process to its end, whatever its exit status.
pub async fn finish(command: &mut Command) -> Result<Output> {
    let line = line(command);
    timeout(DEADLINE, command.output())
        .await
        .with_context(|| format!("{line} did not end"))?
        .with_context(|| format!("cannot run {line}"))
}

/// Runs a process that must succeed, and returns what it printed.
pub async fn output(command: &mut Command) -> Result<String> {
    let output = finish(command).await?;
    stdout_of_success(command, &output)
}

/// What a process printed, or an error with all its output if it failed.
pub fn stdout_of_success(command: &Command, output: &Output) -> Result<String> {
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{} failed ({}):\n{stdout}{stderr}",
        line(command),
        output.status
    );
    Ok(stdout.into_owned())
}

fn line(command: &Command) -> String {
    let command = command.as_std();
    let words = iter::once(command.get_program()).chain(command.get_args());
    let words = Vec::from_iter(words.map(|word| word.to_string_lossy()));
    format!("`{}`", words.join(" "))
}
