//! k0s's own leader and worker, as far as the protocol goes. Each call plays one of their parts.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::json;

use super::{
    Fleet, Machine, VERSION,
    signal::{micro_time, time},
};
use crate::harness::{Namespace, Object, cluster_scoped};

pub const CENTRAL_CORDONING: &str = "autopilot.k0sproject.io/central-cordoning";
pub const STOCK_HOLDER: &str = "k0s-controller-0";

pub fn autopilot_lease() -> Object {
    let name = "k0s-autopilot-controller";
    Namespace("k0s-autopilot".into()).object("coordination.k8s.io/v1", "Lease", name)
}

/// Exists while k0s's own Autopilot is on.
pub fn built_in_role() -> Object {
    cluster_scoped(
        "rbac.authorization.k8s.io/v1",
        "ClusterRole",
        "system:nodes:autopilot",
    )
}

pub fn update_server_token(token: &str) -> Object {
    Namespace("kube-system".into()).secret("update-server-token", "token", token)
}

/// All that k0s reads in a signal. It would ignore one that lacks a key, and drop any other key.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[allow(dead_code, reason = "that it can be read is the test")]
struct Signal {
    plan_id: String,
    created: String,
    command: Command,
    status: Option<Status>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(dead_code, reason = "that it can be read is the test")]
struct Command {
    id: u32,
    k0supdate: Option<Update>,
    airgapupdate: Option<Update>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(dead_code, reason = "that it can be read is the test")]
struct Update {
    url: String,
    version: String,
    sha256: Option<String>,
    forceupdate: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Status {
    status: String,
    timestamp: String,
}

const STEPS: [&str; 8] = [
    "Downloading",
    "Cordoning",
    "ApplyingUpdate",
    "Restart",
    "UnCordoning",
    "Completed",
    "Failed",
    "FailedDownload",
];

impl Object {
    #[track_caller]
    pub fn assert_stock_can_read_its_signal(&self) {
        assert_eq!(self["metadata"]["annotations"][VERSION], "v2");
        let signal = Signal::deserialize(&self.signal().0).unwrap();
        let Command {
            k0supdate,
            airgapupdate,
            ..
        } = &signal.command;
        assert!(k0supdate.is_some() != airgapupdate.is_some() && !signal.plan_id.is_empty());
        signal.created.parse::<Timestamp>().unwrap();
        if let Some(Status { status, timestamp }) = signal.status {
            assert!(STEPS.contains(&&*status), "k0s would hang on {status}");
            timestamp.parse::<Timestamp>().unwrap();
        }
    }
}

impl Fleet {
    /// For an hour, so that it need not be renewed. Only a newer k0s cordons centrally.
    pub fn stock_takes_the_lease(&self, central: bool) {
        let (namespace, lease) = (
            Namespace("k0s-autopilot".into()).manifest(),
            autopilot_lease(),
        );
        if self.cluster.find(&namespace).is_none() {
            self.cluster.create(&namespace);
        }
        let held = json!({
            "metadata": {"labels": {CENTRAL_CORDONING: central.then_some(STOCK_HOLDER)}},
            "spec": {"holderIdentity": STOCK_HOLDER, "leaseDurationSeconds": 3600, "renewTime": micro_time()},
        });
        match self.cluster.find(&lease) {
            Some(_) => self.cluster.patch(&lease, held),
            None => drop(self.cluster.create(&lease.with(held))),
        }
    }

    pub fn stock_releases_the_lease(&self) {
        let spec =
            json!({"holderIdentity": "", "leaseDurationSeconds": 1, "renewTime": micro_time()});
        (self.cluster).patch(&autopilot_lease(), json!({"spec": spec}));
    }

    /// Writes the status of a Plan with one command, whose workers are in these states.
    pub fn stock_reports(&self, state: &str, workers: &[(&Machine, &str)]) {
        let workers = Vec::from_iter(workers.iter().map(
            |(worker, state)| json!({"name": worker.name, "state": state, "lastUpdatedTimestamp": time()}),
        ));
        let command = json!({"id": 0, "state": state, "k0supdate": {"workers": workers}});
        let status = json!({"state": state, "commands": [command]});
        self.cluster.set_status(&super::autopilot(), status);
    }
}

impl Machine {
    /// Plays a leader that cordons centrally, and gives the step at which the signal ends.
    #[track_caller]
    pub fn lead(&self) -> String {
        loop {
            let target = self.cluster.until(&self.target(), |it| {
                !it.is_in_flight() || it.step().ends_with("Cordoning")
            });
            target.assert_stock_can_read_its_signal();
            let (cordoned, next) = match &*target.step() {
                "Cordoning" => (true, "ApplyingUpdate"),
                "UnCordoning" => (false, "Completed"),
                end => return end.into(),
            };
            self.set_cordoned(cordoned);
            self.advance(next);
        }
    }

    /// Sends the command, and leads it to its end.
    #[track_caller]
    pub fn carry_out(&self, command: &Object) -> String {
        self.send(command);
        self.lead()
    }

    /// What a newer k0s worker does when it starts.
    pub fn ask_for_central_cordoning(&self) {
        let labels = json!({"metadata": {"labels": {CENTRAL_CORDONING: ""}}});
        self.cluster.patch(&self.lease(), labels);
    }

    /// Plays a k0s worker from the arrival of a signal to its request for a drain.
    #[track_caller]
    pub fn stock_downloads(&self) {
        self.until_step("Sent").assert_stock_can_read_its_signal();
        self.advance("Downloading");
        self.advance("Cordoning");
        // It would wait for as long as the leader's Lease is not live.
        let lease = self.cluster.get(&autopilot_lease());
        let renewed: Timestamp = lease.text("/spec/renewTime").parse().unwrap();
        assert_eq!(lease["spec"]["leaseDurationSeconds"], 60);
        assert!(renewed + SignedDuration::from_secs(60) > Timestamp::now());
        let label = &lease["metadata"]["labels"][CENTRAL_CORDONING];
        assert!(label.is_string() && *label == lease["spec"]["holderIdentity"]);
    }

    /// Plays a k0s worker from the end of the drain to its request for the cordon to be lifted.
    #[track_caller]
    pub fn stock_restarts(&self) {
        (self.until_step("ApplyingUpdate")).assert_stock_can_read_its_signal();
        self.advance("Restart");
        self.host.restart();
        self.advance("UnCordoning");
    }
}
