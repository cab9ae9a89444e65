//! Plans each component against the state where it is. No state is written, moved or locked.

use std::collections::{BTreeMap, BTreeSet};

use futures::FutureExt;
use parking_lot::Mutex;

use super::{Halt, Run, locate::Found};
use crate::{Cause, Error, Forecast, InputSource, Outcome, Outputs, Step};

/// What the plans so far have found.
#[derive(Default)]
struct Findings {
    /// Those of the components whose outputs stay as they are.
    outputs: Outputs,
    forecasts: BTreeMap<usize, Forecast>,
    changing: BTreeSet<usize>,
}

impl Run<'_> {
    pub async fn plan(&self, inputs: &InputSource<'_>) -> Result<(Vec<Forecast>, Outputs), Error> {
        let (survey, graph) = (self.survey().await?, &self.terraform.graph);
        let (waits, findings) = (
            graph.forwards(self.terraform.workspace.sequential),
            Mutex::default(),
        );
        let task = |index| {
            self.plan_one(index, &survey[&index], &waits[index], inputs, &findings)
                .boxed()
        };
        let planned = self.in_order(&graph.order, &waits, &task).await;
        planned.map_err(|Halt| Error::Incomplete(self.verdict()))?;
        let mut findings = std::mem::take(&mut *findings.lock());
        let forecasts = graph
            .order
            .iter()
            .filter_map(|it| findings.forecasts.remove(it));
        Ok((forecasts.collect(), findings.outputs))
    }

    async fn plan_one(
        &self,
        index: usize,
        found: &Found,
        before: &BTreeSet<usize>,
        inputs: &InputSource<'_>,
        findings: &Mutex<Findings>,
    ) -> Result<Outcome, Cause> {
        let mut forecast = Forecast {
            id: self.id(index),
            is_new: found.state.is_blank(),
            ..Forecast::default()
        };
        let reads = &self.terraform.units[index].component.reads;
        let (known, changing) = {
            let findings = findings.lock();
            (
                findings.outputs.clone(),
                before.intersection(&findings.changing).next().copied(),
            )
        };
        forecast.awaits = before
            .iter()
            .map(|it| self.id(*it))
            .find(|it| reads.contains(it) && !known.contains_key(it));
        if forecast.awaits.is_none() {
            let call = self.variables(index, "apply", inputs, &known)?;
            self.init(index, found.place).await?;
            match self.call(index, Step::Plan, &call, b"").await {
                Ok(answer) => {
                    (forecast.resources, forecast.changes_outputs) =
                        (answer.changes, answer.changes_outputs)
                }
                // Its providers may need what the other has yet to make.
                Err(Cause::Program { .. }) if changing.is_some() && forecast.is_new => {
                    forecast.awaits = changing.map(|it| self.id(it))
                }
                Err(cause) => return Err(cause),
            }
        }
        let mut findings = findings.lock();
        if forecast.awaits.is_none() && !forecast.changes_outputs {
            findings
                .outputs
                .insert(self.id(index), found.state.outputs.clone());
        }
        findings
            .changing
            .extend((forecast.has_changes() || changing.is_some()).then_some(index));
        findings.forecasts.insert(index, forecast);
        Ok(Outcome::Planned)
    }
}
