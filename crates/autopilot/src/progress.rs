//! The health and the progress of a Plan, for `up` and `status`.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use windlass_engine::{
    Cluster, Object, Resource, Result, kinds,
    readiness::{Health, Rule},
};

use crate::{
    api::{PLAN_NAME, Phase, PlanStatus, Run, State, TargetState, plans},
    leader::{LEASE, Leader, NAMESPACE},
    machine::{Fleet, Role, Scope},
    signal::Step,
};

/// What `up` must know of Plans. A Plan has deadlines of its own, and may wait for a window.
pub const PLANS: Rule = Rule {
    kind: ("autopilot.k0sproject.io", "Plan"),
    assess: plan_health,
    timeout: Duration::from_secs(24 * 3600),
};

pub(crate) fn plan_health(plan: &Object) -> Health {
    if plan.name() != PLAN_NAME {
        return Health::Failed(format!("only the Plan named {PLAN_NAME} runs"));
    }
    let Some(status) = PlanStatus::of(plan) else {
        return match plan.text("/status/state") {
            "" => Health::InProgress(
                "no controller has started it; `windlass install` brings one".to_owned(),
            ),
            state => Health::Failed(format!("it is {state}")),
        };
    };
    let description = match status.active().map_or("", |it| &it.description) {
        "" => format!("it is {:?}", status.state),
        description => description.to_owned(),
    };
    let run = Run::of(plan).ok().flatten();
    match status.state {
        state if !state.is_final() => Health::InProgress(description),
        _ if run.is_some_and(|it| !it.begun || !it.is_current(plan)) => Health::InProgress(
            "its latest spec has not started; that needs Windlass's operator to lead, and no node in flight".to_owned(),
        ),
        State::Completed => Health::Current,
        _ => Health::Failed(description),
    }
}

/// A Plan's progress, node by node.
pub struct Report {
    /// The Plan.
    pub plan: Object,
    /// What it waits for, or why it failed.
    pub message: String,
    /// Who runs it.
    pub leader: Option<Leader>,
    /// Its targets, in order.
    pub targets: Vec<TargetReport>,
}

/// The progress of one target of a Plan.
#[derive(Serialize)]
pub struct TargetReport {
    /// The position of its command.
    pub command: i64,
    /// `k0supdate` or `airgapupdate`.
    pub update: &'static str,
    /// The name of its Node or ControlNode.
    pub node: String,
    /// Which of the two.
    pub role: Role,
    /// Its state in the Plan.
    pub state: TargetState,
    /// The step of its signal.
    pub step: Option<Step>,
    /// The version that it last reported.
    pub version: String,
    /// Why that step takes time, or has failed.
    pub message: String,
}

/// Reads the Plan, if there is one, and its nodes.
pub async fn report(cluster: &Cluster) -> Result<Option<Report>> {
    let Some(plan) = cluster.get(&plans(), "", PLAN_NAME).await? else {
        return Ok(None);
    };
    let mut objects = Vec::new();
    for role in [Role::Controller, Role::Worker] {
        objects.extend(cluster.list(&Scope::All.query(role, "")).await?);
    }
    let fleet = Fleet::from_iter(objects.into_iter().map(Into::into));
    let lease = (cluster.get(&Resource::built_in(kinds::LEASE), NAMESPACE, LEASE)).await?;
    Ok(Some(Report {
        message: match plan_health(&plan) {
            Health::Current => {
                let mut commands = plan.list("/status/commands").iter();
                let description = commands.find_map(|it| it["description"].as_str());
                description.unwrap_or_default().to_owned()
            }
            Health::InProgress(why) | Health::Undecided(why, _) | Health::Failed(why) => why,
        },
        leader: lease.and_then(|it| Leader::of(&it, Timestamp::now())),
        targets: targets(&plan, &fleet),
        plan,
    }))
}

fn targets(plan: &Object, fleet: &Fleet) -> Vec<TargetReport> {
    let status = PlanStatus::of(plan);
    let all = status.iter().flat_map(PlanStatus::targets);
    Vec::from_iter(all.map(|(command, phase, target)| {
        let machine = fleet.get(phase.role(), &target.name);
        let is_bundle = phase == Phase::Bundles;
        let signalled = machine.filter(|it| {
            let signal = it.valid_signal();
            target.state != TargetState::Pending
                && signal
                    .is_some_and(|it| (it.command, it.order.is_bundle) == (command.id, is_bundle))
        });
        TargetReport {
            command: command.id,
            update: match is_bundle {
                true => "airgapupdate",
                false => "k0supdate",
            },
            node: target.name.clone(),
            role: phase.role(),
            state: target.state,
            step: signalled.and_then(|it| it.valid_signal()?.step()),
            version: machine.map_or("", |it| it.version()).to_owned(),
            message: signalled.map(|it| it.reason()).unwrap_or_default(),
        }
    }))
}
