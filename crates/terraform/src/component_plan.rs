//! The summary of one component's plan.

/// The plan of one component. It names resources, and holds none of their values.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Forecast {
    /// The component.
    pub id: String,
    /// It has no state yet.
    pub is_new: bool,
    /// Terraform's name for each action, and the resource's address.
    pub resources: Vec<(String, String)>,
    /// An output changes, or is known only after the apply.
    pub changes_outputs: bool,
    /// The id of a component that must be applied before this one can be planned.
    pub awaits: Option<String>,
}

impl Forecast {
    /// Whether an apply would change it, or that cannot be told.
    pub fn has_changes(&self) -> bool {
        !self.resources.is_empty() || self.changes_outputs || self.awaits.is_some()
    }
}
