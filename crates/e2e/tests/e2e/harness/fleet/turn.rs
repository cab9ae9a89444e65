//! Sole use of one of the clusters in which Plans run.

use std::{ops::Deref, process::Command};

use http::Method;
use jiff::Timestamp;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use serde_json::{Value, json};

use super::{
    Fleet, GROUP_VERSION, autopilot, autopilot_lease, built_in_role, grant_agents,
    history::Recorder, signal::mentions, update_server_token,
};
use crate::harness::{Installation, Object, Operator, Scene, Selection, Verdict, cluster::RETRY};

pub struct Turn {
    fleet: Fleet,
    pub history: Recorder,
    installation: MappedMutexGuard<'static, Installation>,
}

impl Deref for Turn {
    type Target = Fleet;

    fn deref(&self) -> &Fleet {
        &self.fleet
    }
}

impl Turn {
    /// Waits for a cluster. Declare it first, so that it is dropped last.
    pub fn take() -> Self {
        // These tests mostly wait, so with one cluster the processors would be idle.
        static INSTALLATIONS: [Mutex<Option<Installation>>; 3] = [const { Mutex::new(None) }; 3];
        let mut all = INSTALLATIONS.iter().cycle();
        let free = loop {
            if let Some(free) = all.next().unwrap().try_lock_for(RETRY) {
                break free;
            }
        };
        let installation = MutexGuard::map(free, |it| {
            it.get_or_insert_with(|| {
                let installation = Installation::of("autopilot");
                grant_agents(&installation.cluster);
                installation
            })
        });
        // The last test may have failed during an outage.
        installation.cluster.start_api_server();
        let turn = Self {
            fleet: Fleet::on(installation.cluster.clone()),
            history: Recorder::start(&installation.cluster),
            installation,
        };
        turn.reset();
        turn
    }

    fn reset(&self) {
        let cluster = &self.cluster;
        for kind in ["UpdateConfig", "Plan", "ControlNode"] {
            for left in cluster.list(Selection::all(GROUP_VERSION, kind, "")) {
                cluster.patch(&left, json!({"metadata": {"finalizers": null}}));
                cluster.delete(&left);
            }
        }
        for left in [
            autopilot_lease(),
            Operator::lease(),
            built_in_role(),
            update_server_token(""),
        ] {
            cluster.delete(&left);
        }
        let events = "/api/v1/namespaces/default/events";
        cluster.send(Method::DELETE, events, &Value::Null).unwrap();
    }

    /// A scene for [`Self::operator_on`], whose proxy can be prepared first.
    pub fn host(&self) -> Scene {
        let host = self.installation.host();
        // The machines play Kubernetes 1.34, and the operator puts no worker ahead of the API server.
        let version = (self.cluster.send(Method::GET, "/version", &Value::Null)).unwrap();
        if version.text("/minor") < "34" {
            let played = version.with(json!({"minor": "34"})).0.to_string();
            host.proxy
                .intercept(move |request| match request.path.as_str() {
                    "/version" => Verdict::Text(played.clone()),
                    _ => Verdict::Forward,
                });
        }
        host
    }

    /// Starts an operator, and waits until it holds the Autopilot Lease.
    pub fn operator(&self) -> Operator {
        self.operator_with(|command| command)
    }

    pub fn operator_with(&self, configure: impl FnOnce(&mut Command) -> &mut Command) -> Operator {
        let operator = self.operator_on(self.host(), configure);
        operator.until_leading_upgrades();
        operator
    }

    /// Does not wait.
    pub fn operator_on(
        &self,
        host: Scene,
        configure: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Operator {
        // No probe may go to the default port, where something else could be listening.
        let port = host.proxy.port();
        Operator::start_with(host, |command| {
            command.args(["--controllers", "autopilot", "--kube-api-port", &port]);
            configure(command.env("TZ", "UTC0"))
        })
    }

    /// Creates the Plan, in place of any earlier one.
    #[track_caller]
    pub fn start(&self, plan: &Object) {
        self.cluster.delete(plan);
        self.cluster.until_gone(plan);
        self.cluster.create(plan);
    }

    /// Gives the Plan the spec of this one.
    pub fn edit(&self, plan: &Object) {
        self.cluster.patch(plan, json!({"spec": plan["spec"]}));
    }

    pub fn set_option(&self, name: &str, value: Option<&str>) {
        let annotations = json!({format!("windlass.dev/{name}"): value});
        (self.cluster).patch(
            &autopilot(),
            json!({"metadata": {"annotations": annotations}}),
        );
    }

    /// Waits until the Plan is final, which must be in this state and for a reason with these words.
    #[track_caller]
    pub fn ends(&self, state: &str, words: &[&str]) -> Object {
        let plan = self.cluster.until(&autopilot(), Object::is_final);
        let description = plan.description();
        assert_eq!(plan.state(), state, "{description}");
        assert!(
            mentions(&description, words),
            "{description:?} lacks some of {words:?}"
        );
        plan
    }

    #[track_caller]
    pub fn completes(&self) -> Object {
        self.ends("Completed", &[])
    }

    /// Waits until the Plan says these words, in any case, and has not ended.
    #[track_caller]
    pub fn waits_for(&self, words: &[&str]) -> Object {
        let says = |plan: &Object| plan.is_final() || mentions(&plan.description(), words);
        let plan = self.cluster.until(&autopilot(), says);
        assert!(!plan.is_final(), "it did not wait: {}", plan["status"]);
        plan
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if let Ok(plan) = (self.cluster).send(Method::GET, &autopilot().path(), &Value::Null) {
            eprintln!("--- the Plan's status\n{}", plan["status"]);
        }
    }
}

impl Operator {
    #[track_caller]
    pub fn until_leading_upgrades(&self) {
        self.run.until_logged(1, |line| {
            line["message"] == "leading" && line.text("/lease").contains(autopilot_lease().name())
        });
    }
}

/// A value of `TZ` in which it is now this time, on the day that it is in UTC.
pub fn clock_at(hour: i64, minute: i64, second: i64) -> String {
    let behind = Timestamp::now().as_second() % 86_400 - (hour * 3600 + minute * 60 + second);
    let (sign, by) = (if behind < 0 { '-' } else { '+' }, behind.abs());
    format!("TEST{sign}{}:{:02}:{:02}", by / 3600, by / 60 % 60, by % 60)
}
