//! The writes to an AuthProxyWorkload. Its spec is never written.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde::Deserialize;
use tokio::time::Instant;
use windlass_engine::{
    Error, Object, Result,
    conditions::condition,
    controller::{Harness, Managed, Regarding, Severity},
    watch::View,
};

use crate::{
    FINALIZER,
    api::{FORMAT, ProxyStatus, Takeover},
    plan::{ROLL, Report},
};

/// Counts that change with every pod are written at most this often.
const COUNTS_DELAY: Duration = Duration::from_secs(1);
const NAMED: usize = 5;

/// Writes the status, the finalizer and the Events of one AuthProxyWorkload.
pub(super) struct ProxyWriter<'a> {
    object: Managed,
    harness: &'a Harness,
}

pub(super) fn has_finalizer(object: &Object) -> bool {
    object.finalizers().any(|it| it == FINALIZER)
}

fn stored(object: &Object) -> ProxyStatus {
    ProxyStatus::deserialize(&object.0["status"]).unwrap_or_default()
}

/// The status to go on from. Windlass stores one before its finalizer, so a finalizer without one is the original's.
pub(super) fn status_of(object: &Object, now: Timestamp) -> ProxyStatus {
    let (mut status, roll) = (stored(object), object.annotation(ROLL).unwrap_or_default());
    if status.format.replace(FORMAT).is_none() && has_finalizer(object) && !object.is_terminating()
    {
        let time = Time(windlass_engine::conditions::whole_seconds(now));
        status.takeover = object.generation().map(|generation| Takeover {
            generation,
            time,
            roll: roll.to_owned(),
        });
    }
    status.takeover.take_if(|it| {
        Some(it.generation) != object.generation() || !(roll.is_empty() || roll == it.roll)
    });
    status
}

/// All of a status but its counts and words.
fn without_counts(status: &ProxyStatus) -> impl PartialEq {
    let reasons = |all: &[Condition]| {
        Vec::from_iter(all.iter().map(|it| (it.type_.clone(), it.reason.clone())))
    };
    let workloads = status.workloads.iter();
    let workloads = workloads.map(|it| (&it.name, reasons(&it.conditions), it.since.is_some()));
    (
        status.format,
        status.observed_generation,
        &status.takeover,
        reasons(&status.conditions),
        Vec::from_iter(workloads),
    )
}

impl<'a> ProxyWriter<'a> {
    pub fn new(harness: &'a Harness, view: &View, object: Arc<Object>) -> Self {
        let object = Managed::new(&harness.cluster, view, object);
        Self { object, harness }
    }

    /// Stores the status, then adds or removes the finalizer. Gives when to come back for what was put off.
    pub async fn update(
        &mut self,
        report: &Report,
        gives_up: bool,
        written_at: &mut Option<Instant>,
    ) -> Result<Option<Instant>> {
        if self.object.is_terminating() && (gives_up || !report.is_moving) {
            self.release(&report.remaining).await?;
            return Ok(None);
        }
        let (before, after) = (stored(&self.object), &report.status);
        let is_minor = before != *after && without_counts(&before) == without_counts(after);
        let later = written_at.map(|at| at + COUNTS_DELAY);
        let later = later.filter(|at| is_minor && *at > Instant::now());
        if before != *after && later.is_none() {
            self.save(after).await?;
            *written_at = Some(Instant::now());
        }
        if !self.object.is_terminating() {
            self.object.set_finalizer(FINALIZER, true).await?;
        }
        Ok(later)
    }

    /// For one that cannot be served. No pod gets a proxy from it, and none is replaced for it.
    pub async fn reject(&mut self, problem: &str) -> Result<()> {
        if self.object.is_terminating() {
            return self.release(&[]).await;
        }
        let before = status_of(&self.object, Timestamp::now());
        let (generation, old) = (self.object.generation(), &before.conditions);
        let new =
            |kind, holds| condition(old, generation, kind, Some(holds), "InvalidSpec", problem);
        let status = ProxyStatus {
            conditions: vec![new("UpToDate", false), new("Stalled", true)],
            workloads: Vec::new(),
            observed_generation: generation,
            ..before
        };
        self.save(&status).await
    }

    async fn save(&mut self, status: &ProxyStatus) -> Result<()> {
        let before = stored(&self.object);
        if !self.object.save_status(&before, status).await? {
            return Ok(());
        }
        if self.object.0["status"]["format"].is_null() {
            let advice = "the CRD of AuthProxyWorkload is the original's, and drops what Windlass must record; `windlass install` replaces it";
            return Err(Error::Malformed(advice.to_owned()));
        }
        let [old, new] =
            [&before, status].map(|it| it.conditions.iter().find(|it| it.type_ == "Stalled"));
        if let Some(stall) = new.filter(|it| old.is_none_or(|old| old.reason != it.reason)) {
            self.warn(&stall.reason, &stall.message);
        }
        Ok(())
    }

    pub async fn release(&mut self, remaining: &[String]) -> Result<()> {
        if !has_finalizer(&self.object) {
            return Ok(());
        }
        self.object.set_finalizer(FINALIZER, false).await?;
        if !remaining.is_empty() {
            let count = remaining.len();
            let named = remaining[..count.min(NAMED)].join(". ");
            let note = format!(
                "pods of {count} workloads keep the proxy until they are replaced. {named}"
            );
            self.warn("PodsRemain", &note);
        }
        Ok(())
    }

    fn warn(&self, reason: &str, note: &str) {
        tracing::warn!(proxy = %self.object.id(), reason, "{note}");
        let regarding = Regarding::object(&self.object);
        (self.harness.recorder).record(regarding, Severity::Warning, reason, note);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_takeover_begins_with_the_originals_finalizer_and_ends_with_a_change_or_a_request() {
        let has_takeover =
            |object: &Object| status_of(object, Timestamp::UNIX_EPOCH).takeover.is_some();
        let mut object =
            Object(json!({"metadata": {"generation": 3, "annotations": {ROLL: "old"}}}));
        assert!(!has_takeover(&object));
        object.set(&["metadata", "finalizers"], json!([FINALIZER]));
        object.set(
            &["status"],
            json!(status_of(&object, Timestamp::UNIX_EPOCH)),
        );
        let takeover = json!({"generation": 3, "time": "1970-01-01T00:00:00Z", "roll": "old"});
        assert_eq!(
            object.0["status"],
            json!({"format": 1, "takeover": takeover})
        );
        let after = |path: &[&str], value: serde_json::Value| {
            let mut object = object.clone();
            object.set(path, value);
            has_takeover(&object)
        };
        assert!(after(&["metadata", "annotations"], json!({})));
        assert!(!after(&["metadata", "annotations", ROLL], json!("new")));
        assert!(!after(&["metadata", "generation"], json!(4)));
        assert!(!after(&["status", "takeover"], json!(null)));
    }
}
