//! Waits, at the end of a command, for its readers to take the rest of the output.

use std::{
    io::{self, IsTerminal},
    thread,
    time::{Duration, Instant},
};

use windlass_deploy::{Failure, Stopper};

use super::{TICK, buffer::Stream, queue::Queue, streams};

/// The time that readers get after a signal, or after the command's time is up.
const GRACE: Duration = Duration::from_secs(3);
/// A reader of stderr that takes nothing for this long is not slow, but has stopped.
pub const STALL_LIMIT: Duration = Duration::from_secs(10);

/// Waits until the output is written. It fails if a stop has left a part of stdout unwritten.
pub fn drain(stopper: Option<&Stopper>) -> Result<(), Failure> {
    // A terminal or a pager is paused by a person, who will want the rest.
    let may_give_up = !io::stderr().is_terminal() && !streams::are_one_file();
    let patience = may_give_up.then_some(STALL_LIMIT);
    let mut stop: Option<(Failure, Instant)> = None;
    loop {
        let has_results = streams::queue(Stream::Out).flush(Stream::Out, TICK);
        if has_results && is_done_with_stderr(streams::queue(Stream::Err), patience) {
            return Ok(());
        }
        stop = stop.or_else(|| {
            let failure = stopper?.check("waiting for stdout to be read").err()?;
            Some((failure, Instant::now()))
        });
        match stop.take_if(|(_, since)| since.elapsed() >= GRACE) {
            Some(_) if has_results => return Ok(()),
            Some((failure, _)) => {
                streams::send(Stream::Err, format!("error: {failure}\n").as_bytes());
                streams::queue(Stream::Err).flush(Stream::Err, Duration::from_secs(1));
                return Err(failure);
            }
            None => {}
        }
    }
}

/// Whether stderr is written within a moment, or its reader has taken nothing for `patience`.
fn is_done_with_stderr(queue: &Queue, patience: Option<Duration>) -> bool {
    patience.is_some_and(|it| queue.stalled_for() >= it) || queue.flush(Stream::Err, TICK)
}

/// A guard for the main thread. If that panics, the log gets a moment to be written, as it says why.
pub struct FlushOnPanic;

impl Drop for FlushOnPanic {
    fn drop(&mut self) {
        if thread::panicking() {
            streams::queue(Stream::Err).flush(Stream::Err, GRACE);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_reader_that_has_stopped_is_given_up_only_after_the_limit() {
        let (sender, reader) = mpsc::sync_channel(0);
        // The reader takes the first half of the write, and leaves it blocked on the second.
        let queue = Queue::start(move |_, _| (0..2).for_each(|half| sender.send(half).unwrap()));
        queue.push(Stream::Err, b"line");
        reader.recv().unwrap();
        assert!(!is_done_with_stderr(&queue, None));
        assert!(!is_done_with_stderr(&queue, Some(Duration::MAX)));
        assert!(is_done_with_stderr(&queue, Some(TICK)));
        reader.recv().unwrap();
    }
}
