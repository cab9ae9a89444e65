//! The originals' flags and environment, `Config`, and the Secret with credentials.

use std::process::Command;

use serde_json::{Value, json};
use windlass_fake_aws::{ACCESS_KEY, Fault, Verdict};

use super::subject::*;
use crate::harness::{CustomKind, Installation, Object, QUEUE, StackScene, cluster_scoped};

fn config(scene: &StackScene, name: &str, spec: Value) -> Object {
    let config = scene
        .ns
        .object("services.k8s.aws.cuppett.dev/v1alpha1", "Config", name);
    config.with(json!({"spec": spec}))
}

/// Has the operator look for `Config` and its credentials in the scene's namespace.
fn at_home<'a>(scene: &StackScene, command: &'a mut Command) -> &'a mut Command {
    command.env("POD_NAMESPACE", &scene.ns.0)
}

#[track_caller]
fn assert_made_in(it: Subject, region: &str) {
    let id = it.ready().stack().id;
    assert_eq!(id.split(':').nth(3), Some(region));
}

#[test]
fn tags_are_merged_by_precedence_and_a_changed_config_reaches_every_stack() {
    let scene = StackScene::new();
    let default = config(
        &scene,
        "default",
        json!({"tags": {"config": "1", "spec": "config"}}),
    );
    scene.cluster.create(&default);
    scene
        .cluster
        .create(&config(&scene, "other", json!({"tags": {"ignored": "1"}})));
    let flags = [
        "--tag",
        "a=1,b=2",
        "--tag",
        "spec=flag",
        "--stack-poll-interval",
        "1h",
    ];
    let _operator = scene.operator_with(|it| at_home(&scene, it).args(flags));
    let tags = json!({"tags": {"spec": "spec", OWNED_BY: "me", CONTROLLED_BY: "me"}});
    let subjects = ["one", "two"].map(|name| scene.subject(name).with(tags.clone()).created());
    for it in &subjects {
        let expected = json!({
            "a": "1", "b": "2", "config": "1", "spec": "spec",
            CONTROLLED_BY: LINKI_TAG, OWNED_BY: it.until_ready().uid(),
        });
        assert_eq!(json!(it.stack().inputs.tags), expected);
    }

    scene
        .cluster
        .patch(&default, json!({"spec": {"tags": {"config": "2"}}}));
    for it in &subjects {
        let retagged = |stack: &windlass_fake_aws::Stack| stack.inputs.tags["config"] == "2";
        scene
            .aws
            .until("the new tag", |aws| aws.stack(&it.name).filter(retagged));
        it.assert_writes(&[CREATE, UPDATE]);
    }
}

#[test]
fn the_originals_flags_are_taken_and_capabilities_add_up() {
    let scene = StackScene::new();
    let _operator = scene.operator(&[
        "--capability=CAPABILITY_IAM",
        "--zap-log-level=debug",
        "--zap-devel",
        "--no-webhook",
        "--enable-http2",
        "--metrics-secure=false",
    ]);
    let both = json!({"capabilities": ["CAPABILITY_AUTO_EXPAND", "CAPABILITY_IAM"]});
    scene.subject("it").with(both).ready();
    let mut sent = scene.aws.sent("it", CREATE)[0]
        .list("Capabilities")
        .unwrap();
    sent.sort();
    assert_eq!(sent, ["CAPABILITY_AUTO_EXPAND", "CAPABILITY_IAM"]);

    let role = "  Role: {Type: AWS::IAM::Role, Properties: {AssumeRolePolicyDocument: {}}}";
    let template = QUEUE.replace("Outputs:", &format!("{role}\nOutputs:"));
    scene
        .subject("role")
        .with(json!({"template": template}))
        .ready();
}

#[test]
fn the_namespace_flag_wins_over_the_variable() {
    let scene = StackScene::new();
    let other = scene.new_namespace();
    scene.cluster.create(&other.manifest());
    let ignored = scene.cluster.create(&other.stack("ignored"));
    let _operator = scene.operator_with(|it| {
        it.env("WATCH_NAMESPACE", &other.0)
            .args(["--namespace", &scene.ns.0])
    });
    scene.let_time_pass();
    assert_eq!(scene.cluster.get(&ignored), ignored);
    assert!(scene.aws.calls_about("ignored").is_empty());
}

#[test]
fn the_region_is_the_specs_the_flags_the_environments_or_the_configs() {
    let scene = StackScene::new();
    let default = config(&scene, "default", json!({"region": "eu-west-3"}));
    let operator = scene.operator_with(|it| at_home(&scene, it).env_remove("AWS_REGION"));
    let waiting = scene.subject("waiting").created();
    waiting.until_waiting("NoRegion", &[]);
    scene.cluster.create(&default);
    assert!(
        waiting
            .until_ready()
            .text("/status/stackID")
            .contains(":eu-west-3:")
    );
    drop(operator);

    let operator = scene.operator_with(|it| at_home(&scene, it).env("AWS_REGION", "eu-west-2"));
    assert_made_in(scene.subject("environment"), "eu-west-2");
    drop(operator);

    let _operator = scene.operator_with(|it| at_home(&scene, it).arg("--region=eu-west-1"));
    assert_made_in(scene.subject("flag"), "eu-west-1");
    assert_made_in(
        scene.subject("spec").with(json!({"region": "us-west-2"})),
        "us-west-2",
    );
    scene.subject("spec").take_down();
}

#[test]
fn with_no_other_region_openshifts_is_used() {
    let scene = StackScene::on(Installation::of("stack").into());
    let group = "config.openshift.io";
    let crd = CustomKind { group: group.into() }.crd().with(json!({
        "metadata": {"name": format!("infrastructures.{group}")},
        "spec": {"scope": "Cluster", "names": {"kind": "Infrastructure", "plural": "infrastructures"}},
    }));
    scene.cluster.create(&crd);
    scene.cluster.until(&crd, |crd| crd.is("Established"));
    let infrastructure = cluster_scoped(&format!("{group}/v1"), "Infrastructure", "cluster");
    let status = json!({"status": {"platformStatus": {"aws": {"region": "ca-central-1"}}}});
    scene.cluster.create(&infrastructure.with(status));

    // It also serves every namespace, which only a cluster of its own allows.
    let _operator =
        scene.operator_with(|it| it.env_remove("AWS_REGION").env("WATCH_NAMESPACE", ""));
    assert_made_in(scene.subject("it"), "ca-central-1");
}

#[test]
fn an_assumed_role_signs_every_call_to_cloudformation() {
    let scene = StackScene::new();
    let account = scene.aws.account().chars().rev().collect::<String>();
    let _operator = scene.operator(&[
        "--assume-role",
        &format!("arn:aws:iam::{account}:role/deployer"),
    ]);
    let it = scene.subject("it").ready();
    assert_eq!(it.stack().id.split(':').nth(4), Some(account.as_str()));
    it.take_down();
    assert!(
        scene
            .aws
            .calls_about("it")
            .iter()
            .all(|call| call.access_key != ACCESS_KEY)
    );
    assert_eq!(scene.aws.sent("", "AssumeRole").len(), 1);
}

#[test]
fn credentials_come_from_the_secret_when_the_sdk_has_none_and_follow_its_rotation() {
    let scene = StackScene::new();
    let (cluster, aws) = (&scene.cluster, &scene.aws);
    let secret = |key| {
        let secret = scene
            .ns
            .secret("aws-cloud-credentials", "aws_access_key_id", key);
        secret.with(json!({"stringData": {"aws_secret_access_key": "made-up"}}))
    };
    let signer = |action| aws.sent("it", action).pop().unwrap().access_key;
    let operator = scene.operator_with(|it| at_home(&scene, it).env_remove("AWS_ACCESS_KEY_ID"));
    let it = scene.subject("it").created();
    it.until_waiting("AwsUnavailable", &["credentials"]);
    cluster.create(&secret("old"));
    it.until_ready();
    assert_eq!(signer(CREATE), "old");

    aws.revoke_key("old");
    cluster.patch(&secret("new"), secret("new").0);
    it.relabel("second");
    it.until_label("second");
    assert_eq!(signer(UPDATE), "new");
    drop(operator);

    let _operator = scene.operator_with(|it| at_home(&scene, it));
    it.take_down();
    assert_eq!(signer(DELETE), ACCESS_KEY);
}

#[test]
fn credentials_come_from_the_secret_when_a_provider_of_the_sdk_answers_with_an_error() {
    let scene = StackScene::new();
    let (ns, aws) = (&scene.ns, &scene.aws);
    // The fake also plays the provider, whose requests are the only unsigned ones.
    aws.intercept(|call| match call.access_key.is_empty() {
        true => Verdict::Refuse(Fault::new(403, "Forbidden", "This is another cloud")),
        false => Verdict::Forward,
    });
    let secret = ns.secret("aws-cloud-credentials", "aws_access_key_id", "stored");
    let secret = secret.with(json!({"stringData": {"aws_secret_access_key": "made-up"}}));
    scene.cluster.create(&secret);
    let provider = format!("{}/credentials", aws.endpoint());
    let _operator = scene.operator_with(|it| {
        at_home(&scene, it)
            .env_remove("AWS_ACCESS_KEY_ID")
            .env("AWS_CONTAINER_CREDENTIALS_FULL_URI", &provider)
    });
    scene.subject("it").ready();
    assert_eq!(aws.sent("it", CREATE)[0].access_key, "stored");
    assert!(aws.calls().iter().any(|call| call.access_key.is_empty()));
}

#[test]
fn a_dry_run_writes_nothing_to_aws_adds_no_finalizer_and_leaks_no_stack() {
    let scene = StackScene::new();
    let operator = scene.operator(&[]);
    let [edited, deleted] = ["edited", "deleted"].map(|it| scene.subject(it).ready());
    drop(operator);

    let operator = scene.operator(&["--dry-run"]);
    let [new, passing] = ["new", "passing"].map(|it| scene.subject(it).created());
    edited.relabel("second");
    deleted.delete();
    for it in [&new, &passing, &edited, &deleted] {
        it.until_stalled("DryRun", &[]);
    }
    assert!(new.live().list("/metadata/finalizers").is_empty());
    passing.take_down();
    scene.aws.until_polled("edited", 2);
    assert_eq!(
        scene.aws.calls().iter().filter(|it| it.is_write()).count(),
        2
    );
    drop(operator);

    let _operator = scene.operator(&[]);
    new.until_ready();
    edited.until_label("second");
    deleted.take_down();
}
