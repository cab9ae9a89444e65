//! The objects that `--via flux` writes.

use serde_json::{Value, json};
use windlass_api::Driver;

use super::folder::{COMPONENT, Folder, object};

fn via_flux(body: &str) -> Folder {
    let mut folder = Folder::project(&format!(
        "{body}\nrepository: {{url: git.example/env, secretName: git}}"
    ));
    folder.options.via_flux = true;
    folder.with(&[("contexts/local/values.yaml", "id: w1")])
}

#[track_caller]
fn find(folder: &Folder, kind: &str, name: &str) -> Value {
    let mut all = folder.objects("").into_iter();
    all.find(|it| it["kind"] == kind && it["metadata"]["name"] == name)
        .unwrap()
}

#[test]
fn a_node_is_a_kustomization_whose_own_variables_come_last() {
    let body = "
configMaps: {zones: {A: shared}, apps: {B: shared}}
kustomize:
  - {name: a, destroy: false}
  - {name: off, enabled: false}
  - name: b
    dependsOn: [a]
    timeout: 90s
    components: [tls]
    targetNamespace: web
    substitutions: {A: own}
    postBuild: {substitute: {C: inline}, substituteFrom: [{kind: Secret, name: extra, optional: true}]}
    healthCheckExprs: [{apiVersion: a.example/v1, kind: Thing, current: 'status.ok'}]
    patches:
      - {path: patch.yaml}
      - {patch: '[]', target: {group: apps, kind: Deployment, labelSelector: tier=web}}";
    let folder = via_flux(body).with(&[("kustomize/b/patch.yaml", "kind: Service")]);
    let labels = json!({"windsorcli.dev/context": "local", "windsorcli.dev/context-id": "w1"});
    let map = |name: &str| json!({"kind": "ConfigMap", "name": name});
    let expected = json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "metadata": {"name": "b", "namespace": "system-gitops", "labels": labels},
        "spec": {
            "sourceRef": {"kind": "GitRepository", "name": "local"},
            "path": "kustomize/b",
            "dependsOn": [{"name": "a", "namespace": "system-gitops"}],
            "interval": "5m0s", "retryInterval": "2m0s", "timeout": "1m30s",
            "wait": true, "prune": true, "deletionPolicy": "WaitForTermination",
            "components": ["tls"],
            "targetNamespace": "web",
            "patches": [
                {"patch": "kind: Service"},
                {"patch": "[]", "target": {"group": "apps", "kind": "Deployment", "labelSelector": "tier=web"}},
            ],
            "healthCheckExprs": [{"apiVersion": "a.example/v1", "kind": "Thing", "current": "status.ok"}],
            "postBuild": {
                "substitute": {"C": "inline"},
                "substituteFrom": [map("values-common"), map("apps"), map("zones"), {"kind": "Secret", "name": "extra", "optional": true}, map("values-b")],
            },
            "commonMetadata": {"labels": labels},
        },
    });
    assert_eq!(find(&folder, "Kustomization", "b"), expected);
    assert_eq!(
        find(&folder, "Kustomization", "a")["spec"]["deletionPolicy"],
        "MirrorPrune"
    );
    assert_eq!(
        folder.names(""),
        [
            "system-gitops",
            "local",
            "values-common",
            "apps",
            "zones",
            "a",
            "values-b",
            "b"
        ]
    );
    assert_eq!(folder.spec("b").depends_on, ["local.flux-base", "local.a"]);
    assert_eq!(folder.resolve("").unwrap().driver, Driver::Flux);
    folder.warns(&["contexts/local/blueprint.yaml:9: A is also set in configMaps.zones"]);
}

#[test]
fn each_source_is_written_with_its_ref_and_a_digest_is_no_tag() {
    let digest = format!("sha256:{}", "a".repeat(64));
    for (source, kind, url, reference) in [
        (
            "url: 'git@git.example:team/x', ref: {tag: v1}".to_owned(),
            "Git",
            "ssh://git@git.example/team/x",
            json!({"tag": "v1"}),
        ),
        (
            "url: git.example/x, ref: {name: refs/pull/7/head}".to_owned(),
            "Git",
            "https://git.example/x",
            json!({"name": "refs/pull/7/head"}),
        ),
        (
            "url: 'oci://r.example:5000/x:v1', ref: {tag: v2}".to_owned(),
            "OCI",
            "oci://r.example:5000/x",
            json!({"tag": "v1"}),
        ),
        (
            format!("url: 'oci://r.example/x@{digest}'"),
            "OCI",
            "oci://r.example/x",
            json!({"digest": digest}),
        ),
        (
            "url: 'oci://r.example/x', ref: {semver: '>=1'}".to_owned(),
            "OCI",
            "oci://r.example/x",
            json!({"semver": ">=1"}),
        ),
        (
            "url: 'oci://r.example/x'".to_owned(),
            "OCI",
            "oci://r.example/x",
            json!({"tag": "latest"}),
        ),
    ] {
        // No folder stands for it, so it cannot have been fetched.
        let folder = via_flux(&format!(
            "sources: [{{name: x, install: false, {source}}}]\nkustomize: [{{name: a, source: x}}]"
        ));
        let kind = format!("{kind}Repository");
        assert_eq!(
            find(&folder, &kind, "x")["spec"],
            json!({"url": url, "ref": reference, "interval": "1h0m0s", "timeout": "2m0s"})
        );
        let node = &find(&folder, "Kustomization", "a")["spec"];
        assert_eq!(
            [&node["sourceRef"], &node["interval"]],
            [&json!({"kind": kind, "name": "x"}), &json!("1h0m0s")]
        );
        let own = json!({"url": "https://git.example/env", "ref": {"branch": "main"}, "interval": "1m0s", "timeout": "2m0s", "secretRef": {"name": "git"}});
        assert_eq!(find(&folder, "GitRepository", "local")["spec"], own);
    }
}

#[test]
fn a_node_in_another_namespace_finds_its_source_and_its_variables() {
    let folder = via_flux("kustomize: [{name: a, namespace: team}, {name: b, dependsOn: [a]}]");
    let spec = &find(&folder, "Kustomization", "a")["spec"];
    assert_eq!(spec["sourceRef"]["namespace"], "system-gitops");
    let copy = find(
        &folder,
        "ConfigMap",
        spec["postBuild"]["substituteFrom"][0]["name"]
            .as_str()
            .unwrap(),
    );
    assert_eq!(
        [&copy["metadata"]["namespace"], &copy["data"]["CONTEXT"]],
        ["team", "local"]
    );
    assert_eq!(
        find(&folder, "Kustomization", "b")["spec"]["dependsOn"],
        json!([{"name": "a", "namespace": "team"}])
    );
}

#[test]
fn hooks_are_rendered_here_with_their_nodes_variables() {
    let folder = via_flux("kustomize: [{name: a, cleanup: [drain], substitutions: {WHAT: queue}}, {name: b, destroyOnly: true}]").with(&[
        ("kustomize/a/cleanup/drain/kustomization.yaml", &format!("{COMPONENT}resources: [pod.yaml]")),
        ("kustomize/a/cleanup/drain/pod.yaml", &object("Pod", "'drain-${WHAT}'")),
    ]);
    assert_eq!(
        folder.spec("a").cleanup.unwrap().objects[0].name(),
        "drain-queue"
    );
    assert_eq!(
        folder.spec("b").objects[0].id().to_string(),
        "ConfigMap default/b"
    );
}

#[test]
fn flux_needs_a_url_and_gets_no_credential_in_one() {
    let mut folder = Folder::project("kustomize: [{name: a}]");
    folder.options.via_flux = true;
    folder.refuses("", &[".: set repository.url"]);
    folder.refuses("kustomize/a", &["kustomize/a: --via flux needs one"]);
    folder.write(
        ".git/config",
        "[remote \"origin\"]\nurl = https://ci:s3cret@git.example/env",
    );
    assert_eq!(
        find(&folder, "GitRepository", "local")["spec"]["url"],
        "https://git.example/env"
    );
    via_flux(
        "sources: [{name: x, url: 'https://ci:s3cret@git.example/x'}]\nkustomize: [{name: a}]",
    )
    .refuses("", &["contexts/local/blueprint.yaml:4: use secretName"]);
}
