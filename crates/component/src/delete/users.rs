//! Finds the live objects that refer to those that are to be deleted.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use futures::future::join_all;
use windlass_api::names::COMPONENT_LABEL;
use windlass_engine::{
    Cluster, Error, GroupKind, Object, ObjectId,
    cluster::Query,
    deletion::{ScopeListing, deployment_of},
    kinds,
    object::text,
    order::{can_use, cluster_wide_users, is_used_by_pods, uses},
    watch::owners,
};

use super::{facts::Targets, outcome::Outcome};
use crate::{
    Result, delegate,
    store::{OwnerIndex, User},
};

/// An index from each object to the live objects that refer to it.
#[derive(Default)]
pub(super) struct Users {
    by_used: HashMap<ObjectId, Vec<Arc<Object>>>,
    /// UIDs of the objects that do not count, for they go or change without this deletion.
    passing: Arc<HashSet<String>>,
    /// The kinds that could not be listed.
    pub unlisted: Vec<GroupKind>,
}

impl Users {
    pub fn of<'a>(
        objects: impl Iterator<Item = &'a Arc<Object>>,
        passing: Arc<HashSet<String>>,
    ) -> Self {
        let mut by_used: HashMap<_, Vec<_>> = HashMap::new();
        for object in objects.filter(|it| counts(it) && !passing.contains(it.uid())) {
            let source = delegate::of_applier(&object.kind()).map(|it| it.source(object));
            for used in BTreeSet::from_iter(uses(object).into_iter().chain(source)) {
                by_used.entry(used).or_default().push(object.clone());
            }
        }
        // A workload is what the user knows, and what has to be changed.
        (by_used.values_mut()).for_each(|users| users.sort_by_key(|it| it.is(&kinds::POD)));
        Self {
            by_used,
            passing,
            unlisted: Vec::new(),
        }
    }

    /// The same index for pods that were read later.
    pub fn among(&self, pods: &[Arc<Object>]) -> Self {
        Self::of(pods.iter(), self.passing.clone())
    }

    pub fn names(&self, id: &ObjectId) -> bool {
        self.by_used.contains_key(id)
    }

    /// Those that name an object, and would run until their Namespace is deleted.
    pub fn carried<'a>(
        &'a self,
        id: &ObjectId,
        outcome: &'a Outcome,
    ) -> impl Iterator<Item = &'a Arc<Object>> + use<'a> {
        let users = self.by_used.get(id).into_iter().flatten();
        users.filter(|it| {
            outcome.takes_namespace(it.namespace())
                && !outcome.goes_by_itself(it)
                && outcome.installer(it.uid()).is_none()
        })
    }

    /// One that names an object and stays.
    pub fn staying(&self, id: &ObjectId, outcome: &Outcome) -> Option<User> {
        let stays = |it: &&Arc<Object>| !outcome.goes(it) && !self.is_new_replica(it, outcome);
        let user = self.by_used.get(id)?.iter().find(stays)?;
        Some(User {
            id: user.id(),
            source: user.id(),
            version: User::version_of(user),
        })
    }

    /// Whether it is a pod that something which goes has made since the plan.
    fn is_new_replica(&self, pod: &Object, outcome: &Outcome) -> bool {
        let goes = |id: ObjectId| outcome.own_ids.contains(&id);
        let is_going = |uid| {
            outcome.is_deleted(uid)
                || outcome.installer(uid).is_some()
                || self.passing.contains(uid)
        };
        pod.is(&kinds::POD)
            && (owners(pod).any(is_going)
                || controller_of(pod).is_some_and(goes)
                || deployment_of(pod).is_some_and(|(it, _)| goes(it)))
    }
}

pub(super) fn controller_of(object: &Object) -> Option<ObjectId> {
    let owner = object.controller()?;
    let kind = GroupKind::of(text(&owner["apiVersion"]), text(&owner["kind"]));
    let name = text(&owner["name"]);
    Some(ObjectId::new(kind, object.namespace(), name))
}

/// A Deployment's old ReplicaSets name what it used to, and run nothing.
fn counts(object: &Object) -> bool {
    let is_revision = object.is(&kinds::REPLICA_SET) && object.controller().is_some();
    can_use(object) && !is_revision && !object.is_terminating() && !kinds::has_finished(object)
}

/// The inputs of the search for [`Users`].
pub(super) struct UserSearch<'a> {
    pub targets: &'a [Targets],
    pub listing: &'a ScopeListing,
    pub owners: &'a OwnerIndex,
    /// The objects that are yet to be applied anew. What they will name is known from their records.
    pub reapplied: &'a HashSet<ObjectId>,
    /// UIDs that an earlier run was about to delete.
    pub deleted: Vec<&'a str>,
}

impl UserSearch<'_> {
    /// Lists only the kinds of which the listing shows an object that may stay, beside one that goes and can be named.
    pub async fn run(&self, cluster: &Cluster) -> Result<Users> {
        let (passing, catalog) = (self.passing(), cluster.catalog().await?);
        let wanted = self.wanted(&passing).into_iter();
        let queries = Vec::from_iter(wanted.filter_map(|(kind, namespace)| {
            Some(Query::all(catalog.preferred(&kind)?).within(&namespace))
        }));
        let refused = self.listing.refusals.iter().map(|(kind, _)| kind.clone());
        let mut unlisted = Vec::from_iter(refused.filter(|it| *it == kinds::POD));
        let (lists, mut listed) = (queries.iter().map(|it| cluster.list(it)), Vec::new());
        for (query, answer) in queries.iter().zip(join_all(lists).await) {
            match answer {
                Ok(objects) => listed.extend(objects.into_iter().map(Arc::new)),
                Err(error) if error.is_not_found() => {}
                Err(error @ Error::Refused(_)) if !error.is_transient() => {
                    unlisted.push(query.resource.kind.clone())
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(Users {
            unlisted,
            ..self.index(&listed, passing)
        })
    }

    /// `listed` are in full what the listing has only the metadata of.
    pub fn index(&self, listed: &[Arc<Object>], passing: HashSet<String>) -> Users {
        let in_full =
            (self.listing.objects.iter()).filter(|it| ScopeListing::has_in_full(&it.kind()));
        Users::of(self.live().chain(in_full).chain(listed), Arc::new(passing))
    }

    fn live(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.targets.iter().flat_map(|it| &it.live)
    }

    pub fn passing(&self) -> HashSet<String> {
        let all = &self.listing.objects;
        let alive: HashSet<&str> = all.iter().chain(self.live()).map(|it| it.uid()).collect();
        let own: HashSet<&str> = self.live().map(|it| it.uid()).collect();
        let refused = self.listing.refusals.iter().map(|(kind, _)| kind);
        let refused = Vec::from_iter(refused);
        // The garbage collector has not come to it yet.
        let is_orphaned = |object: &Object| {
            controller_of(object).is_some_and(|it| {
                kinds::built_in_is_namespaced(&it.kind) == Some(true)
                    && !refused.contains(&&it.kind)
            }) && owners(object).all(|it| !alive.contains(it))
        };
        let is_leaving = |object: &Object| {
            !own.contains(object.uid())
                && (object.label(COMPONENT_LABEL)).is_some_and(|it| self.owners.is_leaving(it))
                && !super::is_off_limits(object)
        };
        let roots = all.iter().filter(|it| {
            it.is_terminating()
                || is_orphaned(it)
                || is_leaving(it)
                || (!self.reapplied.is_empty() && self.reapplied.contains(&it.id()))
        });
        let gone = self.deleted.iter().filter(|it| !alive.contains(*it));
        let roots = Vec::from_iter(roots.map(|it| it.uid()).chain(gone.copied()));
        let owned = self.listing.descendants(roots.iter().copied()).into_iter();
        let uids = owned.map(|it| it.uid()).chain(roots.iter().copied());
        uids.map(str::to_owned).collect()
    }

    /// The kinds to list, each with a namespace, or none for all.
    fn wanted(&self, passing: &HashSet<String>) -> BTreeSet<(GroupKind, String)> {
        let owned = self.listing.descendants(self.live().map(|it| it.uid()));
        let has_claims = |it: &&Arc<Object>| it.is(&kinds::STATEFUL_SET);
        let named = (self.live().chain(owned)).filter(|it| is_used_by_pods(&it.kind()));
        let named = named.chain(self.live().filter(has_claims));
        let namespaces: HashSet<&str> = named.map(|it| it.namespace()).collect();
        // The template of a workload of ours is at hand, and speaks for its pods.
        let workloads = self.live().filter(|it| kinds::is_workload(it));
        let replicas = self.listing.descendants(workloads.map(|it| it.uid()));
        let known: HashSet<&str> = self.live().chain(replicas).map(|it| it.uid()).collect();
        let unknown = self.listing.objects.iter().filter(|it| {
            namespaces.contains(it.namespace())
                && counts(it)
                && !known.contains(it.uid())
                && !passing.contains(it.uid())
                && !ScopeListing::has_in_full(&it.kind())
        });
        let everywhere = self.live().flat_map(|it| cluster_wide_users(&it.kind()));
        (unknown.map(|it| (it.kind(), it.namespace().to_owned())))
            .chain(everywhere.map(|kind| (kind.clone(), String::new())))
            .collect()
    }
}
