//! Computes the records that a blueprint's files call for, given those that are stored.

mod completions;
mod edges;
mod given;
mod provisional;
mod release;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use kube::ResourceExt;
use serde_json::Value;
use windlass_engine::{Object, ObjectId, kinds, schema::packing};

pub(crate) use self::{
    edges::{Family, implicit_waits},
    provisional::{completed, has as has_placeholder},
    release::{carry_over, keep_crds, put_render, settle_timing},
};
use windlass_api::{
    Blueprint, Component, ComponentSpec, Declaration, DeletionState, Entry, ManagementState,
    Origin,
    names::{self, BLUEPRINT_LABEL},
    policy,
};

use crate::{
    Error, Result,
    event::Direction,
    store::{OwnerIndex, Record},
    team,
};

/// The records of a blueprint as they are to be stored.
#[derive(Clone, Default)]
pub(crate) struct Composed {
    /// In the order of the files.
    pub declared: Vec<Record>,
    /// Stored, and no longer in the files.
    pub undeclared: Vec<Record>,
    pub warnings: Vec<String>,
}

impl Composed {
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.declared.iter().chain(&self.undeclared)
    }

    /// The owners of the cluster, whose records are `all`, as they are once these are stored.
    pub fn owners(&self, all: &[Record]) -> OwnerIndex {
        let ours: HashSet<&str> = self.records().map(Record::name).collect();
        let others = all.iter().filter(|it| !ours.contains(it.name()));
        OwnerIndex::of(others.chain(self.records()))
    }
}

/// Refuses files that are not those from which the records were made.
pub(crate) fn check_origin(blueprint: &Blueprint, stored: &[Record]) -> Result<()> {
    let mut origins = stored.iter().filter_map(|it| it.spec.origin.as_ref());
    match origins.find(|it| it.source != blueprint.origin) {
        Some(origin) => Err(Error::OtherOrigin {
            blueprint: blueprint.name.clone(),
            stored: origin.source.clone(),
            given: blueprint.origin.clone(),
        }),
        None => Ok(()),
    }
}

/// Refuses files whose objects would land in another namespace than before, for those there would be pruned.
pub(crate) fn check_namespace(blueprint: &Blueprint, stored: &[Record]) -> Result<()> {
    let declaring = stored.iter().filter(|it| !it.declared().is_empty());
    let mut earlier = declaring.filter_map(|it| it.spec.origin.as_ref()?.namespace.as_ref());
    let given = blueprint.default_namespace.as_ref();
    match given.and_then(|given| Some((earlier.find(|it| *it != given)?, given))) {
        Some((stored, given)) => Err(Error::OtherNamespace {
            blueprint: blueprint.name.clone(),
            stored: stored.clone(),
            given: given.clone(),
        }),
        None => Ok(()),
    }
}

/// The Terraform components that the records name and `declared` lacks, as one list. `None` if there is none.
pub(crate) fn terraform_beyond<'r>(
    declared: &[String],
    stored: impl IntoIterator<Item = &'r Record>,
) -> Option<String> {
    let mut seen: HashSet<&String> = declared.iter().collect();
    let origins = stored.into_iter().filter_map(|it| it.spec.origin.as_ref());
    let ids = origins.flat_map(|it| &it.terraform);
    let ids = Vec::from_iter(ids.filter(|it| seen.insert(it)).map(String::as_str));
    (!ids.is_empty()).then(|| ids.join(", "))
}

/// On the way down, nothing is applied, so the objects still need all that they needed before.
pub(crate) fn compose(
    blueprint: &Blueprint,
    stored: Vec<Record>,
    direction: Direction,
) -> Composed {
    let completions = completions::Completions::of(&stored);
    let provenance = given::Provenance::new(blueprint, &stored, direction);
    let mut stored = BTreeMap::from_iter(stored.into_iter().map(|it| (it.name().to_owned(), it)));
    let (mut declared, mut earlier) = (Vec::new(), Vec::new());
    for declaration in &blueprint.components {
        let name = names::record(&blueprint.name, &declaration.name);
        let mut record = stored
            .remove(&name)
            .unwrap_or_else(|| blank(&blueprint.name, &name));
        // Whoever composes has all the files, or defers these again.
        for entry in &mut record.spec.inventory {
            entry.deletion.take_if(|it| *it == DeletionState::Deferred);
        }
        earlier.push(Earlier::of(&record));
        declare(&mut record, declaration, blueprint);
        provenance.put_on(&mut record);
        declared.push(record);
    }
    let mut undeclared: Vec<Record> = stored.into_values().collect();
    for record in &mut undeclared {
        if let Some(origin) = &mut record.spec.origin {
            origin.source.clone_from(&blueprint.origin);
            origin.terraform.clone_from(&blueprint.terraform);
        }
        provenance.put_on(record);
    }
    let mut composed = Composed {
        declared,
        undeclared,
        warnings: Vec::new(),
    };
    composed.link(earlier, HashMap::new(), &completions, direction);
    composed
}

/// The inventory and the edges that a record had before it got new objects.
struct Earlier {
    tracked: Vec<Entry>,
    edges: BTreeSet<String>,
}

impl Earlier {
    fn of(record: &Record) -> Self {
        Self {
            tracked: record.tracked(),
            edges: record.spec.outlived_by().cloned().collect(),
        }
    }
}

impl Composed {
    /// Infers the edges and notes the moves again, once charts have given their objects.
    pub fn relink(&mut self) {
        let completions = completions::Completions::of(self.records());
        let earlier = self.declared.iter().map(Earlier::of).collect();
        // `--only` may have left out the component that an object moves to.
        let names: HashSet<&str> = self.records().map(Record::name).collect();
        let entries = self.records().flat_map(|it| &it.spec.inventory);
        let moved = entries.filter_map(|it| Some((it.id.clone(), it.new_owner.clone()?)));
        let moved = moved.filter(|it| !names.contains(it.1.as_str())).collect();
        self.link(earlier, moved, &completions, Direction::Up);
    }

    /// The objects that a team declares, and may not get from the Components that have them.
    fn contested(&self, earlier: &[Earlier]) -> HashSet<ObjectId> {
        let teams = self
            .declared
            .iter()
            .filter_map(|it| Some((it, it.spec.team()?)));
        let wanted =
            teams.flat_map(|(it, team)| it.objects().iter().map(move |it| (it.id(), team)));
        let wanted = HashMap::<ObjectId, &str>::from_iter(wanted);
        if wanted.is_empty() {
            return HashSet::new();
        }
        let tracked = self
            .declared
            .iter()
            .zip(earlier)
            .map(|(it, earlier)| (it, earlier.tracked.clone()));
        let all = tracked.chain(self.undeclared.iter().map(|it| (it, it.tracked())));
        let mut contested = HashSet::new();
        for (record, entries) in all {
            let is_refused = |id: &ObjectId| {
                !team::may_pass(&id.namespace, record.spec.team(), wanted.get(id).copied())
            };
            contested.extend(entries.into_iter().map(|it| it.id).filter(is_refused));
        }
        contested
    }

    fn link(
        &mut self,
        earlier: Vec<Earlier>,
        mut new_owners: HashMap<ObjectId, String>,
        completions: &completions::Completions,
        direction: Direction,
    ) {
        self.warnings = edges::infer(&mut self.declared);
        let contested = self.contested(&earlier);
        let objects = self.declared.iter().flat_map(Record::named_objects);
        new_owners.extend(objects.map(|(name, it)| (it.id(), name.to_owned())));
        new_owners.retain(|id, _| !contested.contains(id));
        for (record, earlier) in self.declared.iter_mut().zip(earlier) {
            update_inventory(record, earlier, &new_owners, direction);
            completions.hand_to(record);
            hold(record, &contested);
        }
        let hooks = HashSet::from_iter(self.declared.iter().flat_map(Record::hook).map(Object::id));
        for record in &mut self.undeclared {
            (self.warnings).extend(give_up_moved(record, &new_owners, &hooks));
            // Its delete hooks would clean up after a release that still runs.
            let lives_on = lives_on(record);
            let mut releases = self.declared.iter().flat_map(|it| &it.spec.release);
            (record.spec.release).take_if(|own| lives_on || releases.any(|it| it.is(own)));
            (record.spec.release.iter_mut()).for_each(|it| it.pending = false);
        }
    }
}

/// A contested object may be meant to move, which it cannot, so deleting it takes consent.
fn hold(record: &mut Record, contested: &HashSet<ObjectId>) {
    if contested.is_empty() {
        return;
    }
    let declared = record.declared();
    for entry in &mut record.spec.inventory {
        if contested.contains(&entry.id) && !declared.contains(&entry.id) {
            entry.deletion.get_or_insert(DeletionState::Held);
        }
    }
}

/// Whether workloads or data of a component that left the files have moved to another.
fn lives_on(record: &Record) -> bool {
    let mut moved = (record.spec.inventory.iter()).filter(|it| it.new_owner.is_some());
    let is_emptied = moved.clone().next().is_some() && record.declared().is_empty();
    is_emptied || moved.any(|entry| !policy::is_setting(&entry.id.kind))
}

/// A stored spec, whose payload is open, as its files declared it.
pub(crate) fn as_declared(spec: ComponentSpec) -> ComponentSpec {
    ComponentSpec {
        suspend: spec
            .origin
            .as_ref()
            .and_then(|it| it.suspends.then_some(true)),
        inferred_depends_on: Vec::new(),
        former_depends_on: Vec::new(),
        inventory: Vec::new(),
        inventory_ref: None,
        origin: None,
        ..spec
    }
}

fn blank(blueprint: &str, name: &str) -> Record {
    let mut component = Component::new(name, Default::default());
    let labels = component.labels_mut();
    labels.insert(BLUEPRINT_LABEL.to_owned(), blueprint.to_owned());
    Record::new(component)
}

fn declare(record: &mut Record, declaration: &Declaration, blueprint: &Blueprint) {
    let mut spec = declaration.spec.clone();
    // These two are set in the cluster, for the operator. `up` is the opposite of Removed.
    let state = record.spec.management_state;
    spec.management_state = state.filter(|it| *it != ManagementState::Removed);
    let suspends = spec.is_suspended();
    let was_by_files = record.spec.origin.as_ref().is_some_and(|it| it.suspends);
    spec.suspend = (suspends.then_some(true)).or(record.spec.suspend.filter(|_| !was_by_files));
    spec.origin = Some(Origin {
        component: declaration.name.clone(),
        source: blueprint.origin.clone(),
        namespace: blueprint.default_namespace.clone(),
        driver: blueprint.driver,
        terraform: blueprint.terraform.clone(),
        given: record.given().cloned(),
        sync: record.spec.sync().map(str::to_owned),
        adopts: false,
        suspends,
    });
    let hook = spec.cleanup.iter_mut().flat_map(|hook| &mut hook.objects);
    for object in spec.objects.iter_mut().chain(hook) {
        spell_as_the_server(&mut object.0);
        packing::pack(&mut object.0);
    }
    record.spec = spec;
}

/// The server gives `1.0` back as `1`, and a record must compare equal to what it reads back.
fn spell_as_the_server(value: &mut Value) {
    const EXACT: f64 = (1_u64 << 53) as f64;
    match value {
        Value::Number(number) if number.is_f64() => {
            let is_whole = |it: &f64| it.fract() == 0.0 && it.abs() < EXACT;
            if let Some(whole) = number.as_f64().filter(is_whole) {
                *value = Value::from(whole as i64);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(spell_as_the_server),
        Value::Object(map) => map.values_mut().for_each(spell_as_the_server),
        _ => {}
    }
}

/// The inventory is what is declared now and all that was tracked before. While some of that awaits pruning, so do its edges.
fn update_inventory(
    record: &mut Record,
    Earlier { tracked, mut edges }: Earlier,
    new_owners: &HashMap<ObjectId, String>,
    direction: Direction,
) {
    let retire = |entry: Entry| Entry {
        in_payload: false,
        new_owner: new_owners.get(&entry.id).cloned(),
        ..entry
    };
    let declare = |object: &Object| Entry {
        protected: policy::is_protected(object),
        outlives_pruning: object.is(&kinds::CRD)
            && (record.spec.rendered.as_ref()).is_some_and(|it| it.crds.contains(object.name())),
        ..Entry::of(object)
    };
    let declared = record.objects().iter().map(declare);
    let entries = tracked.into_iter().map(retire).chain(declared);
    let entries = BTreeMap::from_iter(entries.map(|entry| (entry.id.clone(), entry)));
    record.spec.former_depends_on.clear();
    if entries.len() > record.objects().len() || direction == Direction::Down {
        for name in record.spec.dependencies() {
            edges.remove(name);
        }
        record.spec.former_depends_on = edges.into_iter().collect();
    }
    record.spec.inventory = entries.into_values().collect();
}

/// A component that left the files stops declaring what the others now do. Gives a warning if that costs it its hook.
fn give_up_moved(
    record: &mut Record,
    new_owners: &HashMap<ObjectId, String>,
    hooks: &HashSet<ObjectId>,
) -> Option<String> {
    let mut entries = record.tracked();
    let hook_has_moved = record.hook().any(|it| hooks.contains(&it.id()));
    let is_outdated = |entry: &Entry| entry.new_owner.as_ref() != new_owners.get(&entry.id);
    if entries.iter().any(is_outdated) {
        for entry in &mut entries {
            entry.new_owner = new_owners.get(&entry.id).cloned();
            entry.in_payload &= entry.new_owner.is_none();
        }
        record.spec.inventory = entries;
    }
    if record.spec.is_destroy_only() {
        record.spec.objects.retain(|it| !hooks.contains(&it.id()));
        return None;
    }
    (record.spec.objects).retain(|it| !new_owners.contains_key(&it.id()));
    // Its hook would clean up after data or workloads that are still in use.
    let lives_on = lives_on(record);
    let cleanup = &mut record.spec.cleanup;
    cleanup.take_if(|_| lives_on || hook_has_moved)?;
    let name = record.name();
    (!hook_has_moved).then(|| {
        format!("objects of {name} have moved to another component, so its cleanup hook is dropped")
    })
}

#[cfg(test)]
pub(crate) mod tests;
