//! Compares one pod with one AuthProxyWorkload.

use super::{Inputs, groups::Member};
use crate::api::WorkloadStatus;

/// The reasons that a workload can have while it has inherited pods.
const LEAVES_PODS: [&str; 7] = [
    "InheritedDrift",
    "ProxyMissing",
    "EvictionBlocked",
    "WebhookNotServing",
    "PortConflict",
    "EnvVarConflict",
    "ManualRollout",
];

/// The way in which a pod differs from what an AuthProxyWorkload declares.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Drift {
    /// It has no proxy, and is older than the AuthProxyWorkload.
    Predates,
    /// It has no proxy, though the AuthProxyWorkload was there when it was made.
    Missed,
    /// Its proxy has other settings.
    Outdated,
    /// Its proxy has an earlier default image, and is otherwise right.
    OldImage,
    /// It has a proxy that no longer applies.
    Unwanted,
}

pub(super) fn drift(inputs: &Inputs<'_>, at: usize, member: &Member<'_>) -> Option<Drift> {
    let (proxy, pod) = (&inputs.declared[at].proxy, member.pod);
    let is_wanted = member.wanted.contains(&at);
    let stamp = pod.annotation(&proxy.stamp_key());
    let Some(stamp) = stamp.filter(|_| proxy.is_carried_by(pod)) else {
        // Both times are whole seconds, so a tie counts as the older pod, which is not evicted.
        return is_wanted.then_some(match pod.created() > proxy.object.created() {
            true => Drift::Missed,
            false => Drift::Predates,
        });
    };
    let (generation, image) = stamp.split_once(',').unwrap_or((stamp, ""));
    let has_settings = match pod.annotation(&proxy.digest_key()) {
        Some(digest) => digest == proxy.digest,
        // The original injected it.
        None => generation.parse().ok() == proxy.object.generation(),
    };
    match () {
        () if !is_wanted => Some(Drift::Unwanted),
        () if !has_settings => Some(Drift::Outdated),
        () if proxy.has_default_image() && image != inputs.defaults.image => Some(Drift::OldImage),
        () => None,
    }
}

/// Whether it was so before Windlass took over, and nobody has asked for a change since.
pub(super) fn is_inherited(
    inputs: &Inputs<'_>,
    at: usize,
    member: &Member<'_>,
    drift: Drift,
) -> bool {
    let status = &inputs.declared[at].status;
    // A workload that was right at the first look, or not selected, has drifted since.
    let has_drifted = |entry: &WorkloadStatus| {
        let mut reasons = entry.conditions.iter().map(|it| it.reason.as_str());
        member.lineage.iter().any(|it| entry.is_about(it))
            && reasons.any(|it| LEAVES_PODS.contains(&it))
    };
    let takeover = status.takeover.as_ref().filter(|_| {
        status.observed_generation.is_none() || status.workloads.iter().any(has_drifted)
    });
    takeover.is_some_and(|it| member.pod.created() <= Some(it.time.0))
        && !(drift == Drift::OldImage && inputs.is_image_chosen)
}
