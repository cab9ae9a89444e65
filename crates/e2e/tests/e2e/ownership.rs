//! An object has one owner, and what belongs to another is taken only when asked.

use std::{fs, sync::Once};

use crate::harness::*;

#[test]
fn an_object_without_an_owner_is_adopted_in_place() {
    let scene = Scene::new();
    let settings = scene.ns.config_map("settings");
    let before = scene.cluster.create(&settings.holding("by hand"));
    scene.declare(&[component("app", &[&settings])]);

    scene
        .up(&[])
        .succeeds()
        .reports("object", &["adopted", "settings"]);
    let after = scene.cluster.get(&settings);
    assert_eq!((after.uid(), after.value()), (before.uid(), "first"));
    assert_eq!(after.owner(), scene.record("app").name());

    scene.down(&[]).succeeds();
    scene.cluster.assert_gone(&[&settings]);
}

#[test]
fn an_object_of_another_tool_needs_adopt() {
    let scene = Scene::new();
    let names = ["flux", "helm", "argo", "child"];
    let [flux, helm, argo, child] = &names.map(|name| scene.ns.config_map(&format!("of-{name}")));
    let parent = scene.cluster.create(&scene.ns.config_map("parent"));
    let theirs = [
        flux.labelled("kustomize.toolkit.fluxcd.io/name", "apps")
            .labelled("kustomize.toolkit.fluxcd.io/namespace", "flux-system"),
        helm.labelled("app.kubernetes.io/managed-by", "Helm")
            .annotated("meta.helm.sh/release-name", "shop"),
        argo.annotated(
            "argocd.argoproj.io/tracking-id",
            &format!("shop:/ConfigMap:{}/of-argo", scene.ns.0),
        ),
        child.owned_by(&parent),
    ];
    let theirs = theirs.map(|object| scene.cluster.create(&object));
    scene.declare(&[flux, helm, argo, child].map(|object| component(object.name(), &[object])));

    let mut refused = scene.up(&[]);
    refused.fails();
    scene.down(&[]).succeeds();
    for object in &theirs {
        refused.blames(&[object.name(), "--adopt"]);
        assert_eq!(&scene.cluster.get(object), object);
    }

    scene.up(&["--adopt"]).succeeds();
    for before in &theirs {
        let after = scene.cluster.get(before);
        assert_eq!(
            (after.uid(), after.owner()),
            (before.uid(), scene.record(before.name()).name())
        );
    }
    // Flux would prune what still had its labels.
    assert!(
        !scene.cluster.get(flux)["metadata"]["labels"]
            .to_string()
            .contains("fluxcd")
    );
}

#[test]
fn an_object_of_another_blueprint_needs_adopt_and_then_outlives_that_blueprint() {
    let (first, second) = (Scene::new(), Scene::new());
    let shared = first.ns.config_map("shared");
    first.declare(&[component("app", &[&shared])]);
    second.declare(&[component("app", &[&shared.holding("second")])]);
    first.up(&[]).succeeds();

    let before = first.cluster.get(&shared);
    second
        .up(&[])
        .fails()
        .blames(&["shared", &first.name, "--adopt"]);
    assert_eq!(first.cluster.get(&shared), before);
    second.up(&["--adopt"]).succeeds();
    first.down(&[]).succeeds().sent_no(writing(&shared));
    assert_eq!(
        second.cluster.get(&shared).owner(),
        second.record("app").name()
    );
}

#[test]
fn files_from_another_origin_are_refused_unless_adopted() {
    let scene = Scene::new();
    let settings = scene.ns.config_map("settings");
    scene.declare(&[component("app", &[&settings])]);
    scene.up(&[]).succeeds();
    scene.declare(&[component("app", &[&settings.holding("second")])]);
    fs::rename(scene.path("files"), scene.path("elsewhere")).unwrap();

    for command in [&["up"][..], &["down", "--yes"]] {
        let mut refused = scene.run(&[command, &["elsewhere", "-o", "json"]].concat());
        refused.fails().blames(&["/files", "/elsewhere", "--adopt"]);
        refused.sent_no(scene.any_change());
    }
    scene.run(&["up", "elsewhere", "--adopt"]).succeeds();
    assert_eq!(scene.cluster.get(&settings).value(), "second");
    scene.run(&["down", "elsewhere", "--yes"]).succeeds();
    scene.cluster.assert_gone(&[&settings]);
}

/// Adopts the scene's namespace, which holds something else, and a CRD.
fn adopting() -> (Scene, [Object; 3]) {
    let scene = Scene::new();
    let (namespace, crd) = (scene.ns.manifest(), scene.new_kind().crd());
    scene.cluster.create(&crd);
    let foreign = scene.cluster.create(&scene.ns.config_map("foreign"));
    scene.declare(&[component("base", &[&namespace, &crd])]);
    scene.up(&[]).succeeds();
    // A second apply must not make it forget that it adopted them.
    let [changed_namespace, changed_crd] =
        [&namespace, &crd].map(|one| one.labelled("tier", "base"));
    scene.declare(&[component("base", &[&changed_namespace, &changed_crd])]);
    scene.up(&[]).succeeds();
    (scene, [namespace, crd, foreign])
}

#[test]
fn an_adopted_namespace_or_crd_is_kept() {
    let (scene, [namespace, crd, foreign]) = &adopting();
    scene.down(&[]).succeeds().keeps(namespace).keeps(crd);
    scene.cluster.assert_present(&[namespace, crd, foreign]);
    scene.assert_forgotten();
}

#[test]
fn an_adopted_namespace_or_crd_goes_when_asked() {
    let (scene, [namespace, crd, foreign]) = &adopting();
    scene
        .down(&["--delete-adopted"])
        .succeeds()
        .reports("plan", &["ConfigMap", r#""name":"foreign""#]);
    scene.cluster.assert_gone(&[namespace, crd, foreign]);
}

#[test]
fn an_object_that_another_makes_in_place_of_ours_is_not_deleted() {
    let scene = Scene::new();
    let settings = scene.ns.config_map("settings");
    scene.declare(&[component("app", &[&settings])]);
    scene.up(&[]).succeeds();
    let (cluster, theirs) = (scene.cluster.clone(), settings.holding("theirs"));
    let (is_delete, once) = (deleting(&settings), Once::new());
    scene.proxy.intercept(move |request| {
        if is_delete(request) {
            once.call_once(|| {
                cluster.delete(&theirs);
                cluster.create(&theirs);
            });
        }
        Verdict::Forward
    });

    scene.down(&[]).succeeds();
    assert_eq!(scene.cluster.get(&settings).value(), "theirs");
}

#[test]
fn down_deletes_nothing_that_up_did_not_apply() {
    let scene = Scene::new();
    let settings = scene.ns.config_map("settings");
    scene.cluster.create(&settings);
    scene.declare(&[component("app", &[&scene.ns.manifest(), &settings])]);
    scene.down(&[]).succeeds().sent_no(scene.any_change());
}
