//! The process's stdout and stderr. All that is printed or logged passes through their queues.

use std::{
    io::{self, ErrorKind},
    os::fd::{AsFd, BorrowedFd},
    sync::{Arc, LazyLock, OnceLock},
    thread,
    time::Duration,
};

use rustix::{fs::fstat, io::Errno};

use super::{buffer::Stream, queue::Queue};

/// The pause before a full stream is tried again, if the parent process has made it non-blocking.
const RETRY: Duration = Duration::from_millis(5);

/// The queues, by stream. If both streams are one file, they share a queue, which keeps their lines in order.
static QUEUES: LazyLock<[Arc<Queue>; 2]> = LazyLock::new(|| {
    let first = Queue::start(write);
    match are_one_file() {
        true => [first.clone(), first],
        false => [first, Queue::start(write)],
    }
});

/// Why stdout takes no more.
static CLOSED: OnceLock<ErrorKind> = OnceLock::new();

pub fn queue(stream: Stream) -> &'static Queue {
    &QUEUES[stream as usize]
}

/// Queues output. It never blocks.
pub fn send(stream: Stream, bytes: &[u8]) {
    queue(stream).push(stream, bytes);
}

/// Whether stdout took all that its reader wanted.
pub fn is_intact() -> bool {
    CLOSED.get().is_none_or(|it| *it == ErrorKind::BrokenPipe)
}

/// Whether both streams have one reader, as on a terminal or with `2>&1`.
pub fn are_one_file() -> bool {
    match (fstat(io::stdout()), fstat(io::stderr())) {
        (Ok(out), Ok(err)) => (out.st_dev, out.st_ino) == (err.st_dev, err.st_ino),
        _ => false,
    }
}

/// Nobody reading is no reason to abandon a run half way, so this never fails.
fn write(stream: Stream, bytes: &[u8]) {
    match stream {
        Stream::Err => drop(write_all(io::stderr().as_fd(), bytes)),
        Stream::Out if CLOSED.get().is_some() => {}
        Stream::Out => {
            if let Err(error) = write_all(io::stdout().as_fd(), bytes) {
                close_stdout(&error);
            }
        }
    }
}

fn close_stdout(error: &io::Error) {
    CLOSED.get_or_init(|| error.kind());
    if !is_intact() {
        let line = format!("error: cannot write to stdout: {error}\n");
        send(Stream::Err, line.as_bytes());
    }
}

/// Writes past the standard library's locks, so that a write that blocks holds up no other thread.
fn write_all(file: BorrowedFd<'_>, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(file, bytes) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => thread::sleep(RETRY),
            Err(errno) => return Err(errno.into()),
        }
    }
    Ok(())
}
