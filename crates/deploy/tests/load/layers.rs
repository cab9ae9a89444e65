//! Installed sources, the template and the user's blueprint, laid over each other.

use serde_json::json;

use super::folder::{COMPONENT, Folder, config_map};

const HEAD: &str = "apiVersion: blueprints.windsorcli.dev/v1alpha1\nkind: Blueprint\n";

fn with_core(body: &str) -> Folder {
    let facet = "
kind: Facet
config: [{name: dns, value: {zone: core.test, ttl: 1}}]
crds: [certs]
kustomize:
  - {name: dns, substitutions: {ZONE: '${dns.zone}', TTL: '${dns.ttl}', SIZE: '${size}', NOTE: \"${file('note.txt')}\"}}";
    let listing = format!("{COMPONENT}resources: [crd.yaml]");
    Folder::project(body).with(&[
        (
            "../core/_template/blueprint.yaml",
            &format!("{HEAD}sources: [{{name: base, url: 'oci://registry.example/base:v1'}}]"),
        ),
        (
            "../core/_template/schema.yaml",
            "additionalProperties: false\nproperties: {size: {default: small}}",
        ),
        ("../core/_template/facets/addon-dns.yaml", facet),
        ("../core/_template/facets/note.txt", "hello"),
        (
            "../core/kustomize/dns/a.yaml",
            &(config_map("dns") + "data: {k: '${ZONE} ${TTL} ${SIZE} ${NOTE} ${OWN:-}'}"),
        ),
        ("../core/kustomize/crds/certs/kustomization.yaml", &listing),
        (
            "../core/kustomize/crds/certs/crd.yaml",
            &config_map("certs"),
        ),
        (
            "../base/_template/blueprint.yaml",
            &format!("{HEAD}kustomize: [{{name: net}}]"),
        ),
        ("../base/kustomize/net/a.yaml", &config_map("net")),
    ])
}

#[test]
fn an_oci_source_is_installed_with_those_that_it_lists_and_later_layers_win() {
    let body = "sources: [{name: core, url: 'oci://registry.example/core:v1'}]\nkustomize: [{name: dns, substitutions: {OWN: mine}}, {name: a}]";
    let folder = with_core(body).with(&[
        // Its ordinal is the lower one, and its layer the later.
        (
            "contexts/_template/facets/config-dns.yaml",
            "kind: Facet\nconfig: [{name: dns, value: {ttl: 2}}]",
        ),
        (
            "contexts/_template/schema.yaml",
            "properties: {extra: {type: boolean}}",
        ),
        ("contexts/local/values.yaml", "extra: true"),
    ]);
    assert_eq!(folder.names(""), ["certs", "net", "dns", "a"]);
    assert_eq!(
        folder.spec("dns").objects[0].text("/data/k"),
        "core.test 2 small hello mine"
    );
    assert_eq!(folder.spec("a").depends_on, ["local.crds-core"]);
    let composed = folder.load("").unwrap().composed();
    assert_eq!(
        composed["sources"][1],
        json!({"name": "base", "url": "oci://registry.example/base:v1"})
    );
    folder.write("contexts/local/values.yaml", "other: true");
    folder.refuses(
        "",
        &["contexts/local/values.yaml:1: other is not in the schema"],
    );
}

#[test]
fn a_source_that_is_not_installed_only_lends_its_files() {
    let body = "
sources: [{name: core, url: 'oci://registry.example/core:v1', install: '${wants_core}'}, {name: unused, url: git.example/absent}]
kustomize: [{name: own, path: dns, source: core, substitutions: {ZONE: z, TTL: 0, SIZE: s, NOTE: n}}]";
    assert_eq!(with_core(body).names(""), ["dns"]);
}

#[test]
fn mistakes_about_sources_are_named() {
    for (body, cause) in [
        (
            "sources: [{name: core, url: git.example/core, install: true}]",
            "only an oci:// source can be installed",
        ),
        (
            "sources: [{name: core, url: 'oci://registry.example/core'}]\nkustomize: [{name: a, source: kore}]",
            "did you mean core?",
        ),
        (
            "sources: [{name: core, url: '--upload-pack=x'}]\nkustomize: [{name: a, source: core}]",
            "the url",
        ),
        (
            "sources: [{name: core, url: git.example/core}]\nkustomize: [{name: a, source: core, path: ../../env/kustomize/a}]",
            "leaves the source",
        ),
    ] {
        let line = if cause == "the url" {
            4
        } else {
            3 + body.lines().count()
        };
        with_core(body).refuses(
            "",
            &[&format!("contexts/local/blueprint.yaml:{line}: {cause}")],
        );
    }
}

#[test]
fn a_blueprint_outside_a_project_is_composed_too_but_has_no_context() {
    let body = "flux: [{name: dns, resources: [{}]}]\nkustomize: [{name: a, enabled: '${app.on}'}, {name: b, when: 1 > 2}]";
    let folder = Folder::blueprint(body).with(&[(
        "kustomize/dns/resources/a.yaml",
        &(config_map("dns") + "data: {k: '${CONTEXT}'}"),
    )]);
    let folder = folder.set("app.on", "false");
    assert_eq!(folder.load("").unwrap().name(), "demo");
    let expected = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "dns", "namespace": "default"}, "data": {"k": "${CONTEXT}"}});
    assert_eq!(folder.objects(""), [expected]);
}
