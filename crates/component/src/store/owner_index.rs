//! An index of which Component declares, tracks and uses which object, across the whole cluster.

use std::collections::{BTreeMap, HashMap, HashSet};

use futures::future::try_join_all;
use jiff::Timestamp;
use windlass_api::{ComponentSpec, Entry, ManagementState, ServiceAccount, names::BLUEPRINT_LABEL};
use windlass_engine::{
    GroupKind, Object, ObjectId, kinds,
    order::{backing, uses},
};

use super::{Owner, Record, Store, changes::Stamp, component_id};
use crate::{Result, team};

const WORKLOADS: [GroupKind; 3] = [kinds::DEPLOYMENT, kinds::STATEFUL_SET, kinds::DAEMON_SET];

/// A namespace or a custom kind: the set of objects that is deleted with one Namespace or CRD.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Namespace(String),
    Kind(GroupKind),
}

impl Place {
    /// The place that an object stands for, if it is a Namespace or a CRD.
    pub fn made_by(container: &Object) -> Option<Self> {
        match container.is(&kinds::NAMESPACE) {
            true => Some(Self::Namespace(container.name().to_owned())),
            false => kinds::defined_by(container).map(|(kind, _)| Self::Kind(kind)),
        }
    }

    /// The places that hold an object.
    pub fn around(id: &ObjectId) -> impl Iterator<Item = Self> + use<> {
        let namespace = (!id.namespace.is_empty()).then(|| Self::Namespace(id.namespace.clone()));
        let kind = (!kinds::is_built_in(&id.kind.group)).then(|| Self::Kind(id.kind.clone()));
        namespace.into_iter().chain(kind)
    }
}

/// The entry of one Component in an [`OwnerIndex`].
#[derive(Clone)]
pub(crate) struct IndexedComponent {
    pub owner: Owner,
    pub stays: bool,
    /// The service account that it acts as.
    pub account: Option<ServiceAccount>,
    /// The operator is taking its objects down, or has.
    is_leaving: bool,
    /// It counts as ready only once its objects are.
    waits: bool,
    /// See [`ComponentSpec::awaits_render`].
    awaits_render: bool,
    created: Option<Timestamp>,
    pub(super) stamp: Stamp,
    pub(super) resource_version: String,
    /// See [`User::version`].
    version: String,
    pub dependencies: Vec<String>,
    /// Each object that it tracks, and whether it is going to prune it.
    pub tracked: HashMap<ObjectId, bool>,
}

/// An index of the records, by the objects that they declare, track and use.
#[derive(Clone, Default)]
pub(crate) struct OwnerIndex {
    pub components: BTreeMap<String, IndexedComponent>,
    /// By kind and name: the namespace as declared, and the Component.
    declared: HashMap<(GroupKind, String), Vec<(String, String)>>,
    /// For each place, one object of each Component that declares any there.
    declared_in: HashMap<Place, BTreeMap<String, ObjectId>>,
    /// For each object that a declared one names: for each Component, one such.
    users: HashMap<ObjectId, BTreeMap<String, ObjectId>>,
    /// The backing objects that are declared, each with its Component.
    backing: Vec<(String, Object)>,
}

/// Says which of a record's objects can keep those of others. A team can declare anything anywhere, so outside its
/// namespace an object counts only once the server has accepted it.
fn bearing_on_others(record: &Record) -> impl Fn(&ObjectId) -> bool {
    let team = record.spec.team();
    let applies = record.status.inventory.iter().filter(|_| team.is_some());
    let applied =
        HashSet::<&ObjectId>::from_iter(applies.filter(|it| !it.uid.is_empty()).map(|it| &it.id));
    move |id| team.is_none_or(|it| it == id.namespace) || applied.contains(id)
}

impl OwnerIndex {
    pub fn of<'a>(records: impl IntoIterator<Item = &'a Record>) -> Self {
        let mut owners = Self::default();
        records.into_iter().for_each(|record| owners.add(record));
        owners
    }

    /// Takes out the Components of these names, and adds these records. The order is then that of a list.
    pub(super) fn replace(&mut self, outdated: &HashSet<String>, records: &[Record]) {
        let is_left = |by_component: &mut BTreeMap<String, ObjectId>| {
            by_component.retain(|name, _| !outdated.contains(name));
            !by_component.is_empty()
        };
        self.components.retain(|name, _| !outdated.contains(name));
        self.declared_in.retain(|_, it| is_left(it));
        self.users.retain(|_, it| is_left(it));
        self.backing.retain(|it| !outdated.contains(&it.0));
        self.declared.retain(|_, declarers| {
            declarers.retain(|it| !outdated.contains(&it.1));
            !declarers.is_empty()
        });
        records.iter().for_each(|record| self.add(record));
        self.backing.sort_by(|a, b| a.0.cmp(&b.0));
        for declarers in self.declared.values_mut() {
            declarers.sort_by(|a, b| a.1.cmp(&b.1));
        }
    }

    pub(super) fn add(&mut self, record: &Record) {
        let name = record.name();
        let (declared, counts) = (record.declared(), bearing_on_others(record));
        for id in declared.iter().cloned() {
            for place in Place::around(&id).filter(|_| counts(&id)) {
                let declared_in = self.declared_in.entry(place).or_default();
                let first = declared_in.entry(name.to_owned()).or_insert(id.clone());
                if id < *first {
                    first.clone_from(&id);
                }
            }
            let declarers = self.declared.entry((id.kind, id.name)).or_default();
            declarers.push((id.namespace, name.to_owned()));
        }
        let is_leaving = record.is_leaving();
        if !is_leaving {
            self.add_uses(record, counts);
        } else if let Some(account) = &record.spec.service_account
            && record.is_terminating()
        {
            // Its objects are deleted as that account.
            let users = self.users.entry(account.id()).or_default();
            users.insert(name.to_owned(), component_id(name));
        }
        let metadata = &record.stored.metadata;
        let generation = metadata.generation.unwrap_or_default().to_string();
        let uid = metadata.uid.as_deref().unwrap_or_default();
        let prunes = record.spec.prune.unwrap_or(true);
        let with_is_pruned = |entry: Entry| {
            let is_pruned = prunes && !entry.protected && !declared.contains(&entry.id);
            (entry.id, is_pruned)
        };
        let indexed = IndexedComponent {
            owner: record.owner.clone(),
            stays: record.spec.stays() || record.is_orphan(),
            account: record.spec.service_account.clone(),
            is_leaving,
            stamp: Stamp::of(record),
            resource_version: metadata.resource_version.clone().unwrap_or_default(),
            waits: record.spec.wait != Some(false),
            awaits_render: record.spec.awaits_render()
                && record.spec.management_state != Some(ManagementState::Unmanaged),
            created: (metadata.creation_timestamp.as_ref()).map(|it| it.0),
            version: User::version(uid, &generation, record.is_terminating()),
            dependencies: record.spec.dependencies().cloned().collect(),
            tracked: record.tracked().into_iter().map(with_is_pruned).collect(),
        };
        self.components.insert(name.to_owned(), indexed);
    }

    fn add_uses(&mut self, record: &Record, counts: impl Fn(&ObjectId) -> bool) {
        let name = record.name();
        let sources = record.spec.variables.iter().flat_map(|it| &it.from);
        let values = record
            .spec
            .release
            .iter()
            .flat_map(|it| it.values_from.clone());
        let account = record.spec.service_account.iter().map(|it| it.id());
        let sources = sources.map(|it| it.id()).chain(values).chain(account);
        let sources = sources.map(|id| (id, component_id(name)));
        let objects = record.objects().iter().filter(|it| counts(&it.id()));
        let named =
            (objects.clone()).flat_map(|user| uses(user).into_iter().map(|used| (used, user.id())));
        for (used, user) in named.chain(sources) {
            let users = self.users.entry(used).or_default();
            users.entry(name.to_owned()).or_insert(user);
        }
        let backing = objects.filter(|it| backing::of(it).is_some());
        (self.backing).extend(backing.map(|it| (name.to_owned(), it.clone())));
    }

    /// The Components that declare something which names an object, or that take variables from it.
    pub fn users(&self, id: &ObjectId) -> impl Iterator<Item = (&String, User)> + use<'_> {
        let users = self.users.get(id).into_iter().flatten();
        users.filter_map(|(name, id)| {
            let user = User {
                id: id.clone(),
                source: component_id(name),
                version: self.components.get(name)?.version.clone(),
            };
            Some((name, user))
        })
    }

    pub fn backing_objects(&self) -> impl Iterator<Item = (&String, &Object)> {
        self.backing.iter().map(|(name, object)| (name, object))
    }

    /// Whether a Component has an object in its inventory.
    pub fn tracks(&self, component: &str, id: &ObjectId) -> bool {
        (self.components.get(component)).is_some_and(|it| it.tracked.contains_key(id))
    }

    /// Whether an object may be handed over. A team gets only what is in its namespace, or was its own already.
    pub fn may_pass(&self, live: &Object, from: &Owner, to: &Owner) -> bool {
        team::may_pass(live.namespace(), self.team_of(from), self.team_of(to))
    }

    fn team_of(&self, owner: &Owner) -> Option<&str> {
        let account = self.components.get(&owner.name)?.account.as_ref()?;
        Some(&account.namespace)
    }

    pub fn is_leaving(&self, component: &str) -> bool {
        (self.components.get(component)).is_some_and(|it| it.is_leaving)
    }

    /// The workloads, each with its Component, that a blueprint does not wait for. Any may replace what it gives up.
    pub fn unawaited_workloads(&self, owner: &Owner) -> Vec<(String, ObjectId)> {
        let is_sibling = |it: &Owner| {
            owner.blueprint.is_some()
                && it.blueprint == owner.blueprint
                && team::may_delay(self.team_of(it), self.team_of(owner))
        };
        let siblings = (self.components.values()).filter(|it| is_sibling(&it.owner));
        let mut workloads = Vec::new();
        for one in siblings.filter(|it| !it.waits && !it.is_leaving) {
            let staying = one.tracked.iter().filter(|(_, is_pruned)| !**is_pruned);
            let own = staying.filter(|(id, _)| WORKLOADS.contains(&id.kind));
            workloads.extend(own.map(|(id, _)| (one.owner.name.clone(), id.clone())));
        }
        workloads
    }

    /// A release of a Component's blueprint that is yet to be rendered. Any object may be moving into it.
    pub fn pending_render(&self, owner: &Owner) -> Option<String> {
        let (own, mut all) = (self.components.get(&owner.name), self.components.values());
        let may_get_any = |release: &Owner| {
            let pruned = own.iter().flat_map(|it| &it.tracked).filter(|it| *it.1);
            // A team whose chart never renders must not keep its rights by that.
            let mut places = pruned
                .filter(|it| it.0.kind.group != kinds::RBAC)
                .map(|it| &*it.0.namespace);
            let (from, to) = (self.team_of(owner), self.team_of(release));
            team::may_delay(to, from) || places.any(|it| team::may_pass(it, from, to))
        };
        let pending = all.find(|it| {
            it.awaits_render && it.owner.blueprint == owner.blueprint && may_get_any(&it.owner)
        })?;
        Some(pending.owner.name.clone())
    }

    /// When the oldest record of a Component's blueprint was made.
    pub fn created(&self, owner: &Owner) -> Option<Timestamp> {
        let siblings =
            (self.components.values()).filter(|it| it.owner.blueprint == owner.blueprint);
        siblings.filter_map(|it| it.created).min()
    }

    /// The Components that declare a live object. For a cluster-scoped one, a declared namespace means nothing.
    pub fn declarers(&self, live: &Object) -> impl Iterator<Item = &Owner> + use<'_> {
        self.declarers_of(&live.id())
    }

    pub fn declarers_of(&self, id: &ObjectId) -> impl Iterator<Item = &Owner> + use<'_> {
        let declarers = self.declared.get(&(id.kind.clone(), id.name.clone()));
        let wanted = id.namespace.clone();
        (declarers.into_iter().flatten())
            .filter(move |(namespace, _)| wanted.is_empty() || *namespace == wanted)
            .filter_map(|(_, name)| Some(&self.components.get(name)?.owner))
    }

    /// The Components that declare something in a place, each with one such object.
    pub fn declared_in(&self, place: &Place) -> impl Iterator<Item = (&String, &ObjectId)> {
        self.declared_in.get(place).into_iter().flatten()
    }
}

impl Store {
    /// The records that a label selector matches, each with only the fields that the index needs.
    pub async fn list_for_index(&self, labels: &str) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        for object in self.list_raw(labels).await? {
            records.push(self.open_for_index(object).await?);
        }
        Ok(records)
    }

    /// The records of a blueprint, and the others as for [`Self::list_for_index`]. The server reads all for any list.
    pub async fn list_with_others(&self, blueprint: &str) -> Result<(Vec<Record>, Vec<Record>)> {
        let (mut own, mut others) = (Vec::new(), Vec::new());
        for object in self.list_raw("").await? {
            match object.label(BLUEPRINT_LABEL) == Some(blueprint) {
                true => own.push(self.open(object)),
                false => others.push(self.open_for_index(object).await?),
            }
        }
        Ok((try_join_all(own).await?, others))
    }

    /// One malformed setting must not stop all pruning.
    pub(super) async fn open_for_index(&self, mut object: Object) -> Result<Record> {
        if let Some(spec) = object.0.get_mut("spec").and_then(|it| it.as_object_mut()) {
            spec.retain(|field, _| ComponentSpec::INDEXED_FIELDS.contains(&field.as_str()));
        }
        object.remove(&["status", "conditions"]);
        let record = self.open(object).await?;
        record.check_whole()?;
        Ok(record)
    }
}

/// An object that names another, and how to notice that it may no longer do so.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct User {
    pub id: ObjectId,
    /// The object itself or, if it is only declared, its Component.
    pub source: ObjectId,
    /// The source's [`Self::version_of`] when it was read.
    pub version: String,
}

impl User {
    /// It changes with all that bears on what an object uses, and not with the rest of its status.
    pub fn version_of(live: &Object) -> String {
        let spec = live.generation().map(|it| it.to_string());
        let spec = spec.as_deref().unwrap_or(live.resource_version());
        let has_ended = live.is_terminating() || kinds::has_finished(live);
        Self::version(live.uid(), spec, has_ended)
    }

    pub fn version(uid: &str, spec: &str, has_ended: bool) -> String {
        format!("{uid}/{spec}/{has_ended}")
    }
}
