//! Runs the restart command exactly once, in a process that outlives the agent.
//!
//! An agent that was killed cannot know whether its command ran. So it starts this process again, which
//! waits for the first by the record's lock, and gives that one's outcome.

use std::{
    fs::{self, File},
    io::{ErrorKind, Read, Write},
    path::Path,
    process::Stdio,
    time::Duration,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;
use windlass_engine::GoDuration;
use windlass_external::process::Command;

use crate::{Argv, Settings, service::ended_with};

const BEGUN: &str = "begun\n";

/// The result of running the restart command.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    /// It succeeded at this time.
    Ended(Timestamp),
    /// It failed.
    Failed(String),
    /// It was begun, and the process that ran it was killed.
    Interrupted,
}

pub(crate) async fn run_detached(settings: &Settings, record: &Path, words: &Argv) -> Outcome {
    let (program, arguments) = &settings.restarter;
    let mut command = Command::new(program);
    command.args(arguments).arg(record);
    command.arg(GoDuration(settings.health_timeout).to_string());
    command.arg("--").args(&words.0);
    // Ctrl-C, or a kill of the agent's group, is not meant for it.
    command.detach().redirect(Stdio::piped(), Stdio::null());
    match command.output().await {
        Ok(output) => serde_json::from_slice(&output.stdout).unwrap_or(Outcome::Interrupted),
        Err(error) => Outcome::Failed(format!("cannot run {}: {error}", program.display())),
    }
}

/// Runs `words` unless `record` says that this was done. A full disk does not keep it from running.
pub async fn run_once(record: &Path, limit: Duration, words: &[String]) -> Outcome {
    let path = record.to_owned();
    let locking = move || {
        let mut options = File::options();
        options.read(true).append(true).create(true);
        let mut file = options.open(path).ok()?;
        file.lock().ok()?;
        let mut earlier = String::new();
        file.read_to_string(&mut earlier).ok()?;
        Some((file, earlier))
    };
    let (mut file, earlier) = spawn_blocking(locking).await.ok().flatten().unzip();
    if let Some(rest) = earlier.as_deref().and_then(|it| it.strip_prefix(BEGUN)) {
        return serde_json::from_str(rest).unwrap_or(Outcome::Interrupted);
    }
    let mut append = |text: &str| {
        file.as_mut()
            .map(|it| it.write_all(text.as_bytes()).and_then(|()| it.sync_all()))
    };
    append(BEGUN);
    let outcome = match run(&record.with_added_extension("log"), limit, words).await {
        Ok(()) => Outcome::Ended(Timestamp::now()),
        Err(why) => Outcome::Failed(format!("`{}` {why}", words.join(" "))),
    };
    append(&serde_json::to_string(&outcome).unwrap_or_default());
    outcome
}

/// Its output goes to a file: a pipe would stay open in any daemon that it starts.
async fn run(log: &Path, limit: Duration, words: &[String]) -> Result<(), String> {
    let (program, arguments) = words.split_first().ok_or("is empty")?;
    let output = || {
        let file = File::options().append(true).create(true).open(log);
        file.map_or(Stdio::null(), Stdio::from)
    };
    let mut command = Command::new(program);
    command.args(arguments).redirect(output(), output());
    match command.timeout(limit).output().await.map(|it| it.status) {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(ended_with(status, &fs::read(log).unwrap_or_default())),
        Err(error) if error.kind() == ErrorKind::TimedOut => {
            Err(format!("did not end in {}", GoDuration(limit)))
        }
        Err(error) => Err(format!("cannot run: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: Duration = Duration::from_secs(60);

    #[tokio::test]
    async fn two_at_once_run_the_command_once_and_share_its_outcome() {
        let dir = tempfile::tempdir().unwrap();
        let (record, count) = (dir.path().join("record"), dir.path().join("count"));
        let words = [
            "sh",
            "-c",
            r#"echo >> "$0"; echo broken; exit 3"#,
            count.to_str().unwrap(),
        ]
        .map(String::from);
        let (first, second) = tokio::join!(
            run_once(&record, LIMIT, &words),
            run_once(&record, LIMIT, &words)
        );
        assert!(
            matches!(&first, Outcome::Failed(why) if why.ends_with("3: broken")),
            "{first:?}"
        );
        assert_eq!((first, fs::read(count).unwrap().len()), (second, 1));
    }

    #[tokio::test]
    async fn a_run_that_was_begun_is_not_repeated() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("record"), BEGUN).unwrap();
        let outcome = run_once(&dir.path().join("record"), LIMIT, &["true".to_owned()]).await;
        assert_eq!(outcome, Outcome::Interrupted);
    }
}
