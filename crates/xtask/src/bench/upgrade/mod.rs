//! The time from one node's end to the next node's signal, and the memory of an agent that has nothing to do.

mod machines;

use std::{
    collections::HashMap,
    pin::pin,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use futures::TryStreamExt;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::{WatchStreamExt, watcher},
};
use serde_json::{Value, json};

use self::machines::{MACHINES, Machines, VERSION};
use super::{
    arena::{Arena, Entrant},
    row::Row,
    stage::Stage,
};
use crate::mirror::{Mirror, within};

const GROUP: &str = "autopilot.k0sproject.io";
const SIGNAL: &str = "k0sproject.io/autopilot-signal-data";
/// How often one Plan upgrades every machine.
const ROUNDS: usize = 7;
const PAUSE_LIMIT: Duration = Duration::from_millis(200);
const MEMORY_LIMIT_MIB: f64 = 25.0;

pub async fn measure(arena: &Arena, windlass: &Entrant) -> Result<Vec<Row>> {
    let stage = Stage::set(arena, windlass, "upgrade", "autopilot").await?;
    let machines = Machines::start(arena, windlass, &stage).await?;
    let rows = observe(&stage.client, &machines).await;
    rows.with_context(|| stage.log())
}

async fn observe(client: &Client, machines: &Machines) -> Result<Vec<Row>> {
    let mut registered = Mirror::start(api(client, GROUP, "v1beta2", "ControlNode"));
    let all = registered.until(|live| live.len() == MACHINES);
    within("the controllers to register", all).await?;
    let workers = upgrade(client, machines, "workers", api(client, "", "v1", "Node")).await?;
    let control_nodes = api(client, GROUP, "v1beta2", "ControlNode");
    let controllers = upgrade(client, machines, "controllers", control_nodes).await?;
    let memory = machines.most_resident_mib()?;
    Ok(vec![
        Row::timed("The next worker is signalled", &workers, PAUSE_LIMIT),
        Row::timed(
            "The next controller is signalled, after 3 have been probed",
            &controllers,
            PAUSE_LIMIT,
        ),
        Row {
            what: "An idle agent's resident memory, after 7 upgrades",
            measured: format!("{memory:.1} MiB (most of {})", 2 * MACHINES),
            target: format!("under {MEMORY_LIMIT_MIB} MiB"),
            is_met: memory < MEMORY_LIMIT_MIB,
        },
    ])
}

fn api(client: &Client, group: &str, version: &str, kind: &str) -> Api<DynamicObject> {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
    Api::all_with(client.clone(), &resource)
}

/// Runs a Plan for one role to its end, and gives the pauses between its machines.
async fn upgrade(
    client: &Client,
    machines: &Machines,
    role: &str,
    targets: Api<DynamicObject>,
) -> Result<Vec<Duration>> {
    let file = json!({"url": machines.url, "sha256": machines.sha256});
    let command = json!({"k0supdate": {
        "version": VERSION,
        "forceupdate": true,
        "platforms": {"linux-amd64": file, "linux-arm64": file},
        "targets": {role: {"discovery": {"selector": {}}}},
    }});
    let plan = serde_json::from_value(json!({
        "apiVersion": format!("{GROUP}/v1beta2"),
        "kind": "Plan",
        "metadata": {"name": "autopilot"},
        "spec": {"id": role, "timestamp": "now", "commands": vec![command; ROUNDS]},
    }))?;
    let (plans, mut times) = (api(client, GROUP, "v1beta2", "Plan"), Vec::new());
    let creating = async { Ok(plans.create(&Default::default(), &plan).await?) };
    tokio::try_join!(within(role, time_pauses(targets, &mut times)), creating)?;
    ensure!(times.len() == ROUNDS * MACHINES - 1, "a signal was missed");

    let mut mirror = Mirror::start(plans.clone());
    let is_done = |it: &DynamicObject| it.data["status"]["state"] == "Completed";
    within("the Plan", mirror.until(|live| live.values().any(is_done))).await?;
    plans.delete("autopilot", &Default::default()).await?;
    within("the Plan to go", mirror.until(HashMap::is_empty)).await?;
    Ok(times)
}

async fn time_pauses(targets: Api<DynamicObject>, times: &mut Vec<Duration>) -> Result<()> {
    let mut events = pin!(watcher(targets, Default::default()).applied_objects());
    let (mut seen, mut ended, mut completions) = (HashMap::new(), None, 0);
    while completions < ROUNDS * MACHINES {
        let target = events.try_next().await?.context("the watch ended")?;
        let Some(data) = target.annotations().get(SIGNAL) else {
            continue;
        };
        if seen.insert(target.name_any(), data.clone()).as_ref() == Some(data) {
            continue;
        }
        match serde_json::from_str::<Value>(data)?["status"]["status"].as_str() {
            None => times.extend(ended.take().as_ref().map(Instant::elapsed)),
            Some("Completed") => (ended, completions) = (Some(Instant::now()), completions + 1),
            Some("Failed" | "FailedDownload") => bail!("it failed: {:?}", target.annotations()),
            Some(_) => {}
        }
    }
    Ok(())
}
