//! Values that are known only after Terraform has run.

use std::sync::Arc;

use serde_json::{Value, json};
use windlass_blueprint::{Loaded, PLACEHOLDER};
use windlass_terraform::{Component, Output, Outputs};
use windlass_windsor::Project;

use super::folder::{Folder, config_map};

const FACET: &str = "
kind: Facet
config: [{name: net, value: {id: \"${terraform_output('net', 'id') ?? 'none'}\"}}]
terraform:
  - {name: net, path: net}
  - {name: db, path: db, inputs: {network: '${net.id}', size: 2, password: '${password}', blank: ''}}
kustomize:
  - {name: a, substitutions: {NET: '${upper(net.id)}', NAME: \"${terraform_output('db', 'name')}\"}}
messages:
  - text: \"Log in to ${net.id} with ${password} or ${terraform_output('db', 'key')}\"
  - {when: net.id == 'other', text: Never}";

fn project() -> Folder {
    let mut folder = Folder::project("").with(&[
        ("contexts/_template/facets/a.yaml", FACET),
        (
            "contexts/_template/schema.yaml",
            "properties: {password: {sensitive: true}}",
        ),
        ("contexts/local/values.yaml", "password: hunter2"),
        (
            "kustomize/a/a.yaml",
            &(config_map("'${NAME}'") + "data: {k: '${NET}'}"),
        ),
    ]);
    folder.options.reads_vaults = true;
    folder
}

fn outputs(all: &[(&str, &str, &str, bool)]) -> Outputs {
    let mut outputs = Outputs::new();
    for (component, name, value, sensitive) in all {
        let output = Output {
            value: (*value).into(),
            sensitive: *sensitive,
        };
        outputs
            .entry(component.to_string())
            .or_default()
            .insert(name.to_string(), output);
    }
    outputs
}

fn opened(folder: &Folder) -> Arc<Project> {
    folder.load("").unwrap().project().unwrap().clone()
}

fn object(loaded: &Loaded) -> Value {
    loaded
        .resolve("default", &|_| None)
        .unwrap()
        .components
        .remove(0)
        .spec
        .objects
        .remove(0)
        .0
}

#[test]
fn before_terraform_they_are_marked_and_nothing_sensitive_is_shown() {
    let loaded = project().load("").unwrap();
    assert!(loaded.is_provisional() && loaded.messages().is_empty());
    assert_eq!(
        [
            &object(&loaded)["data"]["k"],
            &object(&loaded)["metadata"]["name"]
        ],
        [PLACEHOLDER, PLACEHOLDER]
    );
    let inputs = json!({"network": PLACEHOLDER, "size": 2, "password": "<hidden>"});
    assert_eq!(loaded.composed()["terraform"][1]["inputs"], inputs);
}

#[test]
fn afterwards_they_reach_variables_and_messages_as_text() {
    let known = outputs(&[
        ("net", "id", "n-${x}", false),
        ("db", "name", "orders", false),
        ("db", "key", "k3y", true),
    ]);
    let loaded = opened(&project()).load_with(&known, true).unwrap();
    assert!(!loaded.is_provisional());
    assert_eq!(
        [
            &object(&loaded)["data"]["k"],
            &object(&loaded)["metadata"]["name"]
        ],
        ["N-${X}", "orders"]
    );
    assert_eq!(
        loaded.messages(),
        ["Log in to n-${x} with <hidden> or <hidden>"]
    );
}

#[test]
fn what_a_component_has_yet_to_give_stays_marked() {
    let known = outputs(&[("net", "id", "n", false)]);
    assert!(
        opened(&project())
            .load_with(&known, false)
            .unwrap()
            .is_provisional()
    );
}

#[test]
fn a_sensitive_output_does_not_reach_a_variable() {
    let known = outputs(&[("db", "name", "s3cret", true)]);
    let refusal = opened(&project())
        .load_with(&known, true)
        .unwrap_err()
        .to_string();
    assert!(refusal.contains("NAME would hold a sensitive value") && !refusal.contains("s3cret"));
}

#[test]
fn inputs_know_whether_they_were_deferred_or_are_sensitive() {
    let project = opened(&project());
    for (known, network) in [
        (outputs(&[("net", "id", "n-1", false)]), "n-1"),
        (Outputs::new(), "none"),
    ] {
        let inputs = project.inputs(&Component::new("db"), &known).unwrap();
        let of = |name: &str| {
            (
                inputs[name].value.clone(),
                inputs[name].deferred,
                inputs[name].sensitive,
            )
        };
        assert_eq!(
            [of("network"), of("size"), of("password")],
            [
                (network.into(), true, false),
                (2.into(), false, false),
                ("hunter2".into(), false, true)
            ]
        );
    }
}

#[test]
fn a_flag_is_read_in_any_spelling_or_refused() {
    let with = |flag: &str| Folder::project(&format!("terraform: [{{path: a, destroy: {flag}}}]"));
    for flag in ["no", "off", "'False'", "false"] {
        assert_eq!(
            with(flag).load("").unwrap().composed()["terraform"][0]["destroy"],
            false
        );
    }
    for flag in ["flase", "0", "[a]"] {
        let mistakes = with(flag).load("").unwrap_err().to_string();
        assert!(
            mistakes.contains("destroy must be true or false"),
            "{mistakes}"
        );
    }
}

#[test]
fn an_output_of_no_component_is_a_warning() {
    let folder = Folder::project(
        r#"terraform: [{path: a, inputs: {x: "${terraform_output('typo', 'x')}"}}]"#,
    );
    assert!(
        folder.load("").unwrap().warnings()[0]
            .message
            .contains("typo")
    );
    assert!(project().load("").unwrap().warnings().is_empty());
}

#[test]
fn terraform_can_be_turned_off_as_a_whole_or_in_part() {
    assert_eq!(opened(&project()).terraform_ids(), ["net", "db"]);
    assert!(
        opened(&project().set("terraform.enabled", "false"))
            .terraform_ids()
            .is_empty()
    );
    let folder = Folder::project("terraform: [{path: a}, {path: b, enabled: '${dev ?? false}'}]");
    assert_eq!(opened(&folder).terraform_ids(), ["a"]);
}
