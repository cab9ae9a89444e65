//! State that is kept elsewhere, and the components that make that place.

use std::fs;

use serde_json::json;
use windlass_external::process::Command;
use windlass_sandbox::{ControlPlane, Options};
use windlass_terraform::*;

use crate::{bucket, project::Project};

fn is_local(project: &Project, id: &str) -> bool {
    let file = format!(".windsor/contexts/dev/.tfstate/{id}/terraform.tfstate");
    project.path(&file).exists()
}

pub async fn with_s3() -> Project {
    let mut project = Project::new();
    let settings = json!({
        "region": "us-east-1", "access_key": "a-test's key", "secret_key": "a-test's secret",
        "endpoints": {"s3": bucket::serve(project.path("bucket")).await}, "use_path_style": true,
        "skip_credentials_validation": true, "skip_requesting_account_id": true,
        "skip_metadata_api_check": true, "skip_s3_checksum": true,
    });
    project.workspace.backend.kind = BackendKind::S3;
    project.workspace.backend.settings = serde_json::from_value(settings).unwrap();
    project.workspace.backend_component = Some("store".into());
    project
}

#[tokio::test]
async fn the_bucket_is_made_first_and_destroyed_last() {
    let project = with_s3().await;
    project.write("contexts/dev/settings", "bucket = \"states\"");
    let make = "mkdir bucket; cp contexts/dev/settings contexts/dev/backend.tfvars";
    let components = [
        project.module("store", &[], [make, "rm -r bucket"]),
        project.module("app", &[], ["true", "test -e unstuck"]),
    ];
    project.up(&components).await.unwrap();
    assert_eq!(project.log(), "+store +app");
    assert!(project.path("bucket/store_terraform.tfstate").exists());
    assert!(!is_local(&project, "store") && !is_local(&project, "app"));

    project.write("bucket/denied", "");
    let error = project.with_state(&components).await.unwrap_err();
    assert!(error.to_string().contains("StatusCode: 403"), "{error}");
    project.up(&components).await.unwrap_err();
    fs::remove_file(project.path("bucket/denied")).unwrap();
    fs::rename(project.path("bucket"), project.path("away")).unwrap();
    let error = project.up(&components).await.unwrap_err();
    assert!(error.to_string().contains("last in the s3"), "{error}");
    fs::rename(project.path("away"), project.path("bucket")).unwrap();

    project.events();
    project.down(&components).await.unwrap_err();
    assert_eq!(project.outcomes(), "app:Failed store:by-app");
    project.write("unstuck", "");
    project.down(&components).await.unwrap();
    assert_eq!(project.log(), "-app -store");
    assert_eq!(project.with_state(&components).await.unwrap(), "");
}

#[tokio::test]
async fn local_state_moves_into_a_bucket_and_is_not_forgotten_there() {
    let mut project = with_s3().await;
    project
        .workspace
        .backend
        .settings
        .insert("bucket".into(), "states".into());
    project.workspace.backend_component = None;
    fs::create_dir(project.path("bucket")).unwrap();
    let components = [project.plain("app", &[])];
    project.workspace.backend.kind = BackendKind::Local;
    let outputs = project.up(&components).await.unwrap();

    project.workspace.backend.kind = BackendKind::S3;
    assert_eq!(project.up(&components).await.unwrap(), outputs);
    assert!(!is_local(&project, "app"));

    project.workspace.backend.kind = BackendKind::Local;
    project.up(&components).await.unwrap_err();
    assert_eq!(project.log(), "+app");
}

#[tokio::test]
async fn state_leaves_the_cluster_before_anything_is_destroyed() {
    let cluster = ControlPlane::start(Options::default()).await.unwrap();
    let mut project = Project::new();
    project.workspace.backend.kind = BackendKind::Kubernetes;
    project.workspace.backend_component = Some("cluster".into());
    project.write(
        "contexts/dev/.kube/later",
        &fs::read_to_string(cluster.kubeconfig_path()).unwrap(),
    );
    let make = "cp contexts/dev/.kube/later contexts/dev/.kube/config";
    let components = [
        project.module("cluster", &[], [make, "test -e unstuck"]),
        // Taking this away cuts the cluster off.
        project.module(
            "cni",
            &["cluster"],
            ["true", "echo { > contexts/dev/.kube/config"],
        ),
    ];
    project.up(&components).await.unwrap();
    assert!(!is_local(&project, "cluster") && !is_local(&project, "cni"));

    project.down(&components).await.unwrap_err();
    assert_eq!(project.with_state(&components).await.unwrap(), "cluster");
    // The cluster's copies are stale now, and must not count once it answers again.
    let kubeconfig = project.path("contexts/dev/.kube/config");
    fs::copy(cluster.kubeconfig_path(), kubeconfig).unwrap();
    project.write("unstuck", "");
    project.down(&components).await.unwrap();
    assert_eq!(project.log(), "+cluster +cni -cni -cluster");
}

/// Adds a `terraform` that is OpenTofu, but refuses the suffixes that Terraform 1.10 refuses.
async fn add_strict_terraform(project: &mut Project) {
    let script = r#"#!/bin/sh
if printf %s "$TF_CLI_ARGS_init" | grep -Eq "secret_suffix=[^']*-[0-9]+'"; then
  echo "Error: secret_suffix must not end with '-<number>'" >&2
  exit 1
fi
exec tofu "$@"
"#;
    project.write("bin/script", script);
    // Another test's child may still hold what we wrote open, which would keep it from running.
    let mut install = Command::new("install");
    install.args([project.path("bin/script"), project.path("bin/terraform")]);
    assert!(install.output().await.unwrap().status.success());
    let bin = format!("{}:", project.path("bin").display());
    let search = project.workspace.environment.get_mut("PATH").unwrap();
    search.insert_str(0, &bin);
}

#[tokio::test]
async fn an_id_that_ends_in_a_number_suits_both_programs_and_keeps_its_existing_state() {
    let cluster = ControlPlane::start(Options::default()).await.unwrap();
    let mut project = Project::new();
    add_strict_terraform(&mut project).await;
    project.workspace.backend.kind = BackendKind::Kubernetes;
    let kubeconfig = fs::read_to_string(cluster.kubeconfig_path()).unwrap();
    project.write("contexts/dev/.kube/config", &kubeconfig);
    let forget = |project: &Project| fs::remove_dir_all(project.path(".windsor")).unwrap();

    let new = [project.plain("nodes-2", &[])];
    project.up(&new).await.unwrap();
    forget(&project);
    project.workspace.driver = Some("terraform".into());
    assert_eq!(project.with_state(&new).await.unwrap(), "nodes-2");
    project.workspace.driver = Some("opentofu".into());

    // This is the suffix that Windsor gives the state.
    let old = [project.plain("pool-3", &[])];
    let settings = &mut project.workspace.backend.settings;
    settings.insert("secret_suffix".into(), "pool-3".into());
    project.up(&old).await.unwrap();
    project.workspace.backend.settings.clear();
    forget(&project);
    assert_eq!(project.with_state(&old).await.unwrap(), "pool-3");
    let (checked, callbacks) = (project.check(&old), project.callbacks());
    assert!(checked.orphans(&[], &callbacks).await.unwrap().is_empty());

    // A fresh clone has no record of that suffix, and these callbacks cannot ask the cluster.
    forget(&project);
    project.workspace.driver = Some("terraform".into());
    let error = project.up(&old).await.unwrap_err().to_string();
    assert!(error.contains("secret_suffix pool.3"), "{error}");
    assert_eq!(project.log(), "+nodes-2 +pool-3");

    forget(&project);
    project.workspace.driver = Some("opentofu".into());
    let (checked, earlier) = (project.check(&new), ["pool-3".to_owned()]);
    let orphans = checked.orphans(&earlier, &callbacks).await.unwrap();
    assert_eq!(
        orphans[0].resources,
        Ok(vec!["terraform_data.it".to_owned()])
    );
}

#[tokio::test]
async fn with_the_backend_none_the_module_chooses_its_backend() {
    let mut project = Project::new();
    project.workspace.backend.kind = BackendKind::None;
    let components = [project.plain("a", &[])];
    project.up(&components).await.unwrap();
    assert!(project.path("terraform/a/terraform.tfstate").exists());
    project.down(&components).await.unwrap();
    assert_eq!(project.log(), "+a -a");
}

#[tokio::test]
async fn encrypted_state_is_read_through_the_program() {
    let project = Project::new();
    let components = [project.plain("a", &[])];
    let encryption = r#"terraform {
      encryption {
        key_provider "pbkdf2" "it" {
          passphrase = "a passphrase for a test"
          iterations = 200000
        }
        method "aes_gcm" "it" { keys = key_provider.pbkdf2.it }
        state { method = method.aes_gcm.it }
      }
    }"#;
    project.write("terraform/a/encryption.tf", encryption);
    let outputs = project.up(&components).await.unwrap();
    assert!(outputs["a"]["id"].value.is_string());
}
