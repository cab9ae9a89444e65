//! The trials can fail. Each bug is planted on the wire: the server gets what a faulty program would send.

use std::time::Duration;

use serde_json::Value;

use super::{
    fault::Fault,
    scenario::Scenario,
    scenarios::{Blueprint, Components},
    trial::{Outcome, Trial},
};
use crate::harness::*;

fn undisturbed<S: Scenario>() -> Outcome {
    Trial::new(S::new(), None).run(None).unwrap()
}

/// Tries the fault at each write, and gives the first complaint.
fn first_catch<S: Scenario>(fault: Fault, plant: impl Fn(&Scene)) -> String {
    let expected = undisturbed::<S>();
    let complaint = (1..=expected.chances_for(fault)).rev().find_map(|nth| {
        let mut trial = Trial::new(S::new(), Some((fault, nth)));
        trial.patience = Duration::from_secs(2);
        plant(trial.scenario.host());
        trial.run(Some(&expected)).err()
    });
    complaint.unwrap_or_else(|| panic!("{fault:?} did not catch the bug"))
}

#[test]
fn recording_after_the_write_is_caught() {
    let complaint = first_catch::<Components>(Fault::KillAndEdit, |host| {
        host.proxy.forge_writes(|write| {
            let is_intent = write.body[2]["value"]["conditions"][0]["message"] == "applying";
            write.query += if is_intent { "&dryRun=All" } else { "" };
        });
    });
    assert!(complaint.contains(r#"ConfigMap\",\"stale"#), "{complaint}");
}

#[test]
fn deleting_without_a_uid_is_caught() {
    let complaint = first_catch::<Blueprint>(Fault::Usurp, |host| {
        host.proxy.forge_writes(|write| {
            if write.is_delete() {
                write.body["preconditions"] = Value::Null;
            }
        });
    });
    assert!(complaint.contains("somebody else's"), "{complaint}");
}

#[test]
fn not_awaiting_pods_is_caught() {
    let complaint = first_catch::<Blueprint>(Fault::Usurp, |host| {
        // On a busy machine the pods could otherwise end before the delete that comes too early.
        let (cluster, server) = (host.cluster.clone(), host.ns.deployment("server"));
        let is_delete = deleting(&server);
        host.proxy.intercept(move |request| {
            if is_delete(request) {
                let mut pods = cluster.list(server.pods());
                pods.retain(|it| it["metadata"]["deletionTimestamp"].is_null());
                pods.iter().for_each(|it| cluster.hold(it));
            }
            Verdict::Forward
        });
        let is_of_pods = |it: &Request| it.path.ends_with("/pods");
        host.proxy.edit_replies(is_of_pods, |reply| {
            if reply["items"].is_array() {
                reply["items"] = Value::Array(Vec::new());
            } else {
                reply["type"] = "DELETED".into();
            }
        });
    });
    assert!(complaint.contains("its pods are gone"), "{complaint}");
}
