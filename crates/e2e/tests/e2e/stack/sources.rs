//! Templates and parameters from other objects, and from S3.

use serde_json::{Value, json};

use super::subject::*;
use crate::harness::{Object, QUEUE, StackScene};

/// A ConfigMap or a Secret.
fn store(scene: &StackScene, kind: &str, name: &str, data: Value) -> Object {
    let field = if kind == "Secret" {
        "stringData"
    } else {
        "data"
    };
    scene.ns.object("v1", kind, name).with(json!({field: data}))
}

fn defaulting_to(label: &str) -> String {
    template_with(&format!("{{Type: String, Default: {label}}}"))
}

fn reading_label_of(stack: &str) -> Value {
    json!({"parametersFrom": [{"kind": "Stack", "name": stack, "keys": {"Label": "Label"}}]})
}

/// With polls this rare, only a watch can bring a change about.
const SELDOM: [&str; 2] = ["--stack-poll-interval", "1h"];

#[test]
fn a_template_is_awaited_and_watched_and_its_loss_harms_nothing() {
    let scene = StackScene::new();
    let (cluster, _operator) = (&scene.cluster, scene.operator(&SELDOM));
    each(["ConfigMap", "Secret"], |kind| {
        let from = json!({"kind": kind, "name": "source", "key": "t.yaml"});
        let holding = |data| store(&scene, kind, "source", data);
        let it = scene
            .subject(kind)
            .with(json!({"template": null, "templateFrom": from}))
            .created();
        it.until_waiting("SourceNotReady", &[kind, "source"]);
        let source = cluster.create(&holding(json!({"other": ""})));
        it.until_waiting("SourceNotReady", &["t.yaml"]);
        for label in ["first", "second"] {
            cluster.patch(&source, holding(json!({"t.yaml": defaulting_to(label)})).0);
            it.until_label(label);
        }

        cluster.delete(&source);
        it.until_waiting("SourceNotReady", &[kind, "source"]);
        it.take_down();
        it.assert_writes(&[CREATE, UPDATE, DELETE]);
    });
}

#[test]
fn later_sources_of_parameters_win_and_the_spec_wins_over_all() {
    let scene = StackScene::new();
    let (cluster, _operator) = (&scene.cluster, scene.operator(&SELDOM));
    let early = store(&scene, "ConfigMap", "early", json!({"Label": "early"}));
    let late = |label| {
        store(
            &scene,
            "Secret",
            "late",
            json!({"label": label, "unasked": ""}),
        )
    };
    let it = scene.subject("it").with(json!({"parametersFrom": [
        {"kind": "ConfigMap", "name": "early"},
        {"kind": "Secret", "name": "late", "keys": {"Label": "label"}, "optional": true},
    ]}));
    let it = it.created();
    it.until_waiting("SourceNotReady", &["early"]);
    cluster.create(&early);
    it.until_label("early");
    cluster.create(&late("late"));
    it.until_secret_label("late");
    cluster.patch(&late(""), late("rotated").0);
    it.until_secret_label("rotated");
    it.relabel("inline");
    it.until_label("inline");
    it.assert_writes(&[CREATE, UPDATE, UPDATE, UPDATE]);
}

#[test]
fn a_stack_that_reads_another_is_created_after_it_and_deleted_before_it() {
    let scene = StackScene::new();
    let (aws, _operator) = (&scene.aws, scene.operator(&[]));
    let consumer = scene
        .subject("consumer")
        .with(reading_label_of("producer"))
        .created();
    aws.hold("producer");
    let producer = scene
        .subject("producer")
        .with(json!({"parameters": {"Label": "made"}}))
        .created();
    producer.until_shown("CREATE_IN_PROGRESS");
    consumer.until_waiting("SourceNotReady", &["producer"]);
    consumer.assert_rests_after(&[]);
    aws.release("producer");
    consumer.until_label("made");
    producer.relabel("changed");
    consumer.until_label("changed");

    producer.delete();
    producer.until_waiting("InUse", &["consumer"]);
    aws.hold("consumer");
    consumer.delete();
    consumer.until_shown("DELETE_IN_PROGRESS");
    producer.assert_rests_after(&[CREATE, UPDATE]);
    aws.release("consumer");
    consumer.take_down();
    producer.take_down();
}

#[test]
fn stacks_that_read_each_other_can_still_be_deleted() {
    let scene = StackScene::new();
    let _operator = scene.operator(&[]);
    let hen = scene.subject("hen").ready();
    let egg = scene.subject("egg").with(reading_label_of("hen")).ready();
    let own = scene.subject("own").ready();
    hen.edit(reading_label_of("egg"));
    own.edit(reading_label_of("own"));
    let subjects = [hen, egg, own];
    subjects.iter().for_each(Subject::delete);
    subjects.iter().for_each(Subject::take_down);
}

#[test]
fn a_source_in_another_namespace_is_not_read() {
    let scene = StackScene::new();
    let other = scene.new_namespace();
    scene.cluster.create(&other.manifest());
    scene
        .cluster
        .create(&other.secret("login", "Label", "theirs"));
    let _operator = scene.operator(&["--namespace", &format!("{},{}", scene.ns.0, other.0)]);
    let from = json!({"parametersFrom": [{"kind": "Secret", "name": "login"}]});
    let it = scene.subject("it").with(from).created();
    it.until_waiting("SourceNotReady", &["login"]);
    it.assert_rests_after(&[]);
}

#[test]
fn a_template_url_is_resent_at_its_own_interval() {
    let scene = StackScene::new();
    let mut operator = scene.operator(&[]);
    let url = scene.aws.upload("t.yaml", QUEUE);
    let it = scene
        .subject("it")
        .with(json!({"template": null, "templateUrl": url}))
        .ready();
    scene.aws.upload("t.yaml", &defaulting_to("second"));
    it.assert_rests_after(&[CREATE]);
    operator.run.terminate();

    let _operator = scene.operator(&["--template-url-interval", "1s"]);
    it.until(|live| live.text("/status/outputs/Label") == "second");
}
