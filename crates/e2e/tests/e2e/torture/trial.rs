//! One scenario from its first phase to its last, with one fault at the nth write of each.

use std::{
    collections::BTreeSet,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{
    fault::{Fault, HELD, Target},
    scenario::{Driver, PHASES, Phase, Scenario},
    state::State,
};
use crate::harness::*;

/// Longer than a status is put off, a throttled request waits, or events are held.
const QUIET: Duration = HELD.saturating_add(Duration::from_millis(600));
const LOOK_EVERY: Duration = Duration::from_millis(100);

pub struct Outcome {
    pub name: &'static str,
    pub strikes: usize,
    writes: Vec<(Phase, Request)>,
    /// After each phase, unless that was cut short.
    states: Vec<Option<State>>,
    scene: String,
}

impl Outcome {
    /// The most writes of one phase that a fault can meet.
    pub fn chances_for(&self, fault: Fault) -> usize {
        let count = |phase| chances(&self.writes, phase, fault);
        PHASES.map(count).into_iter().max().unwrap()
    }
}

fn chances(writes: &[(Phase, Request)], phase: Phase, fault: Fault) -> usize {
    let writes = writes.iter().filter(|it| it.0 == phase);
    writes.filter(|it| fault.can_meet(phase, &it.1)).count()
}

/// What had been sent a delete by the end of a phase.
fn deletes(writes: &[(Phase, Request)], until: Phase, scene: &str) -> BTreeSet<String> {
    let sent = writes.iter().filter(|it| it.0 <= until && it.1.is_delete());
    let paths = sent.map(|it| it.1.path.replace(scene, "SCENE"));
    // Pods and payloads have other names in each run.
    let is_comparable = |it: &String| !it.contains("/pods/") && !it.contains("/windlass-system/");
    paths.filter(is_comparable).collect()
}

struct Course {
    /// `None` while no write counts.
    phase: Option<Phase>,
    writes: Vec<(Phase, Request)>,
    busy_at: Instant,
    strikes: usize,
    broken_rules: Vec<String>,
    untried_rules: BTreeSet<&'static str>,
}

pub struct Trial<S> {
    /// First, so that it ends before the scenario gives up its cluster.
    run: Option<Run>,
    watchdog: Watchdog,
    pub scenario: S,
    /// How long a state that is at rest, and wrong, is given to come right.
    pub patience: Duration,
    fault: Option<Fault>,
    stranger: Object,
    target: Arc<Target>,
    course: Arc<Mutex<Course>>,
}

impl<S: Scenario> Trial<S> {
    pub fn new(scenario: S, fault: Option<(Fault, usize)>) -> Self {
        let (scene, proxy) = (scenario.scene(), &scenario.host().proxy);
        let stranger = scene.cluster.create(&scene.ns.config_map("stranger"));
        let target = Arc::new(Target {
            cluster: scene.cluster.clone(),
            namespace: scene.ns.clone(),
            tap: proxy.tap(),
            credentials: proxy.credentials(),
            process: Mutex::default(),
            unreadable_until: Instant::now().into(),
            usurpers: Mutex::default(),
        });
        if matches!(fault, Some((Fault::ExpireCredentials, _))) {
            scenario.host().use_plugin();
        }
        let rules = scenario.rules();
        let course = Arc::new(Mutex::new(Course {
            phase: None,
            writes: Vec::new(),
            busy_at: Instant::now(),
            strikes: 0,
            broken_rules: Vec::new(),
            untried_rules: rules
                .iter()
                .filter(|it| it.is_usual)
                .map(|it| it.says)
                .collect(),
        }));
        let shared = (target.clone(), course.clone());
        proxy.intercept(move |request| {
            let (target, course) = &shared;
            let is_renewal = S::DRIVER != Driver::Command && request.path.contains("/leases/");
            if !request.is_write() && Instant::now() < *target.unreadable_until.lock() {
                course.lock().busy_at = Instant::now();
                return Verdict::Refuse(503, "not now".into());
            }
            if !request.is_write() || is_renewal {
                return Verdict::Forward;
            }
            for rule in rules.iter().filter(|it| (it.moment)(request)) {
                course.lock().untried_rules.remove(rule.says);
                if !(rule.holds)(&target.cluster) {
                    let broken = format!("{request} broke the rule that {}", rule.says);
                    course.lock().broken_rules.push(broken);
                }
            }
            let strikes = course.lock().note(request, fault);
            strikes.map_or(Verdict::Forward, |it| it.strike(request, target))
        });
        Self {
            run: None,
            watchdog: Watchdog::start(),
            patience: DEADLINE / 4,
            fault: fault.map(|it| it.0),
            scenario,
            stranger,
            target,
            course,
        }
    }

    pub fn run(mut self, undisturbed: Option<&Outcome>) -> Result<Outcome, String> {
        let mut states = Vec::new();
        for (at, phase) in PHASES.into_iter().enumerate() {
            let expected = undisturbed.and_then(|it| it.states[at].as_ref());
            let state = match S::DRIVER {
                Driver::Command => self.command(phase, expected),
                _ => self.operate(phase, expected),
            };
            let deletes = undisturbed.map_or(Ok(()), |it| self.check_deletes(phase, it));
            let state = self.check_course().and(state);
            let state = state.and_then(|it| deletes.map(|()| it));
            states
                .push(state.map_err(|why| {
                    format!("{phase:?} in {}: {why}", self.scenario.scene().name)
                })?);
        }
        // A run prints itself when it is dropped, which only a failure needs.
        self.run.iter_mut().for_each(Run::hush);
        let course = self.course.lock();
        if undisturbed.is_none() && !course.untried_rules.is_empty() {
            return Err(format!("no request met {:?}", course.untried_rules));
        }
        Ok(Outcome {
            scene: self.scenario.scene().name.clone(),
            name: S::NAME,
            strikes: course.strikes,
            writes: course.writes.clone(),
            states,
        })
    }

    fn check_course(&self) -> Result<(), String> {
        for usurper in self.target.usurpers.lock().iter().chain([&self.stranger]) {
            if self.target.cluster.find(usurper).as_ref() != Some(usurper) {
                return Err(format!("somebody else's {usurper} was deleted or changed"));
            }
        }
        self.course.lock().broken_rules.pop().map_or(Ok(()), Err)
    }

    /// An object that is deleted wrongly and made again leaves no trace in the state.
    fn check_deletes(&self, phase: Phase, undisturbed: &Outcome) -> Result<(), String> {
        let sent = deletes(
            &self.course.lock().writes,
            phase,
            &self.scenario.scene().name,
        );
        let due = deletes(&undisturbed.writes, phase, &undisturbed.scene);
        let extra = sent.difference(&due).next();
        extra.map_or(Ok(()), |it| {
            Err(format!(
                "it deleted {it}, which the undisturbed run had not"
            ))
        })
    }

    fn launch(&mut self, phase: Phase) -> &mut Run {
        self.run.iter_mut().for_each(Run::hush);
        self.run = None;
        self.target.tap.forget_lists();
        // A command rightly gives up at once on a server that refuses its first request.
        *self.target.unreadable_until.lock() = Instant::now();
        let (host, mut process) = (self.scenario.host(), self.target.process.lock());
        let mut command = host.command();
        self.watchdog.guard(&mut command);
        if S::DRIVER != Driver::Command {
            command.args(["operator", "--metrics-bind-address=0"]);
            command.arg("--health-probe-bind-address=127.0.0.1:0");
        }
        self.scenario.configure(phase, &mut command);
        let run = self.run.insert(host.launch(&mut command));
        *process = Some(run.pid());
        drop(process);
        if S::DRIVER != Driver::Command {
            run.until_answer("health", "/readyz", |status, _| status == 200);
        }
        self.course.lock().busy_at = Instant::now();
        run
    }

    fn is_dead(&self) -> bool {
        self.target.process.lock().is_none()
    }

    fn is_abandoned(&self, phase: Phase) -> bool {
        self.is_dead() && self.fault.and_then(Fault::abandons) == Some(phase)
    }

    fn command(&mut self, phase: Phase, expected: Option<&State>) -> Result<Option<State>, String> {
        self.scenario.change(phase);
        self.course.lock().phase = Some(phase);
        let mut status = self.launch(phase).exit_code();
        if self.is_abandoned(phase) {
            return Ok(None);
        }
        if self.is_dead() {
            status = self.launch(phase).exit_code();
        }
        self.course.lock().phase = None;
        if status != Some(0) || !self.scenario.has_reached(phase) {
            return Err(format!(
                "it ended with {status:?}, before its work was done"
            ));
        }
        let state = self.settle(phase, expected)?;
        let is_change = self.scenario.scene().any_change();
        match self.launch(phase).succeeds().sent(is_change) {
            writes if writes.is_empty() => Ok(state),
            writes => Err(format!("a further run wrote {writes:?}")),
        }
    }

    fn operate(&mut self, phase: Phase, expected: Option<&State>) -> Result<Option<State>, String> {
        if self.run.is_none() || (self.is_dead() && S::DRIVER == Driver::OperatorWithWebhook) {
            self.launch(phase);
        }
        self.course.lock().phase = Some(phase);
        self.scenario.change(phase);
        if self.is_dead() && !self.is_abandoned(phase) {
            self.launch(phase);
        }
        self.course.lock().busy_at = Instant::now();
        self.settle(phase, expected)
    }

    /// Waits until all is as expected and nothing is being written. An operator that is killed meanwhile is replaced.
    fn settle(&mut self, phase: Phase, expected: Option<&State>) -> Result<Option<State>, String> {
        let (began, mut wrong_since) = (Instant::now(), None);
        let is_operator = S::DRIVER != Driver::Command;
        let may_do_less = self.fault.and_then(Fault::abandons).is_some();
        while began.elapsed() < DEADLINE {
            if self.is_abandoned(phase) {
                self.run.iter_mut().for_each(Run::kill);
                return Ok(None);
            }
            if self.is_dead() {
                self.launch(phase);
            }
            let is_quiet = || !is_operator || self.course.lock().busy_at.elapsed() > QUIET;
            let usurpers = self.target.usurpers.lock().clone();
            if is_quiet()
                && self.scenario.has_reached(phase)
                && let Some(state) = State::of(&self.scenario, &usurpers)
                && is_quiet()
            {
                match expected.map_or(Ok(()), |it| state.compare(it, may_do_less)) {
                    Ok(()) => return Ok(Some(state)),
                    Err(why)
                        if wrong_since.get_or_insert_with(Instant::now).elapsed()
                            > self.patience =>
                    {
                        return Err(why);
                    }
                    Err(_) => {}
                }
            }
            thread::sleep(LOOK_EVERY);
        }
        Err(format!(
            "it never came to rest, in {}",
            self.scenario.state()
        ))
    }
}

impl Course {
    /// Gives the fault if this is the write that it meets.
    fn note(&mut self, write: &Request, fault: Option<(Fault, usize)>) -> Option<Fault> {
        self.busy_at = Instant::now();
        let phase = self.phase?;
        self.writes.push((phase, write.clone()));
        let (fault, nth) = fault.filter(|it| it.0.can_meet(phase, write))?;
        let strikes = chances(&self.writes, phase, fault) == nth;
        self.strikes += usize::from(strikes);
        strikes.then_some(fault)
    }
}
