//! The `--set` values of a run: one Secret, which all the records that the run wrote name.

use std::collections::{HashMap, HashSet};

use serde_json::json;
use windlass_api::{
    Assignments,
    names::{PAYLOAD_LABEL, SYSTEM_NAMESPACE},
};
use windlass_engine::{Object, cluster::Precondition};

use super::{Owner, Record, Store, secrets::secret};
use crate::{Error, Result};

/// Stands for a Component's name in the payload label. No Component can have it, so none takes the Secret along.
const SHARED: &str = "set_values";

/// The values that some records were written with, by the name of their Secret.
#[derive(Default)]
pub(crate) struct StoredAssignments(HashMap<String, Assignments>);

impl StoredAssignments {
    /// `None` if the record does not say, or its Secret is lost.
    pub fn of(&self, record: &Record) -> Option<&Assignments> {
        static NONE: Assignments = Assignments::new();
        match record.given()?.set.is_empty() {
            true => Some(&NONE),
            false => self.0.get(record.set_secret()?),
        }
    }
}

impl Store {
    /// Reads each Secret that the records name, once. With no `--set` there is none.
    pub async fn assignments(&self, records: &[&Record]) -> Result<StoredAssignments> {
        let names: HashSet<&str> = records.iter().filter_map(|it| it.set_secret()).collect();
        let mut all = StoredAssignments::default();
        for name in names {
            if let Some(bytes) = self.read_secret(name).await? {
                let what = format!("the Secret {SYSTEM_NAMESPACE}/{name}");
                let values = serde_json::from_slice(&bytes)
                    .map_err(|_| Error::unreadable(what, "it is damaged"))?;
                all.0.insert(name.to_owned(), values);
            }
        }
        Ok(all)
    }

    /// Stores the values that the records are about to name, unless their Secret is among `existing`.
    pub(super) async fn save_assignments(
        &self,
        records: &mut [&mut Record],
        existing: &HashSet<&str>,
    ) -> Result<()> {
        let unsaved = |it: &&mut Record| it.owner.blueprint.clone().zip(it.assignments.clone());
        let Some((blueprint, values)) = records.iter().find_map(unsaved) else {
            return Ok(());
        };
        let bytes = json!(*values).to_string().into_bytes();
        // The digest is keyed, so that the name is no help in guessing a password.
        let name = format!("{blueprint}.set.{}", self.key().await?.digest(&bytes));
        if !existing.contains(name.as_str()) {
            let owner = Owner {
                name: SHARED.to_owned(),
                blueprint: Some(blueprint),
            };
            let mut secret = secret(&name, "set", &owner, &bytes);
            secret.set(&["immutable"], true);
            self.write_secret(secret, Precondition::Absent).await?;
        }
        for record in records.iter_mut().filter(|it| it.assignments.is_some()) {
            if let Some(given) = record.spec.origin.as_mut().and_then(|it| it.given.as_mut()) {
                given.set_secret = Some(name.clone());
            }
        }
        Ok(())
    }

    /// Deletes the values of a record that is gone, unless another record names them.
    pub async fn release_assignments(&self, gone: &Record) -> Result<()> {
        let (Some(name), Some(blueprint)) = (gone.set_secret(), &gone.owner.blueprint) else {
            return Ok(());
        };
        let mut others = self.list(Some(blueprint)).await?;
        others.retain(|it| it.name() != gone.name());
        if others.iter().any(|it| it.set_secret() == Some(name)) {
            return Ok(());
        }
        let is_ours = |it: &Object| it.label(PAYLOAD_LABEL) == Some(SHARED);
        let found = self.get_secret(name).await?.filter(is_ours);
        self.collect_garbage(found.as_slice(), &[]).await
    }
}
