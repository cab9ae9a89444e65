//! The folder that holds a control plane's keys, data and logs.
//!
//! Every process of the control plane gets the folder's *liveness descriptor* as its standard input, and never
//! reads it. The descriptor closes only when the last of them has ended, however that came about.

use std::{
    fs::File,
    io,
    os::{fd::OwnedFd, unix::process::CommandExt},
    path::{self, Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

use crate::{Error, Result, files};

const LOCK: &str = "control-plane.lock";
/// How long killed processes may take to exit and release the lock.
const EXIT_TIMEOUT: Duration = Duration::from_secs(10);

/// A control plane's private folder, with its liveness descriptor.
pub struct Folder {
    path: PathBuf,
    // Fields drop in order: the cleanup finishes only once the liveness descriptor is closed.
    liveness_fd: OwnedFd,
    _cleanup: Option<Cleanup>,
}

impl Folder {
    /// A new temporary folder. Its liveness descriptor is a pipe to a shell that removes the folder at end of file.
    pub fn temporary() -> Result<Self> {
        let dir = tempfile::Builder::new()
            .prefix("windlass-sandbox-")
            .tempdir()
            .map_err(Error::io("create a folder in", std::env::temp_dir()))?;
        files::create_marked_dir(dir.path(), LOCK)?;
        let (reader, writer) = io::pipe().map_err(Error::system("make a pipe"))?;
        let cleanup = shell(r#"read -r _; rm -rf -- "$1""#)
            .arg(dir.path())
            .stdin(reader)
            .spawn()
            .map_err(Error::io("run", "/bin/sh"))?;
        Ok(Self {
            path: dir.keep(),
            liveness_fd: writer.into(),
            _cleanup: Some(Cleanup(cleanup)),
        })
    }

    /// The folder at `path`, which is kept afterwards. Its liveness descriptor is a lock on it.
    pub fn at(path: &Path) -> Result<Self> {
        let path = path::absolute(path).map_err(Error::io("find", path))?;
        files::create_marked_dir(&path, LOCK)?;
        let lock = files::lock_within(&path.join(LOCK), EXIT_TIMEOUT)?
            .ok_or_else(|| Error::InUse(path.clone()))?;
        Ok(Self {
            path,
            liveness_fd: lock.into(),
            _cleanup: None,
        })
    }

    /// Removes a folder made by [`Self::at`], once its last process has ended.
    pub fn remove(path: &Path) -> Result<()> {
        let lock = path.join(LOCK);
        if !lock.exists() {
            return Ok(());
        }
        let _lock: File = files::lock_within(&lock, EXIT_TIMEOUT)?
            .ok_or_else(|| Error::StillRunning(path.into()))?;
        clear(path)?;
        files::remove(path)
    }

    /// Removes what an earlier control plane left.
    pub fn clear(&self) -> Result<()> {
        clear(&self.path)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn liveness_fd(&self) -> Result<OwnedFd> {
        self.liveness_fd
            .try_clone()
            .map_err(Error::system("copy a file descriptor"))
    }
}

fn clear(dir: &Path) -> Result<()> {
    files::entries(dir)?
        .iter()
        .filter(|entry| !entry.ends_with(LOCK))
        .try_for_each(|entry| files::remove(entry))
}

/// A silent shell in a process group of its own, which no signal meant for its owner ends.
#[expect(
    clippy::disallowed_methods,
    reason = "the shell cleans up after its parent has died"
)]
pub fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command
        .args([
            "-c",
            &format!("trap '' HUP INT TERM; {script}"),
            "windlass-sandbox",
        ])
        .env(
            "PATH",
            std::env::var_os("PATH").map_or_else(
                || "/usr/bin:/bin".into(),
                |mut path| {
                    path.push(":/usr/bin:/bin");
                    path
                },
            ),
        )
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0);
    command
}

/// The shell that removes a temporary folder. Dropping this waits for it.
struct Cleanup(Child);

impl Drop for Cleanup {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}
