//! The state folder of an agent that was killed while its node restarted into a new binary.

use std::fs;

use super::open;
use crate::harness::fleet::*;

const FIXTURE: &str = include_str!("dc71730/agent.json");
/// When the restart command ended. The wait for the node's health counts from then.
const RESTARTED: &str = "2027-01-01T23:15:56.786123102Z";

#[test]
fn the_upgrade_is_finished_with_no_second_download_or_restart() {
    let now = (RESTARTED.to_owned(), jiff::Timestamp::now().to_string());
    let (fleet, stored) = (Fleet::without_operator(), open(FIXTURE, &[now]));
    let worker = fleet.machine("w", Role::Worker);
    fs::create_dir(worker.path("state")).unwrap();
    for (path, content) in stored["files"].as_object().unwrap() {
        fs::write(worker.path(path), content.as_str().unwrap()).unwrap();
    }
    worker.come_up();
    worker.annotate(stored["annotations"].clone());

    worker.start_agent(&[]);
    assert_eq!(worker.lead(), "Completed");
    assert_eq!(worker.restarted_with(), [NEW]);
    assert_eq!(worker.read("bin/node"), stored["files"]["bin/node"]);
}
