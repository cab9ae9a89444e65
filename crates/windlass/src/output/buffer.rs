//! The buffer for stdout and stderr, and the colours of labels.

use console::Style;

use super::{safe, streams};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stream {
    Out,
    Err,
}

/// Text that has yet to be written to stdout and stderr, in order.
#[derive(Default)]
pub struct Buffer {
    pub(super) chunks: Vec<(Stream, String)>,
}

impl Buffer {
    /// A line of a result.
    pub fn result(&mut self, line: &str) {
        self.raw(Stream::Out, &format!("{}\n", safe::line(line)));
    }

    /// A line of progress.
    pub fn progress(&mut self, line: &str) {
        self.raw(Stream::Err, &format!("{}\n", safe::line(line)));
    }

    /// A line of progress behind a label such as `error:`, which may be painted.
    pub fn labelled(&mut self, label: &str, line: &str) {
        self.raw(Stream::Err, &format!("{label} {}\n", safe::line(line)));
    }

    /// Text that is known to be safe.
    pub fn raw(&mut self, stream: Stream, text: &str) {
        match self.chunks.last_mut() {
            Some((last, chunk)) if *last == stream => chunk.push_str(text),
            _ => self.chunks.push((stream, text.to_owned())),
        }
    }

    /// Passes the text on to the streams' queues.
    pub fn flush(&mut self) {
        for (stream, text) in self.chunks.drain(..) {
            streams::send(stream, text.as_bytes());
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Palette {
    pub colors: bool,
}

impl Palette {
    pub fn paint(self, style: Style, text: &str) -> String {
        let style = style.force_styling(self.colors);
        style.apply_to(text).to_string()
    }

    pub fn error(self) -> String {
        self.paint(Style::new().red().bold(), "error:")
    }

    pub fn warning(self) -> String {
        self.paint(Style::new().yellow().bold(), "warning:")
    }
}
