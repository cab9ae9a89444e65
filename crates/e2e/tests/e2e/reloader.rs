//! Reloader's annotations, on workloads that belong to no Component unless a test says so.

use std::sync::atomic::{AtomicUsize, Ordering};

use http::Method;
use serde_json::json;

use crate::harness::*;

const AUTO: &str = "reloader.stakater.com/auto";
const SEARCH: &str = "reloader.stakater.com/search";
const MAPS: &str = "configmap.reloader.stakater.com/reload";
const SECRETS: &str = "secret.reloader.stakater.com/reload";
const NOT_MAPS: &str = "configmaps.exclude.reloader.stakater.com/reload";
const NOT_SECRETS: &str = "secrets.exclude.reloader.stakater.com/reload";
const PAUSE: &str = "deployment.reloader.stakater.com/pause-period";
const PAUSED_AT: &str = "deployment.reloader.stakater.com/paused-at";
const DIGESTS: &str = "/metadata/annotations/windlass.dev~1input-digests";

fn automatic(scene: &Scene, name: &str, source: &Object) -> Object {
    let workload = scene.ns.deployment(name).reading(source);
    workload.annotated(AUTO, "true")
}

/// Creates the workloads, and waits until the operator has recorded their inputs and they have a first revision.
fn track(scene: &Scene, workloads: &[&Object]) {
    for workload in workloads {
        scene.cluster.create(workload);
    }
    for workload in workloads {
        (scene.cluster).until(*workload, |live| {
            !live.text(DIGESTS).is_empty() && (live.is_observed() || live["kind"] == "CronJob")
        });
    }
}

fn change(scene: &Scene, source: &Object, value: &str) {
    let field = match source.text("/kind") {
        "Secret" => "stringData",
        _ => "data",
    };
    (scene.cluster).patch(source, json!({field: {"value": value}}));
}

/// Has a new workload rolled for a Secret and a ConfigMap, by when all earlier changes have had their effect.
fn catch_up(scene: &Scene) {
    static PROBES: AtomicUsize = AtomicUsize::new(0);
    let name = format!("sentinel{}", PROBES.fetch_add(1, Ordering::Relaxed));
    let sources = [
        scene.ns.secret(&name, "value", "first"),
        scene.ns.config_map(&name),
    ];
    let sentinel = scene.ns.deployment(&name).annotated(MAPS, &name);
    let sentinel = sentinel.annotated(SECRETS, &name);
    sources.iter().for_each(|it| drop(scene.cluster.create(it)));
    scene.cluster.create(&sentinel);
    // A change that comes before the first sight of a source is none.
    let has_seen_both =
        |live: &Object| live.text(DIGESTS).matches(&name).count() == 2 && live.is_observed();
    scene.cluster.until(&sentinel, has_seen_both);
    for (source, count) in sources.iter().zip(1..) {
        change(scene, source, "second");
        scene.cluster.until_rollouts(&sentinel, count);
    }
}

#[track_caller]
fn assert_rollouts(scene: &Scene, expected: &[(&Object, u32)]) {
    for (workload, count) in expected.iter().filter(|(_, count)| *count > 0) {
        scene.cluster.until_rollouts(workload, *count);
    }
    catch_up(scene);
    for (workload, count) in expected {
        assert_eq!(scene.cluster.rollouts(workload), *count, "{workload}");
    }
}

#[test]
fn each_annotation_rolls_for_its_sources_and_no_others() {
    let scene = ProxyScene::new();
    let (cluster, ns) = (&scene.cluster, &scene.ns);
    let map = ns
        .config_map("settings")
        .annotated("reloader.stakater.com/match", "true");
    let secret = ns.secret("login", "value", "first");
    let ignored = ns
        .config_map("ignored")
        .annotated("reloader.stakater.com/ignore", "true");
    let (unused, sources) = (ns.config_map("unused-1"), [&map, &secret, &ignored]);
    let reader = |name: &str| {
        let maps = [&map, &ignored].map(|it| json!({"configMapRef": {"name": it.name()}}));
        let all = json!([maps[0], maps[1], {"secretRef": {"name": secret.name()}}]);
        ns.deployment(name).with_container(json!({"envFrom": all}))
    };
    let in_template = |workload: Object, key: &str, value: &str| {
        workload.with_pods(json!({"metadata": {"annotations": {key: value}}}))
    };
    let auto = |name: &str| reader(name).annotated(AUTO, "true");
    // How often each has rolled after a change of the ConfigMaps, and after one of the Secret too.
    let cases = [
        (reader("plain"), [0, 0]),
        (auto("auto"), [1, 2]),
        (reader("go-syntax").annotated(AUTO, "T"), [1, 2]),
        (reader("off").annotated(AUTO, "false"), [0, 0]),
        (
            reader("maps").annotated(&format!("configmap.{AUTO}"), "true"),
            [1, 1],
        ),
        (
            reader("secrets").annotated(&format!("secret.{AUTO}"), "true"),
            [0, 1],
        ),
        (
            ns.deployment("pattern")
                .annotated(MAPS, "other, unused-[0-9]"),
            [1, 1],
        ),
        (
            ns.deployment("anchored").annotated(MAPS, "unused,ettings"),
            [0, 0],
        ),
        (
            ns.deployment("named-secret").annotated(SECRETS, "login"),
            [0, 1],
        ),
        (
            reader("additive")
                .annotated(AUTO, "false")
                .annotated(MAPS, "settings"),
            [1, 1],
        ),
        (reader("search").annotated(SEARCH, "true"), [1, 1]),
        (
            ns.deployment("search-unreferenced")
                .annotated(SEARCH, "true"),
            [0, 0],
        ),
        (
            auto("no-map")
                .annotated(MAPS, "settings")
                .annotated(NOT_MAPS, "a, settings"),
            [0, 1],
        ),
        (auto("no-secret").annotated(NOT_SECRETS, "login"), [1, 1]),
        (reader("ignore-wins").annotated(MAPS, "ignored"), [0, 0]),
        (in_template(reader("template"), AUTO, "true"), [1, 2]),
        (
            in_template(reader("overruled").annotated(AUTO, "false"), AUTO, "true"),
            [0, 0],
        ),
        (
            in_template(auto("exclusion-misplaced"), NOT_MAPS, "settings"),
            [1, 2],
        ),
    ];
    sources
        .into_iter()
        .chain([&unused])
        .for_each(|it| drop(cluster.create(it)));
    let (rolling, still): (Vec<_>, Vec<_>) = cases.iter().partition(|(_, counts)| counts[1] > 0);
    still.iter().for_each(|(it, _)| drop(cluster.create(it)));
    track(&scene, &Vec::from_iter(rolling.iter().map(|(it, _)| it)));

    change(&scene, &ignored, "second");
    cluster.patch(&map, json!({"metadata": {"labels": {"tier": "front"}}}));
    assert_rollouts(&scene, &cases.each_ref().map(|(it, _)| (it, 0)));
    for (round, changed) in [&[&map, &unused][..], &[&secret]].into_iter().enumerate() {
        changed.iter().for_each(|it| change(&scene, it, "second"));
        assert_rollouts(
            &scene,
            &cases.each_ref().map(|(it, counts)| (it, counts[round])),
        );
    }
}

#[test]
fn every_kind_of_reference_and_of_workload_counts_and_reloaders_marks_stay() {
    let scene = ProxyScene::new();
    let (cluster, ns) = (&scene.cluster, &scene.ns);
    let map = cluster.create(&ns.config_map("settings"));
    let auto = |name: &str| ns.deployment(name).annotated(AUTO, "true");
    let mounting = |name: &str, volume| {
        let volume = Object(volume).with(json!({"name": "files"}));
        let mount = json!({"volumeMounts": [{"name": "files", "mountPath": "/files"}]});
        auto(name)
            .with_container(mount)
            .with_pods(json!({"spec": {"volumes": [volume]}}))
    };
    let source = json!({"configMap": {"name": map.name()}});
    let env = json!([{"name": "A", "valueFrom": {"configMapKeyRef": {"name": map.name(), "key": "value"}}}]);
    let init = json!([{"name": "init", "image": "init:1", "env": env}]);
    let (mark, old) = (
        "reloader.stakater.com/last-reloaded-from",
        json!([{"name": "STAKATER_SETTINGS_CONFIGMAP", "value": "abc"}]),
    );
    let marked = automatic(&scene, "marked", &map).with_container(json!({"env": old}));
    let deployments = [
        marked.with_pods(json!({"metadata": {"annotations": {mark: "{}"}}})),
        mounting("volume", source.clone()),
        mounting("projected", json!({"projected": {"sources": [source]}})),
        auto("variable").with_container(json!({"env": env})),
        auto("init").with_pods(json!({"spec": {"initContainers": init}})),
    ];
    let sets = ["StatefulSet", "DaemonSet"]
        .map(|kind| automatic(&scene, &kind.to_lowercase(), &map).with(json!({"kind": kind})));
    track(&scene, &Vec::from_iter(deployments.iter().chain(&sets)));
    let old_pods = sets.each_ref().map(|it| cluster.until_present(it.pods()));

    change(&scene, &map, "second");
    assert_rollouts(&scene, &deployments.each_ref().map(|it| (it, 1)));
    for (set, old) in sets.iter().zip(old_pods) {
        cluster.until_gone_or(&old, |live| live.uid() != old.uid());
        let revisions = cluster.list(
            ns.all("apps/v1", "ControllerRevision")
                .labelled("app", set.name()),
        );
        assert_eq!(revisions.len(), 2, "{set}");
    }
    let template = &cluster.get(&marked)["spec"]["template"];
    assert_eq!(template["spec"]["containers"][0]["env"], old);
    assert_eq!(template["metadata"]["annotations"][mark], "{}");
}

#[test]
fn a_source_that_comes_or_goes_rolls_nothing_unless_it_returns_with_other_data() {
    let scene = ProxyScene::new();
    let (cluster, map) = (&scene.cluster, scene.ns.config_map("settings"));
    let web = automatic(&scene, "web", &map);
    cluster.create(&web);
    catch_up(&scene);
    cluster.create(&map);
    cluster.until(&web, |live| {
        live.text(DIGESTS).contains(map.name()) && live.is_observed()
    });
    for (value, count) in [("first", 0), ("second", 1)] {
        cluster.delete(&map);
        assert_rollouts(&scene, &[(&web, 0)]);
        cluster.create(&map.holding(value));
        assert_rollouts(&scene, &[(&web, count)]);
    }
}

#[test]
fn with_used_keys_only_the_keys_that_a_workload_uses_roll_it() {
    let scene = ProxyScene::new();
    let map = scene.cluster.create(&scene.ns.config_map("settings"));
    let key = json!({"configMapKeyRef": {"name": map.name(), "key": "value"}});
    let env = json!({"env": [{"name": "A", "valueFrom": key}]});
    let any = scene.ns.deployment("any").annotated(AUTO, "true");
    let picky = scene.ns.deployment("picky").annotated(AUTO, "true");
    let [picky, whole] = [
        picky.with_container(env.clone()),
        automatic(&scene, "whole", &map),
    ]
    .map(|it| it.annotated("windlass.dev/rollout", "used-keys"));
    let any = any.with_container(env);
    track(&scene, &[&any, &picky, &whole]);

    scene.cluster.patch(&map, json!({"data": {"other": "new"}}));
    assert_rollouts(&scene, &[(&any, 1), (&picky, 0), (&whole, 1)]);
    change(&scene, &map, "second");
    assert_rollouts(&scene, &[(&any, 2), (&picky, 1), (&whole, 2)]);
}

#[test]
fn a_pause_period_batches_changes_without_pausing_and_reloaders_own_pause_ends() {
    let scene = ProxyScene::new();
    let cluster = &scene.cluster;
    let map = cluster.create(&scene.ns.config_map("settings"));
    let web = automatic(&scene, "web", &map).annotated(PAUSE, "1h");
    let paused = |name: &str| {
        let workload = automatic(&scene, name, &scene.ns.config_map("other"));
        workload
            .annotated(PAUSE, "1m")
            .with(json!({"spec": {"paused": true}}))
    };
    let left = paused("left").annotated(PAUSED_AT, "2020-01-01T00:00:00Z");
    let by_hand = cluster.create(&paused("by-hand"));
    cluster.create(&left);
    track(&scene, &[&web]);

    for value in ["second", "third"] {
        change(&scene, &map, value);
        assert_rollouts(&scene, &[(&web, 0)]);
    }
    assert_ne!(cluster.get(&web)["spec"]["paused"], true);
    cluster.until(&left, |live| live["spec"]["paused"] != true);
    assert_eq!(cluster.get(&by_hand)["spec"]["paused"], true);
}

#[test]
fn jobs_are_never_rerun_and_a_cron_job_only_on_request() {
    let scene = ProxyScene::new();
    let (cluster, ns) = (&scene.cluster, &scene.ns);
    let map = cluster.create(&ns.config_map("settings"));
    let job = ns.job("job").reading(&map).annotated(AUTO, "true");
    let cron = |name: &str| {
        let spec = json!({"schedule": "0 0 29 2 *", "jobTemplate": {"spec": job["spec"]}});
        let cron = ns
            .object("batch/v1", "CronJob", name)
            .with(json!({"spec": spec}));
        cron.annotated(AUTO, "true")
    };
    let before = cluster.create(&job);
    cluster.create(&cron("quiet"));
    track(
        &scene,
        &[&cron("eager").annotated("windlass.dev/rerun", "true")],
    );

    change(&scene, &map, "second");
    cluster.until(ns.all("batch/v1", "Job"), |it| {
        it.name().starts_with("eager")
    });
    catch_up(&scene);
    assert_eq!(cluster.list(ns.all("batch/v1", "Job")).len(), 2);
    assert_eq!(cluster.get(&job).uid(), before.uid());
}

#[test]
fn a_bad_pattern_is_reported_and_the_others_still_count() {
    let scene = ProxyScene::new();
    let map = scene.cluster.create(&scene.ns.config_map("settings"));
    let web = scene.ns.deployment("web").annotated(MAPS, "(,settings");
    track(&scene, &[&web]);
    change(&scene, &map, "second");
    scene.cluster.until_rollouts(&web, 1);
    for reason in ["InvalidAnnotation", "RolledOut"] {
        scene.cluster.until(scene.ns.all("v1", "Event"), |event| {
            event["reason"] == reason && event["involvedObject"]["name"] == "web"
        });
    }
}

#[test]
fn a_components_annotated_workload_rolls_once() {
    let scene = ProxyScene::new();
    let [map, named] = ["settings", "named"].map(|name| scene.ns.config_map(name));
    let web = automatic(&scene, "web", &map).annotated(MAPS, "named");
    let excluding = automatic(&scene, "excluding", &map).annotated(NOT_MAPS, "settings");
    scene.cluster.create(&named);
    for value in ["first", "second"] {
        scene.declare(&[component("app", &[&map.holding(value), &web, &excluding])]);
        scene.up(&[]).succeeds();
    }
    assert_rollouts(&scene, &[(&web, 1), (&excluding, 0)]);
    change(&scene, &named, "second");
    scene.cluster.until_rollouts(&web, 2);
    scene.up(&[]).succeeds();
    assert_rollouts(&scene, &[(&web, 2), (&excluding, 0)]);
}

#[test]
fn a_restart_rolls_only_for_what_changed_meanwhile_and_once_for_all_of_it() {
    let scene = SoleProxyScene::new();
    let (cluster, flags) = (&scene.cluster, ["--controllers", "rollout,authproxy"]);
    let [same, changed, early] =
        ["same", "changed", "early"].map(|it| cluster.create(&scene.ns.config_map(it)));
    let still = automatic(&scene, "still", &same);
    let [late, both] = ["late", "both"].map(|name| automatic(&scene, name, &changed));
    let delayed = automatic(&scene, "delayed", &early).annotated(PAUSE, "3s");
    let proxy = scene.ns.proxy("db", &both);
    let is_current = |live: &Object| live.is_observed() && live.is("UpToDate");

    let mut operator = scene.operator(&flags);
    scene.create_proxy(&proxy);
    cluster.until(&proxy, is_current);
    track(&scene, &[&still, &late, &both, &delayed]);
    cluster.until(&both, |live| live.is("Available"));
    let recorded = cluster.get(&delayed).text(DIGESTS).to_owned();
    change(&scene, &early, "second");
    cluster.until(&delayed, |live| live.text(DIGESTS) != recorded);
    operator.run.kill();

    // With its registration in place, an operator that is down refuses changes of a spec.
    for kind in [MUTATING, VALIDATING] {
        cluster.delete(&registration(kind));
    }
    change(&scene, &changed, "second");
    let instances = json!([{"connectionString": "project:region:other", "port": 5432}]);
    let edited = cluster
        .get(&proxy)
        .with(json!({"spec": {"instances": instances}}));
    eventually("the spec is accepted", || {
        cluster.send(Method::PUT, &proxy.path(), &edited).ok()
    });
    let operator = scene.operator(&flags);
    cluster.until(&proxy, is_current);
    assert_rollouts(
        &scene,
        &[(&still, 0), (&late, 1), (&both, 1), (&delayed, 1)],
    );
    assert_eq!(operator.writes_of(&still), 0);
}
