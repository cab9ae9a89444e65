//! Which objects the Components that go have, and which of their hooks are due.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use tokio::time::Instant;
use windlass_engine::{Object, watch::Observer};

use super::{Look, handover::heir, owned};
use crate::{
    Error, Result,
    api::Entry,
    context::Context,
    store::{Claims, Record},
};

/// Objects of one Component that are to go.
pub(crate) struct Going<'a> {
    pub record: &'a Record,
    pub entries: Vec<Entry>,
    /// Those of the entries that exist and are the Component's, or will be once they are handed over.
    pub live: Vec<Arc<Object>>,
    /// The Component itself goes.
    pub is_whole: bool,
    /// Nothing that is still to run can need its load balancers.
    pub frees_load_balancers: bool,
}

impl Going<'_> {
    /// Those of its live objects that Flux applied.
    pub fn applied_by_flux(&self) -> impl Iterator<Item = &Arc<Object>> {
        let delegated = self.entries.iter().filter(|it| it.via.is_some());
        let ids: HashSet<_> = delegated.map(|it| &it.id).collect();
        self.live.iter().filter(move |it| ids.contains(&it.id()))
    }
}

/// Some Components that go whole, and the others of their blueprint.
#[derive(Clone, Copy)]
pub(crate) struct Departure<'a> {
    pub going: &'a [Record],
    pub staying: &'a [Record],
    pub claims: &'a Claims,
}

impl<'a> Departure<'a> {
    pub fn names(&self) -> HashSet<String> {
        self.going
            .iter()
            .map(|record| record.name().to_owned())
            .collect()
    }

    /// Each record, with the entries that it gives up.
    pub(super) fn given_up(&self) -> impl Iterator<Item = (&'a Record, Vec<Entry>)> + use<'a> {
        let going = self.going.iter().map(|record| (record, record.tracked()));
        going.chain(self.staying.iter().map(|record| (record, record.retired())))
    }

    /// Looks up the objects of those that go, and all around them.
    pub async fn look(
        &self,
        context: &Context,
        observer: &Observer,
    ) -> Result<(Vec<Going<'a>>, Look)> {
        self.look_since(context, observer, Instant::now()).await
    }

    /// The same. What this process has learnt from `since` on is not asked again.
    pub async fn look_since(
        &self,
        context: &Context,
        observer: &Observer,
        since: Instant,
    ) -> Result<(Vec<Going<'a>>, Look)> {
        let entries: Vec<Entry> = self.going.iter().flat_map(Record::belongings).collect();
        futures::try_join!(
            self.look_up(context, observer),
            Look::since(context, &entries, since)
        )
    }

    async fn look_up(&self, context: &Context, observer: &Observer) -> Result<Vec<Going<'a>>> {
        let (names, mut live) = (self.names(), HashMap::<&str, Vec<_>>::new());
        for (record, entries) in self.given_up() {
            for object in owned(context, observer, &record.owner, &entries).await? {
                let heir = heir(&object, &record.owner, self.claims, &names)
                    .and_then(|it| names.get(&it.name));
                live.entry(heir.map_or(record.name(), String::as_str))
                    .or_default()
                    .push(object);
            }
        }
        for record in self.going {
            let applied = owned(context, observer, &record.owner, &record.delegated()).await?;
            live.entry(record.name()).or_default().extend(applied);
        }
        let going = |record: &'a Record| Going {
            record,
            entries: record.belongings(),
            live: live.remove(record.name()).unwrap_or_default(),
            is_whole: true,
            frees_load_balancers: false,
        };
        Ok(self.going.iter().map(going).collect())
    }

    /// Refuses to take away what a Component from elsewhere depends on. One with `destroy: false` keeps no dependency.
    pub fn check_dependents(&self) -> Result<()> {
        let going = self.names();
        let ours: HashSet<&str> = self
            .going
            .iter()
            .chain(self.staying)
            .map(Record::name)
            .collect();
        let outsiders = self
            .claims
            .claimants
            .iter()
            .filter(|(name, it)| !ours.contains(name.as_str()) && !it.stays);
        for (name, claimant) in outsiders {
            if let Some(dependency) = claimant.dependencies.iter().find(|it| going.contains(*it)) {
                return Err(Error::StillNeeded {
                    dependent: name.clone(),
                    dependency: dependency.clone(),
                });
            }
        }
        Ok(())
    }

    /// Refuses to go on while another blueprint declares the same object: neither deleting nor keeping it is sure to be meant.
    pub fn check_rivals(&self, going: &[Going<'_>]) -> Result<()> {
        for one in going {
            let owner = &one.record.owner;
            for live in one
                .live
                .iter()
                .filter(|it| self.claims.declarers(it).any(|it| it == owner))
            {
                if let Some(rival) = self
                    .claims
                    .declarers(live)
                    .find(|it| it.blueprint != owner.blueprint)
                {
                    return Err(Error::Contested {
                        object: live.id(),
                        rival: rival.name.clone(),
                    });
                }
            }
        }
        Ok(())
    }

    /// The Components whose hook is to run. One that never had objects, or whose objects are another's now, has nothing to clean up after.
    pub fn hooks_due(&self, going: &[Going<'a>]) -> HashSet<&'a str> {
        let is_taken = |record: &Record| {
            let declared = record.declared();
            declared
                .iter()
                .any(|id| self.claims.declarers_of(id).any(|it| *it != record.owner))
        };
        let had_objects = |record: &Record| {
            record.status.inventory.iter().any(|it| !it.uid.is_empty()) && !is_taken(record)
        };
        // An object that passes to a Component that stays is not this one's to clean up after.
        let names = self.names();
        let is_its_own = |one: &Going<'_>, live: &Object| {
            heir(live, &one.record.owner, self.claims, &names).is_none()
        };
        let is_real = |one: &Going<'_>| {
            had_objects(one.record) || one.live.iter().any(|live| is_its_own(one, live))
        };
        let is_only_a_hook = |record: &Record| record.declared().is_empty();
        // A hook with no objects of its own cleans up after the rest of its blueprint.
        let serves_something = self.going.iter().chain(self.staying).all(is_only_a_hook)
            || going
                .iter()
                .any(|one| !is_only_a_hook(one.record) && is_real(one))
            || self.staying.iter().any(had_objects);
        let is_due = |one: &&Going<'a>| match one.record.status.deletion.hook {
            Some(_) => true,
            None if is_only_a_hook(one.record) => serves_something,
            None => is_real(one),
        };
        going
            .iter()
            .filter(|one| one.record.has_hook())
            .filter(is_due)
            .map(|one| one.record.name())
            .collect()
    }
}
