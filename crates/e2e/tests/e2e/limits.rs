//! Just above each limit the program refuses, while the kernel caps its memory and its processor time.

use std::{fs, process::Command};

use rustix::process::{Resource, Rlimit, prlimit};
use serde_json::json;

use crate::harness::*;

/// Far more than a refusal takes, and far less than any of these inputs would without one.
const SECONDS: u64 = 60;

fn render(scene: &Scene, path: &str, mib: u64) -> Run {
    let script = format!("ulimit -d {}; ulimit -t {SECONDS}; exec \"$@\"", mib << 10);
    let mut capped = command("sh", &scene.path(""), scene.cluster.plane.tools().bin_dir());
    capped.args(["-ec", &script, "sh", PROGRAM, "render", path, "-o", "json"]);
    Run::start(&mut capped)
}

#[track_caller]
fn assert_refuses(scene: &Scene, path: &str, mib: u64, limit: &str) {
    let mut run = render(scene, path, mib);
    let said = run.exits(2).all_output();
    let mut after_limit = said.split(limit).skip(1);
    let names_it = after_limit.any(|it| !it.starts_with(|c: char| c.is_ascii_digit()));
    assert!(names_it, "it does not name {limit}");
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

#[test]
fn one_yaml_file() {
    let scene = Scene::new();
    let head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";
    let aliases = format!("a: &a [{}]\nb: [{}]", "x,".repeat(999), "*a,".repeat(1001));
    for (body, limit) in [
        ("#".repeat((64 << 20) + 1 - head.len()), "limit of 64 MiB"),
        (
            format!("a: {}{}", "[".repeat(128), "]".repeat(128)),
            "limit of 128",
        ),
        (aliases, "limit of 1000000 nodes"),
    ] {
        fs::write(scene.path("a.yaml"), head.to_owned() + &body).unwrap();
        assert_refuses(&scene, "a.yaml", 64, limit);
    }
    let deepest = format!("a: {}{}", "[".repeat(127), "]".repeat(127));
    fs::write(scene.path("a.yaml"), head.to_owned() + &deepest).unwrap();
    render(&scene, "a.yaml", 64).succeeds();
}

#[test]
fn one_blueprint() {
    let scene = Scene::new();
    scene.declare(&[component("a", &[&scene.ns.config_map("a")])]);
    let head =
        "apiVersion: blueprints.windsorcli.dev/v1alpha1\nkind: Blueprint\nmetadata: {name: a}\n";
    let entries = lines(10_001, |n| format!("- {{name: c{n}, path: a}}"));
    fs::write(
        scene.path("files/blueprint.yaml"),
        format!("{head}kustomize:\n{entries}"),
    )
    .unwrap();
    assert_refuses(&scene, "files", 128, "limit of 10000");

    let items = lines(200_001, |n| format!("- metadata: {{name: a{n}}}"));
    let list = format!("apiVersion: v1\nkind: ConfigMapList\nitems:\n{items}");
    fs::write(scene.path("a.yaml"), list).unwrap();
    assert_refuses(&scene, "a.yaml", 1024, "limit of 200000");
}

#[test]
fn a_source() {
    let scene = ProjectScene::new();
    fs::create_dir(scene.path("library")).unwrap();
    // 256 names for one file of 4 MiB, and one byte more.
    let script = "
        git init -qb main
        blob=$(head -c 4194304 /dev/zero | git hash-object -w --stdin)
        for n in $(seq 256); do printf '100644 %s\\t%s\\n' $blob $n; done | git update-index --index-info
        printf x > one; git add one
        git -c user.name=a -c user.email=a@example.test commit -qm a";
    Run::start(
        Command::new("sh")
            .args(["-ec", script])
            .current_dir(scene.path("library")),
    )
    .succeeds();
    scene.blueprint(json!({
        "sources": [{"name": "library", "url": "../library", "ref": {"branch": "main"}}],
        "kustomize": [{"name": "app", "source": "library"}],
    }));
    assert_refuses(&scene, "project", 128, "limit of 1 GiB");
}

#[test]
fn one_expression() {
    let scene = ProjectScene::new();
    scene.manifest("app", &scene.ns.config_map("app"));
    for (expression, limit) in [
        (format!("{}true", "!".repeat(256)), "limit of 256"),
        ("1..10000002".to_owned(), "limit of 10000000"),
    ] {
        let substitutions = json!({"A": format!("${{{expression}}}")});
        scene.blueprint(json!({"kustomize": [{"name": "app", "substitutions": substitutions}]}));
        assert_refuses(&scene, "project", 128, limit);
    }
    let substitutions = json!({"A": format!("${{{}true}}", "!".repeat(255))});
    scene.blueprint(json!({"kustomize": [{"name": "app", "substitutions": substitutions}]}));
    render(&scene, "project", 128).succeeds();
}

#[test]
fn an_admission_request() {
    let scene = SoleProxyScene::new();
    let operator = scene.operator(&[]);
    for (resource, most) in [(Resource::Data, 128 << 20), (Resource::Cpu, SECONDS)] {
        let (current, maximum) = (Some(most), Some(most));
        prlimit(
            Some(operator.run.pid()),
            resource,
            Rlimit { current, maximum },
        )
        .unwrap();
    }
    let mut body = review(&scene.ns.pod("one"));
    body.resize(8 << 20, b' ');
    assert_eq!(operator.call().post("/mutate-pods", &body).0, 200);
    body.push(b' ');
    let (status, why) = operator.call().post("/mutate-pods", &body);
    assert_eq!((status, why.contains("8 MiB")), (413, true), "{why}");
}
