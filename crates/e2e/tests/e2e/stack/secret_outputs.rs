//! An output that goes to a Secret, or holds a secret parameter, is in no status and no ConfigMap.

use serde_json::{Value, json};

use super::{outputs::value, subject::*};
use crate::harness::{CUPPETT, Object, Operator, StackScene};

const PASSWORD: &str = "hunter2";
const TEMPLATE: &str = "\
Parameters:
  Label: {Type: String, NoEcho: true}
Resources:
  Queue: {Type: AWS::SQS::Queue}
Outputs:
  Label:
    Value: !Sub db://app:${Label}@host
  QueueUrl:
    Value: !Ref Queue
";

fn url(password: &str) -> String {
    format!("db://app:{password}@host")
}

fn login(scene: &StackScene, password: &str) -> Object {
    scene.ns.secret("login", "Label", password)
}

/// A Stack of the cuppett group, whose output `Label` holds the Secret `login`.
fn database<'a>(scene: &'a StackScene, spec: Value) -> Subject<'a> {
    scene.cluster.create(&login(scene, PASSWORD));
    let own =
        json!({"template": TEMPLATE, "parametersFrom": [{"kind": "Secret", "name": "login"}]});
    scene.subject("db").in_group(CUPPETT).with(own).with(spec)
}

fn to_secret(keys: Value) -> Value {
    json!({"outputsTo": {"kind": "Secret", "name": "out", "keys": keys}})
}

#[track_caller]
fn assert_only_secrets_got(operator: &Operator, text: &str) {
    let leaks = operator.run.sent(|it| it.body.to_string().contains(text));
    assert!(
        leaks.is_empty() && !operator.run.all_output().contains(text),
        "{leaks:?}"
    );
}

#[test]
fn they_reach_their_secret_and_the_stacks_that_read_them_and_nothing_else() {
    let scene = StackScene::new();
    let (cluster, operator) = (&scene.cluster, scene.operator(&[]));
    let db = database(&scene, to_secret(json!({"URL": "Label"}))).ready();
    let from =
        json!({"parametersFrom": [{"kind": "Stack", "name": "db", "keys": {"Label": "Label"}}]});
    let reader = scene.subject("reader").in_group(CUPPETT).with(from).ready();
    for password in [PASSWORD, "hunter3"] {
        cluster.patch(&login(&scene, ""), login(&scene, password).0);
        reader.until_secret_label(&url(password));
        assert_eq!(
            value(&cluster.get(&scene.ns.secret("out", "", "")), "URL"),
            url(password)
        );
    }
    for it in [&db, &reader] {
        let public = json!({"QueueUrl": it.stack().output("QueueUrl")});
        assert_eq!(it.live()["status"]["outputs"], public);
        assert_eq!(
            cluster.get(&scene.ns.config_map(&format!("{}-cm", it.name)))["data"],
            public
        );
    }
    assert_only_secrets_got(&operator, "hunter");
    reader.take_down();
    db.take_down();
    assert_eq!(cluster.list(scene.ns.all("v1", "Secret")).len(), 1);
}

#[test]
fn an_earlier_value_stays_secret_while_the_update_to_the_next_has_failed() {
    let scene = StackScene::new();
    let mut first = scene.operator(&[]);
    let db = database(&scene, json!({})).ready();
    first.run.terminate();
    scene.aws.spoil("db", "Queue", CAUSE);
    scene
        .cluster
        .patch(&login(&scene, ""), login(&scene, "another").0);
    let second = scene.operator(&[]);
    let live = db.until_stalled("UpdateFailed", &[]);
    assert!(live["status"]["outputs"]["QueueUrl"].is_string());
    assert_only_secrets_got(&second, PASSWORD);
}

#[test]
fn a_config_map_that_asks_for_one_by_name_is_refused() {
    let scene = StackScene::new();
    let operator = scene.operator(&[]);
    let target =
        json!({"outputsTo": {"kind": "ConfigMap", "name": "out", "keys": {"URL": "Label"}}});
    database(&scene, target)
        .created()
        .until_stalled("OutputSecret", &["Label", "a Secret"]);
    assert_only_secrets_got(&operator, PASSWORD);
}

#[test]
fn their_secret_is_restored_while_aws_is_busy_and_is_never_emptied() {
    let scene = StackScene::new();
    let (cluster, _operator) = (&scene.cluster, scene.operator(&[]));
    let it = scene.subject("it").with(to_secret(json!({}))).ready();
    assert!(it.live()["status"]["outputs"].is_null());
    let out = cluster.get(&scene.ns.secret("out", "", ""));
    scene.aws.hold("it");
    it.relabel("second");
    it.until_shown("UPDATE_IN_PROGRESS");
    assert_eq!(cluster.assert_comes_back(&out)["data"], out["data"]);

    cluster.delete(
        &scene
            .ns
            .secret(&format!("stack-outputs-{}", it.live().uid()), "", ""),
    );
    scene.aws.until_polled("it", 2);
    assert_eq!(cluster.get(&out)["data"], out["data"]);
    scene.aws.release("it");
    it.until_secret_label("second");
}

#[test]
fn those_that_an_earlier_version_left_in_the_status_and_the_config_map_are_removed() {
    let scene = StackScene::new();
    let (cluster, mut first) = (&scene.cluster, scene.operator(&[]));
    let db = database(&scene, json!({})).ready();
    first.run.terminate();
    let (map, leak) = (
        scene.ns.config_map("db-cm"),
        json!({"Label": url(PASSWORD)}),
    );
    cluster.set_status(&db.object, json!({"outputs": leak, "outputSecrets": null}));
    cluster.patch(&map, json!({"data": leak}));
    let _second = scene.operator(&[]);
    db.until_secret_label(&url(PASSWORD));
    assert!(cluster.get(&map)["data"]["Label"].is_null());
    db.assert_writes(&[CREATE]);
}
