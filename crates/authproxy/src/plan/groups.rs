//! Sorts the pods of a namespace under the workloads that they come from.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use windlass_engine::{Object, kinds};

use super::{
    Inputs,
    root::{RootKind, RootOwner},
};
use crate::{Proxy, workloads::owners};

/// A top-level workload, with the pods and other objects below it.
pub(super) struct Group<'a> {
    pub root: RootOwner<'a>,
    pub pods: Vec<Member<'a>>,
    /// For each AuthProxyWorkload, by position, the objects of the group that it selects.
    pub selected: BTreeMap<usize, Vec<&'a Arc<Object>>>,
}

/// A pod of a [`Group`] that has not finished.
pub(super) struct Member<'a> {
    pub pod: &'a Arc<Object>,
    /// The pod and all its owners.
    pub lineage: Vec<&'a Arc<Object>>,
    /// The positions of the AuthProxyWorkloads that apply to it.
    pub wanted: BTreeSet<usize>,
    pub is_of_template: bool,
}

/// A namespace's objects by UID, and the AuthProxyWorkloads that select each.
struct Index<'a> {
    by_uid: HashMap<&'a str, &'a Arc<Object>>,
    selectors: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Index<'a> {
    fn owners(
        &self,
        object: &'a Object,
    ) -> impl Iterator<Item = (&'a str, Option<&'a Arc<Object>>)> {
        owners(object).map(|(id, uid)| {
            let known = self.by_uid.get(uid).copied();
            (uid, known.filter(|it| it.id() == id))
        })
    }

    /// `None` while a controller is not known: it is being deleted, or its watch is behind.
    fn root(&self, object: &'a Arc<Object>) -> Option<&'a Arc<Object>> {
        let mut top = object;
        // No real chain is longer than three, and a cycle must end.
        for _ in 0..4 {
            let controller = top.controller().map(|it| &it["uid"]);
            let is_controller = |uid| controller.is_some_and(|it| it == uid);
            match self.owners(top).find(|(uid, _)| is_controller(*uid)) {
                Some((_, owner)) => top = owner?,
                None => return Some(top),
            }
        }
        Some(object)
    }

    fn lineage(&self, pod: &'a Arc<Object>) -> Vec<&'a Arc<Object>> {
        let (mut all, mut next) = (vec![pod], 0);
        while let Some(object) = all.get(next).copied() {
            for owner in self.owners(object).filter_map(|(_, owner)| owner) {
                if all.iter().all(|it| it.uid() != owner.uid()) {
                    all.push(owner);
                }
            }
            next += 1;
        }
        all
    }
}

fn has_finished(object: &Object) -> bool {
    matches!(object.text("/status/phase"), "Succeeded" | "Failed")
}

pub(super) fn of<'a>(inputs: &Inputs<'a>) -> Vec<Group<'a>> {
    let objects = || inputs.objects.iter().filter(|it| !has_finished(it));
    let selecting = |object: &Object| {
        let applies = |it: &Proxy| !it.object.is_terminating() && it.selects(object);
        Vec::from_iter((0..inputs.declared.len()).filter(|at| applies(&inputs.declared[*at].proxy)))
    };
    let index = Index {
        by_uid: objects().map(|it| (it.uid(), it)).collect(),
        selectors: objects().map(|it| (it.uid(), selecting(it))).collect(),
    };
    let (mut groups, mut revisions) = (BTreeMap::new(), HashMap::new());
    for (object, top) in objects().filter_map(|it| Some((it, index.root(it)?))) {
        let new = || Group {
            root: RootOwner::new(top),
            pods: Vec::new(),
            selected: BTreeMap::new(),
        };
        let group: &mut Group<'a> = groups.entry((top.name(), top.uid())).or_insert_with(new);
        for at in index.selectors.get(object.uid()).into_iter().flatten() {
            group.selected.entry(*at).or_default().push(object);
        }
        if object.is(&kinds::POD) {
            let member = member(&index, group.root, object, &mut revisions);
            group.pods.push(member);
        }
    }
    groups.into_values().collect()
}

/// `revisions` remembers for each ReplicaSet whether it has its Deployment's template.
fn member<'a>(
    index: &Index<'a>,
    root: RootOwner<'a>,
    pod: &'a Arc<Object>,
    revisions: &mut HashMap<&'a str, bool>,
) -> Member<'a> {
    let lineage = index.lineage(pod);
    let replica_set = lineage
        .iter()
        .find(|it| root.kind == RootKind::Deployment && it.is(&kinds::REPLICA_SET));
    let is_of_template = match replica_set.copied() {
        Some(set) => *revisions
            .entry(set.uid())
            .or_insert_with(|| root.has_made(pod, Some(set))),
        None => root.has_made(pod, None),
    };
    let wanted = lineage
        .iter()
        .filter_map(|it| index.selectors.get(it.uid()));
    Member {
        pod,
        wanted: wanted.flatten().copied().collect(),
        lineage,
        is_of_template,
    }
}

impl Member<'_> {
    pub fn is_ready(&self) -> bool {
        !self.pod.is_terminating() && self.pod.condition("Ready").is_some_and(|it| it.is_true())
    }
}

impl Group<'_> {
    /// Whether it has all the pods that it should, and they serve.
    pub fn is_available(&self) -> bool {
        let root = self.root;
        let ready = self.pods.iter().filter(|it| it.is_ready()).count();
        root.is_observed() && root.available().min(ready) >= root.desired()
    }
}
