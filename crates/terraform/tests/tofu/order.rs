//! Order, failures and stops.

use std::time::Duration;

use windlass_terraform::*;

use crate::project::{Project, await_file, no_inputs};

#[tokio::test]
async fn independent_components_run_at_once_and_all_go_in_reverse() {
    let project = Project::new();
    let meets = |own, other| format!("touch {own}; {}", await_file(other));
    let components = [
        project.plain("top", &["a", "b"]),
        project.module("a", &[], [&meets("a", "b"), "true"]),
        project.module("b", &[], [&meets("b", "a"), "true"]),
    ];
    let outputs = project.up(&components).await.unwrap();
    assert!(project.log().ends_with(" +top"));
    assert_eq!(project.outcomes(), "a:Applied b:Applied top:Applied");
    assert!(!project.path("terraform/a/backend_override.tf").exists());

    assert_eq!(project.up(&components).await.unwrap(), outputs);
    assert_eq!(project.outcomes(), "a:Unchanged b:Unchanged top:Unchanged");
    let terraform = project.check(&components);
    assert_eq!(
        terraform.outputs(&project.callbacks()).await.unwrap(),
        outputs
    );

    project.down(&components).await.unwrap();
    assert!(project.log().starts_with("-top "));
    assert_eq!(project.outcomes(), "a:Destroyed b:Destroyed top:Destroyed");
    assert_eq!(project.with_state(&components).await.unwrap(), "");
    project.down(&components).await.unwrap();
    assert_eq!(project.outcomes(), "a:Empty b:Empty top:Empty");
}

#[tokio::test]
async fn a_failure_blocks_only_dependents() {
    let project = Project::new();
    let components = [
        project.module("bad", &[], ["echo no luck; false", "true"]),
        project.plain("child", &["bad"]),
        project.plain("grandchild", &["child", "other"]),
        project.plain("other", &[]),
    ];
    let error = project.up(&components).await.unwrap_err();
    assert!(error.to_string().contains("Output: no luck"), "{error}");
    let expected = "bad:Failed child:by-bad grandchild:by-bad other:Applied";
    assert_eq!(project.outcomes(), expected);
    assert!(matches!(error, Error::Incomplete(it) if it.outputs.keys().eq(["other"])));
}

#[tokio::test]
async fn what_stays_or_fails_keeps_its_dependencies() {
    let project = Project::new();
    let mut components = vec![
        project.plain("base", &[]),
        project.plain("pinned", &[]),
        project.plain("floor", &[]),
        project.module("stuck", &["floor"], ["true", "test -e unstuck"]),
    ];
    components[1].destroy = false;
    components[1].reads = vec!["base".into()];
    project.up(&components).await.unwrap();
    // Order passes through a component that was never applied.
    components[3].depends_on = vec!["between".into()];
    components.push(project.plain("between", &["floor"]));
    let _ = (project.log(), project.events());

    project.down(&components).await.unwrap_err();
    let expected = "base:Kept between:by-stuck floor:by-stuck pinned:Kept stuck:Failed";
    assert_eq!(project.outcomes(), expected);
    project.write("unstuck", "");
    project.down(&components).await.unwrap();
    assert_eq!(project.log(), "-stuck -floor");

    let (terraform, callbacks) = (project.check(&components), project.callbacks());
    terraform
        .destroy(KeepPolicy::Alone, &no_inputs, &callbacks)
        .await
        .unwrap();
    assert_eq!(project.with_state(&components).await.unwrap(), "pinned");
}

#[tokio::test]
async fn one_unreadable_state_stops_every_destroy() {
    let project = Project::new();
    let components = [project.plain("a", &[]), project.plain("b", &[])];
    project.up(&components[..1]).await.unwrap();
    let state = ".windsor/contexts/dev/.tfstate/b/terraform.tfstate";
    project.write(&format!("{state}.backup"), "{}");
    for damaged in ["{\"version\": 4, \"resour", ""] {
        project.write(state, damaged);
        let error = project.with_state(&components).await.unwrap_err();
        assert!(error.to_string().contains("b: cannot read"), "{error}");
        project.down(&components).await.unwrap_err();
    }
    assert_eq!(project.log(), "+a");
}

#[tokio::test]
async fn a_stop_saves_the_state_and_starts_nothing() {
    let project = Project::new();
    let slow = format!("touch begun; {}", await_file("go"));
    let components = [
        project.module("slow", &[], [&slow, "true"]),
        project.plain("next", &["slow"]),
    ];
    let begun = project.path("begun");
    let callbacks = project.callbacks_until(async move {
        while !begun.exists() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    });
    let terraform = project.check(&components);
    let error = terraform.apply(&no_inputs, &callbacks).await.unwrap_err();
    project.write("go", "");
    assert!(matches!(error, Error::Incomplete(it) if it.stopped && it.failures.is_empty()));
    assert_eq!(project.outcomes(), "next:Stopped slow:Stopped");
    assert_eq!(project.with_state(&components).await.unwrap(), "slow");

    terraform
        .destroy(KeepPolicy::default(), &no_inputs, &callbacks)
        .await
        .unwrap_err();
    assert!(
        !project
            .events()
            .iter()
            .any(|it| matches!(it, Event::Started { .. }))
    );
    // What the stop left half made is tainted, and so is replaced.
    project.up(&components).await.unwrap_err();
    project.up_agreeing(&components).await.unwrap();
    assert!(project.log().ends_with("+slow +next"));
}
