//! `examples/upgrade`, in the sandbox that a user gets.

use crate::{harness::*, sandbox::User};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/upgrade/run.sh");

#[test]
fn the_example_upgrades_three_nodes_and_rolls_a_bad_release_back() {
    let user = User::new();
    let run = |version| Run::start(user.command(SCRIPT).env("WINDLASS", PROGRAM).arg(version));
    let count = |run: &Run, version| run.stdout().matches(&format!(" runs {version}")).count();

    assert_eq!(count(run("v1.34.4").succeeds(), "v1.34.4"), 3);
    let mut bad = run("v1.34.99");
    assert_eq!(count(bad.fails(), "v1.34.3"), 3);
    assert!(bad.stderr().contains("rolled back"), "{}", bad.stderr());

    user.run(&["down", "--sandbox", "--name=upgrade", "--yes"])
        .succeeds();
    assert!(!user.kubectl("get nodes").contains("SchedulingDisabled"));
}
