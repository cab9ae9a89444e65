//! The status of a Plan. It has no field that k0s's CRD would drop.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use windlass_engine::{Object, conditions::whole_seconds};

use crate::machine::Role;

/// How far a Plan is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlanStatus {
    /// That of the active command.
    #[schemars(with = "String")]
    pub state: State,
    /// One for each command of the spec.
    pub commands: Vec<CommandStatus>,
}

impl PlanStatus {
    /// The status of a live Plan, if it has one that can be read.
    pub fn of(plan: &Object) -> Option<Self> {
        Self::deserialize(&plan.0["status"]).ok()
    }

    /// The command that runs, or at which the run ended.
    pub fn active(&self) -> Option<&CommandStatus> {
        let ended = self.commands.iter().find(|it| it.state.is_failure());
        ended.or_else(|| self.commands.iter().find(|it| it.state != State::Completed))
    }

    /// Every target of every command.
    pub fn targets(&self) -> impl Iterator<Item = (&CommandStatus, Phase, &TargetStatus)> {
        let phases = (self.commands.iter()).flat_map(|it| Phase::ALL.map(|phase| (it, phase)));
        phases.flat_map(|(it, phase)| it.targets(phase).iter().map(move |one| (it, phase, one)))
    }
}

/// The state of a Plan or of a command.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum State {
    /// Waiting for nodes, or for leave to start one.
    SchedulableWait,
    /// The next node starts once the controllers have answered.
    Schedulable,
    /// All done.
    Completed,
    /// A node failed, or a deadline passed.
    ApplyFailed,
    /// A target or its platform is missing.
    IncompleteTargets,
    /// Preflight refused.
    Warning,
    /// It targets a role that is excluded.
    Restricted,
}

impl State {
    /// Whether no further node starts.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::SchedulableWait | Self::Schedulable)
    }

    /// Whether the run ended badly.
    pub fn is_failure(self) -> bool {
        self.is_final() && self != Self::Completed
    }
}

/// A part of a command. Each ends before the next begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    /// `airgapupdate`.
    Bundles,
    /// The controllers of `k0supdate`.
    Controllers,
    /// The workers of `k0supdate`.
    Workers,
}

impl Phase {
    /// In order.
    pub const ALL: [Self; 3] = [Self::Bundles, Self::Controllers, Self::Workers];

    /// Which kind of object is signalled.
    pub fn role(self) -> Role {
        match self {
            Self::Controllers => Role::Controller,
            Self::Bundles | Self::Workers => Role::Worker,
        }
    }

    /// Where its target stands in a command.
    pub fn field(self) -> &'static str {
        match self {
            Self::Bundles => "airgapupdate.workers",
            Self::Controllers => "k0supdate.targets.controllers",
            Self::Workers => "k0supdate.targets.workers",
        }
    }
}

/// How far one command is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CommandStatus {
    /// Its position in the spec.
    pub id: i64,
    /// SchedulableWait, Schedulable, Completed, ApplyFailed, IncompleteTargets, Warning or Restricted.
    #[schemars(with = "String")]
    pub state: State,
    /// What it waits for, or why it failed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// The nodes that get the binary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub k0supdate: Option<K0sUpdateStatus>,
    /// The nodes that get the bundle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub airgapupdate: Option<AirgapStatus>,
}

impl CommandStatus {
    /// The nodes of one phase.
    pub fn targets(&self, phase: Phase) -> &[TargetStatus] {
        match (phase, &self.k0supdate, &self.airgapupdate) {
            (Phase::Bundles, _, Some(it)) => &it.workers,
            (Phase::Controllers, Some(it), _) => &it.controllers,
            (Phase::Workers, Some(it), _) => &it.workers,
            _ => &[],
        }
    }

    /// The same, to change them.
    pub fn targets_mut(&mut self, phase: Phase) -> &mut [TargetStatus] {
        match (phase, &mut self.k0supdate, &mut self.airgapupdate) {
            (Phase::Bundles, _, Some(it)) => &mut it.workers,
            (Phase::Controllers, Some(it), _) => &mut it.controllers,
            (Phase::Workers, Some(it), _) => &mut it.workers,
            _ => &mut [],
        }
    }
}

/// The nodes that get a binary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct K0sUpdateStatus {
    /// ControlNodes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub controllers: Vec<TargetStatus>,
    /// Nodes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workers: Vec<TargetStatus>,
}

/// The nodes that get a bundle.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AirgapStatus {
    /// Nodes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workers: Vec<TargetStatus>,
}

/// One node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TargetStatus {
    /// The name of its Node or ControlNode.
    pub name: String,
    /// SignalPending, SignalSent, SignalCompleted, SignalApplyFailed, SignalMissingNode or SignalMissingPlatform.
    #[schemars(with = "String")]
    pub state: TargetState,
    /// When it got that state.
    pub last_updated_timestamp: Time,
}

impl TargetStatus {
    /// A node that has had this state since `now`.
    pub fn new(name: &str, state: TargetState, now: Timestamp) -> Self {
        Self {
            name: name.to_owned(),
            state,
            last_updated_timestamp: Time(whole_seconds(now)),
        }
    }
}

/// The state of one node.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum TargetState {
    /// Its turn has not come.
    #[serde(rename = "SignalPending")]
    Pending,
    /// It is in flight.
    #[serde(rename = "SignalSent")]
    Sent,
    /// It is done.
    #[serde(rename = "SignalCompleted")]
    Completed,
    /// It failed, or is overdue.
    #[serde(rename = "SignalApplyFailed")]
    ApplyFailed,
    /// There is no such node.
    #[serde(rename = "SignalMissingNode")]
    MissingNode,
    /// There is no file for it.
    #[serde(rename = "SignalMissingPlatform")]
    MissingPlatform,
}
