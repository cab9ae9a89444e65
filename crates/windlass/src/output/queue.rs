//! A queue of output with a thread that writes it, so that no other thread waits for a reader.

use std::{
    collections::VecDeque,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};

use super::buffer::Stream;

/// The size of one write. With small writes, a slow reader can be told from one that has stopped.
const PIECE: usize = 4096;

/// The output that one file has yet to take, in order.
#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    pieces: VecDeque<(Stream, Vec<u8>)>,
    /// The bytes that are not written yet, by stream.
    unwritten: [usize; 2],
    /// When the write that is under way began.
    writing_since: Option<Instant>,
}

impl Queue {
    /// Starts the thread that passes each piece to `write`. It runs until the process ends.
    pub fn start(mut write: impl FnMut(Stream, &[u8]) + Send + 'static) -> Arc<Self> {
        let queue = Arc::new(Self::default());
        let own = queue.clone();
        thread::spawn(move || {
            loop {
                let (stream, piece) = own.take();
                write(stream, &piece);
                own.mark_written(stream, piece.len());
            }
        });
        queue
    }

    /// Adds output. It never blocks.
    pub fn push(&self, stream: Stream, bytes: &[u8]) {
        let mut state = self.state.lock();
        state.unwritten[stream as usize] += bytes.len();
        let pieces = bytes.chunks(PIECE).map(|it| (stream, it.to_vec()));
        state.pieces.extend(pieces);
        self.changed.notify_all();
    }

    /// How many bytes of a stream are not written yet.
    pub fn backlog(&self, stream: Stream) -> usize {
        self.state.lock().unwritten[stream as usize]
    }

    /// For how long the reader has taken nothing, although there is output for it.
    pub fn stalled_for(&self) -> Duration {
        let since = self.state.lock().writing_since;
        since.map_or(Duration::ZERO, |it| it.elapsed())
    }

    /// Waits at most `limit` for all of a stream to be written, and says whether it is.
    pub fn flush(&self, stream: Stream, limit: Duration) -> bool {
        let mut state = self.state.lock();
        let has_backlog = |it: &mut State| it.unwritten[stream as usize] > 0;
        self.changed.wait_while_for(&mut state, has_backlog, limit);
        state.unwritten[stream as usize] == 0
    }

    fn take(&self) -> (Stream, Vec<u8>) {
        let mut state = self.state.lock();
        loop {
            if let Some(piece) = state.pieces.pop_front() {
                state.writing_since = Some(Instant::now());
                return piece;
            }
            self.changed.wait(&mut state);
        }
    }

    fn mark_written(&self, stream: Stream, length: usize) {
        let mut state = self.state.lock();
        state.unwritten[stream as usize] -= length;
        state.writing_since = None;
        self.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_reader_that_is_late_holds_up_nothing_and_gets_everything_in_order() {
        let (sender, reader) = mpsc::sync_channel(0);
        let queue = Queue::start(move |stream, bytes| sender.send((stream, bytes.len())).unwrap());
        queue.push(Stream::Err, &[0; PIECE + 1]);
        queue.push(Stream::Out, &[0; 2]);
        assert_eq!(queue.backlog(Stream::Err), PIECE + 1);
        assert!(!queue.flush(Stream::Out, Duration::ZERO));

        let expected = [(Stream::Err, PIECE), (Stream::Err, 1), (Stream::Out, 2)];
        assert_eq!(Vec::from_iter(reader.iter().take(3)), expected);
        assert!(queue.flush(Stream::Out, Duration::from_secs(60)));
        assert_eq!(queue.stalled_for(), Duration::ZERO);
    }
}
