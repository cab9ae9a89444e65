//! An apply destroys nothing that was not agreed to.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;
use windlass_terraform::*;

use crate::project::{Project, no_inputs, plain_input};

const STATE: &str = ".windsor/contexts/dev/.tfstate/a/terraform.tfstate";

fn resource(name: &str, body: &str) -> String {
    format!("resource \"terraform_data\" \"{name}\" {{\n{body}\n}}\n")
}

fn state(project: &Project) -> String {
    fs::read_to_string(project.path(STATE)).unwrap()
}

/// `a` is applied with the resource `old`, and its module is then `changed`.
async fn changed_to(changed: &str) -> (Project, [Component; 1]) {
    let (project, components) = (Project::new(), [Component::new("a")]);
    project.write("terraform/a/main.tf", &resource("old", "count = 2"));
    project.up(&components).await.unwrap();
    project.write("terraform/a/main.tf", changed);
    (project, components)
}

#[tokio::test]
async fn every_way_to_lose_a_resource_needs_consent() {
    let before_destroy =
        "count = 2\ntriggers_replace = 1\nlifecycle { create_before_destroy = true }";
    for (module, line) in [
        (
            resource("old", "count = 2\ntriggers_replace = 1"),
            "replace terraform_data.old[0]",
        ),
        (
            resource("old", before_destroy),
            "replace terraform_data.old[0]",
        ),
        (
            resource("old", "count = 1"),
            "delete  terraform_data.old[1]",
        ),
        (
            resource("new", "count = 2"),
            "delete  terraform_data.old[0]",
        ),
        (String::new(), "delete  terraform_data.old[0]"),
    ] {
        let (project, components) = changed_to(&module).await;
        let before = state(&project);
        let error = project.up(&components).await.unwrap_err();
        assert!(error.to_string().contains(line), "{error}");
        assert_eq!(state(&project), before);
        project.up_agreeing(&components).await.unwrap();
        assert_ne!(state(&project), before);
    }
}

#[tokio::test]
async fn creating_updating_moving_and_forgetting_need_none() {
    let moved = "moved {\nfrom = terraform_data.old\nto = terraform_data.new\n}";
    let forgotten = "removed {\nfrom = terraform_data.old\nlifecycle { destroy = false }\n}";
    for module in [
        resource("old", "count = 3\ninput = 1"),
        resource("new", "count = 2") + moved,
        forgotten.to_owned(),
    ] {
        let (project, components) = changed_to(&module).await;
        project.up(&components).await.unwrap();
    }
}

#[tokio::test]
async fn what_is_applied_is_the_plan_that_was_agreed_to() {
    let (project, components) = changed_to(&resource("old", "count = 1")).await;
    let module = project.path("terraform/a/main.tf");
    let callbacks = project.callbacks().with_consent(move |plan| {
        assert_eq!(
            plan.resources,
            [("delete".into(), "terraform_data.old[1]".into())]
        );
        fs::write(&module, "").unwrap();
        async { true }
    });
    let terraform = project.check(&components);
    terraform.apply(&no_inputs, &callbacks).await.unwrap();
    assert_eq!(project.with_state(&components).await.unwrap(), "a");
}

#[tokio::test]
async fn a_plan_is_not_applied_to_a_state_that_has_changed_since() {
    let (project, components) = changed_to("").await;
    let mut later: serde_json::Value = serde_json::from_str(&state(&project)).unwrap();
    later["serial"] = json!(99);
    let file = project.path(STATE);
    let callbacks = project.callbacks().with_consent(move |_| {
        fs::write(&file, later.to_string()).unwrap();
        async { true }
    });
    let error = project
        .check(&components)
        .apply(&no_inputs, &callbacks)
        .await
        .unwrap_err();
    assert!(error.to_string().contains("stale"), "{error}");
    assert_eq!(project.with_state(&components).await.unwrap(), "a");
}

#[tokio::test]
async fn an_ephemeral_variable_reaches_the_apply_from_a_file_and_from_an_input() {
    let project = Project::new();
    let variables = "variable \"a\" { ephemeral = true }\nvariable \"b\" { ephemeral = true }\n";
    let body = r#"provisioner "local-exec" { command = "echo ${var.a}${var.b} >\"$ROOT/log\"" }"#;
    project.write("terraform/a/main.tf", &(resource("it", body) + variables));
    project.write("contexts/dev/terraform/a.tfvars", "a = \"file\"");
    let inputs = |_: &Component, _: &Outputs| {
        let input = Input {
            sensitive: true,
            ..plain_input("input")
        };
        Ok([("b".to_owned(), input)].into())
    };
    let terraform = project.check(&[Component::new("a")]);
    terraform
        .apply(&inputs, &project.callbacks())
        .await
        .unwrap();
    assert_eq!(project.log(), "fileinput");
}

#[tokio::test]
async fn an_earlier_program_gets_no_variable_file_with_the_plan() {
    let mut project = Project::new();
    let script = format!(
        "#!/bin/sh\ncase \"$*\" in apply*-var-file*) echo \"Can't set variables when applying a saved plan\" >&2; exit 1; esac\nexec {}/tofu \"$@\"",
        crate::project::BIN.display()
    );
    project.write("bin/tofu", &script);
    fs::set_permissions(project.path("bin/tofu"), fs::Permissions::from_mode(0o700)).unwrap();
    let search = format!("{}:/usr/bin:/bin", project.path("bin").display());
    project.workspace.environment.insert("PATH".into(), search);
    project.up(&[project.plain("a", &[])]).await.unwrap();
    assert_eq!(project.log(), "+a");
}
