//! The secrets of a Flux system.

use serde_json::{Value, json};
use windlass_engine::{Object, kinds, secret};

use super::folder::{Folder, object};

fn system(secrets: &str, namespaces: &[&str]) -> Folder {
    let body = format!(
        "flux: [{{name: pki, resources: [{{}}], secrets: {secrets}}}]\nkustomize: [{{name: a, dependsOn: [pki-resources]}}]"
    );
    let made = Vec::from_iter(namespaces.iter().map(|it| object("Namespace", it))).join("---\n");
    Folder::project(&body).with(&[
        ("kustomize/pki/resources/a.yaml", &made),
        ("kustomize/a/a.yaml", &object("Namespace", "later")),
        ("contexts/local/values.yaml", "user: ada\npassword: hunter2"),
    ])
}

fn secrets(folder: &Folder, component: &str) -> Vec<Object> {
    folder
        .spec(component)
        .objects
        .into_iter()
        .filter(|it| it.is(&kinds::SECRET))
        .collect()
}

fn decoded(secret: &Object, key: &str) -> String {
    String::from_utf8(secret::decode(secret.0["data"][key].as_str().unwrap()).unwrap()).unwrap()
}

#[test]
fn it_goes_to_the_only_namespace_and_leaves_out_what_is_optional_and_empty() {
    let folder = system(
        "{login: {data: {key: '${password}', more: \"${absent ?? ''}\"}}, none: {data: {key: \"${absent ?? ''}\"}}}",
        &["pki"],
    );
    let [secret] = &secrets(&folder, "pki-resources")[..] else {
        panic!("expected one")
    };
    assert_eq!(secret.id().to_string(), "Secret pki/login");
    assert_eq!(
        (
            secret.text("/type"),
            &*decoded(secret, "key"),
            secret.0["data"].get("more")
        ),
        ("Opaque", "hunter2", None)
    );
    assert_eq!(
        secret.label("windsorcli.dev/secret-owner"),
        Some("pki-resources")
    );
    assert!(
        !folder
            .load("")
            .unwrap()
            .composed()
            .to_string()
            .contains("hunter2")
    );
}

#[test]
fn one_for_a_later_namespace_goes_with_the_component_that_makes_that() {
    let mut folder = system(
        "{login: {namespaces: [pki, later], data: {key: '${password}'}}}",
        &["pki"],
    );
    for via_flux in [false, true] {
        folder.options.via_flux = via_flux;
        folder.write(
            ".git/config",
            "[remote \"origin\"]\nurl = https://git.example/env",
        );
        let homes = ["pki-resources", "a"]
            .map(|it| Vec::from_iter(secrets(&folder, it).iter().map(Object::namespace)).join(" "));
        assert_eq!(homes, ["pki", "later"]);
    }
}

#[test]
fn a_user_and_a_password_become_a_docker_config() {
    let folder = system(
        "{pull: {data: {docker-username: '${user}', docker-password: '${password}'}}}",
        &["pki"],
    );
    let secret = secrets(&folder, "pki-resources").remove(0);
    assert_eq!(secret.text("/type"), "kubernetes.io/dockerconfigjson");
    assert_eq!(secret.0["data"].as_object().unwrap().len(), 1);
    let config: Value = serde_json::from_str(&decoded(&secret, ".dockerconfigjson")).unwrap();
    assert_eq!(
        config,
        json!({"auths": {"ghcr.io": {"username": "ada", "password": "hunter2", "auth": "YWRhOmh1bnRlcjI="}}})
    );
}

#[test]
fn one_that_is_empty_or_has_no_clear_place_is_refused() {
    for (value, namespaces, cause) in [
        (
            "absent",
            &["pki"][..],
            "the key key of the secret login is empty",
        ),
        (
            "password",
            &["one", "two"],
            "pki-resources has not just one, but one, two",
        ),
    ] {
        system(
            &format!("{{login: {{data: {{key: '${{{value}}}'}}}}}}"),
            namespaces,
        )
        .refuses("", &[&format!("contexts/local/blueprint.yaml:4: {cause}")]);
    }
}
