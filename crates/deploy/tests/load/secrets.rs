//! No Secret's value appears in what the loader says.

use super::folder::{Folder, config_map, object};

const MARKER: &str = "hunter2hunter2";
const ENCODED: &str = "aHVudGVyMmh1bnRlcjI=";

fn secret(rest: &str) -> String {
    object("Secret", "db") + &rest.replace("MARKER", MARKER).replace("ENCODED", ENCODED)
}

#[track_caller]
fn assert_silent(said: &str) {
    assert!(
        !said.contains("hunter2") && !said.contains(&ENCODED[..8]),
        "{said}"
    );
}

#[test]
fn a_broken_secret_is_refused_without_its_values() {
    for (rest, cause) in [
        ("data: {k: MARKER!}", "Secret db: data.k is not base64"),
        (
            "stringData: {k: MARKER, port: 5432}",
            "Secret db: stringData.port must be a string",
        ),
        ("stringData: {k: [MARKER]}", "stringData.k must be a string"),
        ("stringData: MARKER", "stringData must be a map"),
        ("stringData: {k: \"MARKER}", "broken YAML"),
        ("stringData: {k: \"\\qMARKER\"}", "broken YAML"),
        ("stringData: {k: *MARKER}", "broken YAML"),
        ("stringData: {k: @MARKER}", "broken YAML"),
        ("stringData: {k: !MARKER!MARKER x}", "broken YAML"),
        ("stringData: {k: 'MARKER${MARKER'}", "is not closed"),
        ("stringData: {k: 'MARKER${UNSET}'}", "UNSET is not set"),
        ("data: {k: '${PASSWORD}'}", "data.k is not base64"),
    ] {
        let folder =
            Folder::of(&[("db.yaml", &secret(rest))]).set("PASSWORD", &format!("{MARKER}!"));
        folder.refuses("", &[&format!("db.yaml:4: {cause}")]);
        assert_silent(&format!("{:?}", folder.load("")));
    }
}

#[test]
fn kustomize_does_not_repeat_a_value() {
    for (kustomization, other) in [
        (
            "secretGenerator: [{name: x, literals: [MARKER]}]",
            String::new(),
        ),
        (
            "secretGenerator: [{name: x, literals: [k=MARKER, k=ENCODED]}]",
            String::new(),
        ),
        (
            "secretGenerator: [{name: x, envs: [other]}]",
            format!("k={MARKER}\nk={MARKER}"),
        ),
        (
            "secretGenerator: [{name: x, behavior: merge, literals: [k=MARKER]}]",
            String::new(),
        ),
        (
            "patches: [{path: other}]",
            secret("stringData: {k: MARKER}").replace("db", "gone"),
        ),
        (
            "patches: [{path: other}]",
            format!("stringData: {{k: {MARKER}}}"),
        ),
        ("patches: [{path: other}]", secret("data: [MARKER]")),
        (
            "patches: [{target: {name: db}, patch: '[{op: add, MARKER}]'}]",
            String::new(),
        ),
        (
            "patches: [{target: {name: db}, patch: '- {op: test, path: /data/k, value: MARKER}'}]",
            String::new(),
        ),
        (
            "patches: [{target: {name: db}, patch: '- {op: replace, path: /a/b, value: MARKER}'}]",
            String::new(),
        ),
        (
            "replacements: [{source: {name: db, fieldPath: data.k, options: {delimiter: '-', index: 5}}, targets: [{select: {name: db}}]}]",
            String::new(),
        ),
    ] {
        let text = kustomization
            .replace("MARKER", MARKER)
            .replace("ENCODED", ENCODED)
            + "\nresources: [db.yaml]";
        let folder = Folder::of(&[
            ("kustomization.yaml", &text),
            ("db.yaml", &secret("data: {k: ENCODED}")),
            ("other", &other),
        ]);
        let said = folder.load("").expect_err(kustomization).to_string();
        assert!(said.contains("kustomize failed"), "{said}");
        assert_silent(&said);
    }
}

#[test]
fn the_composed_blueprint_hides_what_goes_into_a_secret() {
    let body = "substitutions: {COMMON: MARKER, PUBLIC: shown}
configMaps: {shared: {SHARED: MARKER}}
kustomize:
- name: a
  substitutions: {OWN: MARKER}
  postBuild: {substitute: {POST: MARKER}}
  patches:
  - {target: {name: db}, patch: '- {op: add, path: /stringData/p, value: MARKER}'}
  - patch: '{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {q: MARKER}}'";
    let folder = Folder::blueprint(&body.replace("MARKER", MARKER)).with(&[
        (
            "kustomize/a/a.yaml",
            &(config_map("a") + "data: {k: '${PUBLIC}'}"),
        ),
        (
            "kustomize/a/db.yaml",
            &secret("stringData: {k: '${COMMON}${SHARED}${OWN}${POST}'}"),
        ),
    ]);
    let loaded = folder.load("").unwrap();
    assert_silent(&format!("{loaded:?} {}", loaded.composed()));
    assert_eq!(loaded.composed()["substitutions"]["PUBLIC"], "shown");
    let stored = &folder.objects("")[1]["data"];
    assert_eq!(
        windlass_engine::secret::decode(stored["k"].as_str().unwrap()).unwrap(),
        MARKER.repeat(4).as_bytes()
    );
}

#[test]
fn a_misspelt_secret_is_not_taken_for_a_harmless_object() {
    for (right, wrong) in [
        ("Secret", "secret"),
        ("Secret", "SECRET"),
        ("v1", "apps/v1"),
        ("v1", "core/v1"),
    ] {
        Folder::of(&[(
            "db.yaml",
            &secret("stringData: {k: MARKER}").replace(right, wrong),
        )])
        .refuses(
            "",
            &["db.yaml:2: a Secret must have apiVersion: v1 and kind: Secret"],
        );
    }
}
