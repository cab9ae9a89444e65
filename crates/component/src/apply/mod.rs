//! Brings a set of objects to what is declared, and judges how far that has come.

mod decide;
mod declared;
mod fight;
mod item;
mod served;
mod summary;
mod take;
mod variables;
mod write;

use std::{collections::HashMap, time::Duration};

use futures::future::join_all;
use tokio::time::Instant;
use windlass_engine::{
    Object,
    order::{Order, Wave},
    readiness::{CompiledCheck, HealthCheck},
    watch::Observer,
};

use self::{item::Item, served::Kinds};
pub(crate) use self::{summary::Summary, variables::Values};
use crate::{
    Error, Result,
    api::Applied,
    context::Context,
    store::{Owner, Record},
    template::is_template,
};

/// What a pass may write.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Writes {
    Nothing,
    Everything,
}

/// How the objects of one set are treated.
pub(crate) struct Rules {
    pub owner: Owner,
    /// Take objects that another tool or blueprint owns.
    pub adopt: bool,
    /// Replace an object whose immutable field changed.
    pub force: bool,
    /// The objects are a hook: they run to completion, and take over nothing.
    pub is_hook: bool,
    /// Whether anything waits for the objects to be ready.
    pub waits: bool,
    pub retry_within: Duration,
    pub checks: Vec<CompiledCheck>,
}

impl Rules {
    pub fn of(record: &Record) -> Result<Self> {
        let checks = record
            .spec
            .health_check_exprs
            .iter()
            .map(HealthCheck::compile);
        Ok(Self {
            owner: record.owner.clone(),
            adopt: false,
            force: record.spec.force.unwrap_or(false),
            is_hook: false,
            waits: record.spec.wait.unwrap_or(true),
            retry_within: record.spec.retry_within(),
            checks: (checks.collect::<Result<_, _>>())
                .map_err(|error| Error::unreadable("healthCheckExprs", error))?,
        })
    }
}

pub(crate) struct ObjectSet {
    rules: Rules,
    items: Vec<Item>,
    order: Order,
    /// The variables with which the templates were last filled.
    values: Option<Values>,
}

impl ObjectSet {
    pub fn new(rules: Rules, objects: &[&Object], applied: &[Applied]) -> Self {
        let applied: HashMap<_, _> = applied.iter().map(|one| (&one.id, one)).collect();
        let item = |object: &&Object| Item::new(object, applied.get(&object.id()).copied());
        Self {
            rules,
            items: objects.iter().map(item).collect(),
            order: Order::of(objects),
            values: None,
        }
    }

    pub fn has_templates(&self) -> bool {
        self.items.iter().any(|item| is_template(&item.source))
    }

    /// The last apply of each object that has had one.
    pub fn applied(&self) -> impl Iterator<Item = Applied> {
        self.items.iter().filter_map(|item| item.last.clone())
    }

    /// The UIDs of the live objects as of the last pass.
    pub fn uids(&self) -> impl Iterator<Item = &str> {
        self.items
            .iter()
            .filter_map(|item| Some(item.live.as_ref()?.uid()))
    }

    /// Writes all that is due, and never waits for an object.
    pub async fn pass(
        &mut self,
        context: &Context,
        observer: &Observer,
        values: Values,
        writes: Writes,
    ) -> Result<Summary> {
        self.prepare(context, values, writes).await?;
        loop {
            let kinds = Kinds::look_up(
                context,
                observer,
                self.items.iter().map(|item| &item.source),
            )
            .await?;
            for item in &mut self.items {
                item.observe(observer, &kinds, &self.rules).await;
            }
            let due = if writes == Writes::Nothing {
                Vec::new()
            } else {
                self.due()
            };
            if !due.contains(&true) {
                return Ok(Summary::of(&self.items));
            }
            let items = self.items.iter_mut().zip(due).filter(|(_, due)| *due);
            join_all(items.map(|(item, _)| item.write(context, &kinds, &self.rules))).await;
        }
    }

    async fn prepare(&mut self, context: &Context, values: Values, writes: Writes) -> Result<()> {
        if self.values.as_ref() == Some(&values) {
            return Ok(());
        }
        let key = match (
            self.items
                .iter()
                .any(|item| declared::may_be_secret(&item.source)),
            writes,
        ) {
            (false, _) => None,
            (true, Writes::Nothing) => Some(context.store.existing_key().await?),
            (true, Writes::Everything) => Some(context.store.key().await?),
        };
        let first = self.values.is_none();
        for item in self
            .items
            .iter_mut()
            .filter(|item| first || is_template(&item.source))
        {
            item.prepare(&self.rules.owner, &values, key);
        }
        self.values = Some(values);
        Ok(())
    }

    /// For each object, whether to write it now: only the earliest wave that has any to write.
    fn due(&self) -> Vec<bool> {
        let now = Instant::now();
        let is_ready = |group: &Vec<usize>| group.iter().all(|at| self.items[*at].is_ready());
        let ready: Vec<bool> = self.order.groups.iter().map(is_ready).collect();
        // New pods must not start with settings that were refused.
        let unsettled = self
            .items
            .iter()
            .any(|item| item.wave < Wave::Workloads && item.is_refused());
        let may_go = |(item, needs): (&Item, &Vec<usize>)| {
            let its_turn = needs.iter().all(|group| ready[*group])
                && !(unsettled && item.wave == Wave::Workloads);
            item.wants_write(now) && (its_turn || item.is_repair())
        };
        let go: Vec<bool> = self
            .items
            .iter()
            .zip(&self.order.needs)
            .map(may_go)
            .collect();
        let waves = self
            .items
            .iter()
            .zip(&go)
            .map(|(item, go)| go.then_some(item.wave));
        let first = waves.clone().flatten().min();
        waves.map(|wave| wave.is_some() && wave == first).collect()
    }
}
