//! Lists every object in a part of the cluster, to learn what a deletion would cascade to.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::{Arc, Weak},
};

use futures::future::join_all;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Survey;
use crate::{
    Cluster, Error, GroupKind, Object, Resource, Result,
    cluster::{Catalog, Query},
    kinds,
    order::backing,
    watch::{Observer, owners},
};

/// Above this many namespaces, one list of the whole cluster is cheaper than one for each.
const FEW_NAMESPACES: usize = 3;

/// The small kinds that a deletion must look into.
const IN_FULL: [GroupKind; 4] = [
    kinds::SERVICE,
    kinds::SERVICE_ACCOUNT,
    kinds::CLAIM,
    kinds::VOLUME,
];

/// The part of the cluster that a deletion can affect.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    /// These namespaces, and the volumes.
    Namespaces(BTreeSet<String>),
    /// All of it.
    Everything,
}

impl Scope {
    /// The smallest part that holds all that these objects can own or contain.
    pub fn around<'a>(ids: impl IntoIterator<Item = &'a crate::ObjectId>) -> Self {
        let mut namespaces = BTreeSet::new();
        for id in ids {
            match id.namespace.as_str() {
                "" if id.kind == kinds::NAMESPACE => drop(namespaces.insert(id.name.clone())),
                "" if id.kind == kinds::CRD || !kinds::is_built_in(&id.kind.group) => {
                    return Self::Everything;
                }
                "" => {}
                namespace => drop(namespaces.insert(namespace.to_owned())),
            }
        }
        if namespaces.len() > FEW_NAMESPACES {
            Self::Everything
        } else {
            Self::Namespaces(namespaces)
        }
    }

    pub(super) fn covers(&self, namespace: &str) -> bool {
        match self {
            Self::Namespaces(namespaces) => namespaces.contains(namespace),
            Self::Everything => true,
        }
    }

    /// Starts the watches by which these objects will be awaited.
    pub fn prefetch<'a>(
        &self,
        observer: &Observer,
        catalog: &Catalog,
        objects: impl IntoIterator<Item = &'a Arc<Object>>,
    ) {
        let kinds = BTreeSet::from_iter(objects.into_iter().map(|it| it.kind()));
        let resources = kinds.iter().filter_map(|it| catalog.preferred(it));
        resources
            .flat_map(|it| self.queries(it))
            .for_each(|it| observer.prefetch(&it));
    }

    /// The queries that cover every kind but Events.
    pub(super) fn all_queries(&self, catalog: &Catalog) -> Vec<Query> {
        let is_event = |it: &Resource| matches!(it.kind.parts(), ("" | "events.k8s.io", "Event"));
        let resources = catalog.stored().filter(|it| !is_event(it));
        resources.flat_map(|it| self.queries(it)).collect()
    }

    /// The queries that cover a kind in this part. Only what a teardown must look into is fetched in full.
    pub fn queries(&self, resource: &Resource) -> Vec<Query> {
        let all = if ScopeListing::has_in_full(&resource.kind) {
            Query::all(resource)
        } else {
            Query::all(resource).metadata()
        };
        match self {
            Self::Namespaces(namespaces) if resource.namespaced => namespaces
                .iter()
                .map(|namespace| all.clone().within(namespace))
                .collect(),
            Self::Namespaces(_) if resource.kind != kinds::VOLUME => Vec::new(),
            _ => vec![all],
        }
    }
}

/// The objects in a [`Scope`] at one moment.
#[derive(Debug)]
pub struct ScopeListing {
    /// When it began.
    pub taken: Instant,
    /// The objects: [some](Self::has_in_full) in full, and the metadata of the rest.
    pub objects: Vec<Arc<Object>>,
    /// What could not be listed, and why. Nothing may be concluded about it.
    pub blind_spots: Vec<String>,
    /// The blind spots that are lists which the server refused, unlike groups that it says are down.
    pub refusals: Vec<(GroupKind, Error)>,
    /// The names of the APIServices of the groups that are down.
    pub unavailable: Vec<String>,
    /// Each list that was sent, with its resource version if it was answered.
    pub(super) lists: Vec<(Query, Option<String>)>,
    owned: HashMap<String, Vec<usize>>,
    survey: Mutex<Weak<Survey>>,
}

impl ScopeListing {
    /// A listing of these objects.
    pub fn of(objects: Vec<Object>, blind_spots: Vec<String>, taken: Instant) -> Self {
        let mut owned: HashMap<String, Vec<usize>> = HashMap::new();
        for (at, object) in objects.iter().enumerate() {
            owners(object).for_each(|owner| owned.entry(owner.to_owned()).or_default().push(at));
        }
        Self {
            taken,
            objects: objects.into_iter().map(Arc::new).collect(),
            blind_spots,
            refusals: Vec::new(),
            unavailable: Vec::new(),
            lists: Vec::new(),
            survey: Mutex::default(),
            owned,
        }
    }

    /// Starts a survey from it. While that is held, no deletion in its scope needs another listing.
    pub fn keep_current(&self, cluster: &Cluster) -> Arc<Survey> {
        let survey = Arc::new(Survey::start(cluster, self));
        *self.survey.lock() = Arc::downgrade(&survey);
        survey
    }

    /// Whether a listing has more than the metadata of this kind's objects.
    pub fn has_in_full(kind: &GroupKind) -> bool {
        IN_FULL.contains(kind) || backing::of_kind(kind.parts()).is_some()
    }

    /// What these UIDs own, however indirectly.
    pub fn descendants<'a>(
        &'a self,
        roots: impl IntoIterator<Item = &'a str>,
    ) -> Vec<&'a Arc<Object>> {
        let (mut open, mut seen, mut found) = (Vec::from_iter(roots), HashSet::new(), Vec::new());
        while let Some(uid) = open.pop() {
            let children = self.owned.get(uid).into_iter().flatten();
            for at in children.filter(|at| seen.insert(**at)) {
                open.push(self.objects[*at].uid());
                found.push(&self.objects[*at]);
            }
        }
        found
    }

    /// Their descendants, and all that is in the Namespaces among those.
    pub fn cascade_of<'a>(
        &'a self,
        roots: impl IntoIterator<Item = &'a str>,
    ) -> Vec<&'a Arc<Object>> {
        let mut found = self.descendants(roots);
        let namespaces = found.iter().filter(|it| it.is(&kinds::NAMESPACE));
        let namespaces: HashSet<&str> = namespaces.map(|it| it.name()).collect();
        if !namespaces.is_empty() {
            found.extend((self.objects.iter()).filter(|it| namespaces.contains(it.namespace())));
        }
        found
    }
}

/// The listings of one scope that are still in use, the oldest first. The lock makes concurrent callers share one.
type Slot = Arc<tokio::sync::Mutex<Vec<Weak<ScopeListing>>>>;

/// The listings that are still in use, by scope.
#[derive(Default)]
pub(crate) struct ScopeListings(Mutex<HashMap<Scope, Slot>>);

impl ScopeListings {
    fn slot(&self, scope: &Scope) -> Slot {
        let mut slots = self.0.lock();
        slots.retain(|_, slot| {
            let is_unused = |held: &[Weak<_>]| held.iter().all(|it| it.strong_count() == 0);
            Arc::strong_count(slot) > 1 || !slot.try_lock().is_ok_and(|it| is_unused(&it))
        });
        slots.entry(scope.clone()).or_default().clone()
    }
}

impl Cluster {
    /// A listing that began no earlier than `since`.
    pub async fn list_scope(&self, scope: &Scope, since: Instant) -> Result<Arc<ScopeListing>> {
        let slot = self.scope_listings.slot(scope);
        let mut held = slot.lock().await;
        held.retain(|it| it.strong_count() > 0);
        if let Some(listing) = held
            .last()
            .and_then(Weak::upgrade)
            .filter(|it| it.taken >= since)
        {
            return Ok(listing);
        }
        let listing = Arc::new(self.list_scope_anew(scope, since).await?);
        held.push(Arc::downgrade(&listing));
        Ok(listing)
    }

    /// The survey of a scope, if one is running.
    pub(super) async fn survey_of(&self, scope: &Scope) -> Option<Arc<Survey>> {
        let slot = self.scope_listings.slot(scope);
        let held = slot.lock().await;
        held.iter()
            .find_map(|it| it.upgrade()?.survey.lock().upgrade())
    }

    async fn list_scope_anew(&self, scope: &Scope, since: Instant) -> Result<ScopeListing> {
        let taken = Instant::now();
        let catalog = self.catalog_since(Some(since)).await?;
        let (queries, mut lists) = (scope.all_queries(&catalog), Vec::new());
        let (mut objects, mut refusals) = (Vec::new(), Vec::new());
        let unanswered = |group| format!("{group} (its server does not answer)");
        let mut blind_spots = BTreeSet::from_iter(catalog.unavailable().keys().map(unanswered));
        let answers = join_all(queries.iter().map(|query| self.listing(query))).await;
        for (query, listed) in queries.iter().zip(answers) {
            lists.push((
                query.clone(),
                listed.as_ref().ok().map(|it| it.version.clone()),
            ));
            match listed {
                Ok(listed) => objects.extend(listed.into_objects()),
                Err(error) if error.is_not_found() => {}
                // A dead conversion webhook or aggregated server may never answer, and must not stop every teardown.
                Err(error @ Error::Refused(_))
                    if !error.is_transient() || !kinds::is_built_in(&query.resource.kind.group) =>
                {
                    // The user of one namespace always has several, and knows why.
                    let cause = match error.is_missing_right() && self.confinement().is_some() {
                        true => "no right to list it".to_owned(),
                        false => error.to_string(),
                    };
                    blind_spots.insert(format!("{} ({cause})", query.resource.kind));
                    refusals.push((query.resource.kind.clone(), error));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(ScopeListing {
            lists,
            refusals,
            unavailable: catalog.unavailable().values().cloned().collect(),
            ..ScopeListing::of(objects, blind_spots.into_iter().collect(), taken)
        })
    }
}
