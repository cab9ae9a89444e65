//! A child process whose output is read with an eye on the flag.

use std::{
    io::{self, Cursor, Read, Write},
    process::{Child, Command, Stdio},
    sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel},
    thread,
    time::{Duration, Instant},
};

use crate::{
    Error,
    job::{Job, TICK},
};

/// Long enough for a person to answer a prompt of SSH or of a credential helper.
const SILENCE: Duration = Duration::from_secs(5 * 60);
const KEPT_OF_STDERR: usize = 64 << 10;

enum Output {
    Out(Vec<u8>),
    Err(Vec<u8>),
}

/// Hears each line of stderr, and may end the process with an error.
pub type Listener<'a> = &'a dyn Fn(&str) -> Result<(), Error>;

/// Reads as the process's stdout. Dropping it kills the process.
pub struct Process<'a> {
    child: Child,
    name: String,
    job: &'a Job<'a>,
    listener: Option<Listener<'a>>,
    output: Receiver<Output>,
    heard: Instant,
    unread: Cursor<Vec<u8>>,
    is_at_end: bool,
    line: Vec<u8>,
    said: String,
}

impl<'a> Process<'a> {
    pub fn start(command: &mut Command, input: Vec<u8>, job: &'a Job<'a>) -> Result<Self, Error> {
        job.check()?;
        let name = command.get_program().to_string_lossy().into_owned();
        let failed = |error: io::Error| Error::Local(format!("cannot run {name}: {error}"));
        let piped = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = piped.spawn().map_err(failed)?;
        let (stdin, stdout, stderr) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (sender, output) = sync_channel(16);
        let process = Self {
            child,
            name: name.clone(),
            job,
            listener: None,
            output,
            heard: Instant::now(),
            unread: Cursor::default(),
            is_at_end: false,
            line: Vec::new(),
            said: String::new(),
        };
        // Never joined: a grandchild, such as a shared SSH connection, may hold a pipe for hours.
        let feed = move || stdin.map(|mut it| it.write_all(&input));
        thread::Builder::new().spawn(feed).map_err(failed)?;
        pump(stdout, Output::Out, sender.clone()).map_err(failed)?;
        pump(stderr, Output::Err, sender).map_err(failed)?;
        Ok(process)
    }

    pub fn listened_to_by(mut self, listener: Listener<'a>) -> Self {
        self.listener = Some(listener);
        self
    }

    /// All of stdout if the process succeeds, else what it said.
    pub fn output(mut self, limit: u64) -> Result<Result<Vec<u8>, String>, Error> {
        let mut bytes = Vec::new();
        self.by_ref()
            .take(limit + 1)
            .read_to_end(&mut bytes)
            .map_err(Error::reading)?;
        if bytes.len() as u64 > limit {
            let why = format!(
                "{} printed more than the limit of {} MiB",
                self.name,
                limit >> 20
            );
            return Err(Error::Malformed(why));
        }
        Ok(self.finish()?.map(|()| bytes))
    }

    /// Waits for the end, and on a failure gives what the process said.
    pub fn finish(mut self) -> Result<Result<(), String>, Error> {
        let status = loop {
            match self.child.try_wait() {
                Ok(Some(status)) => break status,
                Ok(None) if self.receive()? => {}
                Ok(None) => thread::sleep(Duration::from_millis(1)),
                Err(error) => {
                    return Err(Error::Local(format!(
                        "cannot wait for {}: {error}",
                        self.name
                    )));
                }
            }
        };
        if status.success() {
            return Ok(Ok(()));
        }
        let ended = Instant::now();
        while ended.elapsed() < 10 * TICK && self.receive()? {}
        self.hear(b"\n")?;
        Ok(Err(match self.said.trim() {
            "" => status.to_string(),
            said => said.to_owned(),
        }))
    }

    /// Waits a moment for output. False once both pipes are closed.
    fn receive(&mut self) -> Result<bool, Error> {
        self.job.check()?;
        if self.heard.elapsed() > SILENCE {
            return Err(Error::unavailable(format!(
                "{} was silent for 5 minutes",
                self.name
            )));
        }
        match self.output.recv_timeout(TICK) {
            Ok(Output::Out(bytes)) => {
                self.is_at_end = bytes.is_empty();
                self.unread = Cursor::new(bytes);
            }
            Ok(Output::Err(bytes)) => self.hear(&bytes)?,
            Err(error) => return Ok(error == RecvTimeoutError::Timeout),
        }
        self.heard = Instant::now();
        Ok(true)
    }

    fn hear(&mut self, bytes: &[u8]) -> Result<(), Error> {
        for &byte in bytes {
            if !matches!(byte, b'\r' | b'\n') {
                self.line
                    .extend((self.line.len() < KEPT_OF_STDERR).then_some(byte));
                continue;
            }
            let line = String::from_utf8_lossy(&std::mem::take(&mut self.line)).into_owned();
            self.listener.map(|it| it(&line)).transpose()?;
            // Meters would crowd out the reason for a failure.
            let is_meter = line.contains("% (") || line.contains(" objects: ");
            if !is_meter && !line.is_empty() && self.said.len() < KEPT_OF_STDERR {
                self.said.extend([line.as_str(), "\n"]);
            }
        }
        Ok(())
    }
}

impl Read for Process<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.unread.read(buffer)?;
            if count > 0
                || buffer.is_empty()
                || self.is_at_end
                || !self.receive().map_err(io::Error::other)?
            {
                return Ok(count);
            }
        }
    }
}

impl Drop for Process<'_> {
    fn drop(&mut self) {
        let _already_ended = self.child.kill();
        let _status = self.child.wait();
    }
}

/// Sends what comes out of a pipe, and then an empty piece.
fn pump(
    pipe: Option<impl Read + Send + 'static>,
    wrap: fn(Vec<u8>) -> Output,
    to: SyncSender<Output>,
) -> io::Result<()> {
    let mut pipe = pipe.ok_or(io::ErrorKind::BrokenPipe)?;
    let work = move || {
        let mut buffer = vec![0; 64 << 10];
        loop {
            let count = match pipe.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => read.unwrap_or(0),
            };
            if to.send(wrap(buffer[..count].to_vec())).is_err() || count == 0 {
                return;
            }
        }
    };
    thread::Builder::new().spawn(work).map(drop)
}
