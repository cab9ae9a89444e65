//! The summary of a component's plan, and the part of it that needs the user's consent.

use std::fmt;

/// The actions that leave every resource in existence. Any other, even one of a later version, needs consent.
const HARMLESS: [&str; 9] = [
    "noop", "create", "read", "update", "move", "import", "forget", "remove", "open",
];

/// The plan of one component. It names resources, and holds none of their values.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ComponentPlan {
    /// The component.
    pub id: String,
    /// It has no state yet.
    pub is_new: bool,
    /// Terraform's name for each action, and the resource's address.
    pub resources: Vec<(String, String)>,
    /// An output changes, or is known only after the apply.
    pub changes_outputs: bool,
    /// The id of a component that must be applied before this one can be planned.
    pub blocked_by: Option<String>,
}

impl ComponentPlan {
    /// Whether an apply would change it, or that cannot be told.
    pub fn has_changes(&self) -> bool {
        !self.resources.is_empty() || self.changes_outputs || self.blocked_by.is_some()
    }
}

/// The part of one component's plan that destroys or replaces resources.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DestructivePlan {
    /// The component.
    pub id: String,
    /// Terraform's name for each action, and the resource's address.
    pub resources: Vec<(String, String)>,
}

impl DestructivePlan {
    /// `None` if the changes destroy nothing.
    pub(crate) fn of(id: String, mut changes: Vec<(String, String)>) -> Option<Self> {
        changes.retain(|(action, _)| !HARMLESS.contains(&action.as_str()));
        changes.sort();
        (!changes.is_empty()).then_some(Self {
            id,
            resources: changes,
        })
    }
}

/// One indented line for each resource.
impl fmt::Display for DestructivePlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = |(action, address): &(String, String)| format!("  {action:7} {address}");
        f.write_str(&Vec::from_iter(self.resources.iter().map(line)).join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_action_needs_consent_unless_it_is_known_to_be_harmless() {
        for (action, needs_consent) in [
            ("create", false),
            ("update", false),
            ("move", false),
            ("remove", false),
            ("delete", true),
            ("replace", true),
            ("not invented yet", true),
            ("", true),
        ] {
            let plan = DestructivePlan::of("a".into(), vec![(action.into(), "x.y".into())]);
            assert_eq!(plan.is_some(), needs_consent, "{action}");
        }
    }
}
