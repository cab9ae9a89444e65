//! A cluster in memory, in which a Plan is begun and decided.

mod beginning;
mod deciding;
mod safety;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};
use windlass_engine::Object;

use super::{
    Inputs, Probe, REMOVED_APIS, SelectorMatches, Snapshot, begin, decide, decide::Decision,
};
use crate::{
    api::{Phase, PlanSpec, PlanStatus, Run, State},
    machine::{Fleet, Role},
    options::Options,
    signal::{Note, Signal, Step},
};

const OLD: &str = "v1.34.1";
const NEW: &str = "v1.34.2";

fn all() -> Value {
    json!({"discovery": {"selector": {}}})
}

fn update(version: &str, targets: Value) -> Value {
    let platforms = json!({"linux-amd64": {"url": "https://releases.example/node"}});
    json!({"k0supdate": {"version": version, "platforms": platforms, "targets": targets}})
}

/// Every machine, and so many workers at once.
fn update_all(concurrent: usize) -> Value {
    let mut workers = all();
    workers["limits"] = json!({"concurrent": concurrent});
    update(NEW, json!({"controllers": all(), "workers": workers}))
}

struct World {
    /// By name. That of a ControlNode begins with `c`.
    machines: BTreeMap<String, Object>,
    plan: Object,
    run: Option<(Run, PlanStatus)>,
    probe: Probe,
    /// The objects that exist only at an API version that is going.
    unmigrated: Vec<String>,
    now: Timestamp,
}

impl World {
    fn new(names: &str, commands: &[Value]) -> Self {
        let machine = |name: &str| {
            let (api_version, kind) = match name.starts_with('c') {
                true => ("autopilot.k0sproject.io/v1beta2", "ControlNode"),
                false => ("v1", "Node"),
            };
            let labels = json!({"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"});
            Object(json!({
                "apiVersion": api_version,
                "kind": kind,
                "metadata": {"name": name, "uid": name, "labels": labels},
                "status": {
                    "k0sVersion": OLD,
                    "nodeInfo": {"kubeletVersion": OLD},
                    "conditions": [{"type": "Ready", "status": "True"}],
                },
            }))
        };
        let named = names.split(' ').map(|it| (it.to_owned(), machine(it)));
        Self {
            machines: named.collect(),
            plan: Object(json!({"spec": {"id": "a", "timestamp": "now", "commands": commands}})),
            run: None,
            probe: Probe::Passed,
            unmigrated: Vec::new(),
            now: "2026-01-05T12:00:00Z".parse().unwrap(),
        }
    }

    fn option(&mut self, name: &str, value: &str) {
        (self.plan).set_annotation(&format!("windlass.dev/{name}"), value);
    }

    fn wait(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
    }

    fn machine(&mut self, name: &str) -> &mut Object {
        self.machines.get_mut(name).unwrap()
    }

    fn set_ready(&mut self, name: &str, is_ready: bool) {
        let status = if is_ready { "True" } else { "False" };
        self.machine(name).0["status"]["conditions"][0]["status"] = status.into();
    }

    fn fleet(&self) -> Fleet {
        self.machines.values().cloned().map(Arc::new).collect()
    }

    /// Every label selector matches every machine.
    fn begin(&self, excluded: &[Role]) -> PlanStatus {
        let (spec, fleet) = (PlanSpec::of(&self.plan).unwrap(), self.fleet());
        let mut labelled = SelectorMatches::new();
        for (at, phase) in (0..spec.commands.len()).flat_map(|at| Phase::ALL.map(|it| (at, it))) {
            let names = fleet.of(phase.role()).map(|it| it.name().to_owned());
            labelled.insert((at, phase), Ok(names.collect()));
        }
        let snapshot = Snapshot {
            fleet: &fleet,
            labelled,
            server: (1, 34),
            unmigrated: REMOVED_APIS
                .iter()
                .map(|api| (api, self.unmigrated.clone()))
                .collect(),
            excluded,
            now: self.now,
        };
        begin(&spec, &snapshot)
    }

    /// Writes nothing.
    fn decide(&mut self) -> Decision {
        if self.run.is_none() {
            let run = Run::new(&self.plan, PlanSpec::of(&self.plan).unwrap(), self.now);
            self.run = Some((run, self.begin(&[])));
        }
        let (run, status) = self.run.as_ref().unwrap();
        decide(&Inputs {
            run,
            status,
            fleet: &self.fleet(),
            options: &Options::of(Some(&self.plan)),
            blockers: Vec::new(),
            probe: self.probe.clone(),
            is_edited: false,
            is_deleted: self.plan.is_terminating(),
            now: self.now,
        })
    }

    /// Stores the status, sends at most so many of the signals, and names those machines.
    fn pass_until_killed(&mut self, writes: usize) -> String {
        let decision = self.decide();
        self.run.as_mut().unwrap().1 = decision.status;
        let sent = decision.signals.iter().take(writes);
        let names = sent.map(|(machine, signal)| {
            self.store(machine.name(), signal, None);
            machine.name()
        });
        Vec::from_iter(names).join(" ")
    }

    fn pass(&mut self) -> String {
        self.pass_until_killed(usize::MAX)
    }

    fn store(&mut self, name: &str, signal: &Signal, note: Option<&Note>) {
        let annotations = signal.patch(note)["metadata"]["annotations"].take();
        self.machine(name).0["metadata"]["annotations"] = annotations;
    }

    fn signal(&self, name: &str) -> Option<Signal> {
        Signal::of(&self.machines[name]).unwrap()
    }

    fn step(&mut self, name: &str, step: Step, reason: &str) {
        let signal = self.signal(name).unwrap().at(step, self.now);
        let note = Note::new(&signal, reason, Some(self.now));
        self.store(name, &signal, Some(&note));
    }

    fn finish(&mut self, names: &str) {
        (names.split(' ')).for_each(|name| self.step(name, Step::Completed, ""));
    }

    fn status(&self) -> &PlanStatus {
        &self.run.as_ref().unwrap().1
    }

    /// The Plan's state, and what its active command says.
    fn summary(&self) -> (State, &str) {
        let active = self.status().active();
        (self.status().state, active.map_or("", |it| &it.description))
    }
}
