//! Change sets of a stack that exists, among them those that revert drift.

use super::{Answer, Handler};
use crate::{Fault, Inputs, xml::Xml};

/// A change set that was created, and not yet executed or deleted.
#[derive(Clone)]
pub struct ChangeSet {
    id: String,
    name: String,
    stack_id: String,
    token: Option<String>,
    inputs: Inputs,
    reverts_drift: bool,
    is_empty: bool,
    /// It is still being made when it is first described.
    is_made: bool,
}

impl Handler<'_> {
    pub(super) async fn create_change_set(&self) -> Answer {
        let (call, stack) = (self.call, self.updatable()?);
        let token = call.field("ClientToken").map(String::from);
        if let Ok(known) = self.change_set() {
            if token.is_some() && token == known.token {
                return Ok(known.ids("Id"));
            }
            let message = format!("ChangeSet [{}] already exists", known.name);
            return Err(Fault::new(400, "AlreadyExistsException", message));
        }
        let inputs = self.inputs(&stack.inputs).await?;
        let reverts_drift = call.field("DeploymentMode") == Some("REVERT_DRIFT");
        let finds_drift = reverts_drift && !stack.drifted.is_empty();
        let set = ChangeSet {
            id: self.new_arn("changeSet"),
            name: call.field("ChangeSetName").unwrap_or_default().into(),
            is_empty: stack.inputs.is_equivalent(&inputs) && !finds_drift,
            is_made: false,
            stack_id: stack.id,
            token,
            inputs,
            reverts_drift,
        };
        let answer = set.ids("Id");
        self.backend.change(|state| state.change_sets.push(set));
        Ok(answer)
    }

    pub(super) fn describe_change_set(&self) -> Answer {
        let set = self.change_set()?;
        let mut state = self.backend.state();
        let stored = state.change_sets.iter_mut().filter(|it| it.id == set.id);
        stored.for_each(|it| it.is_made = true);
        let nothing_to_do = "The submitted information didn't contain changes. \
                             Submit different information to create a change set.";
        let (status, execution, reason) = match (set.is_made, set.is_empty) {
            (false, _) => ("CREATE_IN_PROGRESS", "UNAVAILABLE", None),
            (true, true) => ("FAILED", "UNAVAILABLE", Some(nothing_to_do)),
            (true, false) => ("CREATE_COMPLETE", "AVAILABLE", None),
        };
        Ok((set.ids("ChangeSetId"))
            .text("ChangeSetName", &set.name)
            .text("Status", status)
            .text("ExecutionStatus", execution)
            .optional("StatusReason", reason))
    }

    pub(super) async fn execute_change_set(&self) -> Answer {
        let (set, stack) = (self.change_set()?, self.updatable()?);
        if set.is_empty || !set.is_made {
            let message = format!("ChangeSet [{}] cannot be executed in its status", set.id);
            return Err(Fault::new(400, "InvalidChangeSetStatus", message));
        }
        self.remove(|it| it.stack_id == stack.id);
        (self.start_update(&stack, &set.inputs, set.reverts_drift)).await
    }

    pub(super) fn delete_change_set(&self) -> Answer {
        if let Ok(set) = self.change_set() {
            self.remove(|it| it.id == set.id);
        }
        Ok(Xml::default())
    }

    fn remove(&self, goes: impl Fn(&ChangeSet) -> bool) {
        self.backend.state().change_sets.retain(|it| !goes(it));
    }

    fn change_set(&self) -> Result<ChangeSet, Fault> {
        let stack_id = self.stack()?.id;
        let name = self.call.field("ChangeSetName").unwrap_or_default();
        let state = self.backend.state();
        let mut sets = state.change_sets.iter();
        let found = sets.find(|it| it.stack_id == stack_id && (it.id == name || it.name == name));
        let message = format!("ChangeSet [{name}] does not exist");
        (found.cloned()).ok_or_else(|| Fault::new(404, "ChangeSetNotFound", message))
    }
}

impl ChangeSet {
    fn ids(&self, field: &str) -> Xml {
        let id = Xml::default().text(field, &self.id);
        id.text("StackId", &self.stack_id)
    }
}
