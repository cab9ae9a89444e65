//! Destroys in reverse, and the backend's tier last, from local state.

use futures::FutureExt;

use super::{Halt, Run};
use crate::{BackendKind, Cause, Error, Fate, InputSource, Outcome, Outputs, Place, Step, graph};

impl Run<'_> {
    pub async fn destroy(&self, fates: &[Fate], inputs: &InputSource<'_>) -> Result<(), Error> {
        self.destroy_tiers(fates, inputs).await.map_err(|Halt| {
            self.end_the_rest();
            Error::Incomplete(self.verdict())
        })
    }

    async fn destroy_tiers(&self, fates: &[Fate], inputs: &InputSource<'_>) -> Result<(), Halt> {
        let terraform = self.terraform;
        let all = &terraform.graph.order;
        // All of them first: inputs need outputs, and an unknown state may hold a dependent.
        let survey = self.locate_all(all).await?;
        let known = &self.outputs_of(&survey);
        let has_resources = |index| {
            survey
                .get(&index)
                .is_some_and(|it| it.state.has_resources())
        };
        let waits = graph::reversed(&terraform.graph.forwards(terraform.workspace.sequential));
        let task = |index: usize| match fates[index] {
            Fate::Goes if has_resources(index) => self.destroy_one(index, inputs, known).boxed(),
            Fate::Goes => async { Ok(Outcome::Empty) }.boxed(),
            Fate::Stays | Fate::NeededBy(_) => async { Ok(Outcome::Kept) }.boxed(),
        };

        let (tier, rest) = self.tiers();
        let loses_backend = tier
            .iter()
            .any(|it| fates[*it] == Fate::Goes && has_resources(*it));
        // Any component may be what keeps a cluster reachable, its network for one.
        let is_in_cluster = terraform.workspace.backend.kind == BackendKind::Kubernetes;
        if loses_backend && is_in_cluster {
            self.bring_home(all).await?;
        }
        self.in_order(&rest, &waits, &task).await?;
        if loses_backend && !is_in_cluster {
            self.bring_home(all).await?;
        }
        self.in_order(&tier, &waits, &task).await
    }

    async fn destroy_one(
        &self,
        index: usize,
        inputs: &InputSource<'_>,
        known: &Outputs,
    ) -> Result<Outcome, Cause> {
        let call = self.variables(index, "destroy", inputs, known)?;
        let is_home = self.brought_home.lock().contains(&index);
        let place = if is_home {
            Place::Local
        } else {
            self.locate(index).await?.place
        };
        self.init(index, place).await?;
        self.call(index, Step::Destroy, &call, b"").await?;
        // What it depends on goes next, so an exit status is not enough.
        if self
            .read(index, place)
            .await?
            .is_some_and(|it| it.has_resources())
        {
            let (step, message) = (Step::Destroy, "resources remain in its state".to_owned());
            return Err(Cause::Program { step, message });
        }
        Ok(Outcome::Destroyed)
    }
}
