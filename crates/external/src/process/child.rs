//! A running program, and the reading of its output.

use std::{
    io,
    process::{ExitStatus, Output},
};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

/// The most that one read returns.
const CHUNK: usize = 64 << 10;

/// An output of the program. It is `None` once it is closed, or if it is redirected.
type Pipe = Option<Box<dyn AsyncRead + Send + Unpin>>;

/// Something that a running program did.
pub enum Event {
    /// It wrote these bytes to stdout. They are empty once, when stdout is closed.
    Stdout(Vec<u8>),
    /// The same for stderr.
    Stderr(Vec<u8>),
    /// It exited. More output may follow, and a process that it started may keep a pipe open.
    Exited(ExitStatus),
}

/// A running program. Dropping it kills the program, unless that was detached.
pub struct Child {
    pub(super) process: tokio::process::Child,
    stdout: Pipe,
    stderr: Pipe,
    has_exited: bool,
}

impl Child {
    pub(super) fn new(
        mut process: tokio::process::Child,
        input: Option<Vec<u8>>,
        limit: u64,
    ) -> Self {
        if let Some((mut stdin, input)) = process.stdin.take().zip(input) {
            // If the program stops reading, its exit status says why.
            tokio::spawn(async move { stdin.write_all(&input).await.ok() });
        }
        Self {
            stdout: (process.stdout.take()).map(|it| Box::new(it.take(limit)) as _),
            stderr: (process.stderr.take()).map(|it| Box::new(it.take(limit)) as _),
            process,
            has_exited: false,
        }
    }

    /// The next event, or `None` once the program has exited and both pipes are closed. It is cancel safe.
    pub async fn next_event(&mut self) -> io::Result<Option<Event>> {
        Ok(tokio::select! {
            Some(bytes) = read(&mut self.stdout) => Some(Event::Stdout(bytes?)),
            Some(bytes) = read(&mut self.stderr) => Some(Event::Stderr(bytes?)),
            status = self.process.wait(), if !self.has_exited => {
                self.has_exited = true;
                Some(Event::Exited(status?))
            }
            else => None,
        })
    }

    /// Kills the program unless it has exited, and waits until it is gone.
    pub async fn kill(&mut self) {
        let _already_ended = self.process.kill().await;
    }

    pub(super) async fn output(mut self) -> io::Result<Output> {
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        while let Some(event) = self.next_event().await? {
            match event {
                Event::Stdout(bytes) => stdout.extend(bytes),
                Event::Stderr(bytes) => stderr.extend(bytes),
                Event::Exited(_) => {}
            }
        }
        Ok(Output {
            status: self.process.wait().await?,
            stdout,
            stderr,
        })
    }
}

/// Reads the next bytes. It closes the pipe at the end, so that a program that writes past the limit cannot block.
async fn read(pipe: &mut Pipe) -> Option<io::Result<Vec<u8>>> {
    let reader = pipe.as_mut()?;
    let mut bytes = Vec::with_capacity(CHUNK);
    let outcome = reader.read_buf(&mut bytes).await;
    if bytes.is_empty() {
        *pipe = None;
    }
    Some(outcome.map(|_| bytes))
}
