//! The checks that can refuse a Plan before any node is touched.

use std::collections::BTreeMap;

use windlass_engine::GroupKind;

use super::{Snapshot, summarize};
use crate::{
    api::{Command, CommandStatus, K0sUpdate, Phase, PlanSpec, Platforms},
    machine::Role,
    version::{self, Minor},
    web,
};

/// A version of a kind that Kubernetes stops serving.
pub struct RemovedApi {
    pub kind: GroupKind,
    pub version: &'static str,
    pub removed_in: Minor,
    pub successor: &'static str,
}

const fn flow_control(kind: &'static str, version: &'static str, minor: u64) -> RemovedApi {
    RemovedApi {
        kind: GroupKind::known("flowcontrol.apiserver.k8s.io", kind),
        version,
        removed_in: (1, minor),
        successor: if minor < 32 { "v1beta3" } else { "v1" },
    }
}

pub static REMOVED_APIS: [RemovedApi; 4] = [
    flow_control("FlowSchema", "v1beta2", 29),
    flow_control("PriorityLevelConfiguration", "v1beta2", 29),
    flow_control("FlowSchema", "v1beta3", 32),
    flow_control("PriorityLevelConfiguration", "v1beta3", 32),
];

/// A checker that tracks each machine's version through a Plan's commands, since each builds on those before.
pub(super) struct Preflight<'a> {
    snapshot: &'a Snapshot<'a>,
    minors: BTreeMap<(Role, String), Minor>,
}

impl<'a> Preflight<'a> {
    pub fn new(snapshot: &'a Snapshot<'a>) -> Self {
        let minors = snapshot.fleet.all().filter_map(|it| {
            let assumed = (it.role() == Role::Controller).then_some(snapshot.server);
            let minor = version::minor(it.version()).or(assumed)?;
            Some(((it.role(), it.name().to_owned()), minor))
        });
        Self {
            snapshot,
            minors: minors.collect(),
        }
    }

    pub fn check(
        &mut self,
        spec: &PlanSpec,
        command: &Command,
        status: &CommandStatus,
    ) -> Result<(), String> {
        if spec.id.is_empty() {
            return Err("spec.id is empty, and no node takes such a signal".to_owned());
        }
        check_form(command)?;
        let Some(update) = &command.k0supdate else {
            return Ok(());
        };
        let Some(minor) = version::minor(&update.version) else {
            return Ok(());
        };
        let checked = self.check_versions(update, minor, status);
        let advise = |why| format!("{why}; forceupdate overrides this");
        checked.or_else(|why| update.is_forced().then_some(()).ok_or_else(|| advise(why)))
    }

    fn check_versions(
        &mut self,
        update: &K0sUpdate,
        minor: Minor,
        status: &CommandStatus,
    ) -> Result<(), String> {
        let (version, oldest) = (&update.version, self.oldest_server());
        let mut newer = Vec::new();
        for phase in [Phase::Controllers, Phase::Workers] {
            for target in status.targets(phase) {
                let key = (phase.role(), target.name.clone());
                let before = self.minors.insert(key, minor);
                newer.extend((before > Some(minor)).then(|| target.name.clone()));
            }
        }
        if !newer.is_empty() {
            let newer = summarize(newer, ", ");
            return Err(format!("{version} would take {newer} back a minor version"));
        }
        if !status.targets(Phase::Controllers).is_empty()
            && minor > (oldest.0, oldest.1.saturating_add(1))
        {
            let (major, minor) = oldest;
            return Err(format!(
                "{version} skips a minor version: the control plane is at {major}.{minor}"
            ));
        }
        let (major, served) = self.oldest_server();
        if !status.targets(Phase::Workers).is_empty() && minor > (major, served) {
            return Err(format!(
                "{version} would put workers ahead of the API server, which is at {major}.{served}"
            ));
        }
        let mut unmigrated = self.snapshot.unmigrated.iter();
        let found = unmigrated.find(|(api, names)| api.removed_in <= minor && !names.is_empty());
        found.map_or(Ok(()), |(api, names)| {
            let (kind, old, names) = (&api.kind, api.version, summarize(names.clone(), ", "));
            Err(format!(
                "{version} drops {kind} {old}, and these exist only there: {names}"
            ))
        })
    }

    fn oldest_server(&self) -> Minor {
        let minors = self.minors.iter();
        let controllers = minors.filter(|((role, _), _)| *role == Role::Controller);
        let oldest = controllers.map(|(_, minor)| *minor).min();
        oldest.unwrap_or(self.snapshot.server)
    }
}

/// A k0s node would ignore a malformed signal, and say nothing.
fn check_form(command: &Command) -> Result<(), String> {
    let versions = [
        command.k0supdate.as_ref().map(|it| &it.version),
        command.airgapupdate.as_ref().map(|it| &it.version),
    ];
    if versions == [None, None] {
        return Err("it has neither k0supdate nor airgapupdate".to_owned());
    }
    if versions.iter().flatten().any(|it| it.is_empty()) {
        return Err("its version is empty".to_owned());
    }
    for phase in [Phase::Bundles, Phase::Workers] {
        let Some((target, platforms)) = command.part(phase) else {
            continue;
        };
        if target.is_some_and(|it| it.limits.concurrent < 1) {
            return Err(format!("{}.limits.concurrent is below 1", phase.field()));
        }
        check_downloads(platforms)?;
    }
    Ok(())
}

/// Each file must have a URL, and be one that a node can verify.
pub fn check_downloads(platforms: &Platforms) -> Result<(), String> {
    for (platform, file) in platforms {
        let sha256 = file.sha256.as_deref().unwrap_or_default();
        web::url(&file.url)
            .and_then(|url| web::check_verifiable(&url, sha256))
            .map_err(|why| format!("the url for {platform}: {why}"))?;
        if !sha256.is_empty() && !web::is_sha256(sha256) {
            return Err(format!("the sha256 for {platform} is not 64 hex digits"));
        }
    }
    Ok(())
}
