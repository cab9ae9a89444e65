//! Applies the backend's tier, moves its state in, and applies the rest.

use futures::FutureExt;
use parking_lot::Mutex;

use super::{Halt, Run};
use crate::{Cause, DestructivePlan, Error, Incomplete, InputSource, Outcome, Outputs, Place};

impl Run<'_> {
    pub async fn apply(&self, inputs: &InputSource<'_>) -> Result<Outputs, Error> {
        let known = Mutex::default();
        let result = self.apply_tiers(inputs, &known).await;
        let outputs = known.into_inner();
        if result.is_ok() {
            return Ok(outputs);
        }
        self.end_the_rest();
        Err(Error::Incomplete(Incomplete {
            outputs,
            ..self.verdict()
        }))
    }

    async fn apply_tiers(
        &self,
        inputs: &InputSource<'_>,
        known: &Mutex<Outputs>,
    ) -> Result<(), Halt> {
        let terraform = self.terraform;
        let waits = terraform.graph.forwards(terraform.workspace.sequential);
        let (tier, rest) = self.tiers();
        if let Some(holder) = terraform.holder {
            let found = self.locate_all(&[holder]).await?;
            let place = found.get(&holder).map_or(Place::Remote, |it| it.place);
            match place {
                Place::Local => self.bring_home(&tier).await?,
                Place::Remote => self.hand_over(&tier).await?,
            }
            let task = |index| self.apply_one(index, place, inputs, known).boxed();
            self.in_order(&tier, &waits, &task).await?;
            self.hand_over(&tier).await?;
        }
        let task = |index| {
            let applied = async move {
                let place = self.settle(index).await?;
                self.apply_one(index, place, inputs, known).await
            };
            applied.boxed()
        };
        self.in_order(&rest, &waits, &task).await
    }

    /// Puts the state where it belongs, and says where that is.
    async fn settle(&self, index: usize) -> Result<Place, Cause> {
        if !self.terraform.workspace.backend.kind.is_remote() {
            return Ok(self.locate(index).await?.place);
        }
        if let Some(current) = self.upload(index).await? {
            self.retire(index, &current)?;
        }
        Ok(Place::Remote)
    }

    async fn apply_one(
        &self,
        index: usize,
        place: Place,
        inputs: &InputSource<'_>,
        known: &Mutex<Outputs>,
    ) -> Result<Outcome, Cause> {
        let call = self.variables(index, "apply", inputs, &known.lock())?;
        self.init(index, place).await?;
        let plan = self.save_plan(index, call).await?;
        let outcome = match plan.changes.is_empty() {
            true => Outcome::Unchanged,
            false => Outcome::Applied,
        };
        if let Some(losses) = DestructivePlan::of(self.id(index), plan.changes.clone()) {
            self.observer.obtain_consent(losses).await?;
        }
        // Even with no change of a resource, it stores the outputs and what the refresh found.
        self.apply_plan(index, plan).await?;
        let state = self.read(index, place).await?.unwrap_or_default();
        known.lock().insert(self.id(index), state.outputs);
        Ok(outcome)
    }
}
