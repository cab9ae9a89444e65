//! Private folders, lock files and logs.

use std::{
    env,
    fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError},
    io::{self, Read, Seek, SeekFrom, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt},
    path::{self, Path, PathBuf},
    process::Command,
    thread,
    time::{Duration, Instant},
};

use crate::{Error, Result};

/// How often to look at what cannot be watched: a port, a lock, another process.
pub const POLL: Duration = Duration::from_millis(20);

/// The folder that `variable` names, made absolute. An empty value counts as none.
pub fn dir_from_env(variable: &str) -> Option<PathBuf> {
    path::absolute(env::var_os(variable)?).ok()
}

/// The folder that `variable` names, else Windlass's folder in an XDG base directory.
pub fn user_dir(variable: &'static str, xdg: &str, xdg_default: &str) -> Result<PathBuf> {
    let base = || {
        let set = env::var_os(xdg)
            .map(PathBuf::from)
            .filter(|dir| dir.is_absolute());
        set.or_else(|| Some(env::home_dir()?.join(xdg_default)))
    };
    dir_from_env(variable)
        .or_else(|| Some(base()?.join("windlass")))
        .ok_or(Error::NoHome { variable })
}

/// Makes `dir` a private folder of ours, known by the file `marker` in it.
/// A folder that already holds other files is refused, since ours get emptied.
pub fn create_marked_dir(dir: &Path, marker: &str) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(dir)
        .map_err(Error::io("create", dir))?;
    let marker = dir.join(marker);
    if !entries(dir)?.is_empty() && !marker.exists() {
        return Err(Error::ForeignFolder(dir.into()));
    }
    fs::set_permissions(dir, Permissions::from_mode(0o700)).map_err(Error::io("protect", dir))?;
    open(&marker).map(drop)
}

pub fn entries(dir: &Path) -> Result<Vec<PathBuf>> {
    fs::read_dir(dir)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
        .map_err(Error::io("read", dir))
}

/// Removes a file or a whole folder, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    let removed = fs::symlink_metadata(path).and_then(|found| {
        if found.is_dir() {
            fs::remove_dir_all(path)
        } else {
            fs::remove_file(path)
        }
    });
    match removed {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other.map_err(Error::io("remove", path)),
    }
}

/// Opens a private file to read and append, and creates it if need be.
pub fn open(path: &Path) -> Result<File> {
    OpenOptions::new()
        .read(true)
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)
        .map_err(Error::io("open", path))
}

/// Writes a private file that readers see whole or not at all.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let write = || {
        let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        draft.write_all(content.as_ref())?;
        draft.persist(path)?;
        Ok(())
    };
    write().map_err(Error::io("write", path))
}

/// Whether `path` still leads to the open `file`.
pub fn is_at(file: &File, path: &Path) -> bool {
    match (file.metadata(), fs::metadata(path)) {
        (Ok(open), Ok(named)) => (open.dev(), open.ino()) == (named.dev(), named.ino()),
        _ => false,
    }
}

/// Waits for the lock on `path`. It is held until every copy of the file is closed.
pub fn lock(path: &Path) -> Result<File> {
    let file = open(path)?;
    file.lock().map_err(Error::io("lock", path))?;
    Ok(file)
}

/// Like [`lock`], but gives up after `timeout`.
pub fn lock_within(path: &Path, timeout: Duration) -> Result<Option<File>> {
    let file = open(path)?;
    let locked = poll_until(timeout, || match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(cause)) => Err(Error::io("lock", path)(cause)),
    })?;
    Ok(locked.then_some(file))
}

/// Polls until `condition` holds, and returns false if `timeout` passes first.
pub fn poll_until(timeout: Duration, mut condition: impl FnMut() -> Result<bool>) -> Result<bool> {
    let deadline = Instant::now() + timeout;
    while !condition()? {
        if Instant::now() >= deadline {
            return Ok(false);
        }
        thread::sleep(POLL);
    }
    Ok(true)
}

/// Sends all that `command` prints to a new file at `log`.
pub fn log_to(command: &mut Command, log: &Path) -> Result<()> {
    remove(log)?;
    command.stdout(open(log)?).stderr(open(log)?);
    Ok(())
}

/// The last lines of a log, formatted to follow an error message. Empty if there are none.
pub fn log_tail(log: &Path) -> String {
    const BYTES: u64 = 8192;
    const LINES: usize = 12;
    let read = || -> io::Result<Vec<u8>> {
        let mut file = File::open(log)?;
        file.seek(SeekFrom::Start(
            file.metadata()?.len().saturating_sub(BYTES),
        ))?;
        let mut end = Vec::new();
        file.read_to_end(&mut end)?;
        Ok(end)
    };
    let end = read().unwrap_or_default();
    let text = String::from_utf8_lossy(&end);
    let mut lines: Vec<_> = text
        .lines()
        .rev()
        .filter(|line| !line.trim().is_empty())
        .take(LINES)
        .collect();
    if lines.is_empty() {
        return String::new();
    }
    lines.reverse();
    format!("; the log ends with:\n  {}", lines.join("\n  "))
}

pub fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_empty_or_marked_folder_is_used() {
        let root = tempfile::tempdir().unwrap();
        let ours = root.path().join("a/b");
        create_marked_dir(&ours, "marker").unwrap();
        write(&ours.join("state"), "").unwrap();
        create_marked_dir(&ours, "marker").unwrap();
        assert_eq!(fs::metadata(&ours).unwrap().mode() & 0o777, 0o700);
        assert!(matches!(
            create_marked_dir(root.path(), "marker"),
            Err(Error::ForeignFolder(_))
        ));
    }

    #[test]
    fn a_tail_keeps_the_end_of_a_long_log() {
        let root = tempfile::tempdir().unwrap();
        let log = root.path().join("log");
        assert_eq!(log_tail(&log), "");
        write(&log, format!("first\n{}last\n", "é noise\n".repeat(5000))).unwrap();
        let tail = log_tail(&log);
        assert!(
            tail.ends_with("é noise\n  last") && !tail.contains("first"),
            "{tail}"
        );
    }
}
