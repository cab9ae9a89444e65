//! Lists all that some Namespaces and CRDs hold now, and knows what it could not see.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use tokio::time::Instant;
use windlass_engine::{
    Cluster, GroupKind, Object,
    cluster::Query,
    deletion::{Scope, ScopeListing},
    kinds,
};

use crate::{Error, Result, store::Place};

/// A fresh list of the contents of some Namespaces and CRDs.
pub(super) struct ContainerListing {
    pub all: Arc<ScopeListing>,
    /// For each place that could not be seen whole, a list that failed.
    failures: HashMap<Place, FailedList>,
}

/// A list that failed, and whether trying again can help.
#[derive(Clone)]
struct FailedList {
    cause: String,
    may_pass: bool,
}

impl FailedList {
    fn in_listing(listing: &ScopeListing) -> Option<Self> {
        let refused = listing.refusals.iter().find(|it| it.0 != kinds::VOLUME);
        let refused = refused.map(|(kind, error)| Self {
            cause: format!("{kind} ({error})"),
            may_pass: error.is_transient(),
        });
        refused.or_else(|| {
            let name = listing.unavailable.first()?;
            let cause = format!(
                "the APIService {name} does not answer; mend it, or remove it with `kubectl delete apiservice {name}`"
            );
            let may_pass = true;
Some(Self { cause, may_pass })
        })
    }
}

/// The objects and the failures that a [`ContainerListing`] has collected so far.
#[derive(Default)]
struct Findings {
    objects: Vec<Object>,
    /// While one is held, it serves every container with that scope.
    listings: Vec<Arc<ScopeListing>>,
    failures: HashMap<Place, FailedList>,
}

impl ContainerListing {
    pub async fn of(cluster: &Cluster, containers: &[Arc<Object>]) -> Result<Self> {
        let (taken, mut found) = (Instant::now(), Findings::default());
        found.in_namespaces(cluster, containers, taken).await?;
        found.of_kinds(cluster, containers, taken).await?;
        let (mut objects, mut seen) = (found.objects, HashSet::new());
        objects.retain(|object| seen.insert(object.uid().to_owned()));
        Ok(Self {
            all: Arc::new(ScopeListing::of(objects, Vec::new(), taken)),
            failures: found.failures,
        })
    }

    /// Fails unless all that it holds was seen: what was not may be marked to stay.
    pub fn check_complete(&self, container: &Object) -> Result<()> {
        let failure = Place::made_by(container).and_then(|place| self.failures.get(&place));
        match failure.filter(|_| !container.is_terminating()) {
            Some(FailedList { cause, may_pass }) => Err(Error::Unlisted {
                container: Box::new(container.id()),
                cause: cause.clone(),
                may_pass: *may_pass,
            }),
            None => Ok(()),
        }
    }
}

impl Findings {
    async fn list_around(
        &mut self,
        cluster: &Cluster,
        objects: &[&Object],
        taken: Instant,
    ) -> Result<Arc<ScopeListing>> {
        let scope = Scope::around(&Vec::from_iter(objects.iter().map(|it| it.id())));
        let mut listing = cluster.list_scope(&scope, taken).await?;
        self.listings.push(listing.clone());
        let namespaces = objects.iter().map(|it| match it.is(&kinds::NAMESPACE) {
            true => it.name().to_owned(),
            false => it.namespace().to_owned(),
        });
        let namespaces = BTreeSet::from_iter(namespaces);
        if scope == Scope::Everything && !listing.refusals.is_empty() && !namespaces.contains("") {
            // The trouble may lie with objects elsewhere, as with a dead conversion webhook.
            let narrow = Scope::Namespaces(namespaces);
            listing = cluster.list_scope(&narrow, taken).await?;
            self.listings.push(listing.clone());
        }
        Ok(listing)
    }

    async fn in_namespaces(
        &mut self,
        cluster: &Cluster,
        containers: &[Arc<Object>],
        taken: Instant,
    ) -> Result<()> {
        let containers = containers.iter().map(Arc::as_ref);
        let namespaces = Vec::from_iter(containers.filter(|it| it.is(&kinds::NAMESPACE)));
        if namespaces.is_empty() {
            return Ok(());
        }
        let names = namespaces.iter().map(|it| it.name().to_owned());
        let listing = self.list_around(cluster, &namespaces, taken).await?;
        (self.objects).extend(listing.objects.iter().map(|object| Object::clone(object)));
        if let Some(failure) = FailedList::in_listing(&listing) {
            (self.failures).extend(names.map(|name| (Place::Namespace(name), failure.clone())));
        }
        Ok(())
    }

    async fn of_kinds(
        &mut self,
        cluster: &Cluster,
        containers: &[Arc<Object>],
        taken: Instant,
    ) -> Result<()> {
        let catalog = cluster.catalog_since(Some(taken)).await?;
        for crd in containers.iter().filter(|it| !it.is_terminating()) {
            let Some((kind, _)) = kinds::defined_by(crd) else {
                continue;
            };
            let (why, may_pass) = match catalog.preferred(&kind) {
                Some(resource) => match cluster.list(&Query::all(resource).metadata()).await {
                    Ok(listed) => {
                        self.with_descendants(cluster, kind, listed, taken).await?;
                        continue;
                    }
                    Err(error @ windlass_engine::Error::Refused(_)) => {
                        (error.to_string(), error.is_transient())
                    }
                    Err(error) => return Err(error.into()),
                },
                None if crd.text("/status/acceptedNames/kind") == kind.kind => {
                    let mut versions = crd.list("/spec/versions").iter();
                    let is_due = versions.any(|it| it["served"] == true);
                    ("it is not served".to_owned(), is_due)
                }
                None => continue,
            };
            let cause = format!("{kind} ({why})");
            (self.failures).insert(Place::Kind(kind), FailedList { cause, may_pass });
        }
        Ok(())
    }

    /// Adds the resources of a CRD and what they own, which is collected after them.
    async fn with_descendants(
        &mut self,
        cluster: &Cluster,
        kind: GroupKind,
        resources: Vec<Object>,
        taken: Instant,
    ) -> Result<()> {
        let owners = Vec::from_iter(resources.iter().filter(|it| !it.is_terminating()));
        if !owners.is_empty() {
            let listing = self.list_around(cluster, &owners, taken).await?;
            let along = listing.cascade_of(owners.iter().map(|it| it.uid()));
            (self.objects).extend(along.into_iter().map(|it| Object::clone(it)));
            (self.failures)
                .extend(FailedList::in_listing(&listing).map(|it| (Place::Kind(kind), it)));
        }
        self.objects.extend(resources);
        Ok(())
    }
}
