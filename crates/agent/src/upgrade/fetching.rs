//! The step `Downloading`.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::time::{sleep, timeout};
use windlass_autopilot::{
    machine::{Machine, Reach},
    signal::{Signal, Step},
};
use windlass_engine::{GoDuration, watch::Observer};

use super::UpgradeReconciler;
use crate::{
    LONGEST_PAUSE,
    binary::{make_executable, rename},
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
            self.give_up(signal, Step::Failed, why);
        }
    }

    async fn check_file(&self, signal: &Signal, file: &Path) -> Result<String, String> {
        make_executable(file)
            .map_err(|error| format!("cannot make {} executable: {error}", file.display()))?;
        let (order, version) = (
            &signal.order,
            service::file_version(&self.settings, file).await,
        );
        match version.map_err(|why| format!("the download does not run: {why}"))? {
            version if order.forceupdate || version == order.version => Ok(version),
            version => Err(format!(
                "the download reports the version {version}, not {}",
                order.version
            )),
        }
    }

    pub(super) async fn fetch_bundle(&mut self, machine: &Machine, signal: &Signal) {
        let partial = self
            .partial_bundle()
            .ok_or("the agent has no --images-dir".to_owned());
        let partial = partial.and_then(|file| {
            let made = file.parent().map_or(Ok(()), fs::create_dir_all);
            made.map_err(|error| format!("cannot make the folder of {}: {error}", file.display()))?;
            Ok(file)
        });
        let partial = match partial {
            Ok(partial) => partial,
            Err(why) => return self.give_up(signal, Step::FailedDownload, why),
        };
        let Some(Fetched { name, .. }) = self.fetch(machine, signal, &partial).await else {
            return;
        };
        match rename(&partial, &partial.with_file_name(&name)) {
            Ok(()) => self.record_end(signal, Step::Completed, format!("stored as {name}")),
            Err(error) => self.give_up(
                signal,
                Step::FailedDownload,
                format!("cannot store {name}: {error}"),
            ),
        }
    }

    /// `None` if it failed, which the journal then says, or if the signal was called off.
    async fn fetch(&mut self, machine: &Machine, signal: &Signal, to: &Path) -> Option<Fetched> {
        let limit = self.settings.downloads.timeout;
        let fetched = match self.record(Entry::new(signal, Stage::Fetching)) {
            Err(why) => Err(why),
            Ok(()) => tokio::select! {
                () = self.until_called_off(machine, signal) => return None,
                fetched = timeout(limit, self.keep_trying(machine, signal, to)) => {
                    fetched.unwrap_or_else(|_| Err(format!("the download took more than {}", GoDuration(limit))))
                }
            },
        };
        fetched
            .map_err(|why| self.give_up(signal, Step::FailedDownload, why))
            .ok()
    }

    async fn keep_trying(
        &self,
        machine: &Machine,
        signal: &Signal,
        to: &Path,
    ) -> Result<Fetched, String> {
        let (downloads, mut attempt, mut pause) = (&self.settings.downloads, 1, FIRST_PAUSE);
        loop {
            let why = match download::fetch(downloads, &signal.order, to).await {
                Ok(fetched) => return Ok(fetched),
                Err(failure) if !failure.is_passing => return Err(failure.why),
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
        if let Ok(Some(now)) = Reach::Own
            .get(&self.observer, machine.role(), machine.name())
            .await
            && now.sound_signal() == Some(signal)
        {
            // A note is not worth a retry.
            let _ = self
                .tell(&now, signal, &format!("{why}; trying again"), None)
                .await;
        }
    }

    async fn until_called_off(&self, machine: &Machine, signal: &Signal) {
        let observer = Observer::new(self.observer.cluster());
        let is_called_off = || async {
            let now = Reach::Own.get(&observer, machine.role(), machine.name());
            now.await.is_ok_and(|now| {
                let flight = now.as_ref().and_then(Machine::flight);
                flight.is_none_or(|it| it.key() != signal.key())
            })
        };
        observer.until(is_called_off).await;
    }
}
