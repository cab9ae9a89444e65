//! Bad input stalls its Stack with AWS's words, is not sent again, and gives away no value.

use serde_json::{Value, json};
use windlass_fake_aws::{Fault, Verdict};

use super::subject::*;
use crate::harness::{Gate, QUEUE, StackScene};

fn bad_specs() -> Vec<(&'static str, Value, &'static str)> {
    let template = |text: String| json!({"template": text});
    let role = "  Role: {Type: AWS::IAM::Role}\nOutputs:";
    let url = "https://s3.amazonaws.com/no-such-bucket/template.yaml";
    vec![
        ("yaml", template("[".into()), "not well-formed"),
        (
            "type",
            template(QUEUE.replace("SQS::Queue", "SQS::Queu")),
            "AWS::SQS::Queu",
        ),
        (
            "iam",
            template(QUEUE.replace("Outputs:", role)),
            "CAPABILITY_IAM",
        ),
        (
            "required",
            template(template_with("{Type: String}")),
            "must have values",
        ),
        (
            "unknown",
            json!({"parameters": {"Lable": "second"}}),
            "[Lable] do not exist",
        ),
        (
            "url",
            json!({"template": null, "templateUrl": url}),
            "S3 error",
        ),
    ]
}

#[test]
fn what_aws_refuses_is_not_sent_again_until_it_changes() {
    let scene = StackScene::new();
    let _operator = scene.operator(&[]);
    let good = json!({"template": QUEUE, "templateUrl": null, "parameters": null});
    each(bad_specs(), |(name, bad, words)| {
        let it = scene.subject(name).with(bad.clone()).created();
        it.until_stalled("Rejected", &[words]);
        it.assert_rests_after(&[CREATE]);
        it.edit(good.clone());
        it.until_ready();

        it.edit(bad);
        it.until_stalled("Rejected", &[words]);
        it.assert_rests_after(&[CREATE, CREATE, UPDATE]);
        it.edit(good.clone());
        it.until_ready();
        assert_eq!(scene.aws.statuses(name), ["CREATE_COMPLETE"]);
    });
}

#[test]
fn a_refused_create_stalls_and_can_be_deleted_whatever_aws_says_then_and_afterwards() {
    const UNDEFINED: &str = "Template error: Fn::GetAtt references undefined resource Cdn";
    const UNREADABLE: &str = "The outputs cannot be evaluated";
    const MISLEADING: &str = "Stack with id Cdn does not exist";
    let scene = StackScene::new();
    // moto keeps the stack of some creates that it refuses, and then refuses to describe it.
    let half_made = Gate::default();
    scene.aws.intercept(move |call| {
        let message = match (call.stack.as_str(), call.action.as_str()) {
            ("half-made", CREATE) => {
                half_made.open();
                UNDEFINED
            }
            ("half-made", DESCRIBE) if !half_made.is_shut() => UNREADABLE,
            ("misleading", CREATE) => MISLEADING,
            _ => return Verdict::Forward,
        };
        Verdict::Refuse(Fault::validation(message))
    });
    let _operator = scene.operator(&[]);
    let subjects = ["half-made", "misleading"].map(|it| scene.subject(it).created());
    subjects[0].until_stalled("Rejected", &[UNDEFINED]);
    subjects[1].until_stalled("Rejected", &[MISLEADING]);

    subjects[0].relabel("second");
    subjects[0].until_stalled("Rejected", &[UNREADABLE]);
    for it in &subjects {
        it.take_down();
        it.assert_writes(&[CREATE]);
    }
}

#[test]
fn too_long_a_template_and_too_many_tags_stall_with_a_short_message() {
    let scene = StackScene::new();
    let _operator = scene.operator(&[]);
    let tags = Value::from_iter((0..49).map(|index| (format!("tag{index}"), "value")));
    let long = format!("{QUEUE}# {}", "x".repeat(60_000));
    let cases = [
        ("tags", json!({"tags": tags}), "tags"),
        ("long", json!({"template": long}), "51200"),
    ];
    each(cases, |(name, spec, limit)| {
        let it = scene.subject(name).with(spec).created();
        let stalled = it.until(|live| live.is("Stalled")).condition("Stalled");
        stalled.assert_says(&[limit]);
        assert!(stalled.text("/message").len() < 4096);
        scene.let_time_pass();
        assert!(scene.aws.writes(name).len() <= 1);
        it.take_down();
    });
}

#[test]
fn a_name_that_aws_would_refuse_stalls_and_stack_name_mends_it() {
    let scene = StackScene::new();
    let _operator = scene.operator(&[]);
    each(
        [("my.queue", "dotted"), ("1st", "numbered")],
        |(name, valid)| {
            let it = scene.subject(name).created();
            it.until_stalled("InvalidName", &[name, "stackName"]);
            it.assert_writes(&[]);
            it.edit(json!({"stackName": valid}));
            it.until_ready();
            assert_eq!(scene.aws.statuses(valid), ["CREATE_COMPLETE"]);
        },
    );
}

#[test]
fn no_log_event_or_status_has_a_parameters_value() {
    const VALUE: &str = "correct-horse-battery";
    let scene = StackScene::new();
    let (cluster, aws) = (&scene.cluster, &scene.aws);
    let operator = scene.operator_with(|it| it.env("WINDLASS_LOG", "trace"));
    cluster.create(&scene.ns.secret("login", "Password", VALUE));
    let declaring = |password: &str| {
        let parameters = format!("Parameters:\n  Password: {password}");
        json!({"template": QUEUE.replace("Parameters:", &parameters)})
    };
    let cases = [
        ("inline", json!({"parameters": {"Password": VALUE}})),
        (
            "secret",
            json!({"parametersFrom": [{"kind": "Secret", "name": "login"}]}),
        ),
    ];
    each(cases, |(name, spec)| {
        let it = scene
            .subject(name)
            .with(spec)
            .with(declaring("{Type: Number}"))
            .created();
        it.until_stalled("Rejected", &["Password", "must be a number"]);
        it.until_event("Rejected");
        it.edit(declaring("{Type: String}"));
        it.until_ready();
        aws.spoil(name, "Topic", &format!("The password {VALUE} is too weak"));
        it.relabel("second");
        it.until_stalled("UpdateFailed", &["too weak"]);
        it.until_event("UpdateFailed");
        assert_eq!(it.stack().inputs.parameters["Password"], VALUE);
    });

    // AWS goes on quoting a value that is no longer among the inputs.
    aws.spoil(
        "failed",
        "Topic",
        &format!("The password {VALUE} is too weak"),
    );
    let spec = json!({"onFailure": "DO_NOTHING", "parameters": {"Password": VALUE}});
    let it = scene
        .subject("failed")
        .with(spec)
        .with(declaring("{Type: String}"))
        .created();
    it.until_stalled("CreateFailed", &["too weak"]);
    it.edit(json!({"parameters": {"Password": "another-one"}}));
    it.until_stalled("CreateFailed", &["too weak"]);
    aws.until_polled("failed", 2);

    let requests = operator.run.requests().into_iter();
    let told = requests.filter(|it| it.path.ends_with("/status") || it.path.contains("/events"));
    let told = Vec::from_iter(told.map(|it| it.body.to_string()));
    assert!(told.iter().any(|text| text.contains("too weak")));
    let events = json!(cluster.list(scene.ns.all("v1", "Event"))).to_string();
    for text in [told.concat(), events, operator.run.all_output()] {
        assert_eq!(text.lines().find(|line| line.contains(VALUE)), None);
    }
}
