//! The operator dies before or after any call to AWS, or that call's reply is lost.
//! No stack is made twice, and none outlives its object.

use std::{collections::BTreeSet, sync::Arc};

use parking_lot::Mutex;
use windlass_fake_aws::{Call, Verdict};

use super::subject::*;
use crate::harness::{Gate, Operator, StackScene};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mishap {
    KillBefore,
    KillAfter,
    LoseReply,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Create,
    Update,
    Delete,
}

/// An action, and which of a phase's calls of it, from 1. A poll in between does not shift a write's.
type Point = (String, usize);

#[derive(Clone, Debug)]
struct Plan {
    mishap: Mishap,
    /// The call of each phase that it meets.
    point: Option<Point>,
    /// The phase in which the object is deleted while the operator is dead. It is the only one with a kill.
    abandons_in: Option<Phase>,
}

/// One Stack's life, in which the operator is started again after each death.
struct Trial {
    plan: Plan,
    scene: StackScene,
    operators: Mutex<Vec<Operator>>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    is_armed: bool,
    /// The actions of this phase so far.
    calls: Vec<String>,
    /// Every point at which a mishap could have happened.
    passed: BTreeSet<Point>,
    reads_since_write: usize,
    is_abandoned: bool,
}

impl Trial {
    fn start(plan: Plan) -> Arc<Self> {
        let trial = Arc::new(Self {
            plan,
            scene: StackScene::new(),
            operators: Mutex::default(),
            progress: Mutex::default(),
        });
        let weak = Arc::downgrade(&trial);
        let judge = move |call: &Call| weak.upgrade().map_or(Verdict::Drop, |it| it.judge(call));
        trial.scene.aws.intercept(judge);
        trial.operators.lock().push(trial.scene.operator(&[]));
        trial
    }

    fn judge(self: Arc<Self>, call: &Call) -> Verdict {
        if !self.count(call) {
            return Verdict::Forward;
        }
        match self.plan.mishap {
            Mishap::LoseReply => Verdict::LoseReply(Box::new(|| ())),
            Mishap::KillAfter => Verdict::LoseReply(Box::new(move || self.restart())),
            Mishap::KillBefore => {
                self.restart();
                Verdict::Drop
            }
        }
    }

    /// Whether the call meets the mishap. It also keeps each operation busy for one read.
    fn count(&self, call: &Call) -> bool {
        let mut progress = self.progress.lock();
        if call.is_write() {
            progress.reads_since_write = 0;
            self.scene.aws.hold("it");
        } else if call.action == DESCRIBE {
            progress.reads_since_write += 1;
            if progress.reads_since_write > 1 {
                self.scene.aws.release("it");
            }
        }
        progress.calls.push(call.action.clone());
        let nth = progress
            .calls
            .iter()
            .filter(|it| **it == call.action)
            .count();
        let point = (call.action.clone(), nth);
        if progress.is_armed {
            progress.passed.insert(point.clone());
        }
        progress.is_armed && self.plan.point == Some(point)
    }

    fn restart(&self) {
        let mut operators = self.operators.lock();
        operators.last_mut().unwrap().run.kill();
        if self.plan.abandons_in.is_some() {
            self.progress.lock().is_abandoned = true;
            self.scene.subject("it").delete();
        }
        operators.push(self.scene.operator(&[]));
    }

    fn live_through(&self, phase: Phase) {
        let mut progress = self.progress.lock();
        progress.is_armed = self.plan.abandons_in.is_none_or(|it| it == phase);
        progress.calls.clear();
        drop(progress);
        let it = self.scene.subject("it");
        match phase {
            Phase::Create => drop(self.scene.cluster.create(&it.object)),
            Phase::Update => it.relabel("second"),
            Phase::Delete => it.take_down(),
        }
        let settled = self.scene.cluster.until_gone_or(&it.object, |live| {
            live.is_observed() && live.is("Ready") && !live.is_terminating()
        });
        if let (Some(live), Phase::Update) = (settled, phase) {
            assert_eq!(live.text("/status/outputs/Label"), "second");
        }
    }

    /// Gives the points that it passed.
    fn run(&self) -> BTreeSet<Point> {
        for phase in [Phase::Create, Phase::Update, Phase::Delete] {
            self.live_through(phase);
        }
        let (plan, progress) = (&self.plan, self.progress.lock());
        let statuses = self.scene.aws.statuses("it");
        let was_never_made = statuses.is_empty() && progress.is_abandoned;
        assert!(
            was_never_made || statuses == ["DELETE_COMPLETE"],
            "{plan:?}: {statuses:?}"
        );
        for action in [CREATE, UPDATE] {
            let calls = self.scene.aws.sent("it", action);
            let tokens = BTreeSet::from_iter(calls.iter().map(|it| it.field("ClientRequestToken")));
            assert!(tokens.len() <= 1, "{plan:?}: {action} with {tokens:?}");
        }
        progress.passed.clone()
    }
}

/// Has the mishap meet each call that an undisturbed life makes, in a trial of its own.
fn sweep(mishap: Mishap, abandons_in: Option<Phase>, writes: &[&str]) {
    let plan = |point| Plan {
        mishap,
        point,
        abandons_in,
    };
    let points = Trial::start(plan(None)).run();
    for action in [&[DESCRIBE, "ListStackResources"], writes].concat() {
        assert!(
            points.contains(&(action.into(), 1)),
            "{action} is not in {points:?}"
        );
    }
    each(points, |point| {
        let trial = Trial::start(plan(Some(point.clone())));
        if mishap == Mishap::LoseReply {
            trial.scene.aws.refuse_resends("it");
        }
        // How often a stack is read depends on timing.
        assert!(
            trial.run().contains(&point) || point.1 > 1,
            "{point:?} was not reached"
        );
    });
}

#[test]
fn a_kill_before_any_call_is_mended() {
    sweep(Mishap::KillBefore, None, &[CREATE, UPDATE, DELETE]);
}

#[test]
fn a_kill_after_any_call_is_mended() {
    sweep(Mishap::KillAfter, None, &[CREATE, UPDATE, DELETE]);
}

#[test]
fn the_loss_of_any_reply_is_mended() {
    sweep(Mishap::LoseReply, None, &[CREATE, UPDATE, DELETE]);
}

#[test]
fn an_object_deleted_while_the_operator_is_dead_in_mid_create_leaks_nothing() {
    sweep(Mishap::KillAfter, Some(Phase::Create), &[CREATE]);
}

#[test]
fn an_object_deleted_while_the_operator_is_dead_in_mid_update_leaks_nothing() {
    sweep(Mishap::KillAfter, Some(Phase::Update), &[UPDATE]);
}

#[test]
fn a_create_that_lands_late_or_never_leaks_nothing() {
    let scene = StackScene::new();
    let arrival = Gate::default();
    let gate = arrival.clone();
    scene.aws.intercept(move |call| {
        if call.action == CREATE {
            gate.pass();
        }
        match (call.action.as_str(), call.stack.as_str()) {
            (CREATE, "never") => Verdict::Drop,
            _ => Verdict::Forward,
        }
    });
    let mut operator = scene.operator(&[]);
    let subjects = ["late", "never"].map(|name| scene.subject(name).created());
    for it in &subjects {
        scene.aws.until_calls(&it.name, CREATE, 1);
    }
    operator.run.kill();
    subjects.iter().for_each(Subject::delete);

    let _operator = scene.operator(&[]);
    scene.aws.until_polled("late", 2);
    arrival.open();
    scene.aws.until_status("late", "DELETE_COMPLETE");
    subjects.iter().for_each(Subject::take_down);
    assert_eq!(scene.aws.stacks().len(), 1);
}
