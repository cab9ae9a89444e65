//! The two ways of building a kustomization.

use serde_json::{Value, json};

use super::{
    editors::saved_forms,
    folder::{COMPONENT, Folder, KUBECTL, as_kubectl_reads, config_map, kubectl, without_programs},
};

fn as_kubectl_builds(folder: &Folder) -> Vec<Value> {
    folder.write("../built.yaml", kubectl(&["kustomize"], &folder.path("")));
    sorted(as_kubectl_reads(&folder.path("../built.yaml")))
}

fn sorted(mut objects: Vec<Value>) -> Vec<Value> {
    objects.sort_by_key(|object| object["metadata"]["name"].to_string());
    objects
}

/// A base and a component, with what kustomize changes even when it has nothing to transform.
fn layers() -> Folder {
    let annotated = |name: &str, annotations: &str| {
        config_map(&format!(
            "{name}, namespace: default, annotations: {{{annotations}}}"
        ))
    };
    Folder::of(&[
        (
            "../base/kustomization.yml",
            "resources: [local.yaml, typed.yaml]",
        ),
        (
            "../base/local.yaml",
            &annotated("local", "config.kubernetes.io/local-config: 'true'"),
        ),
        (
            "../base/typed.yaml",
            &annotated(
                "typed",
                "port: 80, scrape: true, v: 1.10, blank: , tilde: ~",
            ),
        ),
        (
            "part/kustomization.yaml",
            &format!("{COMPONENT}resources: [part.yaml]"),
        ),
        (
            "part/part.yaml",
            &annotated("part", "config.kubernetes.io/index: '1'"),
        ),
        ("empty.yaml", "# nothing\n"),
    ])
}

#[test]
fn the_reader_in_process_gives_what_kubectl_kustomize_gives() {
    without_programs(|| {
        for (name, content) in saved_forms() {
            let mut folder = layers();
            folder.options.fallback_kubectl = None;
            // Kustomize silently drops all but the first object of a UTF-16 file, so it gets UTF-8.
            let in_utf8 = name.starts_with("utf16").then(|| saved_forms().remove(0).1);
            folder.write(name, in_utf8.as_ref().unwrap_or(&content));
            folder.write("kustomization.yaml", format!("bases: [../base]\ncomponents: [part]\nresources: [{name}, empty.yaml]\npatches: []"));
            let expected = as_kubectl_builds(&folder);
            assert_eq!(expected.len(), 4, "{name}");
            folder.write(name, content);
            assert_eq!(sorted(folder.objects("")), expected, "{name}");
        }
    });
}

#[test]
fn a_build_from_the_copy_gives_what_kubectl_kustomize_gives() {
    let kustomization = "namespace: apps
namePrefix: my-
labels: [{pairs: {team: shop}}]
resources: [../base, saved]
components: [part]
configMapGenerator: [{name: made, files: [notes.txt, other=notes.txt], envs: [settings.env]}]
secretGenerator: [{name: secret, literals: [k=v]}]
patches: [{path: patch.json, target: {name: part}}]
transformers: [suffix.yaml]";
    let folder = layers().with(&[
        ("kustomization.yaml", kustomization),
        ("notes.txt", "\u{FEFF}kept\r\nas it is"),
        ("settings.env", "A=1\r\n# note\r\nB=2"),
        ("patch.json", r#"[{"op": "add", "path": "/data", "value": {"k": "v"}}]"#),
        ("suffix.yaml", "{apiVersion: builtin, kind: SuffixTransformer, metadata: {name: s}, suffix: -x, fieldSpecs: [{path: metadata/name}]}"),
    ]);
    folder.write("saved", &saved_forms()[0].1);
    let expected = as_kubectl_builds(&folder);
    assert_eq!(expected.len(), 6);
    assert_eq!(sorted(folder.objects("")), expected);
}

#[test]
fn without_kustomize_the_field_that_needs_it_is_named() {
    without_programs(|| {
        let mut folder = Folder::of(&[
            ("kustomization.yaml", "resources: [a.yaml]\nnamePrefix: my-"),
            ("a.yaml", &config_map("a")),
        ]);
        folder.options.fallback_kubectl = None;
        folder.refuses("", &["kustomization.yaml:2: namePrefix needs kustomize or kubectl, and neither is on PATH"]);
        folder.options.fallback_kubectl = Some(KUBECTL.clone());
        assert_eq!(folder.names(""), ["my-a"]);
    });
}

#[test]
fn a_blueprint_adds_to_the_folders_own_kustomization_and_leaves_it_alone() {
    let own = "namespace: own\nresources: [a.yaml]\npatches: [{target: {name: a}, patch: '- {op: add, path: /data, value: {k: own, l: own}}'}]";
    let folder = Folder::blueprint("kustomize:\n- name: a\n  targetNamespace: apps\n  patches: [{target: {name: a}, patch: '- {op: replace, path: /data/k, value: added}'}]")
        .with(&[("kustomize/a/kustomization.yaml", own)]);
    let object = &folder.objects("")[0];
    assert_eq!(object["data"], json!({"k": "added", "l": "own"}));
    assert_eq!(object["metadata"]["namespace"], "apps");
    assert_eq!(
        std::fs::read_to_string(folder.path("kustomize/a/kustomization.yaml")).unwrap(),
        own
    );
}
