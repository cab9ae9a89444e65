//! The workflow as a controller calls it: with no command line and no terminal.

use std::{fs, sync::mpsc};

use tokio::sync::watch;
use windlass_component::event::Direction;
use windlass_deploy::{ClusterTarget, Event, Failure, Files, Request, Stopper, Workflow};

const BLUEPRINT: &str = "apiVersion: blueprints.windsorcli.dev/v1alpha1
kind: Blueprint
colour: red
kustomize: [{name: a}]";

#[tokio::test]
async fn in_every_mode_mistakes_in_the_files_come_first_and_warnings_are_events() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("blueprint.yaml"), BLUEPRINT).unwrap();
    let target = ClusterTarget {
        kubeconfig: Some(folder.path().join("missing")),
        ..ClusterTarget::default()
    };
    let (sender, events) = mpsc::channel();
    let stopper = Stopper::new(watch::channel(false).1, None);
    let workflow = Workflow::new(target, stopper, move |it| sender.send(it).unwrap());
    let request = Request {
        files: Files {
            path: Some(folder.path().to_owned()),
            ..Files::default()
        },
        ..Request::default()
    };
    let failures = [
        workflow.up(request.clone()).await.err(),
        workflow.plan(request.clone(), Direction::Up).await.err(),
        workflow.plan(request.clone(), Direction::Down).await.err(),
        workflow.down(request).await.err(),
    ];
    for failure in failures {
        let Some(Failure::Files(mistakes)) = failure else {
            panic!("{failure:?}");
        };
        assert_eq!(
            mistakes[0].message,
            "a: the folder kustomize/a does not exist"
        );
    }
    let warnings = events.try_iter().filter_map(|event| match event {
        Event::FileWarning(it) => Some(it.message),
        _ => None,
    });
    assert_eq!(
        Vec::from_iter(warnings),
        ["unknown field colour is ignored"; 4]
    );
}
