//! Downloads and verifies a binary or a bundle, while the signal is at `Downloading`.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::time::{sleep, timeout};
use windlass_autopilot::{
    machine::{Machine, Scope},
    signal::{Signal, Step},
};
use windlass_engine::{GoDuration, watch::Observer};

use super::UpgradeReconciler;
use crate::{
    LONGEST_PAUSE,
    binary::rename,
    download::{self, Fetched},
    journal::{Entry, Stage, Verified},
    service,
};

const FIRST_PAUSE: Duration = Duration::from_millis(250);

impl UpgradeReconciler {
    pub(super) fn partial_bundle(&self) -> Option<PathBuf> {
        Some(self.settings.images_dir.as_ref()?.join(".windlass.tmp"))
    }

    pub(super) async fn fetch_binary(&mut self, machine: &Machine, signal: &Signal) {
        let file = self.binary().download();
        let Some(Fetched { sha256, .. }) = self.fetch(machine, signal, &file).await else {
            return;
        };
        let mut entry = Entry::new(signal, Stage::Fetched);
        let verified = self.check_file(signal, &file).await.and_then(|version| {
            entry.new = Some(Verified { sha256, version });
            self.record(entry)
        });
        if let Err(why) = verified {
            self.fail(signal, Step::Failed, why);
        }
    }

    async fn check_file(&self, signal: &Signal, file: &Path) -> Result<String, String> {
        fs::set_permissions(file, Permissions::from_mode(0o755))
            .map_err(|error| format!("cannot make {} executable: {error}", file.display()))?;
        let version = service::file_version(&self.settings, file).await;
        let version = version.map_err(|why| format!("the download does not run: {why}"))?;
        let wanted = &signal.order.version;
        if !signal.order.forceupdate && version != *wanted {
            return Err(format!(
                "the download reports the version {version}, not {wanted}"
            ));
        }
        Ok(version)
    }

    pub(super) async fn fetch_bundle(&mut self, machine: &Machine, signal: &Signal) {
        let Some(partial) = self.partial_bundle() else {
            let why = "the agent has no --images-dir".to_owned();
            return self.fail(signal, Step::FailedDownload, why);
        };
        if let Some(Err(error)) = partial.parent().map(fs::create_dir_all) {
            let why = format!("cannot make the folder of {}: {error}", partial.display());
            return self.fail(signal, Step::FailedDownload, why);
        }
        let Some(Fetched { name, .. }) = self.fetch(machine, signal, &partial).await else {
            return;
        };
        if let Err(error) = rename(&partial, &partial.with_file_name(&name)) {
            let why = format!("cannot store {name}: {error}");
            return self.fail(signal, Step::FailedDownload, why);
        }
        self.record_end(signal, Step::Completed, format!("stored as {name}"));
    }

    /// `None` if it failed, which the journal then says, or if the signal was called off.
    async fn fetch(&mut self, machine: &Machine, signal: &Signal, to: &Path) -> Option<Fetched> {
        let limit = self.settings.downloads.timeout;
        let fetched = match self.record(Entry::new(signal, Stage::Fetching)) {
            Err(why) => Err(why),
            Ok(()) => tokio::select! {
                () = self.until_cancelled(machine, signal) => return None,
                fetched = timeout(limit, self.fetch_with_retries(machine, signal, to)) => {
                    fetched.unwrap_or_else(|_| Err(format!("the download took more than {}", GoDuration(limit))))
                }
            },
        };
        fetched
            .map_err(|why| self.fail(signal, Step::FailedDownload, why))
            .ok()
    }

    async fn fetch_with_retries(
        &self,
        machine: &Machine,
        signal: &Signal,
        to: &Path,
    ) -> Result<Fetched, String> {
        let (downloads, mut attempt, mut pause) = (&self.settings.downloads, 1, FIRST_PAUSE);
        loop {
            let why = match download::fetch(downloads, &signal.order, to).await {
                Ok(fetched) => return Ok(fetched),
                Err(failure) if !failure.is_transient => return Err(failure.why),
                Err(failure) if attempt >= downloads.attempts => {
                    return Err(format!("{}, on the last of {attempt} tries", failure.why));
                }
                Err(failure) => failure.why,
            };
            // The next try does not wait for the API server.
            let note = timeout(pause, self.explain(machine, signal, &why));
            let _ = tokio::join!(sleep(pause), note);
            (attempt, pause) = (attempt + 1, LONGEST_PAUSE.min(pause * 2));
        }
    }

    async fn explain(&self, machine: &Machine, signal: &Signal, why: &str) {
        tracing::warn!(why, "trying the download again");
        let now = Scope::Own.get(&self.observer, machine.role(), machine.name());
        if let Ok(Some(now)) = now.await
            && now.valid_signal() == Some(signal)
        {
            // A note is not worth a retry.
            let reason = format!("{why}; trying again");
            let _ = self.write_signal(&now, signal, &reason, None).await;
        }
    }

    async fn until_cancelled(&self, machine: &Machine, signal: &Signal) {
        let observer = Observer::new(self.observer.cluster());
        let is_cancelled = || async {
            let now = Scope::Own.get(&observer, machine.role(), machine.name());
            now.await.is_ok_and(|now| {
                let in_flight = now.as_ref().and_then(Machine::signal_in_flight);
                in_flight.is_none_or(|it| it.key() != signal.key())
            })
        };
        observer.until(is_cancelled).await;
    }
}
