//! Which records a teardown is about, and which of them go.

use std::collections::HashSet;

use futures::future::try_join_all;
use windlass_engine::watch::Observer;

use super::compose::{check_origin, compose};
use crate::{
    Error, Result,
    api::Blueprint,
    clear::{Going, hand_over, owned},
    context::Context,
    store::{Claims, Record},
};

/// What to take down.
pub enum Target {
    /// The blueprint that these files declare. They add to what its records say, and their hooks are the ones that run.
    Files(Blueprint),
    /// The blueprint of this name, as its records have it.
    Blueprint(String),
    /// One Component, of a blueprint or not.
    Component(String),
}

#[derive(Default)]
pub(super) struct Subject {
    pub going: Vec<Record>,
    /// With `destroy: false`.
    pub staying: Vec<Record>,
    /// Their records go, and their objects stay.
    pub orphans: Vec<Record>,
    /// In the files, with nothing in the cluster. They still pass order through.
    pub absent: Vec<Record>,
}

impl Subject {
    /// `has_begun`: an earlier run got as far as deleting, so a hook with no record has run already.
    pub async fn gather(
        context: &Context,
        observer: &Observer,
        target: &Target,
        adopt: bool,
        has_begun: bool,
    ) -> Result<Self> {
        let stored = match target {
            Target::Files(Blueprint { name, .. }) | Target::Blueprint(name) => {
                context.store.list(Some(name)).await?
            }
            Target::Component(name) => Vec::from_iter(context.store.get(name).await?),
        };
        stored.iter().try_for_each(Record::check_whole)?;
        let mut subject = Self::default();
        let Target::Files(blueprint) = target else {
            stored.into_iter().for_each(|record| subject.add(record));
            return Ok(subject);
        };
        if !adopt {
            check_origin(blueprint, &stored)?;
        }
        let composed = compose(blueprint, stored);
        let mut hooks = Vec::new();
        for record in composed.declared.into_iter().chain(composed.undeclared) {
            if record.is_stored()
                || !owned(context, observer, &record.owner, &record.tracked())
                    .await?
                    .is_empty()
            {
                subject.add(record);
            } else if record.spec.is_destroy_only() && !record.spec.stays() && !has_begun {
                hooks.push(record);
            } else {
                subject.absent.push(record);
            }
        }
        if !subject.going.is_empty() {
            subject.going.extend(hooks);
        }
        Ok(subject)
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

    /// The claims of the cluster, with these records as they are here.
    pub fn claims(&self, all: &[Record]) -> Result<Claims> {
        let ours: HashSet<String> = self
            .present()
            .map(|record| record.name().to_owned())
            .collect();
        let claims = Claims::of(
            all.iter()
                .filter(|it| !ours.contains(it.name()))
                .chain(self.present()),
        );
        check_dependents(&claims, &self.going_names(), &ours)?;
        Ok(claims)
    }

    pub fn going_names(&self) -> HashSet<String> {
        self.going
            .iter()
            .map(|record| record.name().to_owned())
            .collect()
    }
}

/// Refuses to take away what a Component outside `ours` depends on. One with `destroy: false` keeps no dependency.
pub(super) fn check_dependents(
    claims: &Claims,
    going: &HashSet<String>,
    ours: &HashSet<String>,
) -> Result<()> {
    for (name, claimant) in claims
        .claimants
        .iter()
        .filter(|(name, it)| !ours.contains(*name) && !it.stays)
    {
        if let Some(dependency) = claimant.dependencies.iter().find(|it| going.contains(*it)) {
            return Err(Error::StillNeeded {
                dependent: name.clone(),
                dependency: dependency.clone(),
            });
        }
    }
    Ok(())
}

/// Looks up the objects of components that go whole.
pub(super) async fn going<'a>(
    context: &Context,
    observer: &Observer,
    records: &[&'a Record],
    frees_load_balancers: impl Fn(&str) -> bool,
) -> Result<Vec<Going<'a>>> {
    let mut going = Vec::new();
    for record in records {
        let entries = record.tracked();
        going.push(Going {
            live: owned(context, observer, &record.owner, &entries).await?,
            record,
            entries,
            is_whole: true,
            frees_load_balancers: frees_load_balancers(record.name()),
        });
    }
    Ok(going)
}

/// Settles every move before any component goes, or an heir could go without what it inherits.
pub(super) async fn hand_over_all(
    context: &Context,
    observer: &Observer,
    records: &[&Record],
    claims: &Claims,
    going: &HashSet<String>,
) -> Result<()> {
    let hand_over = async |record: &&Record| {
        let live = owned(context, observer, &record.owner, &record.tracked()).await?;
        hand_over(context, observer, &record.owner, &live, claims, going).await
    };
    try_join_all(records.iter().map(hand_over)).await.map(drop)
}
