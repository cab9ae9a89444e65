//! Gathers the records that a teardown is about, and sorts them into those that go and those that stay.

use std::collections::HashSet;

use futures::future::try_join_all;
use windlass_api::{Arguments, Blueprint, HookState};
use windlass_engine::{Object, watch::Observer};

use super::{DownOptions, Recorded, emptied, recorded, selection};
use crate::{
    Error, Result,
    compose::{carry_over, check_namespace, check_origin, completed, compose, terraform_beyond},
    context::Context,
    delete::owned,
    event::Direction,
    flux,
    store::{OwnerIndex, Record},
};

/// The blueprint or Component to take down.
pub enum Target {
    /// The blueprint that these files declare. They add to what its records say, and their hooks are the ones that run.
    Files(Box<Blueprint>),
    /// The blueprint of this name, as its records have it.
    Blueprint(String),
    /// One Component, of a blueprint or not.
    Component(String),
}

impl Target {
    pub(super) fn name(&self) -> &str {
        match self {
            Self::Files(blueprint) => &blueprint.name,
            Self::Blueprint(name) | Self::Component(name) => name,
        }
    }

    /// Whether its records have just been seen.
    pub(super) fn is_recorded(&self) -> bool {
        matches!(self, Self::Files(it) if it.inputs.as_ref().is_some_and(|it| it.arguments.are_recorded))
    }

    pub(super) fn blueprint(&self) -> Option<&str> {
        (!matches!(self, Self::Component(_))).then(|| self.name())
    }
}

/// The records of one teardown, sorted by what becomes of them.
#[derive(Default)]
pub(super) struct DownScope {
    pub name: String,
    /// It is a whole blueprint, not one Component.
    pub is_blueprint: bool,
    /// The records are as the files have them, and may differ from those that are stored.
    pub is_from_files: bool,
    pub going: Vec<Record>,
    /// With `destroy: false`.
    pub staying: Vec<Record>,
    /// Their records go, and their objects stay.
    pub orphans: Vec<Record>,
    /// In the files, with nothing in the cluster. They still pass order through.
    pub absent: Vec<Record>,
    /// Left out by `--only`, as the files have them.
    pub unselected: Vec<Record>,
    /// The metadata of the blueprint's Secrets.
    pub secrets: Vec<Object>,
}

impl DownScope {
    /// `has_begun`: an earlier run got as far as deleting, so a hook with no record has run already.
    pub async fn gather(
        context: &Context,
        observer: &Observer,
        target: &Target,
        options: DownOptions<'_>,
        has_begun: bool,
        mut stored: Vec<Record>,
    ) -> Result<Self> {
        stored.iter().try_for_each(Record::check_whole)?;
        if let Some(flags) = options.flags.filter(|it| **it != Arguments::default()) {
            let recorded = Recorded::of(&context.system, target.name(), stored.clone());
            recorded.check(flags).await?;
        }
        let mut scope = Self {
            name: target.name().to_owned(),
            is_blueprint: target.blueprint().is_some(),
            ..Self::default()
        };
        let files = match target {
            Target::Files(blueprint) => Some(blueprint),
            _ => None,
        };
        if let Some(blueprint) = files.filter(|_| !options.adopt) {
            check_origin(blueprint, &stored)?;
            if let Some(ids) = terraform_beyond(&blueprint.terraform, &stored) {
                return Err(Error::OtherTerraform(ids));
            }
        }
        // Rendered for another driver, the files say nothing of what is in the cluster.
        let Some(blueprint) = files.filter(|it| !flux::has_other_driver(it, &stored)) else {
            // The order of a teardown also follows from what the objects name. A lost payload leaves the stored edges.
            for record in stored.iter_mut().filter(|it| it.hides_objects()) {
                context.store.open_payload_unless_lost(record).await?;
            }
            stored.into_iter().for_each(|record| scope.add(record));
            return Ok(scope);
        };
        scope.is_from_files = true;
        check_namespace(blueprint, &stored)?;
        let store = &context.store;
        let mut blueprint = completed(context, blueprint, &stored).await?;
        flux::leave_releases(&context.target, &mut blueprint).await?;
        recorded::keep_own_values(store, &mut blueprint, &stored).await?;
        carry_over(store, &mut blueprint, &stored).await?;
        if !options.skip_hooks {
            emptied::check(store, &blueprint, &Vec::from_iter(&stored), Direction::Down).await?;
        }
        let composed = compose(&blueprint, stored, Direction::Down);
        if !options.adopt {
            recorded::check_unrecorded(store, &blueprint, &composed.declared).await?;
        }
        let entries = composed.records().flat_map(|it| &it.spec.inventory);
        let new_owners: HashSet<String> = entries
            .filter_map(|entry| entry.new_owner.clone())
            .collect();
        let mut hooks = Vec::new();
        for record in composed.declared.into_iter().chain(composed.undeclared) {
            let is_known = record.is_stored() || new_owners.contains(record.name());
            let (owner, tracked) = (&record.owner, record.tracked());
            if is_known || !owned(context, observer, owner, &tracked).await?.is_empty() {
                scope.add(record);
            } else if record.spec.is_destroy_only() && !record.spec.stays() && !has_begun {
                hooks.push(record);
            } else {
                scope.absent.push(record);
            }
        }
        if !scope.going.is_empty() {
            scope.going.extend(hooks);
        }
        Ok(scope)
    }

    /// Leaves those that `only` names, and all that need them. Gives the names that fit no record.
    pub fn narrow<'a>(&mut self, only: &'a [String]) -> Vec<&'a String> {
        let all = Vec::from_iter(self.present().chain(&self.absent));
        let is_unknown = |word: &&String| !all.iter().any(|it| selection::is_named(it, word));
        let unknown = only.iter().filter(is_unknown).collect();
        let chosen = selection::downwards(&all, only);
        for records in [&mut self.going, &mut self.staying, &mut self.orphans] {
            self.unselected
                .extend(records.extract_if(.., |it| !chosen.contains(it.name())));
        }
        unknown
    }

    fn add(&mut self, record: Record) {
        match () {
            () if record.is_orphan() => self.orphans.push(record),
            () if record.spec.stays() => self.staying.push(record),
            () => self.going.push(record),
        }
    }

    /// The records that exist, or are about to.
    pub fn present(&self) -> impl Iterator<Item = &Record> {
        self.going.iter().chain(&self.staying).chain(&self.orphans)
    }

    /// The owners of the cluster's objects, with these records as they are here.
    pub fn owners(&self, all: &[Record]) -> OwnerIndex {
        let ours: HashSet<&str> = self.present().map(Record::name).collect();
        let others = all.iter().filter(|it| !ours.contains(it.name()));
        // An unselected component keeps both what it has and what the files give it.
        OwnerIndex::of(self.unselected.iter().chain(others).chain(self.present()))
    }

    /// Opens the payloads that hold hooks, so that a lost one stops the teardown before it begins.
    pub async fn open_hooks(&mut self, context: &Context) -> Result<()> {
        let unfinished = |it: &&mut Record| {
            it.has_hook() && it.status.deletion.hook != Some(HookState::Completed)
        };
        let records = self.going.iter_mut().filter(unfinished);
        try_join_all(records.map(|it| context.store.open_payload(it))).await?;
        Ok(())
    }
}
