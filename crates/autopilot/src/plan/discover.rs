//! Makes the first status of a run. All targets are resolved then, and never again.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use super::{RemovedApi, preflight::Preflight, summarize};
use crate::{
    api::{
        AirgapStatus, Command, CommandStatus, K0sUpdateStatus, Phase, PlanSpec, PlanStatus,
        Platforms, State, Target, TargetState, TargetStatus,
    },
    machine::{Fleet, Role},
    version::Minor,
};

/// For each label selector of a Plan, the names that it matches, or why the server refuses it.
pub type SelectorMatches = HashMap<(usize, Phase), Result<BTreeSet<String>, String>>;

/// The state of the cluster at the start of a run.
pub struct Snapshot<'a> {
    pub fleet: &'a Fleet,
    pub labelled: SelectorMatches,
    pub server: Minor,
    /// The APIs that are going, each with the objects that cannot be read at a later one.
    pub unmigrated: Vec<(&'static RemovedApi, Vec<String>)>,
    pub excluded: &'a [Role],
    pub now: Timestamp,
}

type Refusal = (State, String);

pub fn begin(spec: &PlanSpec, snapshot: &Snapshot<'_>) -> PlanStatus {
    let mut preflight = Preflight::new(snapshot);
    let statuses = spec.commands.iter().enumerate().map(|(at, command)| {
        let mut status = CommandStatus {
            id: at.try_into().unwrap_or(i64::MAX),
            state: State::SchedulableWait,
            description: String::new(),
            k0supdate: None,
            airgapupdate: None,
        };
        let checked = resolve(command, at, snapshot, &mut status).and_then(|()| {
            let refused = |why| (State::Warning, why);
            preflight.check(spec, command, &status).map_err(refused)
        });
        if let Err(refusal) = checked {
            (status.state, status.description) = refusal;
        }
        status
    });
    let commands = Vec::from_iter(statuses);
    let refused = commands.iter().map(|it| it.state).find(|it| it.is_final());
    PlanStatus {
        state: refused.unwrap_or(State::SchedulableWait),
        commands,
    }
}

fn resolve(
    command: &Command,
    at: usize,
    snapshot: &Snapshot<'_>,
    status: &mut CommandStatus,
) -> Result<(), Refusal> {
    let mut missing = Vec::new();
    let mut targets = |phase: Phase| {
        let Some((Some(target), platforms)) = command.part(phase) else {
            return Ok(Vec::new());
        };
        let names = names(target, (at, phase), snapshot)
            .map_err(|why| (State::Warning, format!("{}: {why}", phase.field())))?;
        let names = names
            .iter()
            .filter(|it| phase != Phase::Workers || !is_controller(snapshot.fleet, it));
        Ok(Vec::from_iter(names.map(|name| {
            let missing_target = missing_target(snapshot.fleet, phase.role(), name, platforms);
            let state = missing_target
                .as_ref()
                .map_or(TargetState::Pending, |it| it.0);
            missing.extend(missing_target.map(|(_, why)| why));
            TargetStatus::new(name, state, snapshot.now)
        })))
    };
    let [bundles, controllers, workers] = Phase::ALL.map(&mut targets);
    let (bundles, controllers, workers) = (bundles?, controllers?, workers?);
    status.airgapupdate =
        (command.airgapupdate.as_ref()).map(|_| AirgapStatus { workers: bundles });
    status.k0supdate = command.k0supdate.as_ref().map(|_| K0sUpdateStatus {
        controllers,
        workers,
    });
    if !missing.is_empty() {
        return Err((State::IncompleteTargets, summarize(missing, "; ")));
    }
    let is_restricted =
        |it: &Phase| snapshot.excluded.contains(&it.role()) && !status.targets(*it).is_empty();
    if let Some(field) = Phase::ALL.into_iter().find(is_restricted).map(Phase::field) {
        let why = format!("the operator's --exclude-from-plans forbids {field}");
        return Err((State::Restricted, why));
    }
    Ok(())
}

fn is_controller(fleet: &Fleet, node: &str) -> bool {
    (fleet.of(Role::Controller)).any(|it| it.name() == node || it.node_name() == Some(node))
}

/// What keeps a target from being signalled at all.
pub(super) fn missing_target(
    fleet: &Fleet,
    role: Role,
    name: &str,
    platforms: &Platforms,
) -> Option<(TargetState, String)> {
    let Some(machine) = fleet.get(role, name) else {
        let why = format!("{} does not exist", role.id(name));
        return Some((TargetState::MissingNode, why));
    };
    let why = match machine.platform() {
        Some(platform) if platforms.contains_key(&platform) => return None,
        Some(platform) => format!("{name} is {platform}, for which platforms has no file"),
        None => format!("{name} lacks the label kubernetes.io/os or kubernetes.io/arch"),
    };
    Some((TargetState::MissingPlatform, why))
}

fn names(
    target: &Target,
    place: (usize, Phase),
    snapshot: &Snapshot<'_>,
) -> Result<BTreeSet<String>, String> {
    let selector = match (&target.discovery.named, &target.discovery.selector) {
        (Some(named), _) => return Ok(named.nodes.iter().flatten().cloned().collect()),
        (None, Some(selector)) => selector,
        (None, None) => return Ok(BTreeSet::new()),
    };
    let terms = name_terms(selector.fields.as_deref().unwrap_or_default())?;
    let labelled = snapshot.labelled.get(&place).cloned();
    let mut names = labelled.unwrap_or_else(|| Err("its selector was not looked up".to_owned()))?;
    for (value, is_equal) in terms {
        names.retain(|name| (name == value) == is_equal);
    }
    Ok(names)
}

/// Each term's value, and whether a name must equal it or differ.
fn name_terms(fields: &str) -> Result<Vec<(&str, bool)>, String> {
    let terms = fields.split(',').map(str::trim).filter(|it| !it.is_empty());
    let read = terms.map(|term| {
        let rest = term.strip_prefix("metadata.name")?.trim_start();
        let operators = [("!=", false), ("==", true), ("=", true)];
        let (value, is_equal) = (operators.into_iter()).find_map(|(operator, is_equal)| {
            Some((rest.strip_prefix(operator)?.trim(), is_equal))
        })?;
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-.".contains(c);
        (value.chars().all(is_allowed) && !value.is_empty()).then_some((value, is_equal))
    });
    let malformed = || format!("the field selector {fields:?} can only compare metadata.name");
    read.collect::<Option<_>>().ok_or_else(malformed)
}
