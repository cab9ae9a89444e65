//! Applies the bootstrap components, moves their state into the backend that they create, and applies the rest.

use futures::FutureExt;
use parking_lot::Mutex;

use super::{Aborted, Run};
use crate::{
    Cause, DestructivePlan, Error, Incomplete, InputSource, Outcome, Outputs, StateLocation,
};

impl Run<'_> {
    pub async fn apply(&self, inputs: &InputSource<'_>) -> Result<Outputs, Error> {
        let known = Mutex::default();
        let result = self.apply_phases(inputs, &known).await;
        let outputs = known.into_inner();
        if result.is_ok() {
            return Ok(outputs);
        }
        self.end_the_rest();
        Err(Error::Incomplete(Incomplete {
            outputs,
            ..self.take_incomplete()
        }))
    }

    async fn apply_phases(
        &self,
        inputs: &InputSource<'_>,
        known: &Mutex<Outputs>,
    ) -> Result<(), Aborted> {
        let terraform = self.terraform;
        let waits = terraform.graph.forwards(terraform.workspace.sequential);
        let (bootstrap, rest) = self.phases();
        if let Some(backend_component) = terraform.backend_component {
            let found = self.locate_all(&[backend_component]).await?;
            let location = found
                .get(&backend_component)
                .map_or(StateLocation::Remote, |it| it.location);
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
        let plan = self.save_plan(index, invocation).await?;
        let outcome = match plan.changes.is_empty() {
            true => Outcome::Unchanged,
            false => Outcome::Applied,
        };
        if let Some(destructive) = DestructivePlan::of(self.id(index), plan.changes.clone()) {
            self.observer.obtain_consent(destructive).await?;
        }
        // The plan is applied even if no resource changes, to store the outputs and what the refresh found.
        self.apply_plan(index, plan).await?;
        let state = self.read(index, location).await?.unwrap_or_default();
        known.lock().insert(self.id(index), state.outputs);
        Ok(outcome)
    }
}
