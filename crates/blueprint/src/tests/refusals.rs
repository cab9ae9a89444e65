//! What is not supported is refused by name, and never applied by half.

use super::folder::{Folder, object, without_programs};

#[test]
fn unsupported_fields_are_named() {
    for (body, cause) in [
        (
            "terraform: [{path: cluster}]",
            "Terraform components are not supported",
        ),
        ("backend: state", "Terraform backends are not supported"),
        (
            "flux: [{name: dns}]",
            "flux: Flux systems are not supported",
        ),
        (
            "sources: [{name: core, url: 'oci://registry.example/core'}]",
            "remote sources are not supported",
        ),
        (
            "sources: [{name: core, crds: [x]}]",
            "CRDs from a source are not supported",
        ),
        (
            "substitutions: {A: '${dns.domain}'}",
            "expressions are not supported",
        ),
    ] {
        Folder::blueprint(&format!("{body}\nkustomize: [{{name: a}}]"))
            .refuses("", &[&format!("blueprint.yaml:4: {cause}")]);
    }
    for (fields, cause) in [
        (
            "source: core",
            "the source core is remote, and remote sources are not supported",
        ),
        (
            "decryption: {provider: sops}",
            "decrypting with SOPS is not supported",
        ),
        ("when: dns.enabled", "belong to facets, are not supported"),
        ("destroy: '${dev}'", "expressions are not supported"),
        ("enabled: '${dev}'", "expressions are not supported"),
    ] {
        let body = format!(
            "kustomize: [{{name: a, {fields}}}]\nsources: [{{name: core, url: git.example/core}}]"
        );
        Folder::blueprint(&body).refuses("", &[&format!("blueprint.yaml:4: {cause}")]);
    }
}

#[test]
fn a_windsor_project_is_refused_from_every_door() {
    let folder =
        Folder::blueprint("kustomize: [{name: a}]").with(&[("windsor.yaml", "version: v1alpha1")]);
    folder.write(
        "contexts/local/blueprint.yaml",
        std::fs::read(folder.path("blueprint.yaml")).unwrap(),
    );
    for (path, file) in [
        ("", "windsor.yaml"),
        ("windsor.yaml", "windsor.yaml"),
        ("blueprint.yaml", "blueprint.yaml"),
        ("contexts/local", "contexts/local/blueprint.yaml"),
    ] {
        folder.refuses(path, &[&format!("{file}: contexts are not supported")]);
    }
}

#[test]
fn facets_are_refused_under_both_names() {
    let facet =
        "apiVersion: blueprints.windsorcli.dev/v1alpha1\nkind: Facet\nmetadata: {name: dns}";
    for name in ["facets", "features"] {
        let folder = Folder::blueprint("kustomize: [{name: a}]")
            .with(&[(&format!("{name}/dns.yaml"), facet)]);
        folder.refuses(
            "",
            &[&format!(
                "blueprint.yaml: facets in {name}/, which are not supported"
            )],
        );
        folder.refuses(
            name,
            &[&format!("{name}/dns.yaml:1: facets are not supported")],
        );
    }
}

#[test]
fn encrypted_secrets_are_refused() {
    let secret = object("Secret", "db")
        + "data: {k: 'ENC[AES256_GCM,data:eA==]'}\nsops: {mac: 'ENC[AES256_GCM,data:eA==]'}";
    Folder::of(&[("db.yaml", &secret)])
        .refuses("", &["db.yaml:5: Secret db is encrypted with SOPS"]);
    Folder::of(&[
        (
            "kustomization.yaml",
            "secretGenerator: [{name: db, envs: [db.env]}]",
        ),
        (
            "db.env",
            "k=ENC[AES256_GCM,data:eA==]\nsops_mac=ENC[AES256_GCM,data:eA==]\n",
        ),
    ])
    .refuses("", &["kustomization.yaml: is encrypted with SOPS"]);
}

#[test]
fn a_kustomization_fetches_nothing_and_runs_nothing() {
    let cases = [
        (
            "resources: ['https://git.example/x.yaml']",
            "remote resources are not supported",
        ),
        (
            "resources: ['git@git.example:team/x']",
            "remote resources are not supported",
        ),
        (
            "components: ['ssh://git.example/x']",
            "remote resources are not supported",
        ),
        (
            "patches: [{path: 'https://git.example/x.yaml'}]",
            "remote resources are not supported",
        ),
        (
            "helmCharts: [{name: redis}]",
            "Helm charts are not inflated",
        ),
        (
            "generators: ['{apiVersion: builtin, kind: HelmChartInflationGenerator}']",
            "Helm charts are not inflated",
        ),
        (
            "generators: ['{apiVersion: viaduct.ai/v1, kind: ksops}']",
            "only kustomize's built-in plugins are run",
        ),
    ];
    // With no kustomize to run, not even a broken refusal could reach the network.
    without_programs(|| {
        for (field, cause) in cases {
            let mut folder = Folder::of(&[("kustomization.yaml", field)]);
            folder.options.fallback_kubectl = None;
            folder.refuses("", &[&format!("kustomization.yaml:1: {cause}")]);
        }
    });
}

#[test]
fn a_helm_chart_is_refused_once() {
    Folder::of(&[
        ("Chart.yaml", "name: web"),
        ("templates/a.yaml", "{{- if .Values.on }}"),
    ])
    .refuses("", &[".: Helm charts are not inflated"]);
}
