//! The journal: a file that records each stage of an upgrade before it is carried out.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use windlass_autopilot::signal::{Order, Signal, Step};

use crate::binary::{discard, rename};

const FORMAT: u64 = 1;
const FILE: &str = "journal.json";
/// What the names of the restart command's records begin with.
const RESTART: &str = "restart-";

/// The journal's record of the upgrade in progress.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    format: u64,
    /// The signal's key.
    pub signal: String,
    pub order: Order,
    /// The new binary, once it has been verified.
    pub new: Option<Verified>,
    /// The node before the swap. Without it, there is nothing to go back to.
    pub old: Option<Before>,
    pub stage: Stage,
}

/// The hash and version of a downloaded binary that has passed its checks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verified {
    pub sha256: String,
    pub version: String,
}

/// The state of the node before the swap, which a rollback must restore.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Before {
    pub version: Option<String>,
    /// Where its API server answered. One that could not be asked before is not asked after.
    pub served_at: Option<std::net::SocketAddr>,
}

/// How far the agent is with an upgrade. It is finer than the signal's [`Step`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "camelCase")]
pub enum Stage {
    /// There may be a partial file.
    Fetching,
    Fetched,
    /// The binary may be the old one or the new. The old one is running.
    Swapping,
    Restarting(Restart),
    /// The old binary is being put back, for this cause.
    RollingBack {
        cause: String,
        restart: Restart,
    },
    /// The upgrade has ended, and only the signal is left to write.
    Concluded(Conclusion),
}

/// The outcome of an upgrade, which the agent has yet to write to the signal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conclusion {
    pub step: Step,
    pub reason: String,
    pub restarted: Option<Timestamp>,
}

/// The progress of one restart of the node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Restart {
    /// The process that gets SIGTERM.
    pub pid: Option<i32>,
    /// When the old process was gone.
    pub ended: Option<Timestamp>,
}

impl Entry {
    pub fn new(signal: &Signal, stage: Stage) -> Self {
        Self {
            format: FORMAT,
            signal: signal.key(),
            order: signal.order.clone(),
            new: None,
            old: None,
            stage,
        }
    }
}

/// The journal's file, with a lock that keeps a second agent out of its folder.
pub struct Journal {
    dir: PathBuf,
    entry: Option<Entry>,
    _lock: File,
}

impl Journal {
    pub fn open(dir: &Path) -> Result<Self, String> {
        let unusable = |error| format!("cannot use {}: {error}", dir.display());
        fs::create_dir_all(dir).map_err(unusable)?;
        let lock = File::create(dir.join("lock")).map_err(unusable)?;
        lock.try_lock()
            .map_err(|_| format!("another agent is using {}", dir.display()))?;
        let path = dir.join(FILE);
        let entry = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            bytes => Some(parse(&bytes.map_err(unusable)?).map_err(|why| {
                format!("cannot read {}: {why}; see to the node's binary by hand, then remove that file", path.display())
            })?),
        };
        Ok(Self {
            dir: dir.to_owned(),
            entry,
            _lock: lock,
        })
    }

    pub fn entry(&self) -> Option<&Entry> {
        self.entry.as_ref()
    }

    /// If the disk refuses, this process still knows the entry.
    pub fn store(&mut self, entry: Entry) -> Result<(), String> {
        let (draft, path) = (self.dir.join("journal.tmp"), self.dir.join(FILE));
        let write = || {
            // A URL can hold a token.
            let mut file = private_file(&draft)?;
            file.write_all(&serde_json::to_vec(&entry)?)?;
            file.sync_all()?;
            rename(&draft, &path)
        };
        let written = write().inspect_err(|_| drop(fs::remove_file(&draft)));
        self.entry = Some(entry);
        written.map_err(|error| format!("cannot write {}: {error}", path.display()))
    }

    pub fn clear(&mut self) {
        self.entry = None;
        // The journal goes first: without their records, its restarts would be made again.
        let records = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        let records = records.filter(|it| it.file_name().to_string_lossy().starts_with(RESTART));
        discard(&self.dir.join(FILE));
        records.for_each(|it| discard(&it.path()));
    }

    /// Where one run of the restart command is recorded.
    pub fn restart_record(&self, entry: &Entry, purpose: &str) -> PathBuf {
        self.dir
            .join(format!("{RESTART}{}-{purpose}", entry.signal))
    }
}

fn private_file(path: &Path) -> io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;
    File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(path)
}

fn parse(bytes: &[u8]) -> Result<Entry, String> {
    let stored: serde_json::Value = serde_json::from_slice(bytes).map_err(|it| it.to_string())?;
    if stored["format"].as_u64() > Some(FORMAT) {
        return Err("a later Windlass wrote it".to_owned());
    }
    serde_json::from_value(stored).map_err(|it| it.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = r#"{"format":1,"signal":"ab","order":{"url":"http://u/k","version":"v2"},
        "new":{"sha256":"cd","version":"v2"},"old":{"version":"v1","servedAt":"10.0.0.1:6443"},
        "stage":{"name":"rollingBack","cause":"no","restart":{"pid":7,"ended":"2026-01-02T03:04:05.5Z"}}}"#;

    #[test]
    fn format_1_opens_whole_and_is_stored_as_it_was() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join(FILE), FORMAT_1).unwrap();
        let mut journal = Journal::open(dir.path()).unwrap();
        journal.store(journal.entry().unwrap().clone()).unwrap();
        let read = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
        assert_eq!(
            read(&fs::read_to_string(dir.path().join(FILE)).unwrap()),
            read(FORMAT_1)
        );
    }

    #[test]
    fn a_conclusion_is_stored_beside_the_name_of_its_stage() {
        let stored = r#"{"name":"concluded","step":"Failed","reason":"no","restarted":null}"#;
        let stage: Stage = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_string(&stage).unwrap(), stored);
    }

    #[test]
    fn a_journal_that_cannot_be_read_is_named_and_left() {
        for (text, why) in [
            ("{\"format\":", "line 1"),
            (r#"{"format":2}"#, "later Windlass"),
        ] {
            let dir = tempfile::tempdir().unwrap();
            fs::write(dir.path().join(FILE), text).unwrap();
            let error = Journal::open(dir.path()).err().unwrap();
            assert!(error.contains(FILE) && error.contains(why), "{error}");
            assert_eq!(fs::read_to_string(dir.path().join(FILE)).unwrap(), text);
        }
    }

    #[test]
    fn a_second_agent_is_turned_away() {
        let dir = tempfile::tempdir().unwrap();
        let _first = Journal::open(dir.path()).unwrap();
        assert!(
            Journal::open(dir.path())
                .err()
                .unwrap()
                .contains("another agent")
        );
    }
}
