//! Runs `git` or a credential helper for a fetch, with the fetch's cancellation, limits and errors.

use std::{
    io::{self, Cursor, Read},
    process::ExitStatus,
    time::Duration,
};

use tokio::time::{Instant, timeout};
use windlass_external::{
    block_on,
    process::{Child, Command, Event},
};

use crate::{Error, job::Job};

/// Long enough for a person to answer a prompt of SSH or of a credential helper.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(5 * 60);
/// How long to read stderr after a failure. A shared SSH connection may keep it open for hours.
const STDERR_GRACE: Duration = Duration::from_millis(500);
const MAX_STDERR: usize = 64 << 10;

/// A callback for each line of stderr. An error from it ends the process.
pub type OnStderr<'a> = &'a dyn Fn(&str) -> Result<(), Error>;

/// A running program, which is read as its stdout. Dropping it kills the program.
pub struct Process<'a> {
    child: Child,
    name: String,
    job: &'a Job<'a>,
    pub on_stderr: Option<OnStderr<'a>>,
    unread: Cursor<Vec<u8>>,
    is_stdout_closed: bool,
    status: Option<ExitStatus>,
    /// The unfinished last line of stderr.
    line: Vec<u8>,
    stderr: String,
}

impl<'a> Process<'a> {
    pub fn start(command: &mut Command, job: &'a Job<'a>) -> Result<Self, Error> {
        let name = command.program().to_string_lossy().into_owned();
        let child = job.wait(async { command.spawn() })?;
        Ok(Self {
            child: child.map_err(|error| Error::Local(format!("cannot run {name}: {error}")))?,
            name,
            job,
            on_stderr: None,
            unread: Cursor::default(),
            is_stdout_closed: false,
            status: None,
            line: Vec::new(),
            stderr: String::new(),
        })
    }

    /// Reads stdout to its end, or to `limit` bytes.
    pub fn read_up_to(&mut self, limit: u64) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        let read = self.take(limit).read_to_end(&mut bytes);
        read.map(|_| bytes).map_err(Error::reading)
    }

    /// Waits until the program exits, and returns its stderr if it failed.
    pub fn finish(mut self) -> Result<Result<(), String>, Error> {
        let status = loop {
            match self.status {
                Some(status) if status.success() => return Ok(Ok(())),
                Some(status) => break status,
                None => self.receive_or_fail()?,
            }
        };
        let deadline = Instant::now() + STDERR_GRACE;
        while Instant::now() < deadline && self.receive(deadline - Instant::now())? {}
        self.push_stderr(b"\n")?;
        Ok(Err(match self.stderr.trim() {
            "" => status.to_string(),
            stderr => stderr.to_owned(),
        }))
    }

    /// Handles the next event, and fails if the program is silent for too long.
    fn receive_or_fail(&mut self) -> Result<(), Error> {
        let has_event = self.receive(SILENCE_TIMEOUT)?;
        let silent = || Error::unavailable(format!("{} was silent for 5 minutes", self.name));
        has_event.then_some(()).ok_or_else(silent)
    }

    /// Handles the next event. Returns false if there is none within `limit`, or none is left.
    fn receive(&mut self, limit: Duration) -> Result<bool, Error> {
        let next = async { timeout(limit, self.child.next_event()).await };
        let event = self.job.wait(next)?.unwrap_or(Ok(None));
        match event.map_err(|it| Error::Local(format!("cannot wait for {}: {it}", self.name)))? {
            Some(Event::Stdout(bytes)) => {
                self.is_stdout_closed = bytes.is_empty();
                self.unread = Cursor::new(bytes);
            }
            Some(Event::Stderr(bytes)) => self.push_stderr(&bytes)?,
            Some(Event::Exited(status)) => self.status = Some(status),
            None => return Ok(false),
        }
        Ok(true)
    }

    fn push_stderr(&mut self, bytes: &[u8]) -> Result<(), Error> {
        for &byte in bytes {
            if !matches!(byte, b'\r' | b'\n') {
                self.line
                    .extend((self.line.len() < MAX_STDERR).then_some(byte));
                continue;
            }
            let line = String::from_utf8_lossy(&std::mem::take(&mut self.line)).into_owned();
            self.on_stderr.map(|it| it(&line)).transpose()?;
            // Git's progress lines would crowd out the reason for a failure.
            let is_progress = line.contains("% (") || line.contains(" objects: ");
            if !is_progress && !line.is_empty() && self.stderr.len() < MAX_STDERR {
                self.stderr.extend([line.as_str(), "\n"]);
            }
        }
        Ok(())
    }
}

impl Read for Process<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.unread.read(buffer)?;
            if count > 0 || buffer.is_empty() || self.is_stdout_closed {
                return Ok(count);
            }
            self.receive_or_fail().map_err(io::Error::other)?;
        }
    }
}

impl Drop for Process<'_> {
    /// Waits for the program to be gone, because the folder that it writes to is removed next.
    fn drop(&mut self) {
        block_on(self.child.kill()).ok();
    }
}
