//! The calls that start an operation. moto does its part at once, and the stages show it later.

use super::{Answer, Handler, stages};
use crate::{
    Fault, Inputs, Stack,
    moto::Provisioned,
    script::ResourceFailure,
    stack::{self, Stage},
    xml::Xml,
};

const UPDATABLE: [&str; 5] = [
    "CREATE_COMPLETE",
    "UPDATE_COMPLETE",
    "UPDATE_ROLLBACK_COMPLETE",
    "IMPORT_COMPLETE",
    "IMPORT_ROLLBACK_COMPLETE",
];

impl Handler<'_> {
    pub(super) async fn create(&self) -> Answer {
        let (call, script) = (self.call, self.script());
        let inputs = self.inputs(&Inputs::default()).await?;
        if self.stack().is_ok() {
            let message = format!("Stack [{}] already exists", call.stack);
            return Err(Fault::new(400, "AlreadyExistsException", message));
        }
        let made = match script.deploy_failure {
            Some(failure) => Err(failure),
            None => self
                .provision(&inputs)
                .await
                .map_err(as_resource_failure(&inputs)),
        };
        let (id, stages) = match made {
            Ok((id, provisioned)) => (id, stages::create(&inputs, provisioned)),
            Err(failure) => {
                let keeps = call.is_set("DisableRollback").then_some("DO_NOTHING");
                let on_failure = call.field("OnFailure").or(keeps).unwrap_or("ROLLBACK");
                let cleanup_failure = script.cleanup_failure.as_ref();
                let stages = stages::failed_create(&inputs, &failure, on_failure, cleanup_failure);
                (self.new_arn("stack"), stages)
            }
        };
        let mut stack = Stack::new(id.clone(), &call.stack, self.location.clone());
        stack.protected = call.is_set("EnableTerminationProtection");
        self.begin(&mut stack, stages);
        self.backend.change(|state| state.stacks.push(stack));
        Ok(Xml::default().text("StackId", id))
    }

    async fn provision(&self, inputs: &Inputs) -> Result<(String, Provisioned), Fault> {
        let (moto, location, name) = (&self.backend.moto, &self.location, &self.call.stack);
        let created = moto.deploy(location, "CreateStack", name, inputs).await;
        if created.is_err() {
            // moto keeps the half-made stack, and with it the name.
            let _ = moto.ask(location, "DeleteStack", name, &[]).await;
        }
        let id = created?.find("StackId").unwrap_or_default();
        let provisioned = moto.provisioned(location, &id).await?;
        Ok((id, provisioned))
    }

    pub(super) async fn update(&self) -> Answer {
        let stack = self.updatable()?;
        let inputs = self.inputs(&stack.inputs).await?;
        if stack.status != "UPDATE_FAILED" && stack.inputs.is_equivalent(&inputs) {
            return Err(Fault::validation("No updates are to be performed."));
        }
        self.start_update(&stack, &inputs, false).await
    }

    pub(super) fn updatable(&self) -> Result<Stack, Fault> {
        let stack = self.stack()?;
        let Stack { id, status, .. } = &stack;
        match status.as_str() {
            "UPDATE_FAILED" if self.call.is_set("DisableRollback") => Ok(stack),
            "UPDATE_FAILED" => Err(Fault::validation(
                "This stack is currently in a non-terminal [UPDATE_FAILED] state. To update the \
                 stack from this state, please use the disable-rollback parameter.",
            )),
            status if UPDATABLE.contains(&status) => Ok(stack),
            _ => Err(Fault::validation(format!(
                "Stack:{id} is in {status} state and can not be updated."
            ))),
        }
    }

    pub(super) async fn start_update(&self, stack: &Stack, new: &Inputs, reverts: bool) -> Answer {
        let script = self.script();
        let made = match script.deploy_failure {
            Some(failure) => Err(failure),
            None => self
                .reprovision(stack, new)
                .await
                .map_err(as_resource_failure(new)),
        };
        let reverts = reverts && made.is_ok();
        let stages = match made {
            Ok(provisioned) => stages::update(new, provisioned),
            Err(failure) => {
                let back_to = (!self.call.is_set("DisableRollback")).then_some(&stack.inputs);
                stages::failed_update(new, &failure, back_to, script.cleanup_failure.as_ref())
            }
        };
        self.edit(&stack.id, |stack| {
            stack.updated = Some(stack::now());
            stack.drifted.retain(|_| !reverts);
            self.begin(stack, stages);
        })
    }

    async fn reprovision(&self, stack: &Stack, inputs: &Inputs) -> Result<Provisioned, Fault> {
        let (moto, location) = (&self.backend.moto, &self.location);
        match moto
            .deploy(location, "UpdateStack", &stack.id, inputs)
            .await
        {
            // The change is to something that only the proxy keeps.
            Err(fault) if fault.message.starts_with("No updates") => {}
            answer => drop(answer?),
        }
        moto.provisioned(location, &stack.id).await
    }

    /// Succeeds, as AWS does, if the stack is missing or already being deleted.
    pub(super) async fn delete(&self) -> Answer {
        let is_deleted = |it: &Stack| !it.exists() || it.status == "DELETE_IN_PROGRESS";
        let Some(stack) = self.stack().ok().filter(|it| !is_deleted(it)) else {
            return Ok(Xml::default());
        };
        let retained = self.call.list("RetainResources").unwrap_or_default();
        let forced = self.call.field("DeletionMode") == Some("FORCE_DELETE_STACK");
        check_deletable(&stack, forced || !retained.is_empty())?;
        let script = self.script();
        let mut cleanup_failure = script
            .cleanup_failure_except(&retained)
            .filter(|_| !forced)
            .cloned();
        let cancelled = self.export_in_use(&stack);
        if cleanup_failure.is_none() && cancelled.is_none() {
            let moto = &self.backend.moto;
            let deleted = moto
                .ask(&self.location, "DeleteStack", &stack.id, &[])
                .await;
            cleanup_failure = deleted.err().map(as_resource_failure(&stack.inputs));
        }
        let stages =
            cancelled.unwrap_or_else(|| stages::delete(&stack.inputs, cleanup_failure.as_ref()));
        self.edit(&stack.id, |stack| self.begin(stack, stages))
    }

    fn export_in_use(&self, stack: &Stack) -> Option<Vec<Stage>> {
        let state = self.backend.state();
        let stacks = state.stacks.iter();
        let neighbours = stacks.filter(|it| it.exists() && it.location == stack.location);
        stack.provisioned.outputs.iter().find_map(|[_, _, export]| {
            let mut neighbours = neighbours.clone();
            let user = &neighbours.find(|it| it.inputs.parsed.imports(export))?.name;
            let reason = format!("Export {export} cannot be deleted as it is in use by {user}");
            Some(stages::cancelled_delete(&stack.status, reason))
        })
    }

    pub(super) fn continue_rollback(&self) -> Answer {
        let (stack, script) = (self.stack()?, self.script());
        if stack.status != "UPDATE_ROLLBACK_FAILED" {
            return Err(Fault::validation(
                "ContinueUpdateRollback cannot be called from current stack status",
            ));
        }
        let skipped = self.call.list("ResourcesToSkip").unwrap_or_default();
        let stages =
            stages::continue_rollback(&stack.inputs, script.cleanup_failure_except(&skipped));
        self.edit(&stack.id, |stack| self.begin(stack, stages))
    }

    pub(super) fn protect(&self) -> Answer {
        let protected = self.call.is_set("EnableTerminationProtection");
        self.edit(&self.stack()?.id, |stack| stack.protected = protected)
    }
}

fn check_deletable(stack: &Stack, abandons_resources: bool) -> Result<(), Fault> {
    let Stack { name, status, .. } = stack;
    let can_be_cut_short = ["CREATE_IN_PROGRESS", "REVIEW_IN_PROGRESS"].contains(&status.as_str());
    let obstacle = if stack.protected {
        "while TerminationProtection is enabled".into()
    } else if status.ends_with("_IN_PROGRESS") && !can_be_cut_short {
        format!("while in status {status}")
    } else if abandons_resources && status != "DELETE_FAILED" {
        "with resources to retain, or by force, unless it is in the DELETE_FAILED state".into()
    } else {
        return Ok(());
    };
    let message = format!("Stack [{name}] cannot be deleted {obstacle}");
    Err(Fault::validation(message))
}

/// moto does not say which resource it failed at, so the first gets the blame.
fn as_resource_failure(inputs: &Inputs) -> impl Fn(Fault) -> ResourceFailure {
    let resource = inputs.parsed.resources.keys().next();
    move |fault| ResourceFailure::new(resource.map_or("", String::as_str), &fault.message)
}
