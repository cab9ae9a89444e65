//! One stream of messages, and its three printers: live lines, plain lines and JSON.
//!
//! They run on a thread of their own, so that a slow reader cannot hold up a Lease's renewal.

mod buffer;
mod forwarder;
mod json;
mod live;
mod message;
mod plain;
mod plan;
pub mod screen;
mod table;
#[cfg(test)]
mod tests;
mod text;

use std::{
    env,
    io::{self, IsTerminal},
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use serde::Serialize;
use windlass_component::event::Event;
pub use windlass_explain::{safe, words::state_name};

use self::{
    buffer::{Buffer, Palette},
    json::Json,
    live::Live,
    plain::Plain,
    text::Text,
};
pub use self::{
    forwarder::EventForwarder,
    message::{Message, Printable},
};

/// How often time passes for a printer that gets no message.
const TICK: Duration = Duration::from_millis(100);
/// How many messages may come between two writes.
const BATCH: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    JsonEvents,
    /// Events would be taken for documents, so only a failure gives any.
    JsonDocuments,
}

/// Turns messages into text. `now` is the time since the command began.
trait Printer: Send {
    fn print(&mut self, message: Message, now: Duration, buffer: &mut Buffer);

    /// Called after each batch of messages, and at least every [`TICK`].
    fn tick(&mut self, _now: Duration, _page: &mut Buffer) {}
}

/// The sending end of the printer's queue. It takes messages from any thread, and never blocks.
#[derive(Clone)]
pub struct Output {
    sender: Sender<(Message, Duration)>,
    began: Instant,
}

impl Output {
    pub fn send(&self, message: Message) {
        // After `Finished` nobody listens.
        let _ = self.sender.send((message, self.began.elapsed()));
    }

    pub fn note(&self, text: &str) {
        self.send(Message::Note(text.to_owned()));
    }

    /// Sends a result: `lines` as text, or in JSON an `event` for each record.
    pub fn result(&self, lines: Vec<String>, event: &'static str, records: &[impl Serialize]) {
        self.send(Message::Result(Printable::new(lines, event, records)));
    }

    pub fn warn(&self, message: String) {
        self.send(Message::Run(Event::Warning { message }));
    }
}

/// Starts the thread that prints. It ends with [`Message::Finished`], and says whether the results could be written.
pub fn start(format: Format, is_logging: bool) -> (Output, JoinHandle<bool>) {
    let (sender, messages) = mpsc::channel();
    let began = Instant::now();
    let printer = choose(format, is_logging);
    let thread = thread::spawn(move || print_all(printer, &messages, began));
    (Output { sender, began }, thread)
}

fn choose(format: Format, is_logging: bool) -> Box<dyn Printer> {
    if format != Format::Text {
        return Box::new(Json::new(jiff::Timestamp::now(), format));
    }
    let is_capable = io::stderr().is_terminal() && env::var_os("TERM") != Some("dumb".into());
    let palette = Palette {
        colors: is_capable && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
    };
    // Log lines would land among the live ones.
    if is_capable && !is_logging {
        let size = || console::Term::stderr().size();
        Box::new(Text::new(Live::new(palette, size), palette))
    } else {
        Box::new(Text::new(Plain::default(), palette))
    }
}

fn print_all(
    mut printer: Box<dyn Printer>,
    messages: &Receiver<(Message, Duration)>,
    began: Instant,
) -> bool {
    let mut buffer = Buffer::default();
    loop {
        let first = match messages.recv_timeout(TICK) {
            Err(RecvTimeoutError::Disconnected) => return buffer.is_intact(),
            received => received.ok(),
        };
        for (message, now) in first.into_iter().chain(messages.try_iter().take(BATCH)) {
            let is_last = matches!(message, Message::Finished(_));
            printer.print(message, now, &mut buffer);
            if is_last {
                buffer.flush();
                return buffer.is_intact();
            }
        }
        printer.tick(began.elapsed(), &mut buffer);
        buffer.flush();
    }
}
