//! Installs a set of packages into the user's cache, once.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use ring::digest::{SHA256, digest};

use super::{
    installer::{Installer, Registry},
    progress::Progress,
};
use crate::{Error, Result, files};

/// The folder in the cache for one set of packages.
pub struct Entry {
    registry: Registry,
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
        Ok(Self::named(cache, first, Registry::CondaForge, packages))
    }

    /// A virtual environment with one requirement, in a folder that starts with `name`.
    pub fn python(cache: &Path, name: &str, requirement: &str) -> Self {
        Self::named(cache, name, Registry::PyPi, &[requirement])
    }

    fn named(cache: &Path, name: &str, registry: Registry, packages: &[&str]) -> Self {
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
        Self {
            registry,
            packages: packages.iter().map(|package| (*package).into()).collect(),
            dir: cache
                .join("tools")
                .join(format!("{}-{hash}", name.replace('=', "-"))),
        }
    }

    /// The folder of programs, if a fill has run to its end.
    pub fn filled(&self) -> Option<PathBuf> {
        let usable = match self.registry {
            Registry::CondaForge => self.bin_dir().exists(),
            // It links to the machine's Python, which an upgrade may have taken away.
            Registry::PyPi => self.bin_dir().join("python").exists(),
        };
        (self.marker().exists() && usable).then(|| self.bin_dir())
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
        let installer = Installer::find(self.registry).ok_or_else(|| Error::NoInstaller {
            packages: self.names(),
            advice: self.registry.without_installer(),
        })?;
        let scratch = self.scratch();
        fs::create_dir_all(&scratch).map_err(Error::io("create", &scratch))?;
        let title = format!(
            "Installing {} from {} with {} (once)",
            self.names(),
            self.registry.name(),
            installer.name()
        );
        let growing = match self.registry {
            Registry::CondaForge => scratch.clone(),
            Registry::PyPi => self.dir.clone(),
        };
        let _progress = Progress::show(title, growing, expected_bytes);
        installer.install(&self.packages, &self.prefix(), &scratch, |step| {
            self.run(step, lock)
        })
    }

    fn run(&self, step: &mut Command, lock: &File) -> Result<()> {
        let log = self.dir.join("install.log");
        files::log_to(step, &log)?;
        let program = PathBuf::from(step.get_program());
        // The installer gets the lock as its stdin, so that if it outlives us, the next installation waits for it.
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
            advice: self.registry.after_failure(),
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

/// Whether a package is `NAME=VERSION`. That rules out options, paths and other channels as well as missing
/// versions.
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
#[expect(
    clippy::disallowed_methods,
    reason = "the code under test takes std's Command"
)]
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
