//! Finds what blocks the next node of a Plan: health gates that are not ready, and malformed options.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;
use windlass_engine::{
    Error, ObjectId, Result,
    backoff::{SHORT, earliest},
    cluster::Query,
    readiness::{Criteria, Health, assess},
    watch::Observer,
};

use crate::{
    machine::Role,
    options::{HealthGate, Options},
};

/// Discovery has no watch.
const RECHECK_INTERVAL: Duration = Duration::from_secs(10);

/// A finder of blockers, which remembers the API server's verdict on the drain selector.
#[derive(Default)]
pub(super) struct Blockers {
    /// The last drain selector that the server was asked about, and its objection.
    selector: (String, Option<String>),
}

impl Blockers {
    /// A message for each blocker, and when to check again although nothing has changed.
    pub async fn find(
        &mut self,
        observer: &Observer,
        options: &Options,
    ) -> (Vec<String>, Option<Instant>) {
        let (mut found, mut again) = (options.faults.clone(), None);
        match self.check_selector(observer, &options.drain_selector).await {
            Ok(fault) => found.extend(fault),
            Err(error) => {
                let why = format!("windlass.dev/drain-selector cannot be checked: {error}");
                found.push(why);
                again = Some(Instant::now() + SHORT);
            }
        }
        for gate in &options.health_gates {
            let (why, wait) = match health(observer, gate).await {
                Ok(Health::Current) => continue,
                Ok(Health::InProgress(why) | Health::Failed(why)) => (why, None),
                Ok(Health::Undecided(why, wait)) => (why, Some(wait)),
                Err(error) => (error.to_string(), Some(RECHECK_INTERVAL)),
            };
            found.push(format!("the health gate {gate} is shut: {why}"));
            again = earliest(again, wait.map(|it| Instant::now() + it));
        }
        (found, again)
    }

    async fn check_selector(
        &mut self,
        observer: &Observer,
        selector: &str,
    ) -> Result<Option<String>> {
        if self.selector.0 != selector {
            let few = Query::all(&Role::Controller.resource()).metadata();
            let fault = match observer.cluster().list(&few.labelled(selector)).await {
                Err(error) if error.is_bad_request() => {
                    Some(format!("windlass.dev/drain-selector is malformed: {error}"))
                }
                listed => listed.map(|_| None)?,
            };
            self.selector = (selector.to_owned(), fault);
        }
        Ok(self.selector.1.clone())
    }
}

async fn health(observer: &Observer, gate: &HealthGate) -> Result<Health> {
    let cluster = observer.cluster();
    let lately = Instant::now().checked_sub(RECHECK_INTERVAL);
    let catalog = cluster.catalog_since(lately).await?;
    let names = |kind: &str| kind.eq_ignore_ascii_case(&gate.kind);
    let mut served = catalog
        .stored()
        .filter(|it| names(&it.kind.kind) || names(&it.kind.to_string()));
    let resource = match (served.next(), served.next()) {
        (None, _) => return Err(Error::Unknown("the cluster has no such kind".to_owned())),
        // The core group is first, and cannot be spelled out.
        (Some(one), Some(other)) if !one.kind.group.is_empty() => {
            let why = format!("write {} or {}", one.kind, other.kind);
            return Err(Error::Unknown(why));
        }
        (Some(one), _) => one,
    };
    if resource.namespaced == gate.namespace.is_empty() {
        let has = if resource.namespaced { "a" } else { "no" };
        let why = format!("a {} has {has} namespace", resource.kind.kind);
        return Ok(Health::Failed(why));
    }
    let id = ObjectId::new(resource.kind.clone(), &gate.namespace, &gate.name);
    let Some(object) = observer.one(resource, &id).await? else {
        return Ok(Health::InProgress("it does not exist".to_owned()));
    };
    let criteria = Criteria {
        checks: &[],
        traits: cluster.traits(resource).await?,
        to_completion: false,
        now: Timestamp::now(),
    };
    Ok(assess(&object, criteria))
}
