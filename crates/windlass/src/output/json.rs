//! One JSON event a line on stdout. What only a person needs goes to stderr.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;
use windlass_component::event::Event;
use windlass_deploy::{Destination, Failure};

use super::{
    Format, Message, Printer,
    page::{Page, Palette, Stream},
    plan, safe,
    text::print_failure,
};

pub struct Json {
    began: Timestamp,
    format: Format,
    destination: Option<Destination>,
}

/// An event that opens a run or a plan, and so names the cluster.
#[derive(Serialize)]
struct Opening<'a, T> {
    #[serde(flatten)]
    fields: T,
    #[serde(flatten)]
    destination: Option<&'a Destination>,
}

#[derive(Serialize)]
struct Line<'a, T> {
    /// A run's events have their own tag.
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<&'a str>,
    #[serde(flatten)]
    fields: &'a T,
    time: &'a str,
}

impl Printer for Json {
    fn print(&mut self, message: Message, now: Duration, page: &mut Page) {
        let time = format!("{:.6}", self.began.checked_add(now).unwrap_or(self.began));
        let has_events = self.format == Format::JsonEvents;
        match message {
            Message::Destination(destination) => self.destination = Some(destination),
            Message::Run(event @ (Event::Plan(_) | Event::Started { .. })) => {
                emit(None, &[self.opening(event)], &time, page)
            }
            Message::Answer(answer) if answer.event == "preview" => {
                let records = Vec::from_iter(answer.records.iter().map(|it| self.opening(it)));
                emit(Some(answer.event), &records, &time, page)
            }
            Message::Run(event) => emit(None, &[event], &time, page),
            Message::Note(note) => page.progress(&note),
            Message::Doubt(doubt) if has_events => emit(Some("warning"), &[doubt], &time, page),
            Message::Doubt(doubt) => page.labelled("warning:", &doubt.to_string()),
            Message::Question(plan) => {
                plan::print(&plan, page);
                plan::ask(&plan, self.destination.as_ref(), page);
            }
            Message::TerraformQuestion(plan) => plan::ask_terraform(&plan, page),
            Message::Aside(aside) if !has_events => {
                aside.lines.iter().for_each(|line| page.progress(line))
            }
            Message::Answer(answer) | Message::Aside(answer) | Message::Closing(answer) => {
                emit(Some(answer.event), &answer.records, &time, page)
            }
            Message::Document(text) => page.raw(Stream::Out, &text),
            Message::Why(why) => emit(Some("why"), &[why], &time, page),
            Message::Connected | Message::Next(_) => {}
            Message::Finished(outcome) if has_events => finish(&outcome, &time, page),
            Message::Finished(Ok(())) => {}
            Message::Finished(Err(failure)) => {
                // Whatever reads the documents is not going to show an event.
                print_failure(&failure, Palette::default(), page);
                finish(&Err(failure), &time, page);
            }
        }
    }
}

impl Json {
    pub fn new(began: Timestamp, format: Format) -> Self {
        Self {
            began,
            format,
            destination: None,
        }
    }

    fn opening<T>(&self, fields: T) -> Opening<'_, T> {
        Opening {
            fields,
            destination: self.destination.as_ref(),
        }
    }
}

fn finish(outcome: &Result<(), Failure>, time: &str, page: &mut Page) {
    if let Err(failure) = outcome {
        let other = json!({"message": failure.to_string()});
        match failure {
            Failure::Files(mistakes) => emit(Some("error"), mistakes, time, page),
            _ => emit(Some("error"), &[other], time, page),
        }
    }
    let finished = json!({"ok": outcome.is_ok()});
    emit(Some("finished"), &[finished], time, page);
}

fn emit(event: Option<&str>, records: &[impl Serialize], time: &str, page: &mut Page) {
    for fields in records {
        let line = Line {
            event,
            fields,
            time,
        };
        page.raw(Stream::Out, &safe::json(&line));
    }
}
