//! Mistakes in manifests and kustomizations.

use super::folder::{COMPONENT, Folder, config_map};

#[test]
fn a_mistake_in_a_manifest_has_a_line_and_a_cause() {
    let after = |rest: &str| config_map("a") + rest;
    for (text, line, cause) in [
        (after("data:\n\tk: v"), 5, "broken YAML"),
        (after("data: {k: \"open}\n"), 4, "broken YAML"),
        (after("data: *nowhere"), 4, "broken YAML"),
        (
            after("data: &a {k: *a}"),
            4,
            "an alias stands inside its own anchor",
        ),
        (after("data: {<<: text}"), 4, "<< can only merge maps"),
        (
            after("data: {{ .Values.data }}"),
            4,
            "is this an unrendered {{ template }}?",
        ),
        (after("<<<<<<< HEAD\ndata: {}"), 4, "broken YAML"),
        (after("data:\u{A0}x\ntype: y"), 4, "a no-break space"),
        (
            "# note\nkind:\u{A0}Pod\nspec: {}".to_owned(),
            3,
            "a no-break space",
        ),
        (after("```\n"), 4, "remove the Markdown fence"),
        (
            after("{{- if .Values.on }}\n"),
            4,
            "unrendered {{ template }}",
        ),
        (after("\0data: {}"), 4, "neither UTF-8 nor UTF-16"),
        (
            after(&config_map("b")),
            2,
            "is a --- missing between two objects?",
        ),
        (
            after("---\njust text"),
            5,
            "expected an object, found plain text",
        ),
        (
            after("---\n- op: add"),
            5,
            "expected an object, found a list",
        ),
        (
            after("---\n") + &config_map("a"),
            5,
            "ConfigMap a is declared twice: here and at a.yaml:1",
        ),
        (
            after("---\n") + &config_map("a, namespace: default"),
            5,
            "ConfigMap default/a is declared twice",
        ),
        (
            "replicas: 3".to_owned(),
            1,
            "has no apiVersion, no kind, no metadata.name",
        ),
        (
            config_map("'', generateName: a-"),
            1,
            "generateName is not supported",
        ),
        (config_map("2024"), 3, "metadata.name must be a string"),
        (config_map("a/b"), 3, "cannot be part of a URL"),
        (
            config_map("'${NAME}'"),
            3,
            "no variables apply to this object; try --set",
        ),
        (
            config_map("a, namespace: Prod"),
            3,
            "metadata.namespace \"Prod\" must be",
        ),
        (
            config_map("a, labels: {v: 1.0}"),
            3,
            "metadata.labels.v must be a string",
        ),
        (
            config_map("a, labels: [v]"),
            3,
            "metadata.labels must be a map",
        ),
        (
            config_map("a, annotations: {windlass.dev/template: 'true'}"),
            3,
            "only Windlass may set",
        ),
        (
            config_map("a").replace("v1", "apps/v1/"),
            1,
            "must look like v1 or apps/v1",
        ),
        (
            config_map("a").replace("ConfigMap", "Config Map"),
            2,
            "must be a word",
        ),
        (
            config_map("a").replace("v1", "kustomize.config.k8s.io/v1beta1"),
            1,
            "must be named kustomization.yaml",
        ),
    ] {
        Folder::of(&[("a.yaml", &text)]).refuses("", &[&format!("a.yaml:{line}: {cause}")]);
    }
}

#[test]
fn a_path_without_objects_is_refused() {
    let folder = Folder::of(&[("empty/README.md", ""), ("blank.yaml", "---\n# nothing\n")]);
    folder.write("unsaved/kustomization.yaml", "");
    folder.write("latin1.yaml", b"# fine\n# caf\xE9\n");
    for (path, expected) in [
        ("gone", "gone: does not exist"),
        ("empty", "empty: holds no objects"),
        ("blank.yaml", "blank.yaml: holds no objects"),
        (
            "unsaved",
            "unsaved/kustomization.yaml: the kustomization is empty",
        ),
        ("latin1.yaml", "latin1.yaml:2: save the file as UTF-8"),
    ] {
        folder.refuses(path, &[expected]);
    }
}

#[test]
fn a_mistake_in_a_kustomization_has_a_line_and_a_cause() {
    for (text, cause) in [
        ("resources: [gone.yaml]", "gone.yaml does not exist"),
        ("resources: a.yaml", "resources must be a list of paths"),
        ("resources: [{path: a.yaml}]", "expected a path"),
        (
            "resource: [a.yaml]",
            "has no field resource; did you mean resources?",
        ),
        ("resources: [.]", "kustomizations form a cycle"),
        ("resources: [plain]", "has no kustomization.yaml"),
        (
            "resources: [part]",
            "is a Component; list it under components",
        ),
        ("components: [base]", "must have kind: Component"),
        ("components: [a.yaml]", "a component must be a folder"),
        ("resources: [/srv/a.yaml]", "is absolute"),
        (
            "resources: [../outside.yaml]",
            "not in or below the kustomization's folder",
        ),
        ("patches: [{path: ../outside.yaml}]", "not in or below"),
        (
            "configMapGenerator: [{name: x, files: [k=../outside.yaml]}]",
            "not in or below",
        ),
        (
            "secretGenerator: [{name: x, envs: [gone.env]}]",
            "gone.env does not exist",
        ),
        (
            "kind: Kustomisation",
            "kind must be Kustomization or Component",
        ),
    ] {
        Folder::of(&[
            ("kustomization.yaml", &format!("# line 1\n{text}")),
            ("a.yaml", &config_map("a")),
            ("plain/a.yaml", &config_map("a")),
            ("part/kustomization.yaml", COMPONENT),
            ("base/kustomization.yaml", "resources: []"),
            ("../outside.yaml", &config_map("x")),
        ])
        .refuses("", &[&format!("kustomization.yaml:2: {cause}")]);
    }
}

#[test]
fn in_a_git_work_tree_a_kustomization_reaches_to_its_border() {
    let folder = Folder::of(&[
        (".git/config", ""),
        ("shared.yaml", &config_map("shared")),
        ("near/kustomization.yaml", "resources: [../shared.yaml]"),
        ("far/kustomization.yaml", "resources: [../../outside]"),
        ("../outside/kustomization.yaml", "resources: []"),
    ]);
    assert_eq!(folder.names("near"), ["shared"]);
    folder.refuses("far", &["far/kustomization.yaml:1: leaves the source"]);
}

#[test]
fn kustomizes_complaints_point_at_the_users_files() {
    for (text, expected) in [
        (
            "namePrefix: x-\nresources: [a.yaml, again.yaml]",
            "again.yaml:1: ConfigMap a is declared twice: here and at a.yaml:1",
        ),
        (
            "resources: [a.yaml]\npatches: [{path: other.yaml}]",
            "other.yaml:1: kustomize failed: ",
        ),
        (
            "resources: [a.yaml]\nreplicas: [{name: web, count: 2}]",
            "kustomization.yaml: resource with name web does not match",
        ),
    ] {
        Folder::of(&[
            ("kustomization.yaml", text),
            ("a.yaml", &config_map("a")),
            ("again.yaml", &config_map("a")),
            ("other.yaml", &config_map("other")),
        ])
        .refuses("", &[expected]);
    }
}

#[test]
fn a_name_cannot_forge_a_line_of_output() {
    let folder = Folder::of(&[("a\u{1b}[2J.yaml", &config_map("\"a\\nb\", labels: {k: 1}"))]);
    let message = folder.load("").unwrap_err().to_string();
    assert!(!message.contains(char::is_control), "{message:?}");
}

#[test]
fn a_pointer_does_not_pass_for_its_file() {
    Folder::of(&[
        (
            "kustomization.yaml",
            "configMapGenerator: [{name: a, files: [model.bin]}]",
        ),
        (
            "model.bin",
            "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n",
        ),
    ])
    .refuses("", &["model.bin: is only a Git LFS pointer"]);
}

#[test]
fn a_submodule_does_not_pass_for_an_empty_folder() {
    let folder = Folder::of(&[("a.yaml", &config_map("a"))]);
    std::fs::create_dir(folder.path("vendor")).unwrap();
    std::fs::write(
        windlass_sources::submodule_marker(&folder.path("vendor")),
        "",
    )
    .unwrap();
    folder.refuses("", &["vendor: is a Git submodule"]);
}
