//! The time from the write of a ConfigMap to the patch of the workload that Reloader's annotation ties to it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap};
use kube::{Api, ResourceExt, api::Patch};
use serde_json::json;

use super::{CONTROLLERS, Stage, deployment};
use crate::{
    bench::{
        arena::{Arena, Entrant},
        row::Row,
    },
    mirror::{Mirror, within},
    object::is_rolled_out,
};

const NAME: &str = "reload";
const WORKLOADS: usize = 20;
const LIMIT: Duration = Duration::from_millis(250);

pub async fn measure(arena: &Arena, windlass: &Entrant) -> Result<Vec<Row>> {
    let stage = Stage::set(arena, windlass, NAME, CONTROLLERS).await?;
    let times = change_each(&stage).await.with_context(|| stage.log())?;
    let what = "A changed ConfigMap's workload is patched";
    Ok(vec![Row::timed(what, &times, LIMIT)])
}

async fn change_each(stage: &Stage) -> Result<Vec<Duration>> {
    let settings = Api::<ConfigMap>::namespaced(stage.client.clone(), NAME);
    let workloads = Api::<Deployment>::namespaced(stage.client.clone(), NAME);
    let names = Vec::from_iter((0..WORKLOADS).map(|number| format!("app-{number}")));
    for name in &names {
        let map = json!({"metadata": {"name": name}, "data": {"GREETING": "first"}});
        (settings.create(&Default::default(), &serde_json::from_value(map)?)).await?;
        let workload = deployment(name, json!({"reloader.stakater.com/auto": "true"}))?;
        workloads.create(&Default::default(), &workload).await?;
    }
    let (mut mirror, mut times) = (Mirror::start(workloads.clone()), Vec::new());
    for name in &names {
        let rest = mirror.until(|live| live.len() == WORKLOADS && live.values().all(is_settled));
        within("the workloads to settle", rest).await?;
        let old = workloads.get(name).await?.spec;
        let patch = Patch::Merge(json!({"data": {"GREETING": "second"}}));
        let start = Instant::now();
        settings.patch(name, &Default::default(), &patch).await?;
        let roll = mirror.until(|live| live.get(name).is_some_and(|it| it.spec != old));
        within("the patch of a workload", roll).await?;
        times.push(start.elapsed());
    }
    Ok(times)
}

/// The operator has recorded its inputs, and its pods run.
fn is_settled(workload: &Deployment) -> bool {
    workload
        .annotations()
        .contains_key("windlass.dev/input-digests")
        && is_rolled_out(workload)
}
