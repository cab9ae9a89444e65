#![expect(
    clippy::disallowed_methods,
    reason = "the code under test takes std's Command"
)]

use std::{env, fs, thread};

use super::*;

const AS_DAEMON: &str = "WINDLASS_TEST_AS_DAEMON";

/// The test binary stands in for the program that serves.
fn serve_command() -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command
        .args(["one_daemon_serves_all_callers", "--nocapture"])
        .env(AS_DAEMON, "1");
    command
}

#[test]
fn one_daemon_serves_all_callers_and_leaves_only_the_users_files() {
    if env::var_os(AS_DAEMON).is_some() {
        return tokio::runtime::Runtime::new()
            .unwrap()
            .block_on(serve())
            .unwrap();
    }
    let parent = tempfile::tempdir().unwrap();
    let users_file = parent.path().join("kubeconfig");
    fs::write(&users_file, "mine").unwrap();
    let state_dir = StateDir::under(parent.path().into());

    let ensure = || ensure_in(&state_dir, serve_command()).unwrap();
    let [a, b] = thread::scope(|scope| {
        [scope.spawn(ensure), scope.spawn(ensure)].map(|call| call.join().unwrap())
    });
    assert_ne!(a.started_now, b.started_now);
    assert_eq!(a.server_url, b.server_url);
    let nodes = Command::new(a.tools.path("kubectl"))
        .args(["get", "nodes", "--output=name", "--kubeconfig"])
        .arg(&a.kubeconfig)
        .env("KUBECACHEDIR", state_dir.cluster().join("kubectl"))
        .output()
        .unwrap();
    assert_eq!(
        String::from_utf8_lossy(&nodes.stdout).lines().count(),
        3,
        "{nodes:?}"
    );

    let error = request_aws(&state_dir, &parent.path().join("no-venv")).unwrap_err();
    assert!(error.to_string().contains("no-venv/bin/python"), "{error}");
    assert!(state_dir.ready().is_some(), "the sandbox ended with moto");

    assert!(stop_in(&state_dir).unwrap());
    assert!(state_dir.ready().is_none());
    assert_eq!(files::entries(parent.path()).unwrap(), [users_file]);
    assert!(!stop_in(&state_dir).unwrap());
}

#[test]
fn a_daemon_that_fails_says_why() {
    let parent = tempfile::tempdir().unwrap();
    let state_dir = StateDir::under(parent.path().into());
    let mut command = Command::new("sh");
    command.args(["-c", "echo out of memory >&2; exit 1"]);
    let error = ensure_in(&state_dir, command).unwrap_err().to_string();
    assert!(error.ends_with("out of memory"), "{error}");
    assert!(!stop_in(&state_dir).unwrap());
    assert!(!state_dir.dir.exists());
}

#[test]
fn a_folder_of_the_same_name_is_left_alone() {
    let parent = tempfile::tempdir().unwrap();
    let state_dir = StateDir::under(parent.path().into());
    fs::create_dir_all(state_dir.cluster()).unwrap();
    assert!(matches!(
        state_dir.lock_commands(),
        Err(Error::ForeignFolder(_))
    ));
    assert!(!stop_in(&state_dir).unwrap());
    assert!(state_dir.cluster().exists());
}
