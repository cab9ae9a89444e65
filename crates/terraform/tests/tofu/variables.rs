//! What reaches a module, and what must reach nothing else.

use serde_json::{Value, json};
use windlass_external::process::Command;
use windlass_terraform::*;

use crate::project::{Project, plain_input};

/// A module whose output `all` gives back its variables, each a name and its attributes.
fn echo(variables: &[(&str, &str)]) -> String {
    let declare = |(name, body): &(_, _)| format!("variable \"{name}\" {{\n{body}\n}}\n");
    let member = |(name, _): &(_, _)| format!("{name} = var.{name}\n");
    let declared: String = variables.iter().map(declare).collect();
    let members: String = variables.iter().map(member).collect();
    format!("{declared}output \"all\" {{\nvalue = {{\n{members}}}\n}}")
}

fn deferred(value: Value) -> Input {
    Input {
        deferred: true,
        ..plain_input(value)
    }
}

#[tokio::test]
async fn values_arrive_through_a_shim_as_they_were_given() {
    let mut project = Project::new();
    project.workspace.context_id = "w123".into();
    let module = echo(&[
        ("text", ""),
        ("late", "type = string"),
        ("anything", "type = any"),
        (
            "list",
            "type = list(object({\na = string # why\nb = optional(number, 2)\n}))",
        ),
        ("unset", "default = <<-EOT\n  two\n  lines\n  EOT"),
        ("by_id", ""),
        ("by_path", ""),
        ("from_env", ""),
        ("context_id", ""),
        ("operation", ""),
    ]);
    project.write("fetched ${x}/modules/echo/main.tf", &module);
    let dir = "contexts/dev/terraform";
    project.write(&format!("{dir}/named.tfvars"), "by_id = 1\nby_path = 1");
    project.write(&format!("{dir}/echo.tfvars.json"), r#"{"by_path": 2}"#);
    project.write(
        "contexts/dev/.env",
        "TF_VAR_from_env=a\nTF_CLI_ARGS_apply=-destroy",
    );
    project.write(&format!("{dir}/.env"), "TF_VAR_from_env=b");
    let shim = ".windsor/contexts/dev/terraform/named";
    project.write(&format!("{shim}/terraform.tfvars"), "late = \"stale\"");
    project.write(&format!("{shim}/variables.tf"), "variable \"late\" {}");
    let named = Component {
        name: Some("named".into()),
        module: Module::Source {
            root: project.path("fetched ${x}"),
            path_prefix: "modules".into(),
        },
        reads: vec!["first".into()],
        parallelism: 1.try_into().ok(),
        ..Component::new("echo")
    };
    let odd = "-x \"${file(\"a\")}\" $${b} %{if} \\ \t é 🙂\nEOF\n";
    let inputs = |_: &Component, known: &Outputs| {
        let first = known.get("first").map(|it| it["id"].value.clone());
        let inputs = [
            ("text", plain_input(odd)),
            ("late", deferred(first.unwrap_or_default())),
            ("anything", deferred(json!(odd))),
            ("list", deferred(json!([{"a": odd}]))),
            ("unset", plain_input("")),
            ("by_id", plain_input(0)),
        ];
        Ok(inputs.map(|(name, it)| (name.to_owned(), it)).into())
    };
    let terraform = project.check(&[named, project.plain("first", &[])]);
    let outputs = terraform
        .apply(&inputs, &project.callbacks())
        .await
        .unwrap();
    let expected = json!({
        "text": odd, "late": outputs["first"]["id"].value, "anything": odd,
        "list": [{"a": odd, "b": 2}], "unset": "two\nlines\n", "by_id": 1, "by_path": 2,
        "from_env": "b", "context_id": "w123", "operation": "apply",
    });
    assert_eq!(outputs["named"]["all"].value, expected);
}

#[tokio::test]
async fn a_sensitive_input_is_in_no_file_event_or_error() {
    let project = Project::new();
    let module = r#"variable "key" {}
        resource "terraform_data" "it" {
          provisioner "local-exec" { command = "echo ${var.key} | tr a-z A-Z; false" }
        }"#;
    project.write("terraform/a/main.tf", module);
    let inputs = |_: &Component, _: &Outputs| {
        let key = Input {
            sensitive: true,
            ..plain_input("hunter2")
        };
        Ok([("key".to_owned(), key)].into())
    };
    let terraform = project.check(&[Component::new("a")]);
    let error = terraform
        .apply(&inputs, &project.callbacks())
        .await
        .unwrap_err();
    let said = format!("{error} {error:?} {:?}", project.events());
    assert!(
        said.contains("HUNTER2") && !said.contains("hunter2"),
        "{said}"
    );
    let mut grep = Command::new("grep");
    let found = grep.args(["-rl", "hunter2"]).arg(project.path("")).output();
    assert_eq!(found.await.unwrap().status.code(), Some(1));
}

#[tokio::test]
async fn inputs_that_fail_run_nothing() {
    let project = Project::new();
    let terraform = project.check(&[project.plain("a", &[])]);
    let inputs = |_: &Component, _: &Outputs| Err("no such value".into());
    let error = terraform
        .apply(&inputs, &project.callbacks())
        .await
        .unwrap_err();
    assert!(
        error.to_string().ends_with("inputs: no such value"),
        "{error}"
    );
    assert_eq!(project.events().len(), 1);
}

#[tokio::test]
async fn an_input_that_the_module_lacks_is_named() {
    let project = Project::new();
    let terraform = project.check(&[project.plain("a", &[])]);
    let inputs = |_: &Component, _: &Outputs| Ok([("sise".to_owned(), plain_input(2))].into());
    terraform
        .apply(&inputs, &project.callbacks())
        .await
        .unwrap();
    let warns =
        |it: &Event| matches!(it, Event::Warning { message, .. } if message.contains("sise"));
    assert!(project.events().iter().any(warns));
}
