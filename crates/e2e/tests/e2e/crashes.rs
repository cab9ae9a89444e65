//! A run that is killed after any of its writes is mended by the next one.

use std::thread;

use crate::harness::*;

/// Three components in a chain, with a payload, pods, a hook and an object that must survive.
struct Chain {
    scene: Scene,
    secret: Object,
    precious: Object,
    server: Object,
    backup: Object,
    client: Object,
}

impl Chain {
    fn declare() -> Self {
        let scene = Scene::new();
        let ns = &scene.ns;
        let (secret, client) = (ns.secret("key", "key", "value"), ns.config_map("client"));
        let precious = ns
            .config_map("precious")
            .annotated("windlass.dev/prune", "disabled");
        let (server, backup) = (ns.deployment("server"), ns.config_map("backup"));
        scene.declare(&[
            component("a", &[&secret, &precious]),
            component("b", &[&server]).after("a").cleanup(&[&backup]),
            component("c", &[&client]).after("b"),
        ]);
        Self {
            scene,
            secret,
            precious,
            server,
            backup,
            client,
        }
    }

    fn assert_down(&self) {
        let cluster = &self.scene.cluster;
        cluster.assert_gone(&[&self.secret, &self.server, &self.backup, &self.client]);
        cluster.assert_present(&[&self.precious]);
        assert_eq!(cluster.list(self.server.pods()), []);
        self.scene.assert_forgotten();
    }
}

/// Calls `killed` with 1, 2, 3 and so on, until a run has too few writes to be killed.
fn after_every_write(killed: impl Fn(usize) -> bool + Sync) {
    const LANES: usize = 3;
    let lane = |first: usize| {
        (first..)
            .step_by(LANES)
            .take_while(|nth| killed(*nth))
            .count()
    };
    let kills: usize = thread::scope(|scope| {
        let lanes = Vec::from_iter((1..=LANES).map(|first| scope.spawn(move || lane(first))));
        lanes.into_iter().map(|lane| lane.join().unwrap()).sum()
    });
    assert!(kills > 5, "only {kills} writes were seen");
}

#[test]
fn a_killed_down_is_finished_by_the_next() {
    after_every_write(|nth| {
        let chain = Chain::declare();
        let Chain {
            scene,
            secret,
            server,
            backup,
            client,
            ..
        } = &chain;
        scene.up(&[]).succeeds();
        let hook = scene.witness(writing(backup), [server]);
        let orders = [
            scene.witness(deleting(server), [client, backup]),
            scene.witness(deleting(secret), [server.into(), server.pods()]),
        ];

        let killed = scene.killed_after_write(nth, || scene.down(&[]));
        scene.down_by_name().succeeds();
        hook.assert_at_first(|server| !server.is_terminating());
        orders.iter().for_each(|order| order.assert_all_were_gone());
        chain.assert_down();
        killed
    });
}

#[test]
fn a_killed_up_is_finished_by_the_next() {
    after_every_write(|nth| {
        let Chain {
            scene,
            secret,
            precious,
            server,
            client,
            ..
        } = &Chain::declare();
        let first = scene.witness(writing(server), [secret]);
        let second = scene.witness(writing(client), [server]);

        let killed = scene.killed_after_write(nth, || scene.up(&[]));
        let mut again = scene.up(&[]);
        again.succeeds().sent_no(|request| {
            request.is_delete() && request.path.contains(&scene.ns.manifest().path())
        });
        first.assert_at_first(|secret| !secret.is_terminating());
        second.assert_at_first(|server| server.is("Available"));
        scene
            .cluster
            .assert_present(&[secret, precious, server, client]);
        let ready = scene
            .records()
            .into_iter()
            .filter(|record| record.is("Ready"));
        assert_eq!(ready.count(), 3);
        killed
    });
}

#[test]
fn whatever_a_killed_up_made_can_be_taken_down_without_the_files() {
    after_every_write(|nth| {
        let Chain {
            scene,
            secret,
            server,
            client,
            ..
        } = &Chain::declare();
        let killed = scene.killed_after_write(nth, || scene.up(&[]));
        scene.down_by_name().succeeds();
        scene.cluster.assert_gone(&[secret, server, client]);
        scene.assert_forgotten();
        killed
    });
}

#[test]
fn a_killed_move_loses_nothing_and_still_prunes() {
    after_every_write(|nth| {
        let scene = Scene::new();
        let [a, b, moved, stale] =
            ["a", "b", "moved", "stale"].map(|name| scene.ns.config_map(name));
        scene.declare(&[
            component("a", &[&a, &moved, &stale]),
            component("b", &[&b]).after("a"),
        ]);
        scene.up(&[]).succeeds();
        let before = scene.cluster.get(&moved);

        scene.declare(&[
            component("a", &[&a]),
            component("b", &[&b, &moved]).after("a"),
        ]);
        let killed = scene.killed_after_write(nth, || scene.up(&[]));
        scene.up(&[]).succeeds();
        let after = scene.cluster.get(&moved);
        assert_eq!(
            (after.uid(), after.owner()),
            (before.uid(), scene.record("b").name())
        );
        scene.cluster.assert_gone(&[&stale]);
        killed
    });
}

#[test]
fn pods_whose_owner_a_killed_run_deleted_are_still_awaited() {
    let scene = Scene::new();
    let (base, web) = (
        scene.ns.config_map("base"),
        scene.ns.deployment("web").lingering(),
    );
    scene.declare(&[component("a", &[&base]), component("b", &[&web]).after("a")]);
    scene.up(&[]).succeeds();
    let order = scene.witness(deleting(&base), [web.pods()]);
    let mut first = scene.down(&[]);
    let pod = scene.cluster.until(web.pods(), Object::is_terminating);
    first.kill();
    scene
        .cluster
        .until_gone(scene.ns.all("apps/v1", "ReplicaSet"));

    let mut second = scene.down_by_name();
    second.until_waiting_for(&[pod.name(), HOLD]);
    scene.cluster.release(&pod);
    second.succeeds();
    order.assert_all_were_gone();
}

#[test]
fn a_hook_that_has_completed_does_not_run_again() {
    let scene = Scene::new();
    let (database, backup) = (scene.ns.config_map("database"), scene.ns.job("backup"));
    scene.declare(&[component("data", &[&database]).cleanup(&[&backup])]);
    scene.up(&[]).succeeds();
    scene.cluster.hold(&database);
    let mut first = scene.down(&[]);
    scene.cluster.until(&database, Object::is_terminating);
    first.kill();
    assert_eq!(first.sent(deleting(&backup)).len(), 1);

    scene.cluster.release(&database);
    scene.down(&[]).succeeds().sent_no(writing(&backup));
    scene.assert_forgotten();
}
