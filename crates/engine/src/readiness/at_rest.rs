//! Recognises objects whose own spec rules out the progress that readiness would wait for.

use super::rule_for;
use crate::{Object, kinds, order::backing};

/// Why an object is at rest, if its manifest says so. One that a controller or a person has suspended is still awaited.
pub fn suspension(declared: &Object) -> Option<&'static str> {
    // What depends on such an object needs its outputs.
    if rule_for(declared).is_some() || backing::of(declared).is_some() {
        return None;
    }
    let is_set = |field: &str| declared.0["spec"][field] == true;
    (is_set("suspend").then_some("it is declared suspended"))
        .or(is_set("paused").then_some("it is declared paused"))
}

/// Whether a claim of this class gets no volume until a pod uses it, and no pod does yet.
pub fn awaits_consumer(claim: &Object, class: &Object) -> bool {
    class.text("/volumeBindingMode") == "WaitForFirstConsumer"
        && claim.text("/spec/volumeName").is_empty()
        && claim
            .annotation("volume.kubernetes.io/selected-node")
            .is_none()
}

/// Says so if a ready workload has pods that only their deletion would update.
pub fn held_back(live: &Object) -> Option<&'static str> {
    let [updated, all] = match live.is(&kinds::DAEMON_SET) {
        true => ["updatedNumberScheduled", "desiredNumberScheduled"],
        false => ["updatedReplicas", "replicas"],
    }
    .map(|field| live.0["status"][field].as_i64().unwrap_or(0));
    (updated < all && live.text("/spec/updateStrategy/type") == "OnDelete")
        .then_some("its pods are updated only when they are deleted")
}
