//! The security context of a proxy whose AuthProxyWorkload gives none.

use serde_json::{Value, json};
use windlass_engine::{
    Object,
    object::{list, text},
};

use super::LISTS;
use crate::names;

/// The original's default. It is part of every pod's digest, so it must not change.
pub(super) fn base() -> Value {
    json!({"runAsNonRoot": true, "readOnlyRootFilesystem": true, "allowPrivilegeEscalation": false})
}

/// A pod that meets the Pod Security Standard `restricted` still meets it with this.
pub(super) fn default_for(pod: &Object) -> Value {
    let mut context = base();
    context["capabilities"] = json!({"drop": ["ALL"]});
    // It would override a profile of the whole pod, and some policies refuse any profile at all.
    if sets_seccomp_by_container(&pod.0["spec"]) {
        context["seccompProfile"] = json!({"type": "RuntimeDefault"});
    }
    context
}

fn sets_seccomp_by_container(spec: &Value) -> bool {
    let has_profile = |it: &Value| it["securityContext"]["seccompProfile"].is_object();
    let containers = LISTS.iter().flat_map(|it| list(&spec[it]));
    let mut own = containers.filter(|it| !text(&it["name"]).starts_with(names::PREFIX));
    !has_profile(spec) && own.any(has_profile)
}
