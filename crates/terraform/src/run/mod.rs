//! One operation in flight: the shell around the pure decisions.

mod apply;
mod commands;
mod destroy;
mod locate;
mod migrate;
mod plan;
mod saved_plan;
mod schedule;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use parking_lot::Mutex;

use crate::{
    Cause, Error, Event, Failure, Incomplete, Observer, Outcome, Place, Terraform, files,
    layout::Layout, redact::Redactor,
};

pub struct Run<'a> {
    terraform: &'a Terraform,
    observer: &'a Observer,
    secrets: Mutex<Redactor>,
    /// The components whose folders were set up, each with the place that `init` last reached.
    prepared: Mutex<BTreeMap<usize, Option<Place>>>,
    /// Held during `init` when providers share a cache, which is not safe to fill twice at once.
    plugin_cache: tokio::sync::Mutex<()>,
    /// The components whose current state this run has made local.
    brought_home: Mutex<BTreeSet<usize>>,
    ended: Mutex<BTreeSet<usize>>,
    trouble: Mutex<Incomplete>,
}

impl<'a> Run<'a> {
    pub fn new(terraform: &'a Terraform, observer: &'a Observer) -> Self {
        Self {
            terraform,
            observer,
            secrets: Mutex::new(terraform.secrets.clone()),
            prepared: Mutex::default(),
            plugin_cache: tokio::sync::Mutex::default(),
            brought_home: Mutex::default(),
            ended: Mutex::default(),
            trouble: Mutex::default(),
        }
    }

    fn id(&self, index: usize) -> String {
        self.terraform.id(index).to_owned()
    }

    fn layout(&self, index: usize) -> &Layout {
        &self.terraform.units[index].layout
    }

    fn clean(&self, text: &str) -> String {
        self.secrets.lock().clean(text)
    }

    /// The backend's tier and the others, each in order.
    fn tiers(&self) -> (Vec<usize>, Vec<usize>) {
        let order = self.terraform.graph.order.iter();
        order.partition(|it| self.terraform.tier.contains(it))
    }

    fn end(&self, index: usize, outcome: Outcome) {
        if matches!(outcome, Outcome::Blocked { .. }) {
            self.trouble.lock().blocked.push(self.id(index));
        }
        self.ended.lock().insert(index);
        let id = self.id(index);
        self.observer.emit(Event::Ended { id, outcome });
    }

    /// Notes a failure or a stop, for [`Self::verdict`].
    fn note(&self, index: usize, cause: Cause) -> Outcome {
        let mut trouble = self.trouble.lock();
        if matches!(cause, Cause::Stopped) {
            trouble.stopped = true;
            return Outcome::Stopped;
        }
        let id = self.id(index);
        trouble.failures.push(Failure { id, cause });
        Outcome::Failed
    }

    /// Ends the components that an earlier phase's trouble kept from their turn.
    fn end_the_rest(&self) {
        let failures = Vec::from_iter(self.trouble.lock().failures.iter().map(|it| it.id.clone()));
        for &index in &self.terraform.graph.order {
            if self.ended.lock().contains(&index) {
                continue;
            }
            let outcome = match failures.first() {
                _ if failures.contains(&self.id(index)) => Outcome::Failed,
                Some(id) => Outcome::Blocked { by: id.clone() },
                None => Outcome::Stopped,
            };
            self.end(index, outcome);
        }
    }

    /// Ends a phase: the next may start only if nothing has gone wrong.
    fn proceed(&self) -> Result<(), Halt> {
        let trouble = self.trouble.lock();
        if trouble.stopped || !trouble.failures.is_empty() {
            return Err(Halt);
        }
        Ok(())
    }

    fn verdict(&self) -> Incomplete {
        let mut trouble = std::mem::take(&mut *self.trouble.lock());
        trouble.stopped |= self.observer.is_stopped();
        trouble
    }

    /// Reads every state, and changes none.
    pub async fn survey(&self) -> Result<locate::Survey, Error> {
        let found = self.locate_all(&self.terraform.graph.order).await;
        found.map_err(|Halt| Error::Incomplete(self.verdict()))
    }
}

/// The operation cannot go on. The reason has been noted.
struct Halt;

impl Drop for Run<'_> {
    /// Not sooner, as another component's shim may be reading the same module.
    fn drop(&mut self) {
        for index in self.prepared.lock().keys() {
            // One that is left does no harm: the next run replaces it.
            files::remove(&self.layout(*index).override_file()).ok();
        }
        // With it go the plans that a killed run has left.
        fs::remove_dir_all(self.terraform.workspace.plans_dir()).ok();
    }
}
