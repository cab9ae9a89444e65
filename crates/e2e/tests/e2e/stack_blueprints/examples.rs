//! The examples that have Stacks.

use super::*;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");

#[test]
fn the_queue_example_goes_up_rolls_once_and_leaves_nothing() {
    let (scene, ns) = (StackScene::new(), Namespace("queue".into()));
    let _operator = scene.operator(&["--namespace", &ns.0]);
    let path = format!("{EXAMPLES}/queue");
    let run = |arguments: &[&str]| {
        scene.run(&[arguments, &[&path, "--name", &scene.name, "-o", "json"]].concat())
    };
    let (stack, worker) = (ns.stack("jobs"), ns.deployment("worker"));
    let first_start = scene.witness(writing(&worker), [&ns.object("v1", "Secret", "jobs")]);
    run(&["up"]).succeeds();
    first_start.assert_at_first(|it| {
        STANDARD
            .decode(it.text("/data/QUEUE_URL"))
            .unwrap()
            .ends_with(b"/jobs-queue")
    });
    run(&["up", "--set", "VISIBILITY_TIMEOUT=120"]).succeeds();
    assert_eq!(scene.cluster.rollouts(&worker), 1);

    let last_pod = scene.witness(deleting(&stack), [worker.pods()]);
    assert_eq!(destroyed(run(&["down", "--yes"]).succeeds()), ["jobs"]);
    last_pod.assert_all_were_gone();
    assert_eq!(scene.aws.statuses("jobs"), ["DELETE_COMPLETE"]);
    scene.cluster.assert_gone(&[&ns.manifest()]);
    scene.assert_forgotten();
}

#[test]
fn the_samples_that_moto_can_make_go_up_and_down() {
    let scene = StackScene::new();
    let _operator = scene.operator(&[]);
    for (file, kind, name, key) in [
        ("bucket", "ConfigMap", "uploads", "BucketName"),
        ("orders", "Secret", "orders", "DEAD_LETTER_URL"),
    ] {
        let path = format!("{EXAMPLES}/stacks/{file}.yaml");
        scene.run(&["up", &path, "--name", &scene.name]).succeeds();
        let outputs = scene.cluster.get(&scene.ns.object("v1", kind, name));
        assert!(outputs["data"][key].is_string(), "{outputs:?}");
        scene.down_by_name().succeeds();
        assert_eq!(scene.aws.statuses(name), ["DELETE_COMPLETE"]);
    }
}
