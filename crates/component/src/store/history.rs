//! The stored revisions of a blueprint.
//!
//! The content of the latest revision is the records themselves. It is copied to a snapshot only when the next one
//! begins, and a snapshot names the payloads of that time instead of holding them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::json;
use windlass_api::{BlobRef, Component, ComponentSpec, names::BLUEPRINT_LABEL};
use windlass_engine::{Object, ObjectId, backoff::with_retries, cluster::Precondition};

use super::{
    Owner, Record, Store,
    blob::{chunk_names, inflate, needed_secrets, pack},
    secrets::secrets,
};
use crate::{Error, Result};

/// Stands for a Component's name in the payload label. No Component can have it, so none takes the Secrets along.
pub(super) const OWNER: &str = "blueprint_history";
/// How many revisions are kept, beside the last ready one.
const KEPT: usize = 10;

/// One revision of a blueprint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    /// Its number, from 1.
    pub number: u32,
    /// When it began.
    pub time: Timestamp,
    /// Who ran it, if that is known.
    pub user: Option<String>,
    /// The Git commit of its files, if they had one.
    pub commit: Option<String>,
    /// Whether it became ready.
    pub outcome: RevisionOutcome,
    /// The revision that it brought back, if it is a rollback.
    pub rollback_to: Option<u32>,
    /// The first few of the records that it changed.
    pub changed: Vec<String>,
}

/// The end that a revision has come to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RevisionOutcome {
    /// Every component became ready.
    Ready,
    /// A component failed.
    Failed,
    /// Its run goes on, or was cut short.
    Unfinished,
}

/// The inputs that a rollback has left, and that `up` does not apply again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Hold {
    pub from: u32,
    /// The rollback was of the whole blueprint.
    pub is_whole: bool,
    pub inputs: BTreeMap<String, String>,
}

/// The deletions that a Sync had listed for a commit when they were approved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Approval {
    pub commit: String,
    /// Each record, with one of its objects or, for the record as a whole, none.
    pub deletions: BTreeSet<(String, Option<ObjectId>)>,
}

/// The index of a blueprint's revisions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct History {
    /// The oldest first.
    pub revisions: Vec<Revision>,
    /// For each record, a digest of what the latest revision gave it. It is empty for one that is no longer declared.
    pub inputs: BTreeMap<String, String>,
    pub holds: Vec<Hold>,
    /// The last revision that took over what others had made, or 0.
    pub last_adoption: u32,
    /// The objects whose deletion a Sync holds. They are here before the first record says so.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub held: BTreeSet<ObjectId>,
    /// The last consent that a Sync was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// For each record that a Sync has stored, the source that its files are from.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sources: BTreeMap<String, String>,
    snapshots: BTreeMap<u32, BlobRef>,
    /// For each Secret that a snapshot needs, the first and the last revision that do.
    retained: BTreeMap<String, (u32, u32)>,
}

/// The specs of a revision as they were stored, by the names of their records.
#[derive(Serialize, Deserialize)]
pub(crate) struct Snapshot(BTreeMap<String, ComponentSpec>);

impl Snapshot {
    /// Its records, with their payloads shut.
    pub fn records(self, blueprint: &str) -> Vec<Record> {
        let record = |(name, spec): (String, ComponentSpec)| {
            let mut component = Component::new(&name, spec);
            let labels = component.labels_mut();
            labels.insert(BLUEPRINT_LABEL.to_owned(), blueprint.to_owned());
            Record::new(component)
        };
        self.0.into_iter().map(record).collect()
    }
}

impl History {
    /// Adds a revision, and drops those that are no longer kept.
    pub fn push(&mut self, revision: Revision) {
        self.revisions.push(revision);
        let is_ready = |it: &&Revision| it.outcome == RevisionOutcome::Ready;
        let last_ready = self.revisions.iter().rfind(is_ready).map(|it| it.number);
        let recent = self.revisions.iter().rev().take(KEPT).map(|it| it.number);
        let kept: HashSet<u32> = recent.chain(last_ready).collect();
        self.revisions.retain(|it| kept.contains(&it.number));
        self.snapshots.retain(|number, _| kept.contains(number));
        (self.retained)
            .retain(|_, (first, last)| kept.iter().any(|it| (*first..=*last).contains(it)));
    }

    pub fn has_snapshot(&self, number: u32) -> bool {
        self.snapshots.contains_key(&number)
    }

    /// Takes out of `found` the Secrets that it needs, its own among them.
    pub fn spare(&self, blueprint: &str, found: &mut Vec<Object>) {
        let own = name(blueprint);
        found.retain(|it| it.name() != own && !self.retained.contains_key(it.name()));
    }
}

fn name(blueprint: &str) -> String {
    format!("{blueprint}.history")
}

fn owner(blueprint: &str) -> Owner {
    Owner {
        name: OWNER.to_owned(),
        blueprint: Some(blueprint.to_owned()),
    }
}

impl Store {
    /// `None` if the blueprint has none.
    pub async fn history(&self, blueprint: &str) -> Result<Option<History>> {
        let name = name(blueprint);
        let parse = |packed: Vec<u8>| {
            let history = inflate(&packed).and_then(|it| serde_json::from_slice(&it).ok());
            let what = self.describe_secret(&name);
            history.ok_or_else(|| {
                Error::unreadable(what, "it is damaged; delete it to begin a new history")
            })
        };
        self.read_secret(&name).await?.map(parse).transpose()
    }

    /// Only the holder of the blueprint's Lease may call it.
    pub async fn save_history(
        &self,
        blueprint: &str,
        history: &History,
        exists: bool,
    ) -> Result<()> {
        let bytes =
            pack(json!(history).to_string().as_bytes()).map_err(|error| Error::Unwritable {
                what: format!("the history of {blueprint}"),
                cause: error.to_string(),
            })?;
        let wanted = self.secret(&name(blueprint), "history", &owner(blueprint), &bytes);
        let create = || self.write_secret(wanted.clone(), Precondition::Absent);
        if !exists && create().await? {
            return Ok(());
        }
        let resource = secrets();
        match with_retries(|| self.cluster.replace(&resource, &wanted)).await {
            Err(error) if error.is_not_found() => create().await.map(drop),
            replaced => Ok(replaced.map(drop)?),
        }
    }

    /// Stores `records` as the content of a revision, and notes that in `history`, which is left to be saved.
    pub async fn save_snapshot(
        &self,
        blueprint: &str,
        history: &mut History,
        number: u32,
        records: &[Record],
    ) -> Result<()> {
        let specs = records
            .iter()
            .map(|it| (it.name().to_owned(), it.spec.clone()));
        let (owner, snapshot) = (owner(blueprint), Snapshot(specs.collect()));
        let blob = self.write_blob(&owner, &snapshot, None, |_| false).await?;
        let mut needed = Vec::from_iter(chunk_names(&owner, &blob));
        for record in records {
            let payload = record.spec.payload.iter();
            needed.extend(payload.flat_map(|it| chunk_names(&record.owner, it)));
            needed.extend(record.set_secret().map(str::to_owned));
        }
        for name in needed {
            history.retained.entry(name).or_insert((number, number)).1 = number;
        }
        history.snapshots.insert(number, blob);
        Ok(())
    }

    /// `None` if the revision has none.
    pub async fn snapshot(
        &self,
        blueprint: &str,
        history: &History,
        number: u32,
    ) -> Result<Option<Snapshot>> {
        match history.snapshots.get(&number) {
            Some(blob) => Ok(Some(self.read_blob(&owner(blueprint), blob).await?)),
            None => Ok(None),
        }
    }

    /// The Secrets that are of no more use once a record is gone. The history goes with its blueprint's last record.
    pub async fn garbage_after(&self, going: &Owner) -> Result<Vec<Object>> {
        let Some(blueprint) = &going.blueprint else {
            return self.secrets_of_record(&going.name).await;
        };
        let mut others = self.list(Some(blueprint)).await?;
        others.retain(|it| it.name() != going.name);
        let mut found = match others.iter().all(Record::is_terminating) {
            true => self.secrets_of_blueprint(blueprint).await?,
            false => {
                let mut own = self.secrets_of_record(&going.name).await?;
                let history = self.history(blueprint).await?;
                history.unwrap_or_default().spare(blueprint, &mut own);
                own
            }
        };
        let needed: HashSet<String> = others.iter().flat_map(needed_secrets).collect();
        found.retain(|it| !needed.contains(it.name()));
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_revisions_are_kept_and_the_last_ready_one_with_their_secrets() {
        let mut history = History::default();
        for number in 1..=15 {
            history
                .retained
                .insert(format!("of-{number}"), (number, number));
            history
                .retained
                .entry("shared".to_owned())
                .or_insert((1, 1))
                .1 = number.min(4);
            history.push(Revision {
                number,
                time: Timestamp::UNIX_EPOCH,
                user: None,
                commit: None,
                outcome: match number {
                    1 | 2 => RevisionOutcome::Ready,
                    _ => RevisionOutcome::Failed,
                },
                rollback_to: None,
                changed: Vec::new(),
            });
        }
        let numbers = Vec::from_iter(history.revisions.iter().map(|it| it.number));
        assert_eq!(numbers, [2, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);
        let is_retained =
            ["of-1", "of-2", "of-5", "of-6", "shared"].map(|it| history.retained.contains_key(it));
        assert_eq!(is_retained, [false, true, false, true, true]);
    }
}
