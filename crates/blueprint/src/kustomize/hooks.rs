//! Drops or schedules Helm's hooks and tests, which `helm template` prints among the other objects.

use windlass_api::known_keys::{Mistake, mistakes};
use windlass_engine::{Object, kinds, order::STEP_ANNOTATION};

use crate::{
    diagnostic::{Place, Report},
    manifest::Item,
};

const HOOK: &str = "helm.sh/hook";
/// The annotation with which the user chooses `run` or `skip` for a hook.
const CHOICE: &str = "windlass.dev/helm-hook";
/// Marks what `down` runs. It is taken off again.
const CLEANUP: &str = "cleanup";
/// The step of a hook of weight 0.
const PHASE: i64 = 1_000_000;

/// The treatment of an object that `helm template` printed.
#[derive(Clone, Copy, Debug, PartialEq)]
enum HookAction {
    Ordinary,
    /// It is applied before the ordinary objects with -1, and after them with 1.
    Ordered(i64),
    Cleanup,
    /// Nothing in Windlass corresponds to a test or a rollback.
    Dropped,
    /// It is dropped, with this advice in a warning.
    DroppedWithWarning(&'static str),
}

fn action(object: &Object) -> HookAction {
    let Some(events) = object.annotation(HOOK) else {
        return HookAction::Ordinary;
    };
    let events = Vec::from_iter(events.split(',').map(|it| it.trim().to_lowercase()));
    let has = |wanted: &[&str]| events.iter().any(|it| wanted.contains(&it.as_str()));
    let never_runs = |it: &String| it.starts_with("test") || it.ends_with("-rollback");
    match object.annotation(CHOICE) {
        _ if events.iter().all(never_runs) => HookAction::Dropped,
        Some("skip") => HookAction::Dropped,
        Some("run") if has(&["pre-install", "pre-upgrade", "crd-install"]) => {
            HookAction::Ordered(-1)
        }
        Some("run") if has(&["post-install", "post-upgrade"]) => HookAction::Ordered(1),
        Some("run") if has(&["pre-delete"]) => HookAction::Cleanup,
        Some("run") => HookAction::DroppedWithWarning("Windlass has no such step"),
        _ => HookAction::DroppedWithWarning(
            "annotate it windlass.dev/helm-hook: run, or skip to end this warning",
        ),
    }
}

/// A Job or Pod that runs on the way up and on the way down needs a second name, or it would count as done.
fn pre_delete_copy(item: &Item) -> Option<Item> {
    const SUFFIX: &str = "-pre-delete";
    let object = &item.object;
    let events = object.annotation(HOOK)?.to_lowercase();
    let runs_twice = matches!(action(object), HookAction::Ordered(_))
        && events.contains("pre-delete")
        && (object.is(&kinds::JOB) || object.is(&kinds::POD));
    let mut copy = runs_twice.then(|| item.clone())?;
    let stem = String::from_iter(object.name().chars().take(63 - SUFFIX.len()));
    copy.object.set(&["metadata", "name"], stem + SUFFIX);
    copy.object.set_annotation(HOOK, "pre-delete");
    Some(copy)
}

/// Drops the hooks that are not to run, and marks the others.
pub fn classify(items: &mut Vec<Item>, place: &Place, report: &mut Report) {
    let copies = Vec::from_iter(items.iter().filter_map(pre_delete_copy));
    items.extend(copies);
    let is_about_choice = |it: &Mistake| it.message.contains(CHOICE);
    items.retain_mut(|Item { object, .. }| {
        let policy = object.annotation("helm.sh/resource-policy");
        if policy.is_some_and(|it| it.trim().eq_ignore_ascii_case("keep")) {
            object.set_annotation("windlass.dev/prune", "disabled");
        }
        match action(object) {
            HookAction::Ordinary => {}
            HookAction::Ordered(phase) => {
                let weight = object.annotation("helm.sh/hook-weight");
                let weight = weight.and_then(|it| it.trim().parse().ok());
                let step = phase * PHASE + weight.unwrap_or(0_i64).clamp(1 - PHASE, PHASE - 1);
                object.set_annotation(STEP_ANNOTATION, &step.to_string());
                // It cannot be changed, and a changed one is to run again.
                if object.is(&kinds::JOB) || object.is(&kinds::POD) {
                    object.set_annotation("windlass.dev/force", "enabled");
                }
            }
            HookAction::Cleanup => object.set_annotation(CHOICE, CLEANUP),
            HookAction::Dropped => return false,
            // It stays to be refused, since a backup could be left out for a misspelt `run`.
            HookAction::DroppedWithWarning(_) if mistakes(object).iter().any(is_about_choice) => {}
            HookAction::DroppedWithWarning(advice) => {
                let (id, events) = (object.id(), object.annotation(HOOK).unwrap_or_default());
                let message = format!("{id} is a Helm hook ({events}), and is left out; {advice}");
                report.warn(place, message);
                return false;
            }
        }
        true
    });
}

/// Removes and returns the hooks that `down` runs.
pub fn cleanup(items: &mut Vec<Item>) -> Vec<Item> {
    let mut hooks =
        Vec::from_iter(items.extract_if(.., |it| it.object.annotation(CHOICE) == Some(CLEANUP)));
    hooks
        .iter_mut()
        .for_each(|it| it.object.set_annotation(CHOICE, "run"));
    hooks
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_hook_is_ordinary_and_only_a_chosen_one_runs() {
        for (events, choice, wanted) in [
            ("test", "run", HookAction::Dropped),
            ("test-success, post-rollback", "", HookAction::Dropped),
            ("pre-install", "skip", HookAction::Dropped),
            ("post-install,pre-upgrade", "run", HookAction::Ordered(-1)),
            ("Post-Upgrade", "run", HookAction::Ordered(1)),
            ("pre-delete", "run", HookAction::Cleanup),
        ] {
            assert_eq!(
                action(&Object(
                    json!({"metadata": {"annotations": {HOOK: events, CHOICE: choice}}})
                )),
                wanted,
                "{events}"
            );
        }
        for (events, choice) in [
            ("pre-install", ""),
            ("post-delete", "run"),
            ("", "run"),
            ("new", "yes"),
        ] {
            let action = action(&Object(
                json!({"metadata": {"annotations": {HOOK: events, CHOICE: choice}}}),
            ));
            assert!(
                matches!(action, HookAction::DroppedWithWarning(_)),
                "{events}"
            );
        }
    }
}
