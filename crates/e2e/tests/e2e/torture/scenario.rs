//! What a user does to one part of the program, and what must hold meanwhile.

use std::process::Command;

use serde_json::Value;

use crate::harness::*;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Phase {
    Create,
    Edit,
    Delete,
}

pub const PHASES: [Phase; 3] = [Phase::Create, Phase::Edit, Phase::Delete];

#[derive(Clone, Copy, PartialEq)]
pub enum Driver {
    /// One run for each phase.
    Command,
    Operator,
    /// Its webhook must answer while the user makes a change.
    OperatorWithWebhook,
}

pub trait Scenario {
    const NAME: &str;
    const DRIVER: Driver = Driver::Operator;
    /// How many trials can run at once.
    const LANES: usize = 1;

    fn new() -> Self;

    /// Everything in its namespace is compared.
    fn scene(&self) -> &Scene;

    /// The program goes through its proxy.
    fn host(&self) -> &Scene {
        self.scene()
    }

    fn configure(&self, phase: Phase, command: &mut Command);

    fn change(&self, phase: Phase);

    fn has_reached(&self, phase: Phase) -> bool;

    fn rules(&self) -> Vec<Rule> {
        Vec::new()
    }

    /// What else must be as in the undisturbed run.
    fn state(&self) -> Value {
        Value::Null
    }

    /// Counts of what must not be done more often than in that run, such as a restart.
    fn efforts(&self) -> Vec<usize> {
        Vec::new()
    }
}

/// What must be so in the cluster whenever a matching request arrives.
pub struct Rule {
    pub says: &'static str,
    /// The undisturbed run must meet it, or it would check nothing.
    pub is_usual: bool,
    pub moment: Box<dyn Matcher>,
    pub holds: Box<dyn Fn(&Cluster) -> bool + Send + Sync>,
}

impl Rule {
    pub fn only_after_faults(mut self) -> Self {
        self.is_usual = false;
        self
    }
}

pub fn rule(
    says: &'static str,
    moment: impl Matcher,
    holds: impl Fn(&Cluster) -> bool + Send + Sync + 'static,
) -> Rule {
    Rule {
        says,
        is_usual: true,
        moment: Box::new(moment),
        holds: Box::new(holds),
    }
}

/// Whether it exists and is a Component's, unlike one that has usurped its name.
pub fn is_ours(cluster: &Cluster, object: &Object) -> bool {
    cluster
        .find(object)
        .is_some_and(|it| !it.owner().is_empty())
}

pub fn is_ready(cluster: &Cluster, object: &Object) -> bool {
    cluster
        .find(object)
        .is_some_and(|it| it.is_observed() && it.is("Ready"))
}

/// How many pod templates a Deployment has had.
pub fn revision(cluster: &Cluster, deployment: &Object) -> usize {
    let annotation = "/metadata/annotations/deployment.kubernetes.io~1revision";
    let live = cluster.find(deployment);
    live.and_then(|it| it.text(annotation).parse().ok())
        .unwrap_or(0)
}
