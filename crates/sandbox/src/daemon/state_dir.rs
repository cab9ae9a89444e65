//! The daemon's state folder, with the lock files that show whether the daemon is running.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use rustix::{
    fs::{FlockOperation, fcntl_lock},
    io::Errno,
    process::{Flock, FlockType, fcntl_getlk},
};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, control_plane::Folder, files};

pub const DIR_VARIABLE: &str = "WINDLASS_SANDBOX_DIR";
/// Everything goes in this subfolder, as the folder that the user names may hold other things.
const SUBFOLDER: &str = "windlass-sandbox";
const COMMAND_LOCK: &str = "turn.lock";

/// The content of `ready.json`, which the daemon writes once it is ready.
#[derive(Serialize, Deserialize)]
pub struct Ready {
    pub kubeconfig: PathBuf,
    pub server_url: String,
    pub bin_dir: PathBuf,
    #[serde(default)]
    pub aws: Aws,
}

/// The state of the daemon's moto.
#[derive(Default, Serialize, Deserialize)]
pub enum Aws {
    /// The daemon is from an earlier release, which cannot start moto.
    #[default]
    Unsupported,
    Off,
    At(String),
    Failed(String),
}

/// The folder that holds the daemon's locks, log and cluster.
pub struct StateDir {
    pub parent: PathBuf,
    pub dir: PathBuf,
}

impl StateDir {
    pub fn locate() -> Result<Self> {
        files::user_dir(DIR_VARIABLE, "XDG_STATE_HOME", ".local/state").map(Self::under)
    }

    pub fn under(parent: PathBuf) -> Self {
        Self {
            dir: parent.join(SUBFOLDER),
            parent,
        }
    }

    pub fn exists(&self) -> bool {
        self.dir.join(COMMAND_LOCK).exists()
    }

    pub fn cluster(&self) -> PathBuf {
        self.dir.join("cluster")
    }

    pub fn log(&self) -> PathBuf {
        self.dir.join("daemon.log")
    }

    pub fn daemon_lock(&self) -> PathBuf {
        self.dir.join("daemon.lock")
    }

    /// The file that asks the daemon to start moto, and names its virtual environment. The daemon answers by
    /// removing it.
    pub fn aws_request(&self) -> PathBuf {
        self.cluster().join("aws.request")
    }

    fn ready_file(&self) -> PathBuf {
        self.dir.join("ready.json")
    }

    /// Waits until no other command is starting or stopping the daemon.
    pub fn lock_commands(&self) -> Result<File> {
        let path = self.dir.join(COMMAND_LOCK);
        loop {
            // The command before us may remove the folder, lock included: then start over.
            match files::create_marked_dir(&self.dir, COMMAND_LOCK)
                .and_then(|()| files::lock(&path))
            {
                Ok(lock) if files::is_at(&lock, &path) => return Ok(lock),
                Ok(_) => {}
                Err(Error::Io { action, cause, .. })
                    if action != "create" && cause.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Makes this process the daemon, for as long as the file is open.
    ///
    /// This is a POSIX record lock, because the kernel names the holder of one. Such a lock is lost
    /// when its holder closes any handle on the file, so the daemon must not call [`Self::daemon`].
    pub fn become_daemon(&self) -> Result<File> {
        files::create_marked_dir(&self.dir, COMMAND_LOCK)?;
        let path = self.daemon_lock();
        let file = files::open(&path)?;
        match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
            Ok(()) => self.unpublish().map(|()| file),
            Err(Errno::AGAIN | Errno::ACCESS) => Err(Error::InUse(self.dir.clone())),
            Err(cause) => Err(Error::io("lock", path)(cause.into())),
        }
    }

    /// The lock of the daemon that is alive now, ready or not.
    pub fn daemon(&self) -> Result<Option<Flock>> {
        let path = self.daemon_lock();
        match File::open(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => opened
                .and_then(|file| Ok(fcntl_getlk(&file, &Flock::from(FlockType::WriteLock))?))
                .map_err(Error::io("examine", path)),
        }
    }

    pub fn publish(&self, ready: &Ready) -> Result<()> {
        let path = self.ready_file();
        let json =
            serde_json::to_vec(ready).map_err(|cause| Error::io("write", &path)(cause.into()))?;
        files::write(&path, json)
    }

    pub fn unpublish(&self) -> Result<()> {
        files::remove(&self.ready_file())
    }

    /// What a live daemon has published.
    pub fn ready(&self) -> Option<Ready> {
        self.daemon().ok()??;
        serde_json::from_slice(&fs::read(self.ready_file()).ok()?).ok()
    }

    /// Removes the files of a daemon that has ended, once its children have too.
    pub fn remove(&self) -> Result<()> {
        Folder::remove(&self.cluster())?;
        let ours = [self.ready_file(), self.log(), self.daemon_lock()];
        ours.iter()
            .map(PathBuf::as_path)
            .try_for_each(files::remove)?;
        remove_if_only(&self.dir, COMMAND_LOCK)
    }
}

/// Removes a folder that holds only its marker. One that holds other files keeps the marker, so that it can be used
/// again.
fn remove_if_only(dir: &Path, marker: &str) -> Result<()> {
    let marker = dir.join(marker);
    if files::entries(dir)?.iter().all(|entry| *entry == marker) {
        files::remove(&marker)?;
        // This fails if the next command has already started to use the folder.
        let _ = fs::remove_dir(dir);
    }
    Ok(())
}
