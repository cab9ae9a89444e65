//! Reads from the records the flags of the `up` that wrote them, so that a teardown renders the same objects.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use windlass_api::{Arguments, Assignments, Blueprint, names};
use windlass_engine::{Cluster, ObjectId};

use super::{InputRefusal, prune_refusal::namespace_of};
use crate::{
    Result,
    progress::some_of,
    store::{Record, Store, StoredAssignments},
};

/// The records of a blueprint, read by a command that goes by them: before a teardown renders its files, or in place of files.
pub struct Recorded {
    name: String,
    store: Store,
    records: Vec<Record>,
}

impl Recorded {
    /// Reads those of a blueprint, with one request.
    pub async fn read(cluster: &Cluster, blueprint: &str) -> Result<Self> {
        let name = names::blueprint(blueprint);
        let records = Store::new(&cluster.early()).list(Some(&name)).await?;
        Ok(Self::of(cluster, &name, records))
    }

    pub(super) fn of(cluster: &Cluster, name: &str, records: Vec<Record>) -> Self {
        Self {
            name: name.to_owned(),
            store: Store::new(cluster),
            records,
        }
    }

    /// The name of the record that declares an object.
    pub fn declaring(&self, id: &ObjectId) -> Option<&str> {
        let mut records = self.records.iter();
        let found = records.find(|it| it.declared().contains(id));
        found.map(Record::name)
    }

    /// Refuses flags that say something else than the records, for a command that reads no files.
    pub async fn check(&self, flags: &Arguments) -> Result<()> {
        self.check_place(flags)?;
        let set = flags.set.keys().next().map(|name| format!("--set {name}"));
        match set.or(flags.values.as_ref().map(|_| "--values".to_owned())) {
            Some(flag) if self.records.iter().any(|it| it.given().is_none()) => {
                let unknown = "whose records do not say what it was brought up with";
                Err(self.contradiction(flag, unknown))
            }
            Some(_) => self.check_values(flags, &self.assignments().await?),
            None => self.check_values(flags, &StoredAssignments::default()),
        }
    }

    /// The flags, with all that `up` was given. Refuses those that say something else.
    pub async fn complete(&self, flags: &Arguments) -> Result<Arguments> {
        self.check_place(flags)?;
        let assignments = self.assignments().await?;
        self.check_values(flags, &assignments)?;
        let given = || self.records.iter().filter_map(Record::given);
        let mut counts: BTreeMap<Option<&str>, (&Assignments, usize)> = BTreeMap::new();
        // What a teardown has left for last declares nothing, and its values may be gone already.
        let is_spent = |it: &Record| {
            assignments.of(it).is_none() && it.declared().is_empty() && !it.has_hook()
        };
        for record in (self.records.iter()).filter(|it| it.given().is_some() && !is_spent(it)) {
            let lost = || InputRefusal::LostValues(self.name.clone());
            let values = assignments.of(record).ok_or_else(lost)?;
            counts.entry(record.set_secret()).or_insert((values, 0)).1 += 1;
        }
        // After `up --only` they can disagree. Terraform has the values of the last whole run, as most records do.
        let mut sets = Vec::from_iter(counts.into_values());
        sets.sort_by_key(|it| (it.1, &it.0.set));
        let recorded = sets.iter().flat_map(|it| it.0.set.clone());
        let files = sets.iter().rev().find_map(|it| it.0.files.clone());
        Ok(Arguments {
            set: recorded.chain(flags.set.clone()).collect(),
            values: flags.values.clone().or(files),
            allow_unset: flags.allow_unset || given().any(|it| it.allow_unset),
            namespace: (flags.namespace.clone())
                .or_else(|| given().find_map(|it| it.namespace.clone())),
            are_recorded: !self.records.is_empty(),
            ..flags.clone()
        })
    }

    async fn assignments(&self) -> Result<StoredAssignments> {
        self.store.assignments(&Vec::from_iter(&self.records)).await
    }

    fn check_values(&self, flags: &Arguments, assignments: &StoredAssignments) -> Result<()> {
        let holders = |name: &String| {
            let has = |it: &&Record| it.given().is_some_and(|it| it.set.contains(name));
            Vec::from_iter(self.records.iter().filter(has))
        };
        if let Some(name) = flags.unset.iter().find(|it| !holders(it).is_empty()) {
            return Err(
                self.contradiction(format!("--unset {name}"), "which was brought up with it")
            );
        }
        let is_known =
            !self.records.is_empty() && self.records.iter().all(|it| it.given().is_some());
        for (name, value) in &flags.set {
            let (flag, holders) = (format!("--set {name}"), holders(name));
            if holders.is_empty() && is_known {
                return Err(self.contradiction(flag, "which was brought up without it"));
            }
            for record in holders {
                let lost = || InputRefusal::LostValues(self.name.clone());
                if assignments.of(record).ok_or_else(lost)?.set.get(name) != Some(value) {
                    return Err(self.contradiction(flag, "which was brought up with another value"));
                }
            }
        }
        self.check_files(flags, assignments, is_known)
    }

    /// `is_known`: there are records, and all of them say what they were given.
    fn check_files(
        &self,
        flags: &Arguments,
        assignments: &StoredAssignments,
        is_known: bool,
    ) -> Result<()> {
        let has_files = |it: &&Record| it.given().is_some_and(|it| it.values);
        let holders = Vec::from_iter(self.records.iter().filter(has_files));
        let refuse =
            |flag: &str, recorded: &str| Err(self.contradiction(flag.to_owned(), recorded));
        if flags.values.is_none() {
            return match flags.reset_values && !holders.is_empty() {
                true => refuse("--reset-values", "which was brought up with --values"),
                false => Ok(()),
            };
        }
        if holders.is_empty() && is_known {
            return refuse("--values", "which was brought up without it");
        }
        for record in holders {
            let lost = || InputRefusal::LostValues(self.name.clone());
            if assignments.of(record).ok_or_else(lost)?.files != flags.values {
                return refuse("--values", "which was brought up with other values");
            }
        }
        Ok(())
    }

    fn check_place(&self, flags: &Arguments) -> Result<()> {
        if self.records.is_empty() {
            return Ok(());
        }
        if let Some(flag) = &flags.namespace {
            let mut others = self.namespaces();
            others.remove(flag);
            if !others.is_empty() {
                let recorded = format!("which is in the namespace {}", some_of(others, 5));
                return Err(self.contradiction(format!("-n {flag}"), &recorded));
            }
        }
        let given = self.records.iter().filter_map(Record::given);
        let mut contexts = given.filter_map(|it| it.env.as_ref());
        if let Some(given) = &flags.env
            && let Some(recorded) = contexts.find(|it| *it != given)
        {
            return Err(InputRefusal::OtherContext {
                name: self.name.clone(),
                recorded: recorded.clone(),
                given: given.clone(),
            }
            .into());
        }
        Ok(())
    }

    /// The default namespace of `up`. If it had none, then all that hold an object.
    fn namespaces(&self) -> BTreeSet<String> {
        let default = |record: &Record| {
            let needed = record.spec.origin.as_ref()?.namespace.clone();
            needed.or_else(|| record.given()?.namespace.clone())
        };
        let declaring = || self.records.iter().filter(|it| !it.declared().is_empty());
        let defaults = BTreeSet::from_iter(declaring().filter_map(default));
        if !defaults.is_empty() {
            return defaults;
        }
        let entries = self.records.iter().flat_map(Record::tracked);
        let namespaces = entries.map(|it| namespace_of(&it.id).to_owned());
        namespaces.filter(|it| !it.is_empty()).collect()
    }

    fn contradiction(&self, flag: String, recorded: &str) -> crate::Error {
        InputRefusal::Contradicted {
            name: self.name.clone(),
            flag,
            recorded: recorded.to_owned(),
        }
        .into()
    }
}

/// Gives a component its stored objects and hook if it was brought up with other values than the files were rendered with.
///
/// That is so after `up --only`, or after an `up` that ran while this teardown waited for the Lease.
pub(super) async fn keep_own_values(
    store: &Store,
    blueprint: &mut Blueprint,
    stored: &[Record],
) -> Result<()> {
    let Some(inputs) = &blueprint.inputs else {
        return Ok(());
    };
    let assignments = store.assignments(&Vec::from_iter(stored)).await?;
    let rendered_with = inputs.arguments.assignments();
    let has_others =
        |it: &&Record| it.given().is_some() && assignments.of(it) != Some(&rendered_with);
    let others = stored.iter().filter(has_others);
    let others: HashMap<&str, &Record> = others.map(|it| (it.name(), it)).collect();
    for declaration in &mut blueprint.components {
        if let Some(record) = others.get(names::record(&blueprint.name, &declaration.name).as_str())
        {
            let mut record = Record::clone(record);
            store.open_payload(&mut record).await?;
            let (spec, own) = (&mut declaration.spec, record.spec);
            (spec.objects, spec.cleanup) = (own.objects, own.cleanup);
            (spec.variables, spec.secret_values) = (own.variables, own.secret_values);
        }
    }
    Ok(())
}

/// Where a record does not say what `up` was given, what the files give must show that this run has the same.
///
/// `composed` are the records as the files have them.
pub(super) async fn check_unrecorded(
    store: &Store,
    blueprint: &Blueprint,
    composed: &[Record],
) -> Result<()> {
    let Some(inputs) = &blueprint.inputs else {
        return Ok(());
    };
    let has_set = !inputs.arguments.assignments().is_empty();
    for (declaration, now) in blueprint.components.iter().zip(composed) {
        let rendering = inputs.components.get(&declaration.name);
        let has_variables = rendering.is_some_and(|it| !it.variables.is_empty());
        let mut before = Record::new(now.stored.clone());
        let matters = has_set || (has_variables && before.has_hook());
        if !now.is_stored() || before.given().is_some() || !matters {
            continue;
        }
        store.open_payload_unless_lost(&mut before).await?;
        let objects = |record: &Record| {
            let own = record.objects().iter().filter(|_| has_set);
            let all = own.chain(record.hook());
            BTreeMap::from_iter(all.map(|it| (it.id(), it.clone())))
        };
        let (old, new) = (objects(&before), objects(now));
        if let Some((id, _)) = old.iter().find(|(id, it)| new.get(id) != Some(it)) {
            return Err(InputRefusal::Unverified {
                blueprint: blueprint.name.clone(),
                component: now.name().to_owned(),
                object: id.clone(),
            }
            .into());
        }
    }
    Ok(())
}
