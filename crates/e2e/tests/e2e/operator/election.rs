//! Of all operators and runs, one writes at a time.

use crate::harness::*;

/// A leader and a standby.
fn two_operators(installation: &Installation) -> (Operator, Operator) {
    let leader = installation.operator();
    leader.until_logged("leading");
    (leader, installation.operator())
}

/// The sum of a metric's samples.
fn sample(metrics: &str, name: &str) -> Option<f64> {
    let samples = metrics
        .lines()
        .filter(|line| line.split(['{', ' ']).next() == Some(name));
    let values = samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap());
    values.reduce(|sum, value| sum + value)
}

#[test]
fn the_leader_alone_works_and_counts_it_and_sigterm_releases_the_lease() {
    let installation = Installation::new();
    let (cluster, scene) = (&installation.cluster, installation.scene());
    let (mut leader, mut standby) = two_operators(&installation);
    let settings = scene.ns.config_map("settings");
    let record = scene.handwritten("app", &[&settings]);
    cluster.bring_up(&record);
    cluster.assert_is_repaired(&settings);
    cluster.until_event(&record, "Repaired", &[]);

    leader
        .run
        .until_answer("metrics", "/metrics", |_, metrics| {
            let has = |(name, value)| sample(metrics, name) == Some(value);
            let expected = [
                ("windlass_leader", 1.0),
                ("windlass_repairs_total", 1.0),
                ("windlass_reconcile_errors_total", 0.0),
                ("windlass_queue_depth", 0.0),
            ];
            expected.into_iter().all(has)
                && sample(metrics, "windlass_reconciles_total") >= Some(2.0)
                && sample(metrics, "windlass_time_to_ready_seconds_count") >= Some(1.0)
        });
    let (_, metrics) = standby.run.get("metrics", "/metrics");
    assert_eq!(sample(&metrics, "windlass_leader"), Some(0.0));

    leader.until_renewal();
    let settled = leader.changes();
    (0..2).for_each(|_| leader.until_renewal());
    assert_eq!(leader.changes(), settled);
    assert_eq!(standby.changes(), [""; 0]);

    let unused = [scene.ns.deployment("any"), scene.ns.service("any")];
    for kind in &unused {
        leader.run.sent_no(watching(kind));
    }

    leader.run.terminate();
    cluster.assert_comes_back(&settings);
    standby.run.terminate();
    assert_eq!(
        cluster.get(&Operator::lease()).text("/spec/holderIdentity"),
        ""
    );
}

#[test]
fn a_leader_that_cannot_renew_stops_writing_before_another_leads() {
    let installation = Installation::new();
    let (cluster, scene) = (&installation.cluster, installation.scene());
    let settings = scene.ns.config_map("settings");
    let leader = installation.operator();
    cluster.bring_up(&scene.handwritten("app", &[&settings]));
    let (renewable, contested, may_take) = (Gate::default(), Gate::default(), Gate::default());
    let (outage, is_renewal) = (renewable.clone(), writing(&Operator::lease()));
    leader.host.proxy.intercept(move |request| {
        if outage.is_shut() && is_renewal(request) {
            return Verdict::Refuse(503, "the storage is away".into());
        }
        Verdict::Forward
    });

    // The standby's bid is held back, so the Lease itself tells the leader nothing.
    let (host, is_bid) = (installation.host(), writing(&Operator::lease()));
    let (arrived, held) = (contested.clone(), may_take.clone());
    host.proxy.intercept(move |request| {
        if held.is_shut() && is_bid(request) {
            arrived.open();
            return Verdict::Refuse(503, "not yet".into());
        }
        Verdict::Forward
    });
    let mut standby = Operator::start(host);
    contested.pass();
    let before = leader.changes();
    cluster.delete(&settings);
    (0..2).for_each(|_| leader.until_renewal());
    cluster.assert_gone(&[&settings]);
    leader.until_logged("no longer leading");

    may_take.open();
    cluster.until_present(&settings);
    assert_eq!(leader.changes(), before);

    renewable.open();
    standby.run.terminate();
    cluster.assert_is_repaired(&settings);
    assert_eq!(leader.times_logged("controller started"), 1);
}

#[test]
fn up_down_and_two_operators_write_one_at_a_time_and_nothing_removed_returns() {
    let installation = Installation::new();
    let (cluster, scene) = (&installation.cluster, installation.scene());
    let (mut leader, standby) = two_operators(&installation);
    let [base, top, held, gate] =
        ["base", "top", "held", "gate"].map(|name| scene.ns.config_map(name));
    let slow = scene.ns.deployment("slow").starting_after(&gate);
    scene.declare(&[
        component("a", &[&base]),
        component("b", &[&slow, &top, &held]).after("a"),
    ]);

    let mut up = scene.up(&[]);
    up.until_waiting_for(&["slow"]);
    cluster.edit(&base);
    leader.catch_up();
    assert_eq!(leader.changes_in(&scene), [""; 0]);
    cluster.create(&gate);
    up.succeeds();
    cluster.until(&base, |live| live.value() == "first");
    cluster.assert_comes_back(&top);
    cluster.hold(&held);
    leader.catch_up();
    assert_eq!(standby.changes(), [""; 0]);

    let (mut up, before) = (scene.up(&[]), leader.changes_in(&scene));
    up.until_state(&scene.record("a"), "ready");
    let mut down = scene.down(&[]);
    up.succeeds();
    down.until_waiting_for(&["held", HOLD]);
    cluster.until_gone(&top);
    leader.catch_up();
    leader.run.terminate();
    standby.catch_up();

    // The Lease is free now, and only the mark keeps the operator from healing or going on.
    down.interrupt();
    cluster.release(&held);
    standby.catch_up();
    cluster.assert_gone(&[&slow, &top, &held]);
    cluster.assert_present(&[&base]);

    scene.down(&[]).succeeds();
    standby.catch_up();
    cluster.assert_gone(&[&base, &slow, &top, &held]);
    scene.assert_forgotten();
    assert_eq!(leader.changes_in(&scene), before);
    assert_eq!(standby.changes_in(&scene), [""; 0]);

    scene.up(&[]).succeeds();
    cluster.assert_comes_back(&top);
}
