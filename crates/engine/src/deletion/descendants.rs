//! Follows owner references from deleted objects to what still lives.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use tokio::time::Instant;

use super::{Scope, ScopeListing, Survey};
use crate::{
    Error, GroupKind, Object, ObjectId, Resource, Result, kinds,
    object::text,
    watch::{Observer, View, owners},
};

/// The Deployment that a pod comes from, and the UID of the ReplicaSet between them. The names tell it even when both are gone.
pub fn deployment_of(pod: &Object) -> Option<(ObjectId, &str)> {
    let [set] = pod.owner_references() else {
        return None;
    };
    let hash = pod.label("pod-template-hash")?;
    let name = text(&set["name"]).strip_suffix(hash)?.strip_suffix('-')?;
    let is_set =
        pod.is(&kinds::POD) && set["apiVersion"] == "apps/v1" && set["kind"] == "ReplicaSet";
    let deployment = ObjectId::new(kinds::DEPLOYMENT, pod.namespace(), name);
    is_set.then_some((deployment, text(&set["uid"])))
}

/// Tracks the objects that the garbage collector must remove because their owners were deleted.
pub(super) struct Descendants {
    scope: Scope,
    since: Instant,
    listing: Option<Arc<ScopeListing>>,
    /// Set once a custom resource is among the deleted objects, if a survey tells what it owns.
    survey: Option<Arc<Survey>>,
    /// Deleted objects and their descendants, gone or not. A pod is found through its ReplicaSet long after that has gone.
    deleting: BTreeSet<String>,
    /// The kinds among which descendants were found, or can be expected.
    kinds: BTreeSet<GroupKind>,
}

impl Descendants {
    pub fn new(scope: Scope, since: Instant) -> Self {
        Self {
            scope,
            since,
            listing: None,
            survey: None,
            deleting: BTreeSet::new(),
            kinds: BTreeSet::new(),
        }
    }

    /// Adds those of these objects that were deleted earlier, perhaps by another process.
    pub async fn resume(&mut self, observer: &Observer, mut uids: HashSet<&str>) -> Result<()> {
        if uids.is_empty() {
            return Ok(());
        }
        let listing = observer
            .cluster()
            .list_scope(&self.scope, self.since)
            .await?;
        for alive in listing.objects.iter().filter(|it| !it.is_terminating()) {
            uids.remove(alive.uid());
        }
        // A claim outside the scope is not in the listing, and its volume stays Bound while it terminates.
        for volume in listing.objects.iter().filter(|it| it.is(&kinds::VOLUME)) {
            let [namespace, name, uid] =
                ["namespace", "name", "uid"].map(|it| text(&volume.0["spec"]["claimRef"][it]));
            if self.scope.covers(namespace) || !uids.contains(uid) {
                continue;
            }
            let claims = Resource::built_in(kinds::CLAIM);
            let claim = observer.cluster().get(&claims, namespace, name).await?;
            if claim.is_some_and(|it| it.uid() == uid && !it.is_terminating()) {
                uids.remove(uid);
            }
        }
        let uids = Vec::from_iter(uids);
        self.learn_kinds(observer, &uids, self.since).await?;
        self.deleting.extend(uids.into_iter().map(str::to_owned));
        Ok(())
    }

    /// Takes out an object that was not deleted after all.
    pub fn keep(&mut self, uid: &str) {
        self.deleting.remove(uid);
    }

    /// Adds objects that are about to be deleted.
    pub async fn add(&mut self, observer: &Observer, roots: &[&Arc<Object>]) -> Result<()> {
        let new = Vec::from_iter(roots.iter().filter(|it| !self.deleting.contains(it.uid())));
        if new.is_empty() {
            return Ok(());
        }
        // What a built-in controller makes is known. What a custom one has made by now takes a fresh look.
        let is_custom = new.iter().any(|it| !kinds::is_built_in(it.kind_parts().0));
        let cluster = observer.cluster();
        if is_custom {
            self.survey = None;
            if let Some(survey) = cluster.survey_of(&self.scope).await
                && survey.is_complete(cluster, &self.scope).await?
            {
                self.survey = Some(survey);
            }
        }
        let since = match is_custom && self.survey.is_none() {
            true => Instant::now(),
            false => self.since,
        };
        let uids: Vec<&str> = new.iter().map(|root| root.uid()).collect();
        self.learn_kinds(observer, &uids, since).await?;
        new.iter()
            .for_each(|it| self.expect_children_of(&it.kind()));
        self.deleting.extend(uids.into_iter().map(str::to_owned));
        Ok(())
    }

    async fn learn_kinds(
        &mut self,
        observer: &Observer,
        uids: &[&str],
        since: Instant,
    ) -> Result<()> {
        let listing = observer.cluster().list_scope(&self.scope, since).await?;
        let found = listing.descendants(uids.iter().copied());
        self.expect(found.into_iter().map(|it| it.kind()).collect());
        self.listing = Some(listing);
        Ok(())
    }

    fn expect(&mut self, kinds: BTreeSet<GroupKind>) {
        for kind in kinds {
            self.expect_children_of(&kind);
            self.kinds.insert(kind);
        }
    }

    fn expect_children_of(&mut self, kind: &GroupKind) {
        self.kinds.extend(match kind.parts() {
            ("apps", "Deployment") => vec![kinds::REPLICA_SET, kinds::POD],
            ("batch", "CronJob") => vec![kinds::JOB, kinds::POD],
            ("apps", "ReplicaSet" | "StatefulSet" | "DaemonSet")
            | ("batch", "Job")
            | ("", "ReplicationController") => vec![kinds::POD],
            ("", "PersistentVolumeClaim") => vec![kinds::VOLUME],
            _ => Vec::new(),
        });
    }

    async fn views(&self, observer: &Observer) -> Result<Vec<View>> {
        let mut queries = Vec::new();
        for kind in &self.kinds {
            if let Some(resource) = observer.cluster().locate(kind, "").await? {
                queries.extend(self.scope.queries(&resource));
            }
        }
        queries.iter().for_each(|query| observer.prefetch(query));
        let mut views = Vec::new();
        for query in &queries {
            match observer.view(query).await {
                Ok(view) => views.push(view),
                Err(Error::NotServed { kind, .. })
                    if observer.cluster().locate(&kind, "").await?.is_none() => {}
                // The user of one namespace cannot see a claim's volume go, and the plan says so.
                Err(error)
                    if error.is_missing_right()
                        && !query.resource.namespaced
                        && observer.cluster().confinement().is_some() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(views)
    }

    /// The live objects that the garbage collector has yet to remove. `roots` are the UIDs that we delete ourselves.
    pub async fn alive(
        &mut self,
        observer: &Observer,
        roots: &HashSet<&str>,
    ) -> Result<Vec<Arc<Object>>> {
        if let Some(survey) = self.survey.clone() {
            let uids = Vec::from_iter(self.deleting.iter().cloned());
            let uids = Vec::from_iter(uids.iter().map(String::as_str));
            self.expect(survey.kinds_below(uids.iter().copied()));
            if survey.has_gap() {
                self.learn_kinds(observer, &uids, Instant::now()).await?;
                self.survey = None;
            }
        }
        let views = self.views(observer).await?;
        let find = |uid: &str| views.iter().find_map(|view| view.by_uid(uid));
        let children = |uid: &str| views.iter().flat_map(|view| view.owned_by(uid)).collect();
        Ok(trace(&mut self.deleting, roots, find, children))
    }
}

/// Grows `deleting` by the live objects that have no other owner, and returns those.
///
/// A UID in `deleting` that is still alive is trusted only if it is a root or is going: it may have found a new owner.
fn trace(
    deleting: &mut BTreeSet<String>,
    roots: &HashSet<&str>,
    find: impl Fn(&str) -> Option<Arc<Object>>,
    children: impl Fn(&str) -> Vec<Arc<Object>>,
) -> Vec<Arc<Object>> {
    let mut found = BTreeMap::new();
    // By owner. A watch may drop one between two reads, and its own children would be lost with it.
    let mut unconfirmed: HashMap<String, Vec<Arc<Object>>> = HashMap::new();
    deleting.retain(
        |uid| match find(uid).filter(|_| !roots.contains(uid.as_str())) {
            None => true,
            Some(live) if live.is_terminating() => {
                found.insert(uid.clone(), live);
                true
            }
            Some(live) => {
                owners(&live).for_each(|it| {
                    unconfirmed
                        .entry(it.to_owned())
                        .or_default()
                        .push(live.clone())
                });
                false
            }
        },
    );
    let mut open: Vec<String> = deleting.iter().cloned().collect();
    while let Some(uid) = open.pop() {
        let unconfirmed = unconfirmed.remove(&uid).unwrap_or_default();
        for child in children(&uid).into_iter().chain(unconfirmed) {
            if owners(&child).all(|owner| deleting.contains(owner))
                && deleting.insert(child.uid().to_owned())
            {
                open.push(child.uid().to_owned());
                found.insert(child.uid().to_owned(), child);
            }
        }
    }
    found.into_values().collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The UIDs that are awaited, given live objects as `(uid, owners)`.
    fn awaited(deleting: &[&str], live: &[(&str, &[&str])]) -> Vec<String> {
        let object = |(uid, owners): &(&str, &[&str])| {
            let owners: Vec<_> = owners.iter().map(|uid| json!({"uid": uid})).collect();
            Arc::new(Object(
                json!({"metadata": {"uid": uid, "ownerReferences": owners}}),
            ))
        };
        let live: Vec<_> = live.iter().map(object).collect();
        let find = |uid: &str| live.iter().find(|object| object.uid() == uid).cloned();
        let children = |uid: &str| {
            live.iter()
                .filter(|object| owners(object).any(|owner| owner == uid))
                .cloned()
                .collect()
        };
        let mut deleting = deleting.iter().map(|uid| uid.to_string()).collect();
        trace(&mut deleting, &HashSet::new(), find, children)
            .iter()
            .map(|object| object.uid().to_owned())
            .collect()
    }

    #[test]
    fn descendants_are_found_through_owners_that_are_gone() {
        assert_eq!(
            awaited(
                &["app"],
                &[("set", &["app"]), ("pod", &["set"]), ("other", &[])]
            ),
            ["pod", "set"]
        );
        assert_eq!(awaited(&["app", "set"], &[("pod", &["set"])]), ["pod"]);
    }

    #[test]
    fn an_owner_that_goes_between_two_reads_still_leads_to_its_children() {
        let object = |uid: &str, owner: &str| {
            let metadata = json!({"uid": uid, "ownerReferences": [{"uid": owner}]});
            Arc::new(Object(json!({"metadata": metadata})))
        };
        let (set, pod) = (object("set", "app"), object("pod", "set"));
        let find = |uid: &str| [&set, &pod].into_iter().find(|it| it.uid() == uid).cloned();
        let children = |uid: &str| Vec::from_iter((uid == "set").then(|| pod.clone()));
        let mut deleting = ["app", "set", "pod"].map(String::from).into();
        assert!(trace(&mut deleting, &HashSet::new(), find, children).contains(&pod));
    }

    #[test]
    fn what_has_a_living_owner_is_not_awaited() {
        assert!(
            awaited(
                &["app"],
                &[("shared", &["app", "other"]), ("pod", &["shared"])]
            )
            .is_empty()
        );
        assert!(
            awaited(
                &["app", "set", "pod"],
                &[("set", &["heir"]), ("pod", &["set"])]
            )
            .is_empty()
        );
        assert_eq!(awaited(&["a", "b"], &[("shared", &["a", "b"])]), ["shared"]);
    }
}
