//! Child processes that cannot outlive their owner.
//!
//! They all join the process group of a watchdog, a shell that waits on a pipe from the owner.
//! When the owner ends, even by SIGKILL, the pipe closes and the watchdog kills its own group.
//! No process id is stored, so none can be mistaken for a later process.

use std::{
    collections::BTreeMap,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use parking_lot::Mutex;
use rustix::process::Pid;

use super::folder::{Folder, shell};
use crate::{Error, Result, files};

/// A set of named child processes, with their watchdog and their folder.
pub struct Processes {
    children: Mutex<BTreeMap<String, Child>>,
    watchdog: Child,
    folder: Folder,
}

impl Processes {
    pub fn new(folder: Folder) -> Result<Self> {
        let watchdog = shell("read -r _; kill -s KILL 0")
            .stdin(Stdio::piped())
            .spawn()
            .map_err(Error::io("run", "/bin/sh"))?;
        Ok(Self {
            children: Mutex::default(),
            watchdog,
            folder,
        })
    }

    pub fn dir(&self) -> &Path {
        self.folder.path()
    }

    pub fn log(&self, name: &str) -> PathBuf {
        self.dir().join(format!("{name}.log"))
    }

    /// Starts `command` under `name`, unless a process of that name has been started already.
    pub fn spawn(&self, name: &str, mut command: Command) -> Result<()> {
        let mut children = self.children.lock();
        if children.contains_key(name) {
            return Ok(());
        }
        files::log_to(&mut command, &self.log(name))?;
        let child = command
            .stdin(self.folder.liveness_fd()?)
            .process_group(Pid::from_child(&self.watchdog).as_raw_nonzero().get())
            .spawn()
            .map_err(Error::io("run", command.get_program()))?;
        children.insert(name.into(), child);
        Ok(())
    }

    /// Kills outright: while clients watch, the API server outlives SIGTERM by over a minute.
    pub fn kill(&self, name: &str) {
        if let Some(mut child) = self.children.lock().remove(name) {
            let _ = child.kill();
            let _ = child.wait();
        }
    }

    /// Fails if a process has ended by itself.
    pub fn check(&self) -> Result<()> {
        for (name, child) in self.children.lock().iter_mut() {
            if let Ok(Some(status)) = child.try_wait() {
                let log = files::log_tail(&self.log(name));
                return Err(Error::Exited {
                    program: name.clone(),
                    status,
                    log,
                });
            }
        }
        Ok(())
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        let children = self.children.get_mut();
        for child in children.values_mut() {
            let _ = child.kill();
        }
        // Waiting closes the watchdog's pipe, so it kills whatever the children have started.
        let _ = self.watchdog.wait();
        for child in children.values_mut() {
            let _ = child.wait();
        }
    }
}

#[cfg(test)]
#[expect(
    clippy::disallowed_methods,
    reason = "the code under test takes std's Command"
)]
mod tests {
    use std::{
        env,
        io::{BufRead, BufReader},
        time::Duration,
    };

    use super::*;

    const DEADLINE: Duration = Duration::from_secs(60);

    fn sh(script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        command
    }

    #[test]
    fn an_early_exit_is_reported_with_its_log() {
        let processes = Processes::new(Folder::temporary().unwrap()).unwrap();
        processes
            .spawn("etcd", sh("echo bad flag >&2; exit 3"))
            .unwrap();
        assert!(files::poll_until(DEADLINE, || Ok(processes.check().is_err())).unwrap());
        let error = processes.check().unwrap_err().to_string();
        assert_eq!(
            error,
            "etcd ended (exit status: 3); the log ends with:\n  bad flag"
        );
    }

    #[test]
    fn dropping_ends_grandchildren_and_removes_the_folder() {
        let processes = Processes::new(Folder::temporary().unwrap()).unwrap();
        processes
            .spawn("parent", sh("sleep 600 <&0 & wait"))
            .unwrap();
        let dir = processes.dir().to_owned();
        drop(processes);
        assert!(!dir.exists());
    }

    /// The test runs itself again as the owner. The child holds the liveness descriptor, so the folder's removal
    /// proves that the child has ended.
    #[test]
    fn nothing_survives_a_killed_owner() {
        const AS_OWNER: &str = "WINDLASS_TEST_AS_OWNER";
        if env::var_os(AS_OWNER).is_some() {
            let processes = Processes::new(Folder::temporary().unwrap()).unwrap();
            processes.spawn("child", sh("exec sleep 600")).unwrap();
            eprintln!("{}", processes.dir().display());
            std::io::stdin().read_line(&mut String::new()).unwrap();
            return;
        }
        let mut owner = Command::new(env::current_exe().unwrap())
            .args(["nothing_survives_a_killed_owner", "--nocapture"])
            .env(AS_OWNER, "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let dir = BufReader::new(owner.stderr.take().unwrap()).lines().next();
        let dir = PathBuf::from(dir.unwrap().unwrap());
        assert!(dir.join("child.log").exists());

        owner.kill().unwrap();
        owner.wait().unwrap();
        assert!(files::poll_until(DEADLINE, || Ok(!dir.exists())).unwrap());
    }
}
