//! Hooks run to completion on the way down, while what they clean up still exists.

use serde_json::json;

use crate::harness::*;

/// A database with a backup hook, which starts only once the test creates `gate`.
struct Backup {
    scene: Scene,
    database: Object,
    job: Object,
    gate: Object,
}

impl Backup {
    fn up(blueprint: impl FnOnce(&Object, &Object) -> Vec<Component>) -> Self {
        let scene = Scene::new();
        let (database, gate) = (scene.ns.config_map("database"), scene.ns.config_map("gate"));
        let job = scene
            .ns
            .job("backup")
            .starting_after(&gate)
            .labelled("bucket", "${BUCKET}");
        scene.declare(&blueprint(&database, &job));
        scene
            .up(&["--set", "BUCKET=archive"])
            .succeeds()
            .sent_no(writing(&job));
        Self {
            scene,
            database,
            job,
            gate,
        }
    }

    fn as_cleanup() -> Self {
        Self::up(|database, job| vec![component("data", &[database]).cleanup(&[job])])
    }

    fn as_destroy_only() -> Self {
        Self::up(|database, job| {
            vec![
                component("data", &[database]),
                component("hook", &[job]).set("destroyOnly", true),
            ]
        })
    }

    fn assert_runs_to_completion_first(&self) {
        let Self {
            scene,
            database,
            job,
            gate,
        } = self;
        let completion = scene.witness(deleting(job), [job]);
        let order = scene.witness(deleting(database), [job.into(), job.pods()]);

        let mut down = scene.down_by_name();
        down.until_waiting_for(&["Job", "backup"]);
        assert_eq!(
            scene.cluster.until_present(job)["metadata"]["labels"]["bucket"],
            "archive"
        );
        scene.cluster.create(gate);
        down.succeeds();
        completion.assert_at_first(|job| job.is("Complete"));
        order.assert_all_were_gone();
        scene.assert_forgotten();
    }

    /// Fails the first Job, and only that one.
    fn fail(&self) -> Object {
        let Self {
            scene,
            database,
            job,
            gate,
        } = self;
        let mut down = scene.down_by_name();
        let pod = scene.cluster.until_present(job.pods());
        scene.cluster.patch(
            &pod,
            json!({"metadata": {"annotations": {"sim/fail": "true"}}}),
        );
        scene.cluster.create(gate);
        down.fails()
            .blames(&["Job", "backup"])
            .sent_no(Request::is_delete);
        scene.cluster.assert_present(&[database]);
        scene.cluster.get(job)
    }

    fn assert_a_failure_stops_down_until_it_is_run_again(&self) {
        let Self {
            scene,
            database,
            job,
            ..
        } = self;
        let failed = self.fail();
        assert!(failed.is("Failed"));

        let mut again = scene.down_by_name();
        again.succeeds();
        let uids = again.requests().into_iter().filter(deleting(job));
        let uids = Vec::from_iter(uids.map(|request| request.body["preconditions"]["uid"].clone()));
        assert!(
            uids[0] == failed.uid() && uids[uids.len() - 1] != failed.uid(),
            "{uids:?}"
        );
        scene.cluster.assert_gone(&[database, job]);
        scene.assert_forgotten();
    }
}

#[test]
fn a_cleanup_hook_gets_its_variables_and_completes_first() {
    Backup::as_cleanup().assert_runs_to_completion_first();
}

#[test]
fn a_destroy_only_hook_gets_its_variables_and_completes_first() {
    Backup::as_destroy_only().assert_runs_to_completion_first();
}

#[test]
fn a_failed_cleanup_hook_stops_down_until_it_is_run_again() {
    Backup::as_cleanup().assert_a_failure_stops_down_until_it_is_run_again();
}

#[test]
fn a_failed_destroy_only_hook_stops_down_until_it_is_run_again() {
    Backup::as_destroy_only().assert_a_failure_stops_down_until_it_is_run_again();
}

#[test]
fn skipping_hooks_removes_a_failed_one_without_running_it() {
    let backup = Backup::as_cleanup();
    backup.fail();
    let Backup {
        scene,
        database,
        job,
        ..
    } = &backup;

    let mut down = scene.down(&["--skip-hooks", "--set", "BUCKET=archive"]);
    down.succeeds()
        .sent_no(|request| writing(job)(request) && !request.is_delete());
    scene.cluster.assert_gone(&[database, job]);
    scene.assert_forgotten();
}

#[test]
fn a_cleanup_hook_waits_for_the_dependents_and_runs_even_if_its_component_is_sick() {
    let scene = Scene::new();
    let (sick, hook) = (
        scene.ns.deployment("sick").failing(),
        scene.ns.config_map("hook"),
    );
    let client = scene.ns.config_map("client");
    scene.declare(&[
        component("a", &[&sick])
            .set("wait", false)
            .cleanup(&[&hook]),
        component("b", &[&client]).after("a"),
    ]);
    scene.up(&[]).succeeds();
    let order = scene.witness(writing(&hook), [&client]);

    scene.down(&[]).succeeds();
    order.assert_all_were_gone();
    scene.cluster.assert_gone(&[&sick, &hook]);
}

#[test]
fn destroy_only_hooks_are_ordered_among_themselves() {
    let scene = Scene::new();
    let (first, second) = (scene.ns.job("first"), scene.ns.job("second"));
    scene.declare(&[
        component("app", &[&scene.ns.config_map("app")]),
        component("b", &[&second])
            .set("destroyOnly", true)
            .after("a"),
        component("a", &[&first]).set("destroyOnly", true),
    ]);
    scene.up(&[]).succeeds();
    let order = scene.witness(writing(&second), [&first]);

    scene.down(&[]).succeeds();
    order.assert_at_first(|first| first.is("Complete"));
    scene.cluster.assert_gone(&[&first, &second]);
}

#[test]
fn a_component_that_is_spared_during_its_hook_stays_on_a_distant_cluster_too() {
    let orphan = json!({"metadata": {"annotations": {"windlass.dev/orphan": "true"}}});
    // A run fails if someone else changes the spec of a record that it is writing to.
    for (change, status) in [(orphan, 0), (json!({"spec": {"destroy": false}}), 1)] {
        let scene = Scene::new();
        let (database, job) = (scene.ns.config_map("database"), scene.ns.job("backup"));
        scene.declare(&[
            component("data", &[&database]).cleanup(&[&job]),
            component("app", &[&scene.ns.config_map("app")]).after("data"),
        ]);
        scene.up(&[]).succeeds();
        let (cluster, record, is_hook) =
            (scene.cluster.clone(), scene.record("data"), applying(&job));
        scene.proxy.intercept(move |request| {
            if is_hook(request) {
                cluster.patch(&record, change.clone());
            }
            std::thread::sleep(std::time::Duration::from_millis(200));
            Verdict::Forward
        });
        let mut down = scene.down(&[]);
        assert_eq!(down.exit_code(), Some(status));
        down.sent_no(deleting(&database));
        scene.cluster.assert_present(&[&database]);
    }
}
