//! One set of packages in the user's cache, filled once.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use ring::digest::{SHA256, digest};

use super::{installer::Installer, progress::Progress};
use crate::{Error, Result, files};

pub struct Entry {
    packages: Vec<String>,
    dir: PathBuf,
}

impl Entry {
    pub fn new(cache: &Path, packages: &[&str]) -> Result<Self> {
        if let Some(bad) = packages.iter().find(|package| !is_pinned(package)) {
            return Err(Error::BadPackage((*bad).into()));
        }
        let first = packages
            .first()
            .ok_or_else(|| Error::BadPackage(String::new()))?;
        // A home folder can be shared by machines of several kinds.
        let identity = format!(
            "{} {} {}",
            std::env::consts::OS,
            std::env::consts::ARCH,
            packages.join(" ")
        );
        let hash = digest(&SHA256, identity.as_bytes());
        let hash: String = hash
            .as_ref()
            .iter()
            .take(4)
            .map(|byte| format!("{byte:02x}"))
            .collect();
        Ok(Self {
            packages: packages.iter().map(|package| (*package).into()).collect(),
            dir: cache
                .join("tools")
                .join(format!("{}-{hash}", first.replace('=', "-"))),
        })
    }

    /// The folder of programs, if a fill has run to its end.
    pub fn filled(&self) -> Option<PathBuf> {
        (self.marker().exists() && self.bin_dir().exists()).then(|| self.bin_dir())
    }

    pub fn fill(&self, expected_bytes: Option<u64>) -> Result<PathBuf> {
        self.fill_with(|lock| self.install(lock, expected_bytes))
    }

    fn fill_with(&self, install: impl FnOnce(&File) -> Result<()>) -> Result<PathBuf> {
        if let Some(dir) = self.filled() {
            return Ok(dir);
        }
        fs::create_dir_all(&self.dir).map_err(Error::io("create", &self.dir))?;
        let lock = self.lock()?;
        if self.filled().is_none() {
            for leftover in [self.marker(), self.prefix(), self.scratch()] {
                files::remove(&leftover)?;
            }
            let installed = install(&lock);
            installed.and(files::remove(&self.scratch()))?;
            files::write(&self.marker(), self.packages.join("\n"))?;
        }
        Ok(self.bin_dir())
    }

    fn lock(&self) -> Result<File> {
        let path = self.dir.join("lock");
        if let Some(lock) = files::lock_within(&path, Duration::ZERO)? {
            return Ok(lock);
        }
        eprintln!("Waiting for another process to install {}", self.names());
        files::lock(&path)
    }

    fn install(&self, lock: &File, expected_bytes: Option<u64>) -> Result<()> {
        let installer = Installer::find().ok_or_else(|| Error::NoInstaller {
            packages: self.names(),
        })?;
        let scratch = self.scratch();
        fs::create_dir_all(&scratch).map_err(Error::io("create", &scratch))?;
        let title = format!(
            "Installing {} from conda-forge with {} (once)",
            self.names(),
            installer.name()
        );
        let _progress = Progress::show(title, scratch.clone(), expected_bytes);
        installer.install(&self.packages, &self.prefix(), &scratch, |step| {
            self.run(step, lock)
        })
    }

    fn run(&self, step: &mut Command, lock: &File) -> Result<()> {
        let log = self.dir.join("install.log");
        files::log_to(step, &log)?;
        let program = PathBuf::from(step.get_program());
        // As its input, the installer holds the lock too: if it outlives us, the next fill waits.
        let status = lock
            .try_clone()
            .and_then(|lock| step.stdin(lock).status())
            .map_err(Error::io("run", &program))?;
        if status.success() {
            return Ok(());
        }
        Err(Error::Install {
            packages: self.names(),
            program: program.display().to_string(),
            status,
            log: files::log_tail(&log),
        })
    }

    fn names(&self) -> String {
        self.packages.join(", ")
    }

    fn marker(&self) -> PathBuf {
        self.dir.join("complete")
    }

    fn scratch(&self) -> PathBuf {
        self.dir.join("scratch")
    }

    fn prefix(&self) -> PathBuf {
        self.dir.join("env")
    }

    fn bin_dir(&self) -> PathBuf {
        self.prefix().join("bin")
    }
}

/// Rules out options, paths and other channels as well as missing versions.
fn is_pinned(package: &str) -> bool {
    let is_word = |word: &str| {
        word.starts_with(|first: char| first.is_ascii_alphanumeric())
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    package
        .split_once('=')
        .is_some_and(|(name, version)| is_word(name) && is_word(version))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    fn put(entry: &Entry, program: &str) -> Result<()> {
        fs::create_dir_all(entry.bin_dir()).unwrap();
        files::write(&entry.bin_dir().join(program), "")
    }

    #[test]
    fn only_pinned_names_are_packages() {
        assert!(is_pinned("kubernetes-helm=4.2.0"));
        for bad in [
            "",
            "etcd",
            "etcd=",
            "--file=x",
            "other::etcd=3",
            "../etcd=3",
            "etcd>=3",
        ] {
            assert!(!is_pinned(bad), "{bad}");
        }
    }

    #[test]
    fn concurrent_fills_install_once() {
        let cache = tempfile::tempdir().unwrap();
        let entry = Entry::new(cache.path(), &["tool=1"]).unwrap();
        let installs = AtomicUsize::new(0);
        let install = |_: &File| {
            installs.fetch_add(1, Ordering::SeqCst);
            put(&entry, "tool")
        };
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| assert!(entry.fill_with(install).unwrap().join("tool").exists()));
            }
        });
        assert_eq!(installs.into_inner(), 1);
    }

    #[test]
    fn an_unfinished_fill_starts_over() {
        let cache = tempfile::tempdir().unwrap();
        let entry = Entry::new(cache.path(), &["tool=1"]).unwrap();
        let failed = entry.fill_with(|lock| {
            put(&entry, "half")?;
            entry.run(
                Command::new("sh").args(["-c", "echo no network >&2; exit 1"]),
                lock,
            )
        });
        assert!(failed.unwrap_err().to_string().ends_with("no network"));
        assert_eq!(entry.filled(), None);

        let bin = entry.fill_with(|_| put(&entry, "tool")).unwrap();
        assert_eq!(files::entries(&bin).unwrap(), [bin.join("tool")]);
    }
}
