//! Who is told of a transition, on mocks of each service.

use http::Method;
use serde_json::{Value, json};

use super::{declare_app, kustomization, running_app, setting, settings};
use crate::harness::*;

const GITHUB: &str = "/api/v3/repos/acme/fleet/statuses";
const GITLAB: &str = "/api/v4/projects/acme%2Ffleet/statuses";

pub(super) fn accepting() -> HttpServer {
    HttpServer::start(|_| status_only(200))
}

/// Breaks the Sync's files, and waits until it has stalled. Gives the commit.
#[track_caller]
fn push_broken(scene: &Synced, file: &str) -> String {
    scene.repository.write_file(file, "kind: [\n");
    let commit = scene.push();
    scene.until_stalled(&commit, "BuildFailed", &[file]);
    commit
}

/// Matches a POST to this path whose body has all of `words`.
pub(super) fn posted(path: &str, words: &[&str]) -> impl Fn(&Received) -> bool + use<> {
    let path = path.to_owned();
    let words = Vec::from_iter(words.iter().map(|it| (*it).to_owned()));
    move |request| {
        let body = String::from_utf8_lossy(&request.body);
        request.head.method == Method::POST
            && request.path() == path
            && words.iter().all(|it| body.contains(it))
    }
}

#[test]
fn a_webhook_slack_and_events_hear_of_each_transition_once() {
    let mock = accepting();
    // The address of a Slack webhook is its credential.
    let slack_path = "/services/T0/B0/hush-slack";
    let (scene, first) = running_app(|scene| {
        let address = json!({"address": format!("{}{slack_path}", mock.url)});
        json!({"notifications": [
            {"type": "generic", "address": format!("{}/all", mock.url)},
            {"type": "slack", "secretRef": scene.secret("slack", address), "eventSeverity": "error"},
        ]})
    });
    let ready = mock
        .until(1, posted("/all", &[&first, r#""Ready""#]))
        .json();
    assert_eq!(ready["involvedObject"]["name"], scene.name);
    assert_eq!(ready["severity"], "info");

    let file = "cluster/kustomize/app/objects.yaml";
    let broken = push_broken(&scene, file);
    let failure = posted("/all", &[&broken, "BuildFailed", file]);
    assert_eq!(mock.until(1, &failure).json()["severity"], "error");
    mock.until(1, posted(slack_path, &[file]));
    scene
        .cluster
        .until_event(&scene.sync, "BuildFailed", &[file]);
    scene.poll();
    scene.poll();

    declare_app(&scene, "second");
    let second = scene.deploy();
    mock.until(1, posted("/all", &[&second, r#""Ready""#]));
    scene
        .cluster
        .until_event(&scene.sync, "Ready", &[&second[..7]]);
    assert_eq!(mock.received(failure).len(), 1);
    assert_eq!(mock.received(posted(slack_path, &[])).len(), 1);
    scene.assert_hidden("hush-slack");
}

#[test]
fn github_and_gitlab_get_the_status_of_each_commit() {
    let mock = accepting();
    let token = "hush-commit-status";
    let (scene, first) = running_app(|scene| {
        let secret = scene.secret("forge", json!({"token": token}));
        let address = format!("{}/acme/fleet", mock.url);
        let to = |kind| json!({"type": kind, "address": address, "secretRef": secret});
        json!({"notifications": [to("github"), to("gitlab")]})
    });
    let until_state = |root: &str, commit: &str, state: &str| {
        let is_status = posted(&format!("{root}/{commit}"), &[]);
        mock.until(1, |it| is_status(it) && it.json()["state"] == state)
    };

    let to_github = until_state(GITHUB, &first, "success");
    assert_eq!(to_github.header("authorization"), format!("Bearer {token}"));
    assert!(to_github.json().text("/context").contains(&scene.name));
    let to_gitlab = until_state(GITLAB, &first, "success");
    let credentials = ["private-token", "authorization"].map(|it| to_gitlab.header(it));
    assert!(credentials.iter().any(|it| it.ends_with(token)));

    let broken = push_broken(&scene, "cluster/kustomize/app/objects.yaml");
    let failure = until_state(GITHUB, &broken, "failure").json();
    assert!(failure.text("/description").chars().count() <= 140);
    until_state(GITLAB, &broken, "failed");
    scene.assert_hidden(token);
}

#[test]
fn a_service_that_hangs_or_refuses_delays_no_commit() {
    let end = Gate::default();
    let gate = end.clone();
    let mock = HttpServer::start(move |request| {
        if request.path() == "/hanging" {
            gate.pass();
        }
        status_only(403)
    });
    let to = |path: &str| json!({"type": "generic", "address": format!("{}{path}", mock.url)});
    let all = Value::from_iter(["/hanging", "/refusing"].map(to));
    let (scene, _) = running_app(|_| json!({"notifications": all}));
    mock.until(1, posted("/hanging", &[]));

    declare_app(&scene, "second");
    let second = scene.deploy();

    assert_eq!(setting(&scene), "second");
    mock.until(1, posted("/refusing", &[&second]));
    scene.cluster.until(scene.sync.events(), |event| {
        event["type"] == "Warning" && event.text("/message").contains("403")
    });
    end.open();
}

#[test]
fn an_alert_in_the_files_hears_of_its_kustomization() {
    let (scene, mock) = (Synced::new(), accepting());
    let flux = Namespace("flux-system".into());
    let object = |kind| flux.object("notification.toolkit.fluxcd.io/v1beta3", kind, "chat");
    let address = format!("{}/alerts", mock.url);
    let provider = object("Provider").with_spec(json!({"type": "generic", "address": address}));
    let alert = object("Alert").with_spec(json!({
        "providerRef": {"name": "chat"},
        "eventSeverity": "error",
        "eventSources": [{"kind": "Kustomization", "name": "app"}],
    }));
    let root = [&kustomization("app", "app"), &provider, &alert];
    scene.repository.write_folder("cluster", &root);
    scene.repository.write_folder("app", &[&settings(&scene)]);
    scene.start(json!({}));

    push_broken(&scene, "app/broken.yaml");

    let event = mock.until(1, posted("/alerts", &[])).json();
    let subject = &event["involvedObject"];
    assert_eq!(
        [&subject["kind"], &subject["name"]],
        ["Kustomization", "app"]
    );
    event.assert_says(&["app/broken.yaml"]);
}
