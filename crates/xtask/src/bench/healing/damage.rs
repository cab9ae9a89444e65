//! Does harm to a namespace of apps, and times each repair as a watch sees it.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Namespace};
use kube::{
    Api, Client, ResourceExt,
    api::{DynamicObject, Patch},
};
use serde_json::json;
use tokio::time::sleep;

use super::NAME;
use crate::{
    mirror::{Mirror, within},
    object::{Kind, is_rolled_out},
};

/// No event marks the end of the status and the Event that follow a repair.
const BETWEEN_REPAIRS: Duration = Duration::from_millis(250);
const AFTER_REBUILD: Duration = Duration::from_secs(3);

pub struct Victim {
    client: Client,
    apps: Vec<String>,
}

impl Victim {
    pub fn new(client: Client, apps: Vec<String>) -> Self {
        Self { client, apps }
    }

    /// A first repair, which is not timed, shows that the operator leads and watches.
    pub async fn await_operator(&self) -> Result<()> {
        let app = self.apps.first().context("there are no apps")?;
        let mut mirror = self.mirror(Kind::ConfigMap).await?;
        self.edit(app, &mut mirror).await.map(drop)
    }

    /// Each object is hit once, as the operator backs off from one that is hit again and again.
    pub async fn edit_each(&self) -> Result<Vec<Duration>> {
        let (mut mirror, mut times) = (self.mirror(Kind::ConfigMap).await?, Vec::new());
        for app in &self.apps {
            sleep(BETWEEN_REPAIRS).await;
            times.push(self.edit(app, &mut mirror).await?);
        }
        Ok(times)
    }

    async fn edit(&self, app: &str, mirror: &mut Mirror<DynamicObject>) -> Result<Duration> {
        let api = self.api(Kind::ConfigMap);
        let old = api.get(app).await?;
        let patch = Patch::Merge(json!({"data": {"GREETING": "edited"}}));
        let start = Instant::now();
        api.patch(app, &Default::default(), &patch).await?;
        let is_repaired = |live: &DynamicObject| {
            live.resource_version() != old.resource_version() && live.data == old.data
        };
        let repair = mirror.until(|live| live.get(app).is_some_and(is_repaired));
        within("the repair of an edit", repair).await?;
        Ok(start.elapsed())
    }

    pub async fn delete_each(&self) -> Result<Vec<Duration>> {
        let api = self.api(Kind::ServiceAccount);
        let (mut mirror, mut times) = (self.mirror(Kind::ServiceAccount).await?, Vec::new());
        for app in &self.apps {
            sleep(BETWEEN_REPAIRS).await;
            let old = [api.get(app).await?];
            let start = Instant::now();
            api.delete(app, &Default::default()).await?;
            let repair = mirror.until(|live| are_replaced(&old, live));
            within("the return of a deleted object", repair).await?;
            times.push(start.elapsed());
        }
        Ok(times)
    }

    /// The time from the end of the Namespace until all objects are back. Returns when all has settled.
    pub async fn delete_namespace(&self) -> Result<Duration> {
        let mut kinds = Vec::new();
        for kind in Kind::ALL {
            let mut old = self.api(kind).list(&Default::default()).await?.items;
            old.retain(|object| self.apps.contains(&object.name_any()));
            kinds.push((old, self.mirror(kind).await?));
        }
        let api = Api::<Namespace>::all(self.client.clone());
        let (uid, mut namespaces) = (api.get(NAME).await?.uid(), Mirror::start(api.clone()));
        within("a list", namespaces.until(|_| true)).await?;

        api.delete(NAME, &Default::default()).await?;
        let end = namespaces.until(|live| live.values().all(|live| live.uid() != uid));
        within("the end of the namespace", end).await?;
        let start = Instant::now();
        for (old, mirror) in &mut kinds {
            within("the rebuild", mirror.until(|live| are_replaced(old, live))).await?;
        }
        let time = start.elapsed();
        self.settle().await?;
        Ok(time)
    }

    async fn settle(&self) -> Result<()> {
        let mut mirror = Mirror::start(Api::<Deployment>::namespaced(self.client.clone(), NAME));
        let pods = mirror.until(|live| live.values().all(is_rolled_out));
        within("the new pods", pods).await?;
        sleep(AFTER_REBUILD).await;
        Ok(())
    }

    /// Returns once it has listed.
    async fn mirror(&self, kind: Kind) -> Result<Mirror<DynamicObject>> {
        let mut mirror = Mirror::start(self.api(kind));
        within("a list", mirror.until(|_| true)).await?;
        Ok(mirror)
    }

    fn api(&self, kind: Kind) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), NAME, &kind.resource())
    }
}

fn are_replaced(old: &[DynamicObject], live: &HashMap<String, DynamicObject>) -> bool {
    old.iter().all(|old| {
        let new = live.get(&old.name_any());
        new.is_some_and(|new| new.uid() != old.uid())
    })
}
