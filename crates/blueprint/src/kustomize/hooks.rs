//! What becomes of Helm's hooks and tests, which `helm template` prints among the other objects.

use windlass_api::known_keys::{Mistake, mistakes};
use windlass_engine::{Object, kinds, order::STEP_ANNOTATION};

use crate::{
    diagnostic::{Place, Report},
    manifest::Item,
};

const HOOK: &str = "helm.sh/hook";
/// `run` or `skip`.
const CHOICE: &str = "windlass.dev/helm-hook";
/// Marks what `down` runs. It is taken off again.
const CLEANUP: &str = "cleanup";
/// The step of a hook of weight 0.
const PHASE: i64 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Ordinary,
    /// Before the others with -1, after them with 1.
    Stepped(i64),
    Cleanup,
    /// Nothing in Windlass corresponds to a test or a rollback.
    Dropped,
    /// Dropped, and that is said.
    LeftOut(&'static str),
}

fn role(object: &Object) -> Role {
    let Some(events) = object.annotation(HOOK) else {
        return Role::Ordinary;
    };
    let events = Vec::from_iter(events.split(',').map(|it| it.trim().to_lowercase()));
    let has = |wanted: &[&str]| events.iter().any(|it| wanted.contains(&it.as_str()));
    let is_idle = |it: &String| it.starts_with("test") || it.ends_with("-rollback");
    match object.annotation(CHOICE) {
        _ if events.iter().all(is_idle) => Role::Dropped,
        Some("skip") => Role::Dropped,
        Some("run") if has(&["pre-install", "pre-upgrade", "crd-install"]) => Role::Stepped(-1),
        Some("run") if has(&["post-install", "post-upgrade"]) => Role::Stepped(1),
        Some("run") if has(&["pre-delete"]) => Role::Cleanup,
        Some("run") => Role::LeftOut("Windlass has no such step"),
        _ => Role::LeftOut("annotate it windlass.dev/helm-hook: run, or skip to end this warning"),
    }
}

/// A Job or Pod that runs on the way up and on the way down needs a second name, or it would count as done.
fn cleanup_twin(item: &Item) -> Option<Item> {
    const SUFFIX: &str = "-pre-delete";
    let object = &item.object;
    let events = object.annotation(HOOK)?.to_lowercase();
    let runs_twice = matches!(role(object), Role::Stepped(_))
        && events.contains("pre-delete")
        && (object.is(&kinds::JOB) || object.is(&kinds::POD));
    let mut twin = runs_twice.then(|| item.clone())?;
    let stem = String::from_iter(object.name().chars().take(63 - SUFFIX.len()));
    twin.object.set(&["metadata", "name"], stem + SUFFIX);
    twin.object.set_annotation(HOOK, "pre-delete");
    Some(twin)
}

/// Drops the hooks that are not to run, and marks the others.
pub fn sort(items: &mut Vec<Item>, place: &Place, report: &mut Report) {
    let twins = Vec::from_iter(items.iter().filter_map(cleanup_twin));
    items.extend(twins);
    let is_about_choice = |it: &Mistake| it.message.contains(CHOICE);
    items.retain_mut(|Item { object, .. }| {
        let policy = object.annotation("helm.sh/resource-policy");
        if policy.is_some_and(|it| it.trim().eq_ignore_ascii_case("keep")) {
            object.set_annotation("windlass.dev/prune", "disabled");
        }
        match role(object) {
            Role::Ordinary => {}
            Role::Stepped(phase) => {
                let weight = object.annotation("helm.sh/hook-weight");
                let weight = weight.and_then(|it| it.trim().parse().ok());
                let step = phase * PHASE + weight.unwrap_or(0_i64).clamp(1 - PHASE, PHASE - 1);
                object.set_annotation(STEP_ANNOTATION, &step.to_string());
                // It cannot be changed, and a changed one is to run again.
                if object.is(&kinds::JOB) || object.is(&kinds::POD) {
                    object.set_annotation("windlass.dev/force", "enabled");
                }
            }
            Role::Cleanup => object.set_annotation(CHOICE, CLEANUP),
            Role::Dropped => return false,
            // It stays to be refused, since a backup could be left out for a misspelt `run`.
            Role::LeftOut(_) if mistakes(object).iter().any(is_about_choice) => {}
            Role::LeftOut(advice) => {
                let (id, events) = (object.id(), object.annotation(HOOK).unwrap_or_default());
                let message = format!("{id} is a Helm hook ({events}), and is left out; {advice}");
                report.warn(place, message);
                return false;
            }
        }
        true
    });
}

/// Takes out those that `down` runs.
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
            ("test", "run", Role::Dropped),
            ("test-success, post-rollback", "", Role::Dropped),
            ("pre-install", "skip", Role::Dropped),
            ("post-install,pre-upgrade", "run", Role::Stepped(-1)),
            ("Post-Upgrade", "run", Role::Stepped(1)),
            ("pre-delete", "run", Role::Cleanup),
        ] {
            assert_eq!(
                role(&Object(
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
            let role = role(&Object(
                json!({"metadata": {"annotations": {HOOK: events, CHOICE: choice}}}),
            ));
            assert!(matches!(role, Role::LeftOut(_)), "{events}");
        }
    }
}
