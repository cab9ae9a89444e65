//! All that the live and the plain printer have in common: everything but the components' progress.

use std::time::Duration;

use console::Style;
use windlass_component::event::{Action, Direction, Event, Leg, ObjectRef, State};
use windlass_deploy::{Destination, Failure};

use super::{
    Message, Printer,
    board::{Board, Row, action_name, clock},
    page::{Page, Palette, Stream},
    plan, screen,
};
use crate::suggest::Suggestion;

/// How many of a component's unusual writes get a line of their own.
const NAMED_WRITES: usize = 5;

/// Shows how the components are doing.
pub trait Progress: Send {
    /// The row at `place` has changed, and was in the state `before`.
    fn changed(&mut self, _: &Board, _place: usize, _before: State, _now: Duration, _: &mut Page) {}

    /// Another line is about to be printed.
    fn make_room(&mut self, _: &mut Page) {}

    /// A terminal may have echoed `^C`.
    fn interrupted(&mut self, _: &mut Page) {}

    fn tick(&mut self, board: &Board, now: Duration, page: &mut Page);

    /// The run is over. By the end of this, each failure has been printed in full.
    fn finish(&mut self, board: &Board, now: Duration, page: &mut Page);
}

pub struct Text<P> {
    progress: P,
    palette: Palette,
    board: Board,
    destination: Option<Destination>,
    /// It has not been printed yet.
    owes_destination: bool,
    /// The name of a blueprint of which there is nothing to take down.
    absent: Option<String>,
    kept: Vec<String>,
    critical_path: Option<String>,
    explanations: String,
    closing: Vec<String>,
    next: Vec<Suggestion>,
}

impl<P: Progress> Printer for Text<P> {
    fn print(&mut self, message: Message, now: Duration, page: &mut Page) {
        if !matches!(message, Message::Run(_)) {
            self.progress.make_room(page);
        }
        if !matches!(message, Message::Destination(_) | Message::Finished(Err(_))) {
            self.name_destination(page);
        }
        match message {
            Message::Run(event) => self.event(event, now, page),
            Message::Destination(new) => {
                self.owes_destination |= self.destination.as_ref() != Some(&new);
                self.destination = Some(new);
            }
            Message::Connected => {}
            Message::Note(note) => page.progress(&note),
            Message::Doubt(doubt) => page.labelled(&self.palette.warning(), &doubt.to_string()),
            Message::Question(plan) => plan::ask(&plan, self.destination.as_ref(), page),
            Message::TerraformQuestion(plan) => plan::ask_terraform(&plan, page),
            Message::Answer(answer) => answer.lines.iter().for_each(|line| page.result(line)),
            Message::Aside(aside) => aside.lines.iter().for_each(|line| page.progress(line)),
            Message::Closing(answer) => self.closing.extend(answer.lines),
            Message::Document(text) => page.raw(Stream::Out, &text),
            Message::Why(why) => {
                self.explanations += &format!("\n{}", why.text(screen::of_progress()))
            }
            Message::Next(next) => self.next = next,
            Message::Finished(outcome) => self.finish(&outcome, now, page),
        }
    }

    fn tick(&mut self, now: Duration, page: &mut Page) {
        self.progress.tick(&self.board, now, page);
    }
}

impl<P: Progress> Text<P> {
    pub fn new(progress: P, palette: Palette) -> Self {
        Self {
            progress,
            palette,
            board: Board::default(),
            destination: None,
            owes_destination: false,
            absent: None,
            kept: Vec::new(),
            critical_path: None,
            explanations: String::new(),
            closing: Vec::new(),
            next: Vec::new(),
        }
    }

    fn name_destination(&mut self, page: &mut Page) {
        if std::mem::take(&mut self.owes_destination)
            && let Some(destination) = &self.destination
        {
            page.progress(&format!("Using the {destination}"));
        }
    }

    fn event(&mut self, event: Event, now: Duration, page: &mut Page) {
        match event {
            Event::LeaseHeld { holder } => {
                self.progress.make_room(page);
                page.progress(&format!("Waiting for the Lease, which {holder} holds"));
            }
            Event::Plan(plan) => {
                self.progress.make_room(page);
                plan::print(&plan, page);
                self.absent = plan.components.is_empty().then_some(plan.blueprint);
            }
            Event::Started {
                blueprint,
                direction,
                components,
            } => self.board.start(blueprint, direction, &components),
            Event::Component {
                component,
                state,
                message,
            } => {
                let place = self.board.place(&component);
                let before = self.board.rows[place].state;
                self.board.rows[place].update(state, message, now);
                self.progress.changed(&self.board, place, before, now, page);
            }
            Event::Object {
                component,
                action,
                object,
                cause,
            } => self.wrote(&component, action, &object, cause, page),
            Event::CriticalPath {
                components,
                seconds,
            } => self.critical_path = Some(critical_path(&components, seconds)),
            Event::Kept(remark) => self.kept.push(plan::remark(&remark)),
            Event::Warning { message } => {
                self.progress.make_room(page);
                page.labelled(&self.palette.warning(), &message);
            }
        }
    }

    /// Counts a write, and names the object if the user might not expect it.
    fn wrote(
        &mut self,
        component: &str,
        action: Action,
        object: &ObjectRef,
        cause: Option<String>,
        page: &mut Page,
    ) {
        let is_routine = match action {
            Action::Created | Action::Updated => true,
            Action::Deleted => matches!(self.board.run, Some((_, Direction::Down))),
            Action::Adopted | Action::Repaired | Action::Rolled | Action::HandedOver => false,
        };
        self.board.writes.add(action);
        let place = self.board.place(component);
        let row = &mut self.board.rows[place];
        row.writes.add(action);
        if !is_routine && row.named < NAMED_WRITES {
            row.named += 1;
            self.progress.make_room(page);
            let action = action_name(action);
            let cause = cause.map_or(String::new(), |cause| format!(" ({cause})"));
            page.progress(&format!("{component}: {action} {}{cause}", object.0));
        }
    }

    fn finish(&mut self, outcome: &Result<(), Failure>, now: Duration, page: &mut Page) {
        if matches!(outcome, Err(Failure::Interrupted)) {
            self.progress.interrupted(page);
        }
        self.progress.finish(&self.board, now, page);
        if outcome.is_ok()
            && let Some(result) = self.result(now)
        {
            page.result(&result);
            self.critical_path.iter().for_each(|line| page.result(line));
        }
        self.list_kept(page);
        self.closing.iter().for_each(|line| page.result(line));
        if !self.explanations.is_empty() {
            page.raw(Stream::Err, &format!("{}\n", self.explanations));
        }
        match outcome {
            Ok(()) => self.suggest(page),
            Err(failure) => print_failure(failure, self.palette, page),
        }
    }

    fn result(&self, now: Duration) -> Option<String> {
        if let Some(name) = &self.absent {
            return Some(match self.closing.is_empty() {
                true => format!("{name} has nothing to take down"),
                false => format!("{name} has nothing to take down in the cluster"),
            });
        }
        let (name, direction) = self.board.run.as_ref()?;
        let direction = match direction {
            Direction::Up => "up",
            Direction::Down => "down",
        };
        let (time, tally) = (clock(now), self.board.tally());
        let writes = match &self.board.writes {
            none if none.is_empty() => "unchanged".to_owned(),
            writes => writes.to_string(),
        };
        Some(format!(
            "{name} is {direction} after {time} (components: {tally}; objects: {writes})"
        ))
    }

    fn list_kept(&self, page: &mut Page) {
        let is_down = matches!(self.board.run, Some((_, Direction::Down)));
        let components = self.board.in_state(State::Kept).filter(|_| is_down);
        let line = |row: &Row| format!("Component {}: {}", row.name, row.message);
        let mut kept: Vec<_> = components.map(line).collect();
        kept.extend_from_slice(&self.kept);
        if !kept.is_empty() {
            page.result("Kept:");
        }
        for line in kept {
            page.result(&format!("  {line}"));
        }
    }

    fn suggest(&self, page: &mut Page) {
        if !self.next.is_empty() {
            page.raw(Stream::Err, "\nTry next:\n");
        }
        // Each command has a line to itself, so that it is easy to copy.
        for (purpose, command) in &self.next {
            let purpose = self.palette.paint(Style::new().dim(), purpose);
            page.raw(Stream::Err, &format!("  {purpose}:\n"));
            page.progress(&format!("    {command}"));
        }
    }
}

/// Of a long one, the slowest legs are named.
fn critical_path(legs: &[Leg], seconds: f64) -> String {
    const NAMED: usize = 8;
    let time = |seconds| clock(Duration::try_from_secs_f64(seconds).unwrap_or_default());
    let mut slowest = Vec::from_iter(0..legs.len());
    slowest.sort_by(|a, b| legs[*b].seconds.total_cmp(&legs[*a].seconds));
    slowest.truncate(NAMED);
    let spell = |(at, leg): (usize, &Leg)| match slowest.contains(&at) {
        true => format!("{} {}", leg.component, time(leg.seconds)),
        false => "…".to_owned(),
    };
    let mut parts = Vec::from_iter(legs.iter().enumerate().map(spell));
    parts.dedup();
    format!("Critical path ({}): {}", time(seconds), parts.join(" → "))
}

pub fn print_failure(failure: &Failure, palette: Palette, page: &mut Page) {
    let label = palette.error();
    match failure {
        Failure::Files(mistakes) => {
            for mistake in mistakes.iter() {
                page.labelled(&label, &mistake.to_string());
            }
        }
        Failure::Sandbox(_) | Failure::Lines(_) | Failure::NoConsent(_) => {
            let text = failure.to_string();
            let mut lines = text.lines();
            page.labelled(&label, lines.next().unwrap_or_default());
            lines.for_each(|line| page.labelled("  |", line));
        }
        other => page.labelled(&label, &other.to_string()),
    }
}
