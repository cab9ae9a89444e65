//! Ends programs that never end by themselves, even if the test process is killed.

use std::{
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

/// Leads a process group of its own, and kills it once its pipe is closed.
pub struct Watchdog(Child);

impl Watchdog {
    pub fn start() -> Self {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "read -r _; kill -s KILL 0"]);
        shell.process_group(0).stdin(Stdio::piped());
        shell.stdout(Stdio::null()).stderr(Stdio::null());
        Self(shell.spawn().unwrap())
    }

    pub fn guard(&self, command: &mut Command) {
        command.process_group(self.0.id().try_into().unwrap());
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // Waiting closes its pipe.
        let _ = self.0.wait();
    }
}
