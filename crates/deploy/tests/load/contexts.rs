//! A project's contexts: which one is meant, its values, its patches and its variables.

use serde_json::{Value, json};

use super::folder::{Folder, config_map};

const VALUES: &str = "contexts/local/values.yaml";
const SCHEMA: &str = "contexts/_template/schema.yaml";

/// What `${name}` comes to for each name, in the component `a` of the project.
#[track_caller]
fn variables(folder: &Folder, names: &[&str]) -> Vec<Value> {
    let data = json!(serde_json::Map::from_iter(
        names
            .iter()
            .map(|it| (it.to_string(), format!("${{{it}:-unset}}").into()))
    ));
    folder.write(
        "kustomize/a/a.yaml",
        format!("{}data: {data}", config_map("a")),
    );
    let objects = folder.spec("a").objects;
    names
        .iter()
        .map(|it| objects[0].0["data"][it].clone())
        .collect()
}

#[test]
fn the_context_is_the_flags_then_the_paths_then_the_stored_one() {
    let mut folder = Folder::project("kustomize: [{name: a}]");
    let blueprint = std::fs::read(folder.path("contexts/local/blueprint.yaml")).unwrap();
    ["prod", "Stage_1"]
        .iter()
        .for_each(|it| folder.write(&format!("contexts/{it}/blueprint.yaml"), &blueprint));
    let name = |folder: &Folder, path| folder.load(path).unwrap().name().to_owned();
    assert_eq!(
        [name(&folder, ""), name(&folder, "windsor.yaml")],
        ["local", "local"]
    );
    folder.write(".windsor/context", "\u{feff}prod\r\n");
    assert_eq!(name(&folder, ""), "prod");
    assert_eq!(
        [
            name(&folder, "contexts/local"),
            name(&folder, "contexts/local/blueprint.yaml")
        ],
        ["local", "local"]
    );
    folder.options.context = Some("Stage_1".into());
    assert!(name(&folder, "").starts_with("stage-1"));
    folder.refuses("contexts/prod", &["--env: the path is in the context prod"]);
    folder.refuses(
        "kustomize/a",
        &["kustomize/a: no context for --env to name"],
    );
    for (name, cause) in [
        ("prd", "did you mean prod?"),
        ("../prod", "cannot name a context"),
        ("_template", "cannot name a context"),
    ] {
        folder.options.context = Some(name.into());
        folder.refuses("", &[&format!("--env: {cause}")]);
    }
}

#[test]
fn each_level_of_values_beats_those_before_it() {
    let levels = ["a", "b", "c", "d", "e", "f"];
    let from = |first: usize| json!({"v": serde_json::Map::from_iter(levels[first..].iter().map(|it| (it.to_string(), first.into())))});
    let defaults = levels.map(|it| format!("{it}: {{default: 0}}")).join(", ");
    let all = levels.map(|it| format!("${{v.{it}}}")).concat();
    let folder = Folder::project(&format!("kustomize: [{{name: a, substitutions: {{ALL: '{all}', NEXT: '${{v.f + 1}}', TAG: '${{tag}}'}}}}]"))
        .with(&[
            (SCHEMA, &format!("properties: {{tag: {{type: string}}, v: {{type: object, properties: {{{defaults}}}}}}}")),
            ("windsor.yaml", &json!({"contexts": {"local": from(1), "other": from(0)}}).to_string()),
            ("contexts/local/windsor.yaml", &from(2).to_string()),
            (".windsor/contexts/local/workstation.yaml", &from(3).to_string()),
            (VALUES, &from(4).to_string()),
        ])
        .set("v.f", "5")
        .set("tag", "1.10")
        .set("LOUD", "yes");
    assert_eq!(
        variables(&folder, &["ALL", "NEXT", "TAG", "LOUD"]),
        ["012345", "6", "1.10", "yes"]
    );
}

#[test]
fn a_missing_value_a_failed_check_and_an_unknown_dependency_are_one_error() {
    Folder::project("kustomize: [{name: a, dependsOn: [b]}]")
        .with(&[
            (
                SCHEMA,
                "additionalProperties: false\nproperties: {size: {type: integer}, zone: {}}",
            ),
            (
                "contexts/_template/facets/a.yaml",
                "kind: Facet\nrequires: [{paths: [zone]}]",
            ),
            (VALUES, "id: w1\nsize: large\nsise: 1"),
        ])
        .refuses(
            "",
            &[
                "contexts/_template/facets/a.yaml:2: needs the value zone",
                "contexts/local/blueprint.yaml:4: a depends on b, which is not a component",
                "contexts/local/values.yaml:2: size: it is not of type \"integer\"",
                "contexts/local/values.yaml:3: sise is not in the schema; did you mean size?",
            ],
        );
}

#[test]
fn the_built_in_variables_come_from_the_values() {
    let values = "
id: w1
dns: {domain: example.test}
docker: {registry_url: registry.test}
network: {loadbalancer_ips: {start: 10.0.0.1, end: 10.0.0.9}}
cluster: {workers: {volumes: ['/host:/var/local']}}
substitutions: {common: {DOMAIN: lost, KEPT: 1.10}}";
    let folder = Folder::project("kustomize: [{name: a}]")
        .with(&[(VALUES, values), (".windsor/.build-id", "42\n")]);
    let names = [
        "CONTEXT",
        "CONTEXT_ID",
        "DOMAIN",
        "REGISTRY_URL",
        "LOADBALANCER_IP_RANGE",
        "LOADBALANCER_IP_END",
        "LOCAL_VOLUME_PATH",
        "BUILD_ID",
        "KEPT",
    ];
    assert_eq!(
        variables(&folder, &names),
        [
            "local",
            "w1",
            "example.test",
            "registry.test",
            "10.0.0.1-10.0.0.9",
            "10.0.0.9",
            "/var/local",
            "42",
            "1.10"
        ]
    );
    let labels = json!({"windsorcli.dev/context": "local", "windsorcli.dev/context-id": "w1"});
    assert_eq!(folder.objects("")[0]["metadata"]["labels"], labels);
}

#[test]
fn a_nodes_values_reach_that_node_alone_and_a_systems_reach_its_tier() {
    let body = "
substitutions: {SHARED: common}
kustomize: [{name: a, substitutions: {OWN: file, SHARED: '${nothing}'}}]
flux: [{name: dns, resources: [{}]}]";
    let folder = Folder::project(body).with(&[
        (
            "kustomize/dns/resources/a.yaml",
            &(config_map("dns") + "data: {k: '${ZONE} ${OWN:-unset}'}"),
        ),
        (
            VALUES,
            "substitutions:\n  a: {OWN: values}\n  dns: {ZONE: test}\n  gone: {A: b}",
        ),
    ]);
    assert_eq!(
        variables(&folder, &["OWN", "SHARED", "ZONE"]),
        ["values", "common", "unset"]
    );
    assert_eq!(
        folder.spec("dns-resources").objects[0].text("/data/k"),
        "test unset"
    );
    folder.warns(&["contexts/local/values.yaml:4: gone is no one component"]);
}

#[test]
fn a_contexts_patches_of_both_kinds_apply_and_a_bad_one_fails() {
    let json = config_map("a") + "patches: [{op: add, path: /data/replicas, value: '3'}]";
    let folder = Folder::project("kustomize: [{name: a}, {name: b}]").with(&[
        (
            "contexts/local/patches/a/1.yaml",
            &(config_map("a") + "data: {level: debug}"),
        ),
        ("contexts/local/patches/a/2.yml", &json),
        ("contexts/local/patches/a/empty.yaml", "# Nothing yet."),
    ]);
    let objects = folder.objects("");
    assert_eq!(
        [&objects[0]["data"], &objects[1]["data"]],
        [&json!({"level": "debug", "replicas": "3"}), &Value::Null]
    );
    for (text, cause) in [
        ("data: {level: info}", "a patch must be a map with the kind"),
        ("kind: [", ""),
    ] {
        folder.write("contexts/local/patches/a/3.yaml", text);
        folder.refuses(
            "",
            &[&format!("contexts/local/patches/a/3.yaml:1: {cause}")],
        );
    }
}

#[test]
fn a_project_of_the_old_era_is_read_as_it_was_written() {
    let body = "
repository: {url: 'http://git.test/git/env', ref: {branch: main}, secretName: flux-system}
sources: [{name: core, url: git.example/core, ref: {branch: main}}]
kustomize:
  - {name: crds, path: b, source: core, interval: {duration: 1m0s}}
  - name: local
    path: ''
    dependsOn: [crds]
    postBuild: {substitute: {V: 1.10}, substituteFrom: [{kind: ConfigMap, name: blueprint}]}";
    let folder = Folder::project(body).with(&[
        (
            "windsor.yaml",
            "contexts: {local: {dns: {domain: test}, vm: {driver: colima}}}",
        ),
        ("contexts/_template/blueprint.jsonnet", "{}"),
        ("kustomize/kustomization.yaml", "resources: [a/a.yaml]"),
        (
            "kustomize/a/a.yaml",
            &(config_map("a") + "data: {k: '${DOMAIN} ${V}'}"),
        ),
        ("../core/kustomize/b/b.yaml", &config_map("of-core")),
    ]);
    folder.warns(&[]);
    assert_eq!(folder.names(""), ["of-core", "a"]);
    let spec = folder.spec("local");
    assert_eq!(
        (spec.objects[0].text("/data/k"), spec.variables.is_none()),
        ("test 1.10", true)
    );
}

#[test]
fn facets_that_need_the_former_sizes_get_them_but_never_for_a_required_value() {
    let facet = "kind: Facet\nkustomize: [{name: a, substitutions: {CPU: '${cluster.controlplanes.cpu * 2}'}}]";
    let folder = Folder::project("").with(&[("contexts/_template/facets/a.yaml", facet)]);
    assert_eq!(variables(&folder, &["CPU"]), ["16"]);
    folder.warns(&[".: the node counts and sizes that Windsor used to supply"]);
    folder.write(
        "contexts/_template/facets/b.yaml",
        "kind: Facet\nrequires: [{paths: [cluster.controlplanes.cpu]}]",
    );
    folder.refuses(
        "",
        &[
            "contexts/_template/facets/a.yaml:2: null",
            "contexts/_template/facets/b.yaml:2: needs the value",
        ],
    );
}

#[test]
fn a_string_may_hold_any_number_of_expressions() {
    let many = "${1}".repeat(50);
    let folder = Folder::project(&format!(
        "kustomize: [{{name: a, substitutions: {{A: 'x{many}'}}}}]"
    ));
    assert_eq!(variables(&folder, &["A"]), [format!("x{}", "1".repeat(50))]);
}
