//! The state of each component of a run, built from the run's events.

use std::{collections::HashMap, fmt, time::Duration};

use windlass_component::event::{Action, Direction, State};
pub use windlass_explain::words::{plural, state_name};

/// The progress of a run, with a row for each component.
#[derive(Default)]
pub struct ProgressTable {
    /// The blueprint and the direction, once the run has started.
    pub run: Option<(String, Direction)>,
    /// In the order in which they are expected to finish.
    pub rows: Vec<Row>,
    pub writes: Writes,
    indices: HashMap<String, usize>,
}

pub struct Row {
    pub name: String,
    pub state: State,
    pub message: String,
    pub writes: Writes,
    /// How many of its writes have had a line of their own.
    pub named: usize,
    began: Option<Duration>,
    ended: Option<Duration>,
}

impl ProgressTable {
    pub fn start(&mut self, blueprint: String, direction: Direction, components: &[String]) {
        self.run = Some((blueprint, direction));
        for component in components {
            self.index(component);
        }
    }

    /// The row of a component, added if it is new.
    pub fn index(&mut self, name: &str) -> usize {
        if let Some(index) = self.indices.get(name) {
            return *index;
        }
        self.indices.insert(name.to_owned(), self.rows.len());
        self.rows.push(Row {
            name: name.to_owned(),
            state: State::Waiting,
            message: String::new(),
            writes: Writes::default(),
            named: 0,
            began: None,
            ended: None,
        });
        self.rows.len() - 1
    }

    pub fn in_state(&self, state: State) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(move |row| row.state == state)
    }

    /// Such as `3 ready, 1 failed`.
    pub fn tally(&self) -> String {
        use State::*;
        let states = [Ready, Gone, Kept, Working, Waiting, Failed, Blocked];
        counts(states.map(|state| (self.in_state(state).count(), state_name(state))))
    }
}

impl Row {
    pub fn update(&mut self, state: State, message: String, now: Duration) {
        if state == State::Working {
            self.began.get_or_insert(now);
            self.ended = None;
        } else if self.state == State::Working {
            self.ended = Some(now);
        }
        (self.state, self.message) = (state, message);
    }

    /// How long it has been, or was, at work.
    pub fn time(&self, now: Duration) -> Option<Duration> {
        Some(self.ended.unwrap_or(now).saturating_sub(self.began?))
    }

    /// What it waits for or why it failed; once it is done, what was written.
    pub fn detail(&self) -> String {
        match self.state {
            State::Ready | State::Gone if !self.writes.is_empty() => self.writes.to_string(),
            _ => self.message.clone(),
        }
    }
}

/// A count of writes for each kind of action.
#[derive(Default)]
pub struct Writes(Vec<(Action, usize)>);

impl Writes {
    pub fn add(&mut self, action: Action) {
        match self.0.iter_mut().find(|(known, _)| *known == action) {
            Some((_, count)) => *count += 1,
            None => self.0.push((action, 1)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Writes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = |&(action, count)| (count, action_name(action));
        f.write_str(&counts(self.0.iter().map(named)))
    }
}

fn counts(counts: impl IntoIterator<Item = (usize, &'static str)>) -> String {
    let some = counts.into_iter().filter(|(count, _)| *count > 0);
    let parts: Vec<_> = some.map(|(n, what)| format!("{n} {what}")).collect();
    parts.join(", ")
}

pub fn action_name(action: Action) -> &'static str {
    match action {
        Action::Created => "created",
        Action::Updated => "updated",
        Action::Adopted => "adopted",
        Action::Repaired => "repaired",
        Action::Rolled => "rolled",
        Action::HandedOver => "handed over",
        Action::Deleted => "deleted",
    }
}

/// Such as `0.4s`, `12.0s` or `3m07s`.
pub fn clock(time: Duration) -> String {
    match time.as_secs() {
        seconds @ 0..60 => format!("{seconds}.{}s", time.subsec_millis() / 100),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}
