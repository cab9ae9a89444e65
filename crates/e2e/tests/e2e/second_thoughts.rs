//! A teardown deletes by what is there at that moment, and never by what it could not see.

use serde_json::json;

use crate::harness::*;

fn listing_widgets(scene: &Scene) -> impl Matcher + use<> {
    let group = format!("/apis/{}/", scene.new_kind().group);
    move |it: &Request| it.path.starts_with(&group) && it.path.ends_with("/widgets")
}

/// The blueprint has the Namespace or else the CRD, and somebody else a protected object in it.
fn with_precious(owns_namespace: bool) -> (Scene, Object, Object) {
    let scene = Scene::new();
    let (ns, kind) = (scene.new_namespace(), scene.new_kind());
    let (container, other) = match owns_namespace {
        true => (ns.manifest(), kind.crd()),
        false => (kind.crd(), ns.manifest()),
    };
    scene.cluster.create(&other);
    scene.declare(&[component("base", &[&container]).set("deleteTimeout", "1m")]);
    scene.up(&[]).succeeds();
    let precious = kind.resource(&ns, "precious");
    let precious = precious.annotated("windlass.dev/prune", "disabled");
    eventually("the kind is served", || {
        let url = precious.collection_path();
        scene.cluster.send(http::Method::POST, &url, &precious).ok()
    });
    (scene, container, precious)
}

#[test]
fn a_container_waits_until_all_that_it_holds_can_be_listed() {
    for owns_namespace in [true, false] {
        let (scene, container, precious) = with_precious(owns_namespace);
        let gate = scene.refuse_for_now(listing_widgets(&scene));
        let mut down = scene.down(&[]);
        down.until_waiting_for(&[container.name(), "Widget", "not now"]);
        gate.open();
        down.succeeds().keeps(&container);
        down.sent_no(deleting(&container));
        scene.cluster.assert_present(&[&container, &precious]);
    }
}

#[test]
fn a_list_that_is_forbidden_fails_the_teardown_and_keeps_the_record() {
    let (scene, namespace, precious) = with_precious(true);
    let matches = listing_widgets(&scene);
    scene.proxy.intercept(move |it| match matches(it) {
        true => Verdict::Refuse(403, "not for you".into()),
        false => Verdict::Forward,
    });
    let mut down = scene.down(&[]);
    down.fails().blames(&[namespace.name(), "not for you"]);
    down.sent_no(deleting(&namespace));
    let record = scene.record("base");
    scene.cluster.assert_present(&[&precious, &record]);
}

#[test]
fn a_timeout_before_the_plan_names_the_request_that_kept_failing() {
    let scene = Scene::new();
    let map = scene.ns.config_map("map");
    scene.declare(&[component("app", &[&map])]);
    scene.up(&[]).succeeds();
    let _gate = scene.refuse_for_now(|it: &Request| it.path.ends_with("/configmaps"));
    let mut down = scene.down(&["--timeout=10s"]);
    down.fails()
        .reports("warning", &["kept failing", "not now"]);
    down.sent_no(deleting(&map));
}

#[test]
fn what_was_to_go_with_a_namespace_stays_if_that_does() {
    for is_marked in [true, false] {
        let scene = Scene::new();
        let ns = scene.new_namespace();
        let (namespace, backup) = (ns.manifest(), scene.ns.config_map("backup"));
        scene.declare(&[
            component("base", &[&namespace]),
            component("hook", &[&backup]).set("destroyOnly", true),
        ]);
        scene.up(&[]).succeeds();
        let theirs = scene.cluster.create(&ns.load_balancer("theirs"));
        let (cluster, is_hook) = (scene.cluster.clone(), deleting(&backup));
        let changed = match is_marked {
            true => namespace.clone(),
            false => ns.config_map("late"),
        };
        scene.proxy.intercept(move |request| {
            if is_hook(request) {
                cluster.apply(&changed.annotated("windlass.dev/prune", "disabled"));
            }
            Verdict::Forward
        });

        let mut down = scene.down(&[]);
        down.succeeds().reports("plan", &["theirs", "it goes with"]);
        down.keeps(&theirs).sent_no(deleting(&theirs));
        scene.cluster.assert_present(&[&namespace, &theirs]);
    }
}

#[test]
fn what_was_reported_as_kept_stays_although_the_reason_has_gone() {
    let scene = Scene::new();
    let ns = scene.new_namespace();
    let (namespace, own) = (ns.manifest(), ns.config_map("own"));
    let (backup, late) = (scene.ns.config_map("backup"), ns.config_map("late"));
    scene.declare(&[
        component("base", &[&namespace, &own]),
        component("hook", &[&backup]).set("destroyOnly", true),
    ]);
    scene.up(&[]).succeeds();
    let theirs = scene.cluster.create(&ns.load_balancer("theirs"));
    let (cluster, is_hook, is_own) = (scene.cluster.clone(), deleting(&backup), deleting(&own));
    let obstacle = late.annotated("windlass.dev/prune", "disabled");
    scene.proxy.intercept(move |request| {
        if is_hook(request) {
            cluster.apply(&obstacle);
        } else if is_own(request) {
            cluster.delete(&obstacle);
        }
        Verdict::Forward
    });

    let mut down = scene.down(&[]);
    down.succeeds().keeps(&theirs).keeps(&namespace);
    down.sent_no(deleting(&namespace));
    scene.cluster.assert_gone(&[&own, &late]);
    scene.cluster.assert_present(&[&namespace, &theirs]);
}

fn precious(ns: &Namespace) -> Object {
    (ns.config_map("late")).annotated("windlass.dev/prune", "disabled")
}

#[test]
fn a_namespace_is_judged_after_the_wait_for_a_crd() {
    for is_pruned in [false, true] {
        let scene = Scene::new();
        let (ns, crd) = (scene.new_namespace(), scene.new_kind().crd());
        let (namespace, map) = (ns.manifest(), scene.ns.config_map("map"));
        scene.declare(&[component("base", &[&namespace, &crd, &map])]);
        scene.up(&[]).succeeds();
        scene.cluster.hold(&crd);
        let (mut run, late) = if is_pruned {
            scene.declare(&[component("base", &[&map])]);
            (scene.up(&[]), ns.claim("late"))
        } else {
            (scene.down(&[]), precious(&ns))
        };
        run.until_waiting_for(&[crd.name(), "finalizers"]);
        scene.cluster.create(&late);
        scene.cluster.release(&crd);

        run.succeeds().keeps(&namespace);
        run.sent_no(deleting(&namespace));
        scene.cluster.assert_gone(&[&crd]);
        scene.cluster.assert_present(&[&namespace, &late]);
    }
}

#[test]
fn a_namespace_is_judged_again_before_a_refused_delete_is_repeated() {
    let scene = Scene::new();
    let ns = scene.new_namespace();
    let (namespace, late) = (ns.manifest(), precious(&ns));
    scene.declare(&[component("base", &[&namespace])]);
    scene.up(&[]).succeeds();
    let (cluster, is_delete, obstacle) =
        (scene.cluster.clone(), deleting(&namespace), late.clone());
    scene.proxy.intercept(move |request| {
        if !is_delete(request) || cluster.find(&obstacle).is_some() {
            return Verdict::Forward;
        }
        cluster.create(&obstacle);
        Verdict::Refuse(400, "a webhook objects".into())
    });

    let mut down = scene.down(&[]);
    down.succeeds().keeps(&namespace);
    assert_eq!(down.sent(deleting(&namespace)).len(), 1);
    scene.cluster.assert_present(&[&namespace, &late]);
}

#[test]
fn what_goes_along_is_judged_after_the_wait_for_what_goes_before_it() {
    let scene = Scene::new();
    let ns = scene.new_namespace();
    let simulated = json!({"provisioner": "sandbox.windlass.dev/volumes"});
    let class = storage_class(&scene.name, "Delete").with(simulated);
    let (namespace, user) = (ns.manifest(), ns.stateful_set("user", class.name()));
    scene.declare(&[component("base", &[&namespace, &class, &user])]);
    scene.up(&[]).succeeds();
    let claim = (ns.claim("theirs")).with(json!({"spec": {"storageClassName": class.name()}}));
    let theirs = scene.cluster.create(&claim);
    scene.cluster.hold(&user);

    let mut down = scene.down(&[]);
    down.until_waiting_for(&["StatefulSet", "finalizers"]);
    scene.cluster.create(&precious(&ns));
    scene.cluster.release(&user);
    down.succeeds().keeps(&namespace).keeps(&theirs);
    down.sent_no(deleting(&theirs));
    scene.cluster.assert_present(&[&namespace, &theirs]);
}

#[test]
fn what_is_marked_or_taken_over_during_the_run_is_listed_as_kept() {
    let marks = [
        json!({"windlass.dev/prune": "disabled"}),
        json!({"meta.helm.sh/release-name": "theirs"}),
    ];
    for (mark, is_namespace) in marks.iter().flat_map(|it| [(it, true), (it, false)]) {
        let scene = Scene::new();
        let ns = scene.new_namespace();
        let (namespace, app, map) = (ns.manifest(), ns.deployment("app"), ns.config_map("map"));
        scene.declare(&[component("base", &[&namespace, &app, &map])]);
        scene.up(&[]).succeeds();
        scene.cluster.hold(&app);

        let mut down = scene.down(&[]);
        down.until_waiting_for(&["Deployment", "finalizers"]);
        let marked = if is_namespace { &namespace } else { &map };
        (scene.cluster).patch(marked, json!({"metadata": {"annotations": mark}}));
        scene.cluster.release(&app);
        down.succeeds().keeps(marked).keeps(&namespace);
        scene.cluster.assert_present(&[&namespace, marked]);
    }
}

#[test]
fn what_goes_along_stays_if_a_takeover_keeps_its_namespace() {
    let scene = Scene::new();
    let (ns, kind) = (scene.new_namespace(), scene.new_kind());
    let (namespace, taken, slow) = (
        ns.manifest(),
        ns.config_map("taken"),
        scene.ns.config_map("slow"),
    );
    scene.declare(&[
        component("base", &[&namespace, &taken, &kind.crd()]),
        component("app", &[&slow]).after("base"),
    ]);
    scene.up(&[]).succeeds();
    let theirs = scene.cluster.create(&ns.service("theirs"));
    scene.cluster.hold(&theirs);
    scene.cluster.hold(&slow);

    let mut down = scene.down(&[]);
    down.until_waiting_for(&["slow", "finalizers"]);
    let mark = json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "theirs"}}});
    scene.cluster.patch(&taken, mark);
    scene.cluster.release(&slow);
    down.succeeds().keeps(&theirs).keeps(&namespace);
    down.sent_no(deleting(&theirs));
}

#[test]
fn a_crd_goes_although_a_list_is_refused_outside_the_namespaces_of_its_resources() {
    let scene = Scene::new();
    let kind = scene.new_kind();
    let broken = CustomKind {
        group: format!("broken.{}", kind.group),
    };
    scene.declare(&[
        component("base", &[&kind.crd()]),
        component("broken", &[&broken.crd()]).set("destroy", false),
    ]);
    scene.up(&[]).succeeds();
    for ns in (0..4).map(|at| Namespace(format!("{}-{at}", scene.name))) {
        scene.cluster.create(&ns.manifest());
        scene.cluster.create(&kind.resource(&ns, "theirs"));
    }
    let everywhere = format!("/apis/{}/v1/widgets", broken.group);
    let _gate = scene.refuse_for_now(move |it: &Request| it.path == everywhere);
    scene.down(&[]).succeeds();
    scene.cluster.assert_gone(&[&kind.crd()]);
}

#[test]
fn a_crd_stays_for_what_a_late_resource_of_it_owns() {
    let scene = Scene::new();
    let kind = scene.new_kind();
    let (crd, app) = (kind.crd(), scene.ns.deployment("app"));
    scene.declare(&[component("base", &[&crd, &app])]);
    scene.up(&[]).succeeds();
    scene.cluster.hold(&app);

    let mut down = scene.down(&[]);
    down.until_waiting_for(&["Deployment", "finalizers"]);
    let widget = scene.cluster.create(&kind.resource(&scene.ns, "late"));
    let data = precious(&scene.ns).owned_by(&widget);
    scene.cluster.create(&data);
    scene.cluster.release(&app);
    down.succeeds().keeps(&crd).sent_no(deleting(&crd));
    scene.cluster.assert_present(&[&widget, &data]);
}

#[test]
fn a_record_that_is_orphaned_during_the_question_keeps_its_objects() {
    let scene = Scene::new();
    let (map, record) = (scene.ns.config_map("map"), scene.record("app"));
    scene.declare(&[component("app", &[&map])]);
    scene.up(&[]).succeeds();

    let orphan = json!({"metadata": {"annotations": {"windlass.dev/orphan": "true"}}});
    let mut down = scene.down_after(|| scene.cluster.patch(&record, orphan));
    down.succeeds().sent_no(deleting(&map));
    scene.assert_forgotten();
}

#[test]
fn what_arrives_during_the_question_was_not_confirmed() {
    let scene = Scene::new();
    let ns = scene.new_namespace();
    let late = ns.config_map("late");
    scene.declare(&[component("app", &[&ns.manifest()])]);
    scene.up(&[]).succeeds();

    let mut down = scene.down_after(|| drop(scene.cluster.create(&late)));
    down.fails()
        .blames(&["ConfigMap", "late", "nothing was deleted"]);
    down.sent_no(scene.any_change());
    scene.down_after(|| ()).succeeds();
    scene.cluster.assert_gone(&[&late, &ns.manifest()]);
}
