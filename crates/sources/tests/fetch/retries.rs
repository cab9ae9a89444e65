//! Registries that fail now and then.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use tempfile::TempDir;
use windlass_sources::Error;

use crate::{
    by, fetch,
    oci::layer,
    read,
    registry::{CUT, HANG_UP, Reply, Server, artifact, header, ok, path},
};

/// The path of each request that a server has had.
type Log = Arc<Mutex<Vec<String>>>;

/// A registry that wants a token. `fault` gets the path, and how often that was asked for before.
fn failing(fault: impl Fn(&str, usize) -> Option<Reply> + Send + 'static) -> (Server, Log) {
    let log = Log::default();
    let seen = log.clone();
    let server = Server::start(move |request| {
        let (path, host) = (path(request), header(request, "host"));
        let is_token = path.starts_with("/token");
        if !is_token && header(request, "authorization").is_empty() {
            let challenge = format!("www-authenticate: Bearer realm=\"http://{host}/token\"\r\n");
            return (401, challenge, Vec::new());
        }
        let mut seen = seen.lock().unwrap();
        let before = seen.iter().filter(|it| *it == path).count();
        seen.push(path.to_owned());
        match fault(path, before) {
            Some(reply) => reply,
            None if is_token => ok(r#"{"token":"pass"}"#),
            None => artifact(request, &layer()),
        }
    });
    (server, log)
}

fn refusal(status: u16, seconds: u32) -> Reply {
    (status, format!("retry-after: {seconds}\r\n"), Vec::new())
}

fn pull(server: &Server) -> Result<String, Error> {
    let home = TempDir::new().unwrap();
    let fetched = fetch(home.path(), &server.url(""), &by("semver", "1.x"))?;
    Ok(read(&fetched, "a/file"))
}

#[test]
fn each_request_survives_two_passing_failures() {
    for status in [408, 429, 500, 502, 503, 504] {
        let (server, _) = failing(move |_, before| (before < 2).then(|| refusal(status, 0)));
        assert_eq!(pull(&server), Ok("1".to_owned()), "{status}");
    }
}

#[test]
fn a_lasting_failure_ends_the_tries() {
    for (status, seconds, tries) in [(503, 0, 3), (429, 3600, 1), (404, 0, 1), (400, 0, 1)] {
        let is_layer = |path: &str| path.contains("/blobs/");
        let (server, log) = failing(move |it, _| is_layer(it).then(|| refusal(status, seconds)));
        assert!(pull(&server).is_err(), "{status}");
        let asked = log.lock().unwrap().iter().filter(|it| is_layer(it)).count();
        assert_eq!(asked, tries, "{status}");
    }
}

#[test]
fn the_pause_that_a_registry_asks_for_is_kept() {
    let (server, _) =
        failing(|path, before| (path.contains("/blobs/") && before == 0).then(|| refusal(429, 1)));
    let began = Instant::now();
    assert_eq!(pull(&server), Ok("1".to_owned()));
    assert!(began.elapsed() >= Duration::from_secs(1));
}

#[test]
fn a_connection_that_breaks_is_made_again() {
    for (status, part) in [
        (HANG_UP, "/manifests/"),
        (CUT, "/manifests/"),
        (CUT, "/blobs/"),
    ] {
        let (server, _) = failing(move |path, before| {
            (path.contains(part) && before == 0).then(|| (status, String::new(), b"x".to_vec()))
        });
        assert_eq!(pull(&server), Ok("1".to_owned()), "{status} {part}");
    }
}
