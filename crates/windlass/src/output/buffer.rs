//! The buffer for stdout and stderr, and the colours of labels.

use std::io::{self, Write};

use console::Style;

use super::safe;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stream {
    Out,
    Err,
}

/// Text that has yet to be written to stdout and stderr, in order.
#[derive(Default)]
pub struct Buffer {
    pub(super) chunks: Vec<(Stream, String)>,
    /// Why stdout takes no more.
    closed: Option<io::ErrorKind>,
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

    /// Nobody reading is no reason to abandon a run half way, so this never fails.
    pub fn flush(&mut self) {
        for (stream, text) in std::mem::take(&mut self.chunks) {
            match stream {
                Stream::Err => drop(write(io::stderr().lock(), &text)),
                Stream::Out if self.closed.is_some() => {}
                Stream::Out => {
                    if let Err(error) = write(io::stdout().lock(), &text) {
                        self.close(&error);
                    }
                }
            }
        }
    }

    /// Whether stdout took all that its reader wanted.
    pub fn is_intact(&self) -> bool {
        matches!(self.closed, None | Some(io::ErrorKind::BrokenPipe))
    }

    fn close(&mut self, error: &io::Error) {
        self.closed = Some(error.kind());
        if !self.is_intact() {
            let line = format!("error: cannot write to stdout: {error}\n");
            let _ = write(io::stderr().lock(), &line);
        }
    }
}

fn write(mut stream: impl Write, text: &str) -> io::Result<()> {
    stream.write_all(text.as_bytes())?;
    stream.flush()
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
