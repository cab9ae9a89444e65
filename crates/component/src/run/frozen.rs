//! Finds the components that `up` leaves as they are stored: the suspended ones, and those that a rollback holds.

use std::collections::{HashMap, HashSet};

use futures::future::try_join_all;
use windlass_api::{Blueprint, names, template};
use windlass_engine::{Object, ObjectId};

use super::{
    history::{InputDigests, digest},
    spared::Spared,
};
use crate::{
    Result,
    compose::{Composed, as_declared},
    store::{Hold, Record, Store},
};

/// The reason why a component is left alone.
pub(super) struct Frozen {
    pub message: String,
    /// The files change it, so the run fails.
    pub is_failure: bool,
    /// Its files have suspended it from the start, so the components that depend on it are blocked.
    pub was_never_applied: bool,
}

/// The frozen components of a run, by the names of their records, each with its stored record if it has one.
#[derive(Default)]
pub(super) struct FrozenRecords(pub HashMap<String, (Frozen, Option<Record>)>);

impl FrozenRecords {
    pub async fn find(
        store: &Store,
        composed: &Composed,
        stored: &[Record],
        inputs: &InputDigests,
        holds: &[Hold],
    ) -> Result<Self> {
        let mut frozen = Self::default();
        let (mut candidates, mut names) = (Vec::new(), Vec::new());
        for record in &composed.declared {
            let name = record.name();
            let hold = holds
                .iter()
                .find(|it| !it.is_whole && it.inputs.contains_key(name));
            if record.spec.is_suspended() || hold.is_some() {
                candidates.push((record, hold));
                names.push(name);
            }
        }
        let opened = open(store, stored, &names).await?;
        for ((record, hold), before) in candidates.into_iter().zip(opened) {
            let name = record.name();
            let has_changes =
                before.as_ref().map(|it| digest(&it.spec, None)).as_ref() != inputs.get(name);
            let is_by_files = record.spec.origin.as_ref().is_some_and(|it| it.suspends);
            // The first `up` stores a record for it too, so a record alone proves nothing.
            let was_applied = |it: &Record| it.has_started() || it.written.holds("Ready").is_some();
            let was_never_applied = is_by_files && !before.as_ref().is_some_and(was_applied);
            let (message, is_failure) = match hold {
                _ if was_never_applied => ("its files suspend it, and it was never applied".to_owned(), false),
                _ if is_by_files => ("its files suspend it".to_owned(), false),
                _ if record.spec.is_suspended() && has_changes => {
                    ("it is suspended, and the files change it; run `windlass resume`, and then `up` again".to_owned(), true)
                }
                _ if record.spec.is_suspended() => ("it is suspended; `windlass resume` ends that".to_owned(), false),
                Some(hold) if has_changes => (
                    format!("it was rolled back from revision {}, and these are its very files and values; change them, or pass --retry", hold.from),
                    true,
                ),
                _ => continue,
            };
            frozen.0.insert(
                name.to_owned(),
                (
                    Frozen {
                        message,
                        is_failure,
                        was_never_applied,
                    },
                    before,
                ),
            );
        }
        frozen.add_givers(store, composed, stored).await?;
        Ok(frozen)
    }

    /// An object that is moving to a frozen component would be pruned, so the one that has it stays as it is too.
    async fn add_givers(
        &mut self,
        store: &Store,
        composed: &Composed,
        stored: &[Record],
    ) -> Result<()> {
        let is_behind = |name: &str| self.0.get(name).is_some_and(|it| it.0.is_failure);
        let chart = composed
            .declared
            .iter()
            .find(|it| it.spec.awaits_render() && is_behind(it.name()));
        let mut givers: Vec<(&str, String)> = Vec::new();
        for record in composed
            .declared
            .iter()
            .filter(|it| !self.0.is_empty() && !self.0.contains_key(it.name()))
        {
            let retired = record.retired();
            let mut receivers = retired
                .iter()
                .filter_map(|it| it.new_owner.as_deref().or(chart.map(Record::name)));
            givers.extend(
                receivers
                    .find(|it| is_behind(it))
                    .map(|it| (record.name(), it.to_owned())),
            );
        }
        let names = Vec::from_iter(givers.iter().map(|it| it.0));
        let opened = open(store, stored, &names).await?;
        for ((name, receiver), before) in givers.into_iter().zip(opened) {
            let message = format!(
                "it drops objects that may be moving to {receiver}, which is left as it is"
            );
            self.0.insert(
                name.to_owned(),
                (
                    Frozen {
                        message,
                        is_failure: true,
                        was_never_applied: false,
                    },
                    before,
                ),
            );
        }
        Ok(())
    }

    /// Whether a chart that is left unrendered could be what declares the objects that others drop.
    pub fn may_get_dropped(&self, composed: &Composed) -> bool {
        let is_unrendered = |it: &Record| it.spec.awaits_render() && self.0.contains_key(it.name());
        let drops = |it: &Record| it.prunable().next().is_some();
        composed.declared.iter().any(is_unrendered)
            && (!composed.undeclared.is_empty() || composed.declared.iter().any(drops))
    }

    /// Leaves each object that the files move to a frozen component with the component that has it now.
    ///
    /// The frozen one keeps its old record, so nothing else would declare the object, and it would be pruned.
    pub async fn postpone_moves(
        &mut self,
        store: &Store,
        composed: &Composed,
        stored: &[Record],
        files: &mut Blueprint,
        spared: &mut Spared,
    ) -> Result<()> {
        // A giver that has to be frozen may be a receiver too.
        loop {
            let (count, receivers) = (self.0.len(), self.receivers(composed));
            for giver in stored {
                let (name, mut moving) = (giver.name(), giver.tracked());
                moving.retain(|it| receivers.contains_key(&it.id));
                let Some(first) = moving.first().filter(|_| !self.0.contains_key(name)) else {
                    continue;
                };
                let why = format!(
                    "it has objects that are moving to {}, which is left as it is",
                    receivers[&first.id]
                );
                let mut declarations = files.components.iter_mut();
                let Some(declaration) =
                    declarations.find(|it| names::record(&files.name, &it.name) == name)
                else {
                    spared.0.insert(name.to_owned(), why);
                    continue;
                };
                let mut before = giver.clone();
                store.open_payload(&mut before).await?;
                let spec = &mut declaration.spec;
                let mut objects = before.objects().to_vec();
                objects.retain(|it| receivers.contains_key(&it.id()));
                let is_filled_alike = spec.variables == before.spec.variables
                    || !objects.iter().any(template::is_template);
                // A chart's next render would drop them again.
                if spec.release.is_none() && objects.len() == moving.len() && is_filled_alike {
                    let own: HashSet<ObjectId> = spec.objects.iter().map(Object::id).collect();
                    objects.retain(|it| !own.contains(&it.id()));
                    spec.objects.extend(objects);
                    spec.secret_values.extend(before.spec.secret_values);
                } else {
                    let frozen = Frozen {
                        message: why,
                        is_failure: false,
                        was_never_applied: false,
                    };
                    self.0.insert(name.to_owned(), (frozen, Some(before)));
                }
            }
            if self.0.len() == count {
                return Ok(());
            }
        }
    }

    /// The frozen component of each object that its files declare and its stored record does not.
    fn receivers(&self, composed: &Composed) -> HashMap<ObjectId, String> {
        let mut receivers = HashMap::new();
        for record in &composed.declared {
            let Some((_, before)) = self.0.get(record.name()) else {
                continue;
            };
            let had = before.as_ref().map(Record::declared).unwrap_or_default();
            let ids = record.objects().iter().map(Object::id);
            receivers.extend(
                ids.filter(|it| !had.contains(it))
                    .map(|it| (it, record.name().to_owned())),
            );
        }
        receivers
    }

    /// Declares each as it is stored. One that is not stored declares nothing.
    pub fn put_in(&self, blueprint: &mut Blueprint) {
        for declaration in &mut blueprint.components {
            let spec = &mut declaration.spec;
            match self
                .0
                .get(&names::record(&blueprint.name, &declaration.name))
            {
                Some((_, Some(before))) => {
                    let suspend = spec.suspend;
                    *spec = as_declared(before.spec.clone());
                    spec.suspend = suspend;
                }
                Some((_, None)) => {
                    (spec.objects, spec.cleanup) = Default::default();
                    spec.release.iter_mut().for_each(|it| it.pending = false);
                }
                None => {}
            }
        }
    }

    /// Leaves in each record what the run that wrote its objects was given.
    pub fn keep_provenance(&self, composed: &mut Composed) {
        for record in &mut composed.declared {
            if let Some(((_, Some(before)), origin)) =
                self.0.get(record.name()).zip(record.spec.origin.as_mut())
            {
                (origin.given, record.assignments) = (before.given().cloned(), None);
            }
        }
    }
}

/// The stored record of each name, if it has one, with its payload open.
async fn open(store: &Store, stored: &[Record], names: &[&str]) -> Result<Vec<Option<Record>>> {
    let by_name: HashMap<&str, &Record> = stored.iter().map(|it| (it.name(), it)).collect();
    let mut records = Vec::from_iter(names.iter().map(|it| by_name.get(*it).copied().cloned()));
    let reads = Vec::from_iter(
        records
            .iter_mut()
            .flatten()
            .map(|it| store.open_payload(it)),
    );
    try_join_all(reads).await?;
    Ok(records)
}
