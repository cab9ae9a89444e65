//! Decides one pass over a run: the status that it has now, and the nodes to signal.

use jiff::Timestamp;

use super::{
    schedule::{NextStep, Scheduler},
    summarize,
    track::{Progress, progress},
};
use crate::{
    api::{Command, CommandStatus, Phase, PlanStatus, Run, State, TargetState, TargetStatus},
    machine::{Fleet, Machine},
    options::{Options, after},
    signal::Signal,
};

const EDITED: &str =
    "an edit of the spec is pending until this run has ended; deleting the Plan ends it";

/// The result of asking the controllers' API servers whether they are ready.
#[derive(Clone, Debug, PartialEq)]
pub enum Probe {
    Unknown,
    Passed,
    Failed(String),
}

/// All that one decision about a run depends on.
pub struct Inputs<'a> {
    pub run: &'a Run,
    pub status: &'a PlanStatus,
    pub fleet: &'a Fleet,
    pub options: &'a Options,
    /// What the health gates wait for, and what is wrong with the options.
    pub blockers: Vec<String>,
    pub probe: Probe,
    pub is_edited: bool,
    pub is_deleted: bool,
    pub now: Timestamp,
}

/// The writes that one pass is to make, and when the next is due.
#[derive(Debug)]
pub struct Decision {
    /// To be stored before any signal is sent.
    pub status: PlanStatus,
    pub signals: Vec<(Machine, Signal)>,
    /// Nothing but the controllers' answers stands before the next node.
    pub needs_probe: bool,
    pub wake_at: Option<Timestamp>,
}

pub fn decide(inputs: &Inputs<'_>) -> Decision {
    let mut decision = Decision {
        status: inputs.status.clone(),
        signals: Vec::new(),
        needs_probe: false,
        wake_at: None,
    };
    let mut state = State::Completed;
    for at in 0..inputs.status.commands.len() {
        let mut status = decision.status.commands[at].clone();
        if status.state != State::Completed {
            match inputs
                .run
                .spec
                .commands
                .get(at)
                .filter(|_| matches_spec(inputs))
            {
                Some(command) => CommandPass {
                    inputs,
                    command,
                    before: &inputs.status.commands[at],
                    status: &mut status,
                    decision: &mut decision,
                    failures: Vec::new(),
                    waits: Vec::new(),
                }
                .run(),
                None if inputs.status.state.is_final() => {}
                None => {
                    status.state = State::Warning;
                    status.description = "the spec was edited while k0s ran it".to_owned();
                }
            }
        }
        state = status.state;
        decision.status.commands[at] = status;
        if state != State::Completed {
            break;
        }
    }
    if !inputs.status.state.is_final() {
        decision.status.state = state;
    }
    decision
}

/// Whether the status can be about the run's spec. k0s keeps no copy of the spec that it began with.
fn matches_spec(inputs: &Inputs<'_>) -> bool {
    let (commands, statuses) = (&inputs.run.spec.commands, &inputs.status.commands);
    let is_about = |(command, status): (&Command, &CommandStatus)| {
        (Phase::ALL.iter()).all(|it| command.part(*it).is_some() || status.targets(*it).is_empty())
    };
    commands.len() == statuses.len() && commands.iter().zip(statuses).all(is_about)
}

/// The state of one pass over the active command.
struct CommandPass<'a> {
    inputs: &'a Inputs<'a>,
    command: &'a Command,
    status: &'a mut CommandStatus,
    decision: &'a mut Decision,
    before: &'a CommandStatus,
    failures: Vec<(State, String)>,
    waits: Vec<String>,
}

impl CommandPass<'_> {
    fn run(mut self) {
        Phase::ALL.into_iter().for_each(|phase| self.track(phase));
        let is_open = |it: &TargetStatus| it.state != TargetState::Completed;
        let open = (Phase::ALL.into_iter()).find(|it| self.status.targets(*it).iter().any(is_open));
        if self.inputs.status.state.is_final() || !self.failures.is_empty() {
            self.conclude();
        } else if let Some(phase) = open {
            self.advance(phase);
        } else {
            let has_none = |it| self.status.targets(it).is_empty();
            let is_empty = Phase::ALL.into_iter().all(has_none);
            self.status.state = State::Completed;
            self.status.description = if is_empty { "it selects no node" } else { "" }.to_owned();
        }
        self.stamp_changes();
    }

    fn track(&mut self, phase: Phase) {
        let Some((_, platforms)) = self.command.part(phase) else {
            return;
        };
        let (id, has_ended) = (self.status.id, self.inputs.status.state.is_final());
        for target in self.status.targets_mut(phase) {
            match target.state {
                TargetState::Sent => {}
                TargetState::Pending if !has_ended => {}
                TargetState::Pending | TargetState::Completed => continue,
                _ if has_ended => continue,
                _ => {
                    let why = format!("{} has failed", target.name);
                    self.failures.push((State::ApplyFailed, why));
                    continue;
                }
            }
            target.state = match progress(self.inputs, id, phase, platforms, target) {
                Progress::Unsignalled => TargetState::Pending,
                Progress::Done => TargetState::Completed,
                Progress::InFlight(description, due) => {
                    self.waits.push(description);
                    self.decision.wake(due);
                    TargetState::Sent
                }
                Progress::Failed(state, of_plan, why) => {
                    self.failures.push((of_plan, why));
                    state
                }
            };
        }
    }

    /// The first failure gives the state. Its reason stays, for the node's note may not.
    fn conclude(&mut self) {
        if !self.inputs.status.state.is_final() {
            self.status.description.clear();
            self.status.state = self.failures.first().map_or(State::ApplyFailed, |it| it.0);
        }
        let earlier = Some(self.status.description.clone()).filter(|it| !it.is_empty());
        let mut reasons = Vec::from_iter(earlier);
        reasons.extend(self.failures.drain(..).map(|it| it.1));
        self.status.description = summarize(reasons, "; ");
    }

    fn advance(&mut self, phase: Phase) {
        let inputs = self.inputs;
        let is_pending = |(_, _, it): (_, _, &TargetStatus)| it.state == TargetState::Pending;
        if let Some(limit) = inputs.options.deadline
            && inputs.status.targets().any(is_pending)
        {
            let deadline = after(inputs.run.started.0, limit.0);
            if deadline <= inputs.now {
                let waited_for = &self.before.description;
                let why = format!("the deadline of {limit} has passed; {waited_for}");
                let why = why.trim_end_matches("; ").to_owned();
                self.failures.push((State::ApplyFailed, why));
                return self.conclude();
            }
            self.decision.wake(deadline);
        }
        self.status.state = State::SchedulableWait;
        let scheduler = Scheduler {
            inputs,
            command: self.command,
            status: self.status,
            phase,
        };
        match scheduler.next() {
            NextStep::Full => {}
            NextStep::Wait(why, until) => {
                self.waits.push(why);
                until.into_iter().for_each(|it| self.decision.wake(it));
            }
            NextStep::Probe(failure) => {
                self.decision.needs_probe = true;
                if failure.is_none() {
                    self.status.state = State::Schedulable;
                }
                let asking = "asking the controllers whether they are ready";
                self.waits.push(failure.unwrap_or(asking.to_owned()));
            }
            NextStep::Signal(signals) => self.signal(phase, signals),
        }
        let mut description = summarize(std::mem::take(&mut self.waits), "; ");
        if inputs.is_edited {
            description = format!("{description}; {EDITED}");
        }
        self.status.description = description;
    }

    fn signal(&mut self, phase: Phase, signals: Vec<(Machine, Signal)>) {
        for target in self.status.targets_mut(phase) {
            if signals.iter().any(|(it, _)| it.name() == target.name) {
                target.state = TargetState::Sent;
                self.waits
                    .push(format!("{} has not answered yet", target.name));
            }
        }
        self.decision.signals = signals;
    }

    fn stamp_changes(&mut self) {
        for phase in Phase::ALL {
            let targets = self.status.targets_mut(phase).iter_mut();
            let pairs = targets.zip(self.before.targets(phase));
            for (target, _) in pairs.filter(|(now, before)| now.state != before.state) {
                *target = TargetStatus::new(&target.name, target.state, self.inputs.now);
            }
        }
    }
}

impl Decision {
    fn wake(&mut self, at: Timestamp) {
        self.wake_at = Some(self.wake_at.map_or(at, |it| it.min(at)));
    }
}
