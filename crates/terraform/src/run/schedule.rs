//! Runs components in parallel, each as soon as those that it waits for are done.

use std::collections::{BTreeMap, VecDeque};

use futures::{StreamExt, future::BoxFuture, stream::FuturesUnordered};

use super::{Aborted, Run};
use crate::{
    Cause, Outcome,
    graph::{self, Edges},
};

/// Each run loads its own providers, at hundreds of megabytes apiece.
const CONCURRENCY: usize = 8;

/// The work to do for the component at an index.
type Task<'a, T> = dyn Fn(usize) -> BoxFuture<'a, Result<T, Cause>> + Sync + 'a;

impl Run<'_> {
    /// Runs `task` for each of `members` once it has succeeded for those that the member waits
    /// for. A failure blocks all that wait for it, however indirectly, and no others.
    pub(super) async fn in_order(
        &self,
        members: &[usize],
        waits: &Edges,
        task: &Task<'_, Outcome>,
    ) -> Result<(), Aborted> {
        let dependents = graph::reversed(waits);
        let mut waiting: BTreeMap<_, usize> = members.iter().map(|it| (*it, 0)).collect();
        for member in members {
            let count = waits[*member].iter().filter(|it| waiting.contains_key(it));
            waiting.insert(*member, count.count());
        }
        let is_ready = |it: &usize| waiting.get(it) == Some(&0);
        let mut ready: VecDeque<_> = members.iter().copied().filter(is_ready).collect();
        let mut running = FuturesUnordered::new();
        loop {
            while running.len() < CONCURRENCY
                && let Some(index) = ready.pop_front()
            {
                running.push(self.unless_stopped(index, task));
            }
            let Some((index, result)) = running.next().await else {
                return self.check_phase();
            };
            let outcome = result.unwrap_or_else(|cause| self.record_error(index, cause));
            self.end(index, outcome.clone());
            match outcome {
                Outcome::Failed => self.block(index, &dependents, &mut waiting),
                Outcome::Stopped => {}
                _ => ready.extend(dependents[index].iter().filter(|dependent| {
                    waiting.get_mut(dependent).is_some_and(|count| {
                        *count -= 1;
                        *count == 0
                    })
                })),
            }
        }
    }

    /// Runs `task` for all of `members`, in no order, and halts unless it succeeds for all.
    pub(super) async fn for_all<T>(
        &self,
        members: &[usize],
        task: &Task<'_, T>,
    ) -> Result<BTreeMap<usize, T>, Aborted> {
        let tasks = Vec::from_iter(members.iter().map(|it| self.unless_stopped(*it, task)));
        let mut running = futures::stream::iter(tasks).buffer_unordered(CONCURRENCY);
        let mut results = BTreeMap::new();
        while let Some((index, result)) = running.next().await {
            match result {
                Ok(value) => drop(results.insert(index, value)),
                Err(cause) => drop(self.record_error(index, cause)),
            }
        }
        self.check_phase().map(|()| results)
    }

    async fn unless_stopped<T>(
        &self,
        index: usize,
        task: &Task<'_, T>,
    ) -> (usize, Result<T, Cause>) {
        if self.callbacks.is_stopped() {
            return (index, Err(Cause::Stopped));
        }
        (index, task(index).await)
    }

    fn block(&self, failed: usize, dependents: &Edges, waiting: &mut BTreeMap<usize, usize>) {
        let mut next = Vec::from_iter(&dependents[failed]);
        while let Some(index) = next.pop() {
            if waiting.remove(index).is_some() {
                let by = self.id(failed);
                self.end(*index, Outcome::Blocked { by });
                next.extend(&dependents[*index]);
            }
        }
    }
}
