//! Restarts the node, checks it and rolls back, while the signal is at `Restart`. It needs no API server.

use std::time::Duration;

use jiff::Timestamp;
use rustix::process::{Pid, Signal, getpid, kill_process, test_kill_process};
use tokio::time::{Instant, sleep};
use windlass_autopilot::{signal::Step, version::minor};

use super::{UpgradeReconciler, health::Expected};
use crate::{
    Argv, RestartBy,
    journal::{Conclusion, Entry, Restart, Stage},
    restart::{Outcome, run_detached},
    service::k0s_status,
};

/// Neither a socket nor another's process can be watched.
const POLL: Duration = Duration::from_millis(100);
/// How often k0s is asked for its process before it counts as not running.
const SOCKET_TRIES: usize = 20;

impl Entry {
    fn restart(&mut self) -> Option<&mut Restart> {
        match &mut self.stage {
            Stage::Restarting(restart) | Stage::RollingBack { restart, .. } => Some(restart),
            _ => None,
        }
    }

    fn old_version(&self) -> Option<&str> {
        self.old.as_ref()?.version.as_deref()
    }

    fn expected(&self) -> Expected {
        let version = match self.stage {
            Stage::RollingBack { .. } => self.old_version(),
            _ => Some(&*self.order.version).filter(|_| !self.order.forceupdate),
        };
        Expected {
            version: version.map(str::to_owned),
            served_at: self.old.as_ref().and_then(|it| it.served_at),
        }
    }

    fn reason_not_to_roll_back(&self, is_controller: bool) -> Option<&'static str> {
        let verified = self.new.as_ref().map(|it| &it.version);
        let new = verified.unwrap_or(&self.order.version);
        if self.old.is_none() {
            Some("no old binary was kept")
        } else if is_controller && self.old_version().and_then(minor) != minor(new) {
            Some("a controller is not rolled back across a minor version")
        } else {
            None
        }
    }
}

impl UpgradeReconciler {
    /// Takes a journal that is at a restart or a rollback to its conclusion.
    pub(super) async fn finish_restart(&mut self) {
        while let Some(mut entry) = self.journal.entry().cloned()
            && entry.restart().is_some()
        {
            let came_up = self.bring_up(&mut entry).await;
            let restarted = entry.restart().and_then(|it| it.ended);
            let restarted = restarted.or(Some(Timestamp::now()));
            let ended = |step, reason| {
                Stage::Concluded(Conclusion {
                    step,
                    reason,
                    restarted,
                })
            };
            let failed = |reason| ended(Step::Failed, reason);
            let old = entry.old_version().unwrap_or("the old binary");
            entry.stage = match (&entry.stage, came_up) {
                (Stage::RollingBack { cause, .. }, outcome) => failed(match outcome {
                    Ok(()) => format!("{cause}; rolled back to {old}"),
                    Err(why) => format!("{cause}; the rollback to {old} failed too: {why}"),
                }),
                (_, Ok(())) => ended(Step::UnCordoning, String::new()),
                (_, Err(cause)) => {
                    match entry.reason_not_to_roll_back(self.settings.role.is_controller()) {
                        Some(why) => failed(format!("{cause}; it keeps the new binary, as {why}")),
                        None => {
                            tracing::warn!(cause, "rolling back");
                            let restart = Restart::default();
                            Stage::RollingBack { cause, restart }
                        }
                    }
                }
            };
            self.record_anyway(entry);
            self.version_due = Instant::now();
        }
    }

    async fn bring_up(&mut self, entry: &mut Entry) -> Result<(), String> {
        if let Some(ended) = entry.restart().and_then(|it| it.ended) {
            return self.until_healthy(&entry.expected(), ended).await;
        }
        let is_rollback = matches!(entry.stage, Stage::RollingBack { .. });
        if is_rollback && let Err(error) = self.binary().restore() {
            return Err(format!("cannot put the old binary back: {error}"));
        }
        tracing::info!("restarting the node");
        let ended = match self.settings.restart.clone() {
            RestartBy::Signal => self.terminate(entry).await?,
            RestartBy::Command(words) => self.run_command(entry, &words, is_rollback).await?,
        };
        if let Some(restart) = entry.restart() {
            restart.ended = Some(ended);
        }
        self.record_anyway(entry.clone());
        self.until_healthy(&entry.expected(), ended).await
    }

    async fn run_command(
        &self,
        entry: &Entry,
        words: &Argv,
        is_rollback: bool,
    ) -> Result<Timestamp, String> {
        let purpose = if is_rollback { "back" } else { "forth" };
        for purpose in [purpose, &format!("{purpose}-again")] {
            let record = self.journal.restart_record(entry, purpose);
            match run_detached(&self.settings, &record, words).await {
                Outcome::Ended(at) => return Ok(at),
                Outcome::Failed(why) => return Err(format!("the restart failed: {why}")),
                Outcome::Interrupted => {}
            }
            // Only a process that is seen to be the old one is restarted again.
            let running = self.running_version().await.ok();
            let versions = running.zip(entry.expected().version);
            if versions.is_none_or(|(running, wanted)| running == wanted) {
                break;
            }
        }
        Ok(Timestamp::now())
    }

    /// The same process may get SIGTERM twice, but its successor never gets one.
    async fn terminate(&mut self, entry: &mut Entry) -> Result<Timestamp, String> {
        let socket = self.settings.status_socket.clone();
        let answering = async || k0s_status(&socket).await.ok().map(|it| it.pid);
        let mut old_pid = entry.restart().and_then(|it| it.pid);
        for _ in 0..SOCKET_TRIES {
            if old_pid.is_none() {
                old_pid = answering().await;
            }
            if old_pid.is_some() {
                break;
            }
            sleep(POLL).await;
        }
        // If k0s is not running, init is about to start the binary that is now in place.
        let Some(raw) = old_pid else {
            return Ok(Timestamp::now());
        };
        let pid = Pid::from_raw(raw.max(0)).filter(|it| *it != getpid());
        let pid =
            pid.ok_or_else(|| format!("k0s names the process {raw}, which cannot be its own"))?;
        entry.restart().into_iter().for_each(|it| it.pid = old_pid);
        self.record_anyway(entry.clone());
        let (deadline, mut is_signalled) = (Instant::now() + self.settings.health_timeout, false);
        while test_kill_process(pid) != Err(rustix::io::Errno::SRCH) {
            match answering().await {
                Some(successor) if successor != raw => break,
                Some(_) if !std::mem::replace(&mut is_signalled, true) => {
                    kill_process(pid, Signal::TERM)
                        .map_err(|error| format!("cannot signal k0s, process {raw}: {error}"))?;
                }
                _ if deadline <= Instant::now() => {
                    return Err(format!("k0s, process {raw}, did not end on SIGTERM"));
                }
                _ => sleep(POLL).await,
            }
        }
        Ok(Timestamp::now())
    }
}
