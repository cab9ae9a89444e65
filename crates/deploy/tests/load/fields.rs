//! The fields of `blueprint.yaml`, in both eras.

use serde_json::json;

use super::folder::{COMPONENT, Folder, config_map, object};

fn entry(fields: &str) -> Folder {
    Folder::blueprint(&format!(
        "kustomize:\n- {{name: a, {fields}}}\n- {{name: b}}"
    ))
}

#[test]
fn each_setting_reaches_the_record() {
    let check = json!({"apiVersion": "x.example/v1", "kind": "Queue", "inProgress": "false", "failed": "status.dead", "current": "status.ok"});
    let checks = format!("healthCheckExprs: [{check}]");
    for (written, field, expected) in [
        ("dependsOn: [b, '', null]", "dependsOn", json!(["demo.b"])),
        ("wait: false", "wait", json!(false)),
        ("prune: no", "prune", json!(false)),
        ("force: true", "force", json!(true)),
        ("destroy: 'false'", "destroy", json!(false)),
        ("destroyOnly: True", "destroyOnly", json!(true)),
        ("timeout: 0.5m", "timeout", json!("30s")),
        ("timeout: {duration: 45s}", "timeout", json!("45s")),
        ("timeout: 0s", "timeout", json!(null)),
        ("timeout: 0", "timeout", json!(null)),
        ("deleteTimeout: 20s", "deleteTimeout", json!("20s")),
        ("retryInterval: 5s", "retryInterval", json!("5s")),
        ("interval: 30s", "interval", json!("30s")),
        ("wait: null", "wait", json!(null)),
        (&checks, "healthCheckExprs", json!([check])),
    ] {
        let folder = entry(written);
        folder.warns(&[]);
        assert_eq!(json!(folder.spec("a"))[field], expected, "{written}");
    }
}

#[test]
fn a_path_starts_in_the_kustomize_folder() {
    for (fields, expected) in [
        ("name: a", &["a"][..]),
        ("name: a, path: ''", &["a"]),
        ("name: x, path: ''", &["a", "b", "deep"]),
        ("name: x, path: a", &["a"]),
        ("name: x, path: ./a/", &["a"]),
        ("name: x, path: kustomize/a", &["a"]),
        ("name: x, path: c\\my app", &["deep"]),
        ("name: x, path: ../beside", &["beside"]),
        ("name: a, source: template", &["a"]),
        ("name: a, source: demo", &["a"]),
    ] {
        let folder = Folder::blueprint(&format!("kustomize: [{{{fields}}}]")).with(&[
            ("kustomize/c/my app/deep.yaml", &config_map("deep")),
            ("beside/beside.yaml", &config_map("beside")),
        ]);
        assert_eq!(folder.names(""), expected, "{fields}");
    }
}

#[test]
fn a_disabled_component_is_left_out_with_all_that_it_needs() {
    let folder =
        entry("enabled: false, path: gone, dependsOn: [gone], decryption: {provider: sops}");
    assert_eq!(folder.names(""), ["b"]);
}

#[test]
fn components_join_only_when_listed() {
    let resources = format!("{COMPONENT}resources: [extra.yaml]");
    for (fields, expected) in [
        ("", &["a", "b"][..]),
        ("components: [extra]", &["a", "extra", "b"]),
    ] {
        let folder = entry(fields).with(&[
            ("kustomize/a/extra/kustomization.yaml", &resources),
            ("kustomize/a/extra/extra.yaml", &config_map("extra")),
        ]);
        assert_eq!(folder.names(""), expected);
    }
}

#[test]
fn every_kind_of_patch_is_applied() {
    let folder = Folder::blueprint(
        "kustomize:
- name: a
  substitutions: {WHO: me}
  patches:
  - patch: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: a}
      data:
        merged: ${WHO}
  - target: {version: v1, kind: ConfigMap, labelSelector: tier=web}
    patch: '- {op: add, path: /data, value: {selected: x}}'
  - path: ../../patches/near.yaml
  - path: patches\\far.yaml",
    )
    .with(&[
        (
            "kustomize/a/web.yaml",
            &config_map("web, labels: {tier: web}"),
        ),
        ("patches/near.yaml", &(config_map("a") + "data: {near: x}")),
        ("patches/far.yaml", &(config_map("a") + "data: {far: x}")),
    ]);
    let objects = folder.objects("");
    assert_eq!(
        objects[0]["data"],
        json!({"merged": "me", "near": "x", "far": "x"})
    );
    assert_eq!(objects[1]["data"], json!({"selected": "x"}));
}

#[test]
fn a_patch_file_beside_the_manifests_is_not_one_of_them() {
    let folder = entry("patches: [{path: patch.yaml, target: {name: a}}]").with(&[(
        "kustomize/a/patch.yaml",
        "- {op: add, path: /data, value: {k: v}}",
    )]);
    assert_eq!(folder.names(""), ["a", "b"]);
    assert_eq!(folder.objects("")[0]["data"], json!({"k": "v"}));
}

#[test]
fn only_the_target_namespace_moves_objects() {
    for (fields, expected) in [
        ("namespace: flux", "default"),
        ("targetNamespace: apps", "apps"),
    ] {
        assert_eq!(entry(fields).spec("a").objects[0].namespace(), expected);
    }
}

#[test]
fn a_hook_gets_the_variables_and_the_namespace_of_its_component() {
    let listing = format!("{COMPONENT}resources: [pod.yaml]");
    let spec = entry("cleanup: [drain], targetNamespace: apps, substitutions: {WHAT: queue}")
        .with(&[
            (
                "kustomize/a/cleanup/account.yaml",
                &object("ServiceAccount", "drain"),
            ),
            ("kustomize/a/cleanup/drain/kustomization.yaml", &listing),
            (
                "kustomize/a/cleanup/drain/pod.yaml",
                &object("Pod", "'drain-${WHAT}'"),
            ),
            ("kustomize/a/cleanup/other/kustomization.yaml", &listing),
            (
                "kustomize/a/cleanup/other/pod.yaml",
                &object("Pod", "other"),
            ),
        ])
        .spec("a");
    let hook = spec.cleanup.unwrap().objects;
    let ids: Vec<_> = spec
        .objects
        .iter()
        .chain(&hook)
        .map(|one| one.id().to_string())
        .collect();
    assert_eq!(
        ids,
        [
            "ConfigMap apps/a",
            "ServiceAccount apps/drain",
            "Pod apps/drain-queue"
        ]
    );
    assert_eq!(hook.len(), 2);
}

#[test]
fn crds_become_a_component_that_comes_first() {
    let listing = format!("{COMPONENT}resources: [crd.yaml]");
    let folder = Folder::blueprint(
        "crds: [y, x, y]\nsubstitutions: {A: b}\nkustomize: [{name: a}, {name: b, dependsOn: [a]}]",
    );
    for name in ["x", "y", "z"] {
        folder.write(
            &format!("kustomize/crds/{name}/kustomization.yaml"),
            &listing,
        );
        let text = config_map(&format!("crd-{name}")) + "data: {k: '${A}'}";
        folder.write(&format!("kustomize/crds/{name}/crd.yaml"), text);
    }
    assert_eq!(folder.names(""), ["crd-x", "crd-y", "a", "b"]);
    assert_eq!(folder.objects("")[0]["data"]["k"], "${A}");
    assert_eq!(folder.spec("crds").prune, Some(false));
    assert_eq!(folder.spec("a").depends_on, ["demo.crds"]);
    assert_eq!(folder.spec("b").depends_on, ["demo.a"]);
}

#[test]
fn the_composed_blueprint_has_one_spelling_and_loads_again() {
    let folder = Folder::blueprint(
        "repository: {url: 'https://git.example/shop', ref: {branch: main}, secretName: git}
sources: [{name: core, url: 'https://git.example/core', ref: {tag: v1}, pathPrefix: terraform}]
terraform: []
kustomize: [{name: a, timeout: {duration: 9s}, substitutions: {A: low, B: 1.10}, substitute: {A: high}}]",
    );
    folder.warns(&[]);
    let (composed, before) = (folder.load("").unwrap().composed(), folder.spec("a"));
    assert_eq!(
        composed["kustomize"],
        json!([{"name": "a", "path": "kustomize/a", "timeout": "9s", "substitutions": {"A": "high", "B": "1.10"}}])
    );
    folder.write("blueprint.yaml", composed.to_string());
    assert_eq!(folder.spec("a"), before);
}

#[test]
fn what_would_silently_do_nothing_is_a_warning() {
    Folder::blueprint(
        "message: [{text: Done}]\nkustomize:\n- name: a\n  colour: [b]\n- name: empty",
    )
    .with(&[
        ("kustomize/empty/unsaved.yaml", ""),
        (
            "kustomize/a/a.yaml",
            &config_map("a, annotations: {kustomize.toolkit.fluxcd.io/force: 'true', windlass.dev/ssa: merge}"),
        ),
    ])
    .warns(&[
        "blueprint.yaml:4: unknown field message is ignored; did you mean messages?",
        "blueprint.yaml:7: unknown field colour is ignored",
        "blueprint.yaml:8: empty has no objects",
        "kustomize/a/a.yaml:3: ConfigMap a: kustomize.toolkit.fluxcd.io/force has no effect unless it is enabled or disabled",
        "kustomize/empty/unsaved.yaml: the file is empty",
    ]);
}

#[test]
fn a_near_miss_that_could_lose_something_is_refused() {
    for (field, expected) in [
        (
            "destory: false",
            "unknown field destory; did you mean destroy?",
        ),
        ("Prune: false", "unknown field Prune; did you mean prune?"),
        (
            "dependOn: [b]",
            "unknown field dependOn; did you mean dependsOn?",
        ),
        (
            "clean_up: [b]",
            "unknown field clean_up; did you mean cleanup?",
        ),
        (
            "keep: true",
            "unknown field keep; did you mean destroy: false?",
        ),
        (
            "deletionPolicy: Orphan",
            "unknown field deletionPolicy; did you mean destroy: false?",
        ),
        ("postBuild: {destroy: false}", "destroy has no effect here"),
        ("destroy:false:", "unknown field destroy:false; put a space"),
        ("destroy:", "destroy has no value"),
    ] {
        let body = format!("kustomize:\n- name: a\n  {field}");
        Folder::blueprint(&body).refuses("", &[&format!("blueprint.yaml:6: {expected}")]);
        Folder::project(&body).refuses(
            "",
            &[&format!("contexts/local/blueprint.yaml:6: {expected}")],
        );
    }
}
