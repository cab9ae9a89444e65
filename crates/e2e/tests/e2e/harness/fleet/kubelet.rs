//! Keeps a machine's Node and Lease up to date. The sandbox's simulator runs its pods.

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{FLEET, OLD, host::Host, signal::micro_time};

/// Renewals are this frequent only after a restart, when someone waits for one.
const TICK: Duration = Duration::from_millis(100);
const HEARTBEAT: Duration = Duration::from_secs(10);

/// Its taint keeps the pods of other tests away.
pub fn start(host: &Arc<Host>, fleet: &str) {
    let node = host.node().with(json!({
        "metadata": {"labels": {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", FLEET: fleet}},
        "spec": {"taints": [{"key": FLEET, "value": fleet, "effect": "NoSchedule"}]},
        "status": status(true, OLD),
    }));
    host.cluster.create(&node);
    let spec =
        json!({"holderIdentity": host.name, "leaseDurationSeconds": 40, "renewTime": micro_time()});
    (host.cluster).create(&host.lease().with(json!({"spec": spec})));
    let host = host.clone();
    thread::spawn(move || run(&host));
}

fn run(host: &Host) {
    let (mut reported, mut renewed) = ((true, OLD.to_owned()), Instant::now());
    while !host.state.read(|state| state.switched_off) {
        let (ready, running, silent, awaited) =
            (host.state).read(|it| (!it.ailing, it.running.clone(), it.silent, it.awaited));
        let is_alive = running.is_some() && !silent;
        let now = (ready, running.unwrap_or(reported.1.clone()));
        let url = format!("{}/status", host.node().path());
        if now != reported && patch(host, &url, json!({"status": status(now.0, &now.1)})) {
            reported = now;
        }
        if is_alive && (awaited || renewed.elapsed() > HEARTBEAT) {
            let renewal = json!({"spec": {"renewTime": micro_time()}});
            patch(host, &host.lease().path(), renewal);
            renewed = Instant::now();
            settle(host);
        }
        thread::sleep(TICK);
    }
}

/// Goes back to the slow heartbeat once the upgrade is over.
fn settle(host: &Host) {
    let restarts = host.state.read(|state| state.restarts.len());
    let is_over = (host.look_up(&host.target().path())).is_some_and(|it| it.step() == "Completed");
    (host.state).change(|state| state.awaited &= !is_over || state.restarts.len() > restarts);
}

fn patch(host: &Host, url: &str, patch: Value) -> bool {
    host.cluster.send(Method::PATCH, url, &patch).is_ok()
}

fn status(ready: bool, version: &str) -> Value {
    let (room, now) = (
        json!({"cpu": "8", "memory": "8Gi", "pods": "100"}),
        Timestamp::now(),
    );
    json!({
        "capacity": room,
        "allocatable": room,
        "nodeInfo": {"kubeletVersion": version, "operatingSystem": "linux", "architecture": "amd64"},
        "conditions": [{
            "type": "Ready",
            "status": if ready { "True" } else { "False" },
            "lastHeartbeatTime": now.to_string(),
            "lastTransitionTime": now.to_string(),
        }],
    })
}
