//! Chooses the nodes of a phase that may start now.

use std::time::Duration;

use jiff::Timestamp;
use windlass_engine::conditions::whole_seconds;

use super::{Inputs, Probe, summarize};
use crate::{
    api::{Command, CommandStatus, Phase, TargetState},
    machine::{Machine, Role},
    options::after,
    signal::{DATA_ANNOTATION, Order, Signal},
};

/// What a phase does next: wait, probe the controllers, or signal nodes.
pub(super) enum NextStep {
    /// No further node may be in flight, or none is pending.
    Full,
    /// Something blocks the next node: the reason, and when that may end by itself.
    Wait(String, Option<Timestamp>),
    /// The controllers must be probed first. It holds the last failure, if any.
    Probe(Option<String>),
    Signal(Vec<(Machine, Signal)>),
}

/// A chooser of the next nodes, for one phase of one command.
pub(super) struct Scheduler<'a> {
    pub inputs: &'a Inputs<'a>,
    pub command: &'a Command,
    pub status: &'a CommandStatus,
    pub phase: Phase,
}

impl Scheduler<'_> {
    pub fn next(&self) -> NextStep {
        let in_flight = self.with(TargetState::Sent).count();
        let room = self.limit().saturating_sub(in_flight);
        let mut pending = Vec::from_iter(self.with(TargetState::Pending));
        // A pause is acknowledged at once.
        if pending.is_empty() || (room == 0 && !self.inputs.options.is_paused) {
            return NextStep::Full;
        }
        if let Some(wait) = self.blocker() {
            return wait;
        }
        let foreign_upgrades = Vec::from_iter(self.foreign_upgrades(&pending));
        let room = match foreign_upgrades
            .iter()
            .any(|it| it.role() == Role::Controller)
        {
            true => 0,
            false => room.saturating_sub(foreign_upgrades.len()),
        };
        pending.retain(|it| {
            foreign_upgrades
                .iter()
                .all(|foreign| foreign.name() != it.name())
        });
        if let Some(foreign) = foreign_upgrades
            .first()
            .filter(|_| room == 0 || pending.is_empty())
        {
            return self.wait_for(foreign);
        }
        pending.sort_by_key(|it| it.name());
        let (ready, unready): (Vec<_>, Vec<_>) =
            (pending.into_iter()).partition(|it| self.phase != Phase::Workers || it.is_ready());
        if ready.is_empty() {
            let names = unready.iter().map(|it| it.name().to_owned());
            let names = summarize(names.collect(), ", ");
            return NextStep::Wait(format!("waiting for {names} to be Ready"), None);
        }
        match &self.inputs.probe {
            Probe::Unknown if self.needs_controllers() => NextStep::Probe(None),
            Probe::Failed(why) if self.needs_controllers() => NextStep::Probe(Some(why.clone())),
            _ => {
                let signal = |it: &Machine| Some((it.clone(), self.signal(it)?));
                NextStep::Signal(ready.into_iter().take(room).filter_map(signal).collect())
            }
        }
    }

    fn limit(&self) -> usize {
        let target = self.command.part(self.phase).and_then(|(target, _)| target);
        let limit = target.filter(|_| self.phase != Phase::Controllers);
        limit.map_or(1, |it| it.limits.concurrent.try_into().unwrap_or(1).max(1))
    }

    fn with(&self, state: TargetState) -> impl Iterator<Item = &Machine> {
        let targets = self.status.targets(self.phase).iter();
        let targets = targets.filter(move |it| it.state == state);
        targets.filter_map(|it| self.inputs.fleet.get(self.phase.role(), &it.name))
    }

    /// What keeps any node from starting.
    fn blocker(&self) -> Option<NextStep> {
        let (inputs, options) = (self.inputs, self.inputs.options);
        let wait = |why: &str| Some(NextStep::Wait(why.to_owned(), None));
        if inputs.is_deleted {
            return wait("the Plan is being deleted");
        }
        if options.is_paused {
            return wait("paused by the annotation windlass.dev/pause");
        }
        if let Some(window) = options.window.as_ref().filter(|it| !it.is_open(inputs.now)) {
            let opening = window.next_opening(inputs.now)?;
            let why = format!("the window opens at {opening}");
            return Some(NextStep::Wait(why, Some(opening)));
        }
        if let Some((end, name)) = self.soak().filter(|(end, _)| inputs.now < *end) {
            let why = format!("{name} soaks until {}", whole_seconds(end));
            return Some(NextStep::Wait(why, Some(end)));
        }
        (!inputs.blockers.is_empty()).then(|| NextStep::Wait(inputs.blockers.join("; "), None))
    }

    /// When the node that was upgraded last has soaked.
    fn soak(&self) -> Option<(Timestamp, &str)> {
        let (inputs, soak) = (self.inputs, self.inputs.options.soak);
        if soak.is_zero() {
            return None;
        }
        let was_skipped = |it: &Machine| it.note().is_some() && it.restarted().is_none();
        let targets = inputs.status.targets();
        let upgraded = targets.filter_map(|(command, phase, stored)| {
            let machine = inputs.fleet.get(phase.role(), &stored.name);
            let signal = machine.and_then(Machine::valid_signal);
            let has_just_ended = signal
                .is_some_and(|it| !it.is_in_flight() && inputs.run.has_sent(it, command.id, phase));
            let ended = match stored.state {
                TargetState::Completed => stored.last_updated_timestamp.0,
                TargetState::Sent if has_just_ended => whole_seconds(inputs.now),
                _ => return None,
            };
            (phase != Phase::Bundles && !machine.is_some_and(was_skipped))
                .then_some((ended, stored.name.as_str()))
        });
        // The stored time is cut to seconds.
        (upgraded.max()).map(|(ended, name)| (after(ended, soak + Duration::from_secs(1)), name))
    }

    /// Machines that another run has left in flight, and that this phase must reckon with.
    fn foreign_upgrades(&self, pending: &[&Machine]) -> impl Iterator<Item = &Machine> {
        let inputs = self.inputs;
        inputs.fleet.all().filter(move |machine| {
            let is_this = |it: &&Machine| it.object.uid() == machine.object.uid();
            machine.signal_in_flight().is_some_and(|signal| {
                let is_disruptive = !signal.order.is_bundle && self.phase != Phase::Bundles;
                inputs.now < inputs.options.due(signal)
                    && !inputs.run.has_sent(signal, self.status.id, self.phase)
                    && (is_disruptive || pending.iter().any(is_this))
            })
        })
    }

    fn wait_for(&self, foreign: &Machine) -> NextStep {
        let why = format!(
            "{} is still at work for another run; if it is not, remove its annotation {DATA_ANNOTATION}",
            foreign.name()
        );
        NextStep::Wait(
            why,
            foreign
                .signal_in_flight()
                .map(|it| self.inputs.options.due(it)),
        )
    }

    fn needs_controllers(&self) -> bool {
        let is_first =
            || (self.status.targets(self.phase).iter()).all(|it| it.state == TargetState::Pending);
        let has_controllers = self.inputs.fleet.of(Role::Controller).next().is_some();
        match self.phase {
            Phase::Bundles => false,
            Phase::Controllers => true,
            Phase::Workers => has_controllers && is_first(),
        }
    }

    fn signal(&self, machine: &Machine) -> Option<Signal> {
        let (run, command) = (self.inputs.run, self.command);
        let file = command.part(self.phase)?.1.get(&machine.platform()?)?;
        let (version, forceupdate) = match self.phase {
            Phase::Bundles => (&command.airgapupdate.as_ref()?.version, false),
            _ => {
                let update = command.k0supdate.as_ref()?;
                (&update.version, update.is_forced())
            }
        };
        Some(Signal {
            plan_id: run.spec.id.clone(),
            created: whole_seconds(self.inputs.now)
                .max(run.started.0)
                .to_string(),
            command: self.status.id,
            order: Order {
                is_bundle: self.phase == Phase::Bundles,
                url: file.url.clone(),
                version: version.clone(),
                sha256: file.sha256.clone().unwrap_or_default(),
                forceupdate,
            },
            status: None,
        })
    }
}
