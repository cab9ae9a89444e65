//! Prints the events of Terraform's components.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use windlass_component::event::Event as RunEvent;
use windlass_terraform::{Event, Observer, Outcome, Step};

use crate::{
    output::{Answer, Message, Output},
    session::Session,
};

#[derive(Serialize)]
struct News<'a> {
    component: &'a str,
    state: &'static str,
    message: &'a str,
}

/// The printer of one operation's events. It can hold them back, so that none lands on a question's line.
#[derive(Clone)]
pub struct Progress {
    pub output: Output,
    /// `Some` while it is paused.
    held: Arc<Mutex<Option<Vec<Event>>>>,
}

/// Prints the events that were held back, when it is dropped.
pub struct Pause<'a>(&'a Progress);

impl Progress {
    pub fn new(session: &Session) -> Self {
        Self {
            output: session.output.clone(),
            held: Arc::default(),
        }
    }

    /// One that prints here, stops with the session, and consents to nothing.
    pub fn observer(&self, session: &Session) -> Observer {
        let (output, stopped) = (self.output.clone(), session.stopper.stopped());
        let stop = async move {
            stopped.await;
            output.note("Waiting for Terraform to stop and save its state");
        };
        let progress = self.clone();
        let sink = move |event| match &mut *progress.held.lock() {
            Some(held) => held.push(event),
            None => report(event, &progress.output),
        };
        Observer::new(sink, stop)
    }

    pub fn pause(&self) -> Pause<'_> {
        self.held.lock().get_or_insert_default();
        Pause(self)
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        let held = self.0.held.lock().take();
        for event in held.into_iter().flatten() {
            report(event, &self.0.output);
        }
    }
}

pub fn warn(output: &Output, message: String) {
    output.send(Message::Run(RunEvent::Warning { message }));
}

fn report(event: Event, output: &Output) {
    let (id, state, message) = match event {
        Event::Started {
            step: Step::ReadState,
            ..
        } => return,
        Event::Started { id, step } => (id, "working", step.to_string()),
        Event::Progress { id, message } => (id, "working", message),
        Event::Warning { id, message } => {
            return warn(output, format!("terraform {id}: {message}"));
        }
        Event::Ended { id, outcome } => match outcome {
            Outcome::Applied => (id, "applied", String::new()),
            Outcome::Unchanged => (id, "unchanged", String::new()),
            Outcome::Planned => (id, "planned", String::new()),
            Outcome::Destroyed => (id, "destroyed", String::new()),
            Outcome::Empty => (id, "empty", String::new()),
            Outcome::Kept => (
                id,
                "kept",
                "it has destroy: false, or one that needs it has".to_owned(),
            ),
            Outcome::Failed => (id, "failed", String::new()),
            Outcome::Blocked { by } => (id, "blocked", format!("{by} has failed")),
            Outcome::Stopped => (id, "stopped", String::new()),
        },
    };
    let line = format!(
        "terraform {id} {state}{}{message}",
        if message.is_empty() { "" } else { ": " }
    );
    let news = News {
        component: &id,
        state,
        message: &message,
    };
    output.send(Message::Aside(Answer::new(
        vec![line],
        "terraform",
        &[news],
    )));
}
