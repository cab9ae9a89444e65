//! Credential plugins, and kubeconfigs as other tools write them.

use std::fs;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;

use super::{declare_one, waiting_up};
use crate::harness::*;

/// A client certificate in DER, and its key in PEM.
fn certificate() -> (Vec<u8>, String) {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let certificate = rcgen::CertificateParams::default().self_signed(&key);
    (certificate.unwrap().der().to_vec(), key.serialize_pem())
}

fn wrapped(bytes: impl AsRef<[u8]>) -> String {
    let text = STANDARD.encode(bytes);
    let lines = text.as_bytes().chunks(64).map(String::from_utf8_lossy);
    Vec::from_iter(lines).join("\n") + "\n"
}

fn pem(der: &[u8]) -> String {
    format!(
        "-----BEGIN CERTIFICATE-----\n{}-----END CERTIFICATE-----\n",
        wrapped(der)
    )
}

/// Has the plugin print a new certificate from now on.
fn issue(scene: &Scene, expires: Option<jiff::Timestamp>) {
    let (der, key) = certificate();
    let expires = expires.map(|it| it.to_string());
    let status = json!({"clientCertificateData": pem(&der), "clientKeyData": key, "expirationTimestamp": expires});
    let credential = json!({"kind": "ExecCredential", "status": status});
    fs::write(scene.path("next"), credential.to_string()).unwrap();
    fs::rename(scene.path("next"), scene.path("credential")).unwrap();
}

fn with_plugin() -> (Scene, impl Fn() -> usize) {
    let scene = Scene::new();
    let user = scene.plugin("echo >> logins; cat credential");
    scene.log_in_as(scene.proxy.address(), user);
    let logins = scene.path("logins");
    (scene, move || fs::read(&logins).unwrap().len())
}

#[test]
fn a_plugin_runs_once_and_again_when_its_certificate_is_refused() {
    let (scene, logins) = with_plugin();
    issue(&scene, None);
    let (mut up, gate) = waiting_up(&scene, "2m");
    assert_eq!(logins(), 1);
    issue(&scene, None);
    scene.proxy.credentials().expire();
    scene.cluster.create(&gate);
    up.succeeds();
    assert_eq!(logins(), 2);
    assert_eq!(
        scene
            .cluster
            .get(&scene.lease())
            .text("/spec/holderIdentity"),
        ""
    );
}

#[test]
fn a_plugin_runs_again_when_its_certificate_expires() {
    let scene = Scene::new();
    // The second login gets the second certificate, however long `up` takes to start waiting.
    let user = scene.plugin("if [ -e first ]; then cat first; rm first; else cat credential; fi");
    scene.log_in_as(scene.proxy.address(), user);
    issue(
        &scene,
        Some(jiff::Timestamp::now() + jiff::SignedDuration::from_secs(10)),
    );
    fs::rename(scene.path("credential"), scene.path("first")).unwrap();
    issue(&scene, None);
    let (mut up, gate) = waiting_up(&scene, "2m");
    while scene.proxy.credentials().count() < 2 {
        up.until_next(writing(&scene.lease()));
    }
    scene.cluster.create(&gate);
    up.succeeds();
}

#[test]
fn a_plugin_that_fails_is_named_and_its_output_is_not_quoted() {
    let scene = Scene::new();
    declare_one(&scene);
    for (script, said) in [
        ("echo log in first >&2; exit 3", "log in first"),
        ("echo hunter2", "no ExecCredential"),
    ] {
        scene.log_in_as(scene.proxy.address(), scene.plugin(script));
        let output = scene.run(&["up", "files"]).fails().all_output();
        assert!(
            output.contains(said) && output.contains("/bin/sh") && !output.contains("hunter2"),
            "{output}"
        );
    }
}

#[test]
fn kubeconfigs_that_kubectl_accepts_are_accepted() {
    let scene = Scene::new();
    declare_one(&scene);
    let token = scene.cluster.plane.admin_token();
    fs::write(scene.path("token"), format!("{token}\n")).unwrap();
    let mut beside_plugin =
        scene.plugin(&format!("echo '{}'", json!({"status": {"token": token}})));
    beside_plugin["token"] = "".into();
    let (mut version_1, key) = certificate();
    let version = version_1.windows(5).position(|it| it == [0xa0, 3, 2, 1, 2]);
    version_1[version.unwrap() + 4] = 0;

    let mut cluster = scene.proxy.address();
    let authority = STANDARD.decode(cluster["certificate-authority-data"].as_str().unwrap());
    cluster["certificate-authority-data"] = wrapped(authority.unwrap()).into();
    cluster["tls-server-name"] = "".into();
    for user in [
        json!({"tokenFile": scene.path("token")}),
        json!({"token": token, "client-certificate-data": "", "username": "", "password": "", "as": ""}),
        json!({"token": token, "tokenFile": "", "client-certificate": "", "client-key": ""}),
        json!({"client-certificate-data": wrapped(pem(&version_1)), "client-key-data": wrapped(key)}),
        beside_plugin,
    ] {
        scene.log_in_as(cluster.clone(), user);
        scene.up(&[]).succeeds();
    }
}
