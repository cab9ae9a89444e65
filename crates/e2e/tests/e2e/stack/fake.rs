//! What the other tests take for granted in the fake, and would not notice the lack of.

use windlass_fake_aws::Draft;

use crate::harness::*;

const NAME: (&str, &str) = ("StackName", "it");

fn with_stack(template: &str) -> Aws {
    let aws = Aws::new();
    aws.create(Draft {
        name: "it",
        template,
        ..Draft::default()
    });
    aws
}

fn relabel(aws: &Aws, label: &str, token: &str) -> Result<String, String> {
    let fields = [
        NAME,
        ("UsePreviousTemplate", "true"),
        ("Parameters.member.1.ParameterKey", "Label"),
        ("Parameters.member.1.ParameterValue", label),
        ("ClientRequestToken", token),
    ];
    let answer = aws.by_hand("UpdateStack", &fields);
    answer.map_err(|fault| fault.message)
}

#[test]
fn a_held_update_withholds_its_outputs_and_refuses_all_but_its_own_resend() {
    let aws = with_stack(QUEUE);
    assert!(
        relabel(&aws, "first", "a")
            .unwrap_err()
            .contains("No updates")
    );
    aws.hold("it");
    let first = relabel(&aws, "second", "b").unwrap();
    assert_eq!(aws.get("it").output("Label"), Some("first"));
    assert_eq!(relabel(&aws, "second", "b").unwrap(), first);
    assert!(
        relabel(&aws, "third", "c")
            .unwrap_err()
            .contains("can not be updated")
    );
    let refusal = aws.by_hand("DeleteStack", &[NAME]).unwrap_err();
    assert!(
        refusal
            .message
            .contains("while in status UPDATE_IN_PROGRESS")
    );

    aws.release("it");
    assert_eq!(aws.get("it").output("Label"), Some("second"));
}

#[test]
fn a_deleted_stack_answers_to_its_id_only_and_takes_no_update() {
    let aws = with_stack(QUEUE);
    let id = aws.get("it").id;
    aws.delete("it");
    let ask = |action, name| aws.by_hand(action, &[("StackName", name)]);
    assert!(
        ask("DescribeStacks", &id)
            .unwrap()
            .contains("DELETE_COMPLETE")
    );
    assert!(
        ask("DescribeStacks", "it")
            .unwrap_err()
            .message
            .contains("does not exist")
    );
    assert!(
        ask("UpdateStack", &id)
            .unwrap_err()
            .message
            .contains("can not be updated")
    );
}

#[test]
fn a_hidden_parameter_reads_back_masked() {
    let hidden = "Parameters:\n  Password: {Type: String, Default: hunter2, NoEcho: true}";
    let aws = with_stack(&QUEUE.replace("Parameters:", hidden));
    let described = aws.by_hand("DescribeStacks", &[NAME]).unwrap();
    assert!(described.contains("****") && !described.contains("hunter2"));
}

#[test]
fn a_template_is_read_from_its_url() {
    let aws = Aws::new();
    let url = aws.upload("queue.yaml", QUEUE);
    aws.by_hand("CreateStack", &[NAME, ("TemplateURL", &url)])
        .unwrap();
    assert_eq!(aws.get("it").inputs.template, QUEUE);
    assert!(
        aws.get("it")
            .output("QueueUrl")
            .unwrap()
            .contains(aws.account())
    );
}
