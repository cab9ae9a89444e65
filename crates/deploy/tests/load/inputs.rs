//! The forms that `PATH` can take.

use serde_json::json;

use super::folder::{Folder, config_map, object};

#[test]
fn every_form_of_input_has_a_name_and_objects() {
    let folder = Folder::blueprint("kustomize: [{name: b}, {name: a}]").with(&[
        ("one.yaml", &config_map("one")),
        ("no-extension", &config_map("bare")),
        ("built/kustomization.yml", "resources: [listed.yaml]"),
        ("built/listed.yaml", &config_map("listed")),
        ("built/unlisted.yaml", &config_map("unlisted")),
        ("staging.yaml", "apiVersion: blueprints.windsorcli.dev/v1alpha1\nkind: Blueprint\nkustomize: [{name: a}]"),
    ]);
    for (path, name, components, objects) in [
        ("", "demo", &["b", "a"][..], &["b", "a"][..]),
        ("blueprint.yaml", "demo", &["b", "a"], &["b", "a"]),
        ("staging.yaml", "env", &["a"], &["a"]),
        ("one.yaml", "one", &["one"], &["one"]),
        ("no-extension", "no-extension", &["no-extension"], &["bare"]),
        ("kustomize", "kustomize", &["kustomize"], &["a", "b"]),
        ("kustomize/a/..", "kustomize", &["kustomize"], &["a", "b"]),
        ("built", "built", &["built"], &["listed"]),
        ("built/kustomization.yml", "built", &["built"], &["listed"]),
    ] {
        let blueprint = folder.resolve(path).unwrap();
        let found: Vec<_> = blueprint.components.iter().map(|one| &one.name).collect();
        assert_eq!(blueprint.name, name, "{path}");
        assert_eq!(found, components, "{path}");
        assert_eq!(folder.names(path), objects, "{path}");
    }
}

#[test]
fn a_folder_is_searched_down_to_its_kustomizations() {
    let folder = Folder::of(&[
        ("a.yaml", &config_map("a")),
        ("b/deep/b.YML", &config_map("b")),
        ("c/Kustomization", "resources: [c.yaml]"),
        ("c/c.yaml", &config_map("c")),
        ("c/patch.yaml", "- op: remove"),
        ("README.md", "# Notes"),
        ("a.yaml.bak", &config_map("backup")),
        (".github/workflow.yaml", "on: push"),
        ("._a.yaml", "\0\u{5}"),
    ]);
    folder.link("b/loop", "..");
    folder.link("same.yaml", "a.yaml");
    assert_eq!(folder.names(""), ["a", "b", "c"]);
}

#[test]
fn another_projects_blueprint_is_a_manifest() {
    let text = "apiVersion: cr.kanister.io/v1alpha1\nkind: Blueprint\nmetadata: {name: backup}";
    assert_eq!(
        Folder::of(&[("blueprint.yaml", text)]).names(""),
        ["backup"]
    );
}

#[test]
fn a_given_name_reaches_the_edges() {
    let mut folder = Folder::blueprint("kustomize: [{name: a}, {name: b, dependsOn: [a, a]}]");
    folder.options.name = Some("pr-7".to_owned());
    assert_eq!(folder.load("").unwrap().name(), "pr-7");
    assert_eq!(folder.spec("b").depends_on, ["pr-7.a"]);
}

#[test]
fn the_origin_is_the_remote_and_the_path_inside_or_else_the_folder() {
    let folder = Folder::of(&[("apps/a.yaml", &config_map("a"))]);
    let origin = || folder.resolve("apps").unwrap().origin;
    assert_eq!(origin(), folder.path("apps").to_str().unwrap());
    folder.write(".git/config", "[remote \"fork\"]\n url = /srv/fork\n[remote \"origin\"]\n url = https://ci:token@git.example/team/shop.git\n");
    assert_eq!(origin(), "git.example/team/shop//apps");
}

#[test]
fn each_object_gets_the_namespace_that_its_kind_allows() {
    let documents = [
        config_map("a"),
        config_map("b, namespace: own"),
        object("Namespace", "c, namespace: stray"),
        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: planets.x.example}, spec: {group: x.example, scope: Cluster, names: {kind: Planet}}}\n".to_owned(),
        "{apiVersion: x.example/v1, kind: Planet, metadata: {name: d}}\n".to_owned(),
        "{apiVersion: x.example/v1, kind: Served, metadata: {name: e}}\n".to_owned(),
        "{apiVersion: x.example/v1, kind: Unknown, metadata: {name: f}}\n".to_owned(),
    ];
    let loaded = Folder::of(&[("all.yaml", &documents.join("---\n"))])
        .load("")
        .unwrap();
    let blueprint = loaded.resolve("team", &|kind| (kind.kind == "Served").then_some(false));
    let objects = &blueprint.unwrap().components[0].spec.objects;
    let namespaces: Vec<_> = objects.iter().map(|object| object.namespace()).collect();
    assert_eq!(namespaces, ["team", "own", "", "", "", "", "team"]);
    let refusal = loaded.resolve("Team", &|_| None).unwrap_err().to_string();
    assert!(refusal.starts_with("--namespace: "), "{refusal}");
}

#[test]
fn an_export_loses_what_the_server_wrote() {
    let export = json!({"apiVersion": "v1", "kind": "ServiceList", "items": [{
        "metadata": {
            "name": "a", "uid": "1", "resourceVersion": "2", "creationTimestamp": null, "managedFields": [{}],
            "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"},
        },
        "status": {"loadBalancer": {}},
    }]});
    assert_eq!(
        Folder::of(&[("a.json", &export.to_string())]).objects(""),
        [
            json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a", "namespace": "default"}})
        ]
    );
}
