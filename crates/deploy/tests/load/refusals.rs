//! What is not supported is refused by name, and never applied by half.

use super::folder::{Folder, object, without_programs};

#[test]
fn decryption_needs_no_flux_and_is_passed_on_to_it() {
    let body =
        "kustomize: [{name: a, decryption: {provider: sops}}]\nrepository: {url: git.example/a}";
    let mut folder = Folder::blueprint(body);
    assert_eq!(folder.names(""), ["a"]);
    Folder::blueprint(&body.replace("sops", "vault"))
        .refuses("", &["blueprint.yaml:4: provider must be sops"]);
    folder.options.via_flux = true;
    assert_eq!(
        folder.spec("a").objects[0].text("/spec/decryption/provider"),
        "sops"
    );
}

#[test]
fn facets_outside_a_project_are_refused_under_both_names() {
    let facet =
        "apiVersion: blueprints.windsorcli.dev/v1alpha1\nkind: Facet\nmetadata: {name: dns}";
    for name in ["facets", "features"] {
        let folder = Folder::blueprint("kustomize: [{name: a}]")
            .with(&[(&format!("{name}/dns.yaml"), facet)]);
        folder.refuses(
            "",
            &[&format!(
                "blueprint.yaml: facets in {name}/, which are read only in contexts/_template"
            )],
        );
        folder.refuses(
            name,
            &[&format!("{name}/dns.yaml:1: a facet is read only in")],
        );
    }
}

#[test]
fn encrypted_secrets_are_masked_where_nothing_is_applied() {
    let secret = object("Secret", "db")
        + "data: {k: 'ENC[AES256_GCM,data:eA==]'}\nsops: {mac: 'ENC[AES256_GCM,data:eA==]'}";
    assert!(
        Folder::of(&[("db.yaml", &secret)])
            .load("")
            .unwrap()
            .is_provisional()
    );
    let generated = Folder::of(&[
        (
            "kustomization.yaml",
            "secretGenerator: [{name: db, envs: [db.env]}]",
        ),
        (
            "db.env",
            "k=ENC[AES256_GCM,data:eA==]\nsops_mac=ENC[AES256_GCM,data:eA==]\n",
        ),
    ]);
    assert!(generated.load("").unwrap().is_provisional());
}

#[test]
fn kustomize_itself_fetches_nothing_and_runs_nothing() {
    let cases = [
        ("resources: ['https://git.example/x.yaml']", "cannot fetch"),
        ("resources: ['git@git.example:team/x']", "cannot fetch"),
        ("components: ['ssh://git.example/x']", "cannot fetch"),
        ("resources: ['git::ext::sh -c id']", "the url"),
        (
            "patches: [{path: 'https://git.example/x.yaml'}]",
            "remote resources are not supported",
        ),
        (
            "helmCharts: [{name: redis}]",
            "the chart charts/redis does not exist",
        ),
        (
            "helmCharts: [{name: ../redis, repo: 'https://a.example'}]",
            "a chart needs a name, and neither",
        ),
        (
            "helmCharts: [{name: a, releaseName: --post-renderer=sh}]",
            "releaseName must not begin with -",
        ),
        (
            "helmCharts: [{name: a, valuesFile: 'https://a.example/v'}]",
            "remote resources are not supported",
        ),
        (
            "helmCharts: [{name: a, debug: true}]",
            "a chart has no field debug",
        ),
        (
            "{helmGlobals: {configHome: a}, helmCharts: [{name: a, repo: 'https://a.example'}]}",
            "of helmGlobals, only chartHome",
        ),
        (
            "{helmGlobals: {chartHome: /etc}, helmCharts: [{name: a, repo: 'https://a.example'}]}",
            "the chart /etc/a is absolute",
        ),
        (
            "generators: ['{apiVersion: builtin, kind: HelmChartInflationGenerator}']",
            "list a Helm chart under helmCharts",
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
fn a_chart_among_manifests_is_refused_once() {
    Folder::of(&[
        ("web/Chart.yaml", "name: web"),
        ("web/templates/a.yaml", "{{- if .Values.on }}"),
    ])
    .refuses("", &["web: is a Helm chart"]);
}

#[test]
fn a_kind_of_flux_in_the_wrong_case_is_refused() {
    let text = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: Helmrelease\nmetadata: {name: a}";
    Folder::of(&[("a.yaml", text)]).refuses(
        "",
        &[r#"a.yaml:2: kind "Helmrelease" must be spelled HelmRelease"#],
    );
}
