//! The writer of log lines.

use std::{
    io::{self, Write},
    sync::atomic::{AtomicUsize, Ordering},
};

use serde_json::json;

use super::{buffer::Stream, drain::STALL_LIMIT, streams};

/// How much may wait for a reader that has stopped. An operator runs for months, and must not fill its memory.
const MAX_BACKLOG: usize = 8 << 20;

static DROPPED: AtomicUsize = AtomicUsize::new(0);

/// Queues a log line for stderr, and never blocks. Each write must be a whole line.
pub struct LogWriter;

impl Write for LogWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let queue = streams::queue(Stream::Err);
        if queue.backlog(Stream::Err) > MAX_BACKLOG && queue.stalled_for() >= STALL_LIMIT {
            DROPPED.fetch_add(1, Ordering::Relaxed);
            return Ok(line.len());
        }
        // This goes past `tracing`, whose filter could hide it.
        if let count @ 1.. = DROPPED.swap(0, Ordering::Relaxed) {
            let notice = json!({
                "timestamp": jiff::Timestamp::now().to_string(),
                "level": "WARN",
                "message": "log lines were dropped, as stderr was not read",
                "count": count,
            });
            queue.push(Stream::Err, format!("{notice}\n").as_bytes());
        }
        queue.push(Stream::Err, line);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
