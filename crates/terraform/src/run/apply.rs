//! Applies the bootstrap components, moves their state into the backend that they create, and applies the rest.

use futures::FutureExt;
use parking_lot::Mutex;

use super::{Aborted, Run, commands::Invocation};
use crate::{
    Callbacks, Cause, DestructivePlan, Error, Incomplete, InputSource, Outcome, Outputs,
    StateLocation, Step, Terraform, files,
};

/// Part of the error with which versions without ephemeral variables refuse a variable file. They refuse before
/// they change anything.
const TAKES_NO_VARIABLES: &str = "when applying a saved plan";

impl Terraform {
    /// Applies each component as soon as those that it needs are applied, and gives all outputs.
    ///
    /// Each is planned first, and a plan that destroys resources needs the callbacks' consent.
    pub async fn apply(
        &self,
        inputs: &InputSource<'_>,
        callbacks: &Callbacks,
    ) -> Result<Outputs, Error> {
        let (run, known) = (Run::new(self, callbacks), Mutex::default());
        let result = run.apply(inputs, &known).await;
        let outputs = known.into_inner();
        if result.is_ok() {
            return Ok(outputs);
        }
        run.end_the_rest();
        let incomplete = run.take_incomplete();
        Err(Error::Incomplete(Incomplete {
            outputs,
            ..incomplete
        }))
    }
}

impl Run<'_> {
    async fn apply(&self, inputs: &InputSource<'_>, known: &Mutex<Outputs>) -> Result<(), Aborted> {
        let terraform = self.terraform;
        let waits = terraform.graph.forwards(terraform.workspace.sequential);
        let (bootstrap, rest) = self.phases();
        if let Some(backend_component) = terraform.backend_component {
            let found = self.locate_all(&[backend_component]).await?;
            let location = found[&backend_component].location;
            match location {
                StateLocation::Local => self.move_to_local(&bootstrap).await?,
                StateLocation::Remote => self.move_to_backend(&bootstrap).await?,
            }
            let task = |index| self.apply_one(index, location, inputs, known).boxed();
            self.in_order(&bootstrap, &waits, &task).await?;
            self.move_to_backend(&bootstrap).await?;
        }
        let task = |index| {
            let applied = async move {
                let location = self.place_state(index).await?;
                self.apply_one(index, location, inputs, known).await
            };
            applied.boxed()
        };
        self.in_order(&rest, &waits, &task).await
    }

    /// Moves a component's local state into the backend, if that is remote, and returns the state's location.
    async fn place_state(&self, index: usize) -> Result<StateLocation, Cause> {
        if !self.terraform.workspace.backend.kind.is_remote() {
            return Ok(self.locate(index).await?.location);
        }
        if let Some(current) = self.upload(index).await? {
            self.remove_local_state(index, &current)?;
        }
        Ok(StateLocation::Remote)
    }

    async fn apply_one(
        &self,
        index: usize,
        location: StateLocation,
        inputs: &InputSource<'_>,
        known: &Mutex<Outputs>,
    ) -> Result<Outcome, Cause> {
        let invocation = self.variables(index, "apply", inputs, &known.lock())?;
        self.init(index, location).await?;
        let outcome = self.plan_and_apply(index, invocation).await?;
        let state = self.read(index, location).await?.unwrap_or_default();
        known.lock().insert(self.id(index), state.outputs);
        Ok(outcome)
    }

    /// Saves a plan in a private file, and applies exactly that. Terraform refuses the plan if the state has changed
    /// in between. The file holds sensitive inputs, and is removed at the end.
    async fn plan_and_apply(&self, index: usize, variables: Invocation) -> Result<Outcome, Cause> {
        // Each plan gets a new folder, because the Terraform of a killed run may still write a plan of its own.
        let dir = files::temporary_dir(&self.terraform.workspace.plans_dir())?;
        let file = dir.path().join("tfplan");
        // The file is created first, as a private one, because Terraform keeps the mode of a file that exists.
        files::write(&file, "")?;
        let (file, mut invocation) = (file.display().to_string(), variables.clone());
        invocation.arguments.push(format!("-out={file}"));
        let plan = self.call(index, Step::SavePlan, &invocation).await?;
        if !plan.is_complete {
            let message = "it did not say what it would change".to_owned();
            let step = Step::SavePlan;
            return Err(Cause::Program { step, message });
        }
        let outcome = match plan.changes.is_empty() {
            true => Outcome::Unchanged,
            false => Outcome::Applied,
        };
        if let Some(destructive) = DestructivePlan::of(self.id(index), plan.changes) {
            self.callbacks.obtain_consent(destructive).await?;
        }
        // The plan is applied even if no resource changes, to store the outputs and what the refresh found. It does
        // not store ephemeral variables, so all are passed again. Later versions compare the others with the plan.
        let mut invocation = variables;
        invocation.arguments.push(file.clone());
        match self.call(index, Step::Apply, &invocation).await {
            Err(Cause::Program { message, .. }) if message.contains(TAKES_NO_VARIABLES) => {
                invocation.arguments = vec![file];
                self.call(index, Step::Apply, &invocation).await?
            }
            applied => applied?,
        };
        Ok(outcome)
    }
}
