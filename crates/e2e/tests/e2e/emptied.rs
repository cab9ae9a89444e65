//! A file that has lost its content removes nothing.

use std::fs;

use serde_json::json;

use crate::harness::*;

const BLANKS: [&str; 4] = ["", " \n\t\n", "# to do\n", "---\n---\n"];

/// `up` and `plan` of `path` refuse with all of `words`, even with `--prune`.
#[track_caller]
fn assert_refused(scene: &Scene, path: &str, words: &[&str]) {
    for command in ["up", "plan"] {
        let mut run = scene.run(&[command, path, "--prune", "-o=json"]);
        run.fails().blames(words).sent_no(scene.any_change());
    }
}

fn write(scene: &Scene, path: &str, text: impl ToString) {
    let file = scene.path(path);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text.to_string()).unwrap();
}

#[test]
fn a_component_whose_files_give_no_object_is_refused_until_they_say_so() {
    let scene = Scene::new();
    let (data, rest) = (scene.ns.config_map("data"), scene.ns.config_map("rest"));
    scene.declare(&[component("db", &[&data]), component("rest", &[&rest])]);
    scene.up(&[]).succeeds();
    let (folder, words) = ("files/kustomize/db", ["data", "resources: []"]);
    let kustomization = format!("{folder}/kustomization.yaml");

    for blank in BLANKS {
        write(&scene, &format!("{folder}/objects.yaml"), blank);
        assert_refused(&scene, "files", &words);
    }
    for truncated in ["kind: Kustomization", "resources:\n"] {
        write(&scene, &kustomization, truncated);
        assert_refused(&scene, "files", &words);
    }
    fs::remove_dir_all(scene.path(folder)).unwrap();
    fs::create_dir(scene.path(folder)).unwrap();
    assert_refused(&scene, "files", &words);
    scene.up(&["--only=rest"]).succeeds();

    write(&scene, &kustomization, "resources: []");
    scene.up(&[]).succeeds();
    scene.cluster.assert_gone(&[&data]);
}

#[test]
fn one_empty_file_among_several_is_refused_until_it_is_deleted() {
    for has_kustomization in [false, true] {
        let scene = Scene::new();
        let path = |file: &str| format!("{}/{file}.yaml", scene.name);
        let list = |files: &str| {
            if has_kustomization {
                write(
                    &scene,
                    &path("kustomization"),
                    format!("resources: [{files}]"),
                );
            }
        };
        let [a, b] = ["a", "b"].map(|it| scene.ns.config_map(it));
        write(&scene, &path("a"), &a.0);
        write(&scene, &path("b"), &b.0);
        list("a.yaml, b.yaml");
        scene.run(&["up", &scene.name]).succeeds();

        for blank in BLANKS {
            write(&scene, &path("b"), blank);
            assert_refused(&scene, &scene.name, &["b.yaml is empty", "/b"]);
        }
        fs::remove_file(scene.path(&path("b"))).unwrap();
        list("a.yaml");
        scene.run(&["up", &scene.name]).succeeds();
        scene.cluster.assert_gone(&[&b]);
    }
}

#[test]
fn a_path_that_holds_nothing_is_a_mistake_in_the_files() {
    let scene = Scene::new();
    let file = format!("{0}/{0}.yaml", scene.name);
    write(&scene, &file, scene.ns.config_map("data").0);
    scene.run(&["up", &file]).succeeds();

    write(&scene, &file, "");
    for path in [&file, &scene.name] {
        let mut up = scene.run(&["up", path, "--prune", "--adopt", "-o=json"]);
        up.exits(2)
            .blames(&["no objects"])
            .sent_no(Request::is_write);
    }
}

#[test]
fn a_file_that_was_always_empty_or_whose_objects_moved_stops_nothing() {
    let scene = Scene::new();
    let [a, b, c] = ["a", "b", "c"].map(|it| scene.ns.config_map(it));
    let declare = |first: &[&Object], second: &[&Object]| {
        scene.declare(&[component("first", first), component("second", second)]);
        write(&scene, "files/kustomize/first/later.yaml", "# to do");
        let list = "resources: [objects.yaml, later.yaml]";
        write(&scene, "files/kustomize/first/kustomization.yaml", list);
    };
    declare(&[&a, &b], &[&c]);
    scene.up(&[]).succeeds();

    declare(&[&a, &c], &[]);
    scene.up(&[]).succeeds().sent_no(deleting(&c));
    scene.cluster.assert_gone(&[&b]);
}

#[test]
fn an_emptied_hook_stops_up_and_down() {
    let scene = Scene::new();
    let (data, backup) = (scene.ns.config_map("data"), scene.ns.job("backup"));
    scene.declare(&[component("db", &[&data]).cleanup(&[&backup])]);
    scene.up(&[]).succeeds();

    write(&scene, "files/kustomize/db/cleanup/hook/objects.yaml", "");
    assert_refused(&scene, "files", &["backup"]);
    scene
        .down(&[])
        .fails()
        .blames(&["backup"])
        .sent_no(scene.any_change());
    scene.down(&["--skip-hooks"]).succeeds();
}

#[test]
fn a_project_loses_nothing_to_an_empty_manifest_or_file_of_values() {
    let scene = ProjectScene::new();
    let [app, extra] = ["app", "extra"].map(|it| scene.ns.config_map(it));
    scene.manifest("app", &app);
    scene.manifest("app/extra", &extra);
    let component =
        "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, resources: [extra.json]}";
    scene.write("kustomize/app/extra/kustomization.yaml", component);
    let entry = json!({"name": "app", "components": ["${more == true ? 'extra' : ''}"]});
    scene.blueprint(json!({"kustomize": [entry]}));
    scene.write("@/values.yaml", "more: true");
    scene.windlass("up").succeeds();

    scene.write("@/values.yaml", "");
    assert_refused(&scene, "project", &["values.yaml is empty", "extra"]);
    scene.write("@/values.yaml", "more: true");
    scene.write("kustomize/app/app.json", "");
    assert_refused(&scene, "project", &["app.json is empty"]);
}
