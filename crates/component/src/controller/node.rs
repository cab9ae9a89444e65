//! Extracts from a live Component what the others need to know of it.

use windlass_api::names::BLUEPRINT_LABEL;
use windlass_engine::{Object, object::text};

use super::{current_condition, is_synced};
use crate::store::Record;

fn is_available(component: &Object) -> bool {
    current_condition(component, "Available")
        .is_some_and(|it| it.is_true() || it.reason() == "Unmanaged")
}

/// One that has failed or is held back is not going to apply anything, so nothing waits for it.
fn is_applying(component: &Object) -> bool {
    let Some(progressing) = current_condition(component, "Progressing") else {
        return !component.is_terminating();
    };
    // A Sync renders it as soon as its turn comes.
    if progressing.reason() == "RenderPending" && is_synced(component) {
        return component.text("/spec/release/current/chart").is_empty();
    }
    let applied = component.list("/status/inventory").iter();
    let applied = applied.filter(|it| !text(&it["uid"]).is_empty()).count();
    let declared =
        (component.list("/spec/inventory").len()).max(component.list("/spec/objects").len());
    progressing.is_true()
        && !is_available(component)
        && progressing.reason() != "HealthCheckPending"
        && (applied < declared || applied == 0)
}

/// The facts about one Component that decide the turn of the others.
pub(super) struct TopologyNode {
    /// The declared ones come first.
    pub dependencies: Vec<String>,
    pub declared_count: usize,
    pub former_dependencies: Vec<String>,
    pub after_applied: Vec<String>,
    pub is_available: bool,
    /// It is available, or lacks only its `healthChecks` for that.
    pub has_provided: bool,
    /// It is at work, and has objects that it has yet to apply.
    pub is_applying: bool,
    pub has_failed: bool,
    /// Its blueprint, if it has one, is to be up and is not ready.
    pub unready_in: Option<String>,
    pub team: Option<String>,
    /// It has objects that a teardown of its dependencies must wait for.
    pub has_objects: bool,
    pub has_to_prune: bool,
}

impl TopologyNode {
    pub fn of(component: &Object) -> Self {
        let inferred = component.list("/spec/inferredDependsOn").iter();
        let declared = component.list("/spec/dependsOn").iter();
        let dependencies = declared.chain(inferred.map(|edge| &edge["name"])).map(text);
        let former = component.list("/spec/formerDependsOn").iter().map(text);
        let former = former.chain(component.0["spec"]["parent"].as_str());
        let after_applied = component.list("/spec/afterApplied").iter();
        let is_removed = component.text("/spec/managementState") == "Removed";
        let is_unready = !is_available(component) && !component.is_terminating() && !is_removed;
        Self {
            unready_in: (component.label(BLUEPRINT_LABEL).filter(|_| is_unready))
                .map(str::to_owned),
            team: (component.0["spec"]["serviceAccount"]["namespace"].as_str()).map(str::to_owned),
            dependencies: dependencies.map(str::to_owned).collect(),
            former_dependencies: former.map(str::to_owned).collect(),
            declared_count: component.list("/spec/dependsOn").len(),
            after_applied: Vec::from_iter(after_applied.map(|it| text(it).to_owned())),
            is_available: is_available(component),
            has_provided: is_available(component)
                || current_condition(component, "Ready")
                    .is_some_and(|it| it.reason() == "HealthCheckPending"),
            is_applying: is_applying(component),
            has_failed: current_condition(component, "Stalled").is_some_and(|it| it.is_true()),
            has_objects: component.0["spec"]["destroy"] != false
                && current_condition(component, "Ready").is_none_or(|it| it.reason() != "Removed"),
            has_to_prune: has_to_prune(component),
        }
    }
}

fn has_to_prune(component: &Object) -> bool {
    let has_prunable = || {
        let record = serde_json::from_value(component.0.clone()).map(Record::new);
        record.is_ok_and(|it| it.prunable().next().is_some())
    };
    !current_condition(component, "Ready").is_some_and(|it| it.is_true())
        && component.0["spec"]["prune"] != false
        && (component.is_terminating() || has_prunable())
}
