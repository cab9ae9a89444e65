//! States that have resources and no component.

use std::fs;

use windlass_terraform::*;

use crate::{backends::with_s3, project::Project};

async fn orphans(project: &Project, components: &[Component], earlier: &[&str]) -> Vec<Orphan> {
    let earlier = Vec::from_iter(earlier.iter().map(|it| it.to_string()));
    let terraform = match components {
        [] => Terraform::without_components(project.workspace.clone()),
        _ => project.check(components),
    };
    terraform
        .orphans(&earlier, &project.callbacks())
        .await
        .unwrap()
}

#[track_caller]
fn assert_only<'a>(orphans: &'a [Orphan], id: &str) -> &'a Orphan {
    assert!(
        matches!(orphans, [it] if it.id == id && it.resources == Ok(vec!["terraform_data.it".into()])),
        "{orphans:?}"
    );
    &orphans[0]
}

fn named(component: &Component) -> Component {
    Component {
        name: Some("named".into()),
        ..component.clone()
    }
}

async fn with_bucket() -> Project {
    let mut project = with_s3().await;
    project
        .workspace
        .backend
        .settings
        .insert("bucket".into(), "states".into());
    project.workspace.backend_component = None;
    fs::create_dir(project.path("bucket")).unwrap();
    project
}

#[tokio::test]
async fn a_state_is_an_orphan_under_every_backend_until_it_is_empty_or_abandoned() {
    let mut none = Project::new();
    none.workspace.backend.kind = BackendKind::None;
    for project in [Project::new(), none, with_bucket().await] {
        let (old, other) = (project.plain("net/vpc", &[]), project.plain("net", &[]));
        let both = [other, old];
        project.up(&both).await.unwrap();
        assert!(orphans(&project, &both, &["net"]).await.is_empty());
        assert_only(&orphans(&project, &both[..1], &[]).await, "net/vpc");
        let renamed = [both[0].clone(), named(&both[1])];
        assert_only(&orphans(&project, &renamed, &["net/vpc"]).await, "net/vpc");

        project.down(&both[1..]).await.unwrap();
        assert!(orphans(&project, &renamed, &["net/vpc"]).await.is_empty());

        let found = orphans(&project, &[], &[]).await;
        let orphan = assert_only(&found, "net");
        fs::rename(&orphan.file, orphan.abandoned_file()).unwrap();
        assert!(orphans(&project, &renamed[1..], &["net"]).await.is_empty());
    }
}

#[tokio::test]
async fn another_prefix_leaves_an_orphan() {
    for mut project in [Project::new(), with_bucket().await] {
        let components = [project.plain("a", &[])];
        project.up(&components).await.unwrap();
        project.workspace.backend.prefix = "team/".into();
        assert_only(&orphans(&project, &components, &[]).await, "a");
    }
}

#[tokio::test]
async fn a_fresh_clone_finds_an_orphan_in_the_backend_by_its_earlier_id() {
    let project = with_bucket().await;
    let old = [project.plain("a", &[])];
    project.up(&old).await.unwrap();
    fs::remove_dir_all(project.path(".windsor")).unwrap();
    // Its provider is not downloaded for a read of the state.
    let state = project.path("bucket/a_terraform.tfstate");
    let text = fs::read_to_string(&state).unwrap();
    fs::write(
        state,
        text.replace("terraform.io/builtin/terraform", "registry.invalid/no/such"),
    )
    .unwrap();

    let renamed = [named(&old[0])];
    assert_only(
        &orphans(&project, &renamed, &["a", "never-applied", "../b"]).await,
        "a",
    );
    let found = orphans(&project, &renamed, &[]).await;
    let orphan = assert_only(&found, "a");
    fs::rename(&orphan.file, orphan.abandoned_file()).unwrap();
    assert!(orphans(&project, &renamed, &["a"]).await.is_empty());
}

#[tokio::test]
async fn a_state_that_cannot_be_read_counts_and_one_in_a_bucket_that_is_gone_does_not() {
    let project = with_bucket().await;
    project.up(&[project.plain("a", &[])]).await.unwrap();
    project.write("bucket/denied", "");
    project.write("contexts/dev/.tfstate/b/terraform.tfstate", "{");
    let found = orphans(&project, &[], &[]).await;
    assert!(
        matches!(&found[..], [b, a] if b.resources.is_err() && a.resources.is_err()),
        "{found:?}"
    );
    fs::remove_dir_all(project.path("bucket")).unwrap();
    assert!(matches!(&orphans(&project, &[], &[]).await[..], [it] if it.id == "b"));
}
