//! The webhook's certificate changes while pods are being created.

use std::{
    fs,
    os::unix::fs::symlink,
    time::{Duration, UNIX_EPOCH},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::CertificateDer;
use serde_json::json;

use crate::harness::{
    Object, Operator, Relay, Scene, SoleProxyScene, certificate_secret, certificates, eventually,
};

/// Declares a proxy for every pod of the scene.
fn select_every_pod(scene: &Scene) {
    let every = json!({"spec": {"workloadSelector": {"name": null, "selector": {}}}});
    scene.create_proxy(&scene.ns.proxy("db", &scene.ns.pod("any")).with(every));
}

/// Creates pods until each replica shows a certificate that is as `wanted`.
///
/// The API server keeps its connections, so every round also shakes hands anew.
#[track_caller]
fn create_pods_until(
    scene: &Scene,
    replicas: &[&Operator],
    wanted: impl Fn(&CertificateDer) -> bool,
) {
    let unnamed = json!({"metadata": {"name": null, "generateName": "pod-"}});
    let pod = scene.ns.pod("any").with(unnamed);
    eventually("every replica shows the new certificate", || {
        let shown = Vec::from_iter(replicas.iter().map(|it| it.call().certificate()));
        let created = scene.cluster.create(&pod);
        assert_eq!(created.proxies().len(), 1, "{created} missed its proxy");
        scene.cluster.delete(&created);
        shown.iter().all(&wanted).then_some(())
    });
}

fn first_in(secret: &Object, file: &str) -> CertificateDer<'static> {
    certificates(secret["data"][file].as_str().unwrap()).remove(0)
}

#[test]
fn no_pod_misses_its_proxy_while_the_certificate_is_deleted_and_then_renewed() {
    let (scene, relay) = (SoleProxyScene::new(), Relay::new());
    let flags = [
        "--webhook-url",
        &relay.url,
        "--webhook-cert-lifetime",
        "16s",
    ];
    let start = || {
        let replica = scene.start(scene.installation.host(), &flags);
        relay.add(&replica);
        replica.until_ready();
        replica
    };
    let replicas = [&start(), &start()];
    select_every_pod(&scene);

    let first = scene.cluster.get(&certificate_secret());
    scene.cluster.delete(&first);
    let second = scene.cluster.until_present(&first);
    let earlier = [&first, &second].map(|it| first_in(it, "tls.crt"));
    create_pods_until(&scene, &replicas, |it| *it != earlier[0]);
    create_pods_until(&scene, &replicas, |it| !earlier.contains(it));
    let third = scene.cluster.get(&first);
    assert_eq!(third.uid(), second.uid());
    assert_ne!(first_in(&third, "ca.crt"), first_in(&second, "ca.crt"));
    let retired = first_in(&first, "ca.crt");
    create_pods_until(&scene, &replicas, |_| {
        !replicas[0].registered_authorities().contains(&retired)
    });

    let logs = replicas.map(|it| it.run.all_output()).concat();
    for key in [first, second, third].map(|it| it.text("/data/tls.key").to_owned()) {
        let pem = String::from_utf8(STANDARD.decode(&key).unwrap()).unwrap();
        assert!(!logs.contains(&key) && pem.lines().all(|line| !logs.contains(line)));
    }
}

/// A certificate that outlasts the test.
pub(super) fn supply(scene: &Scene, name: &str) -> CertificateDer<'static> {
    supply_for(scene, name, Duration::from_secs(86_400))
}

/// Points the folder `tls` at a new certificate of a new CA in one step, as a kubelet does.
pub(super) fn supply_for(scene: &Scene, name: &str, lifetime: Duration) -> CertificateDer<'static> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, name);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let hosts = ["127.0.0.1", "windlass-webhook.windlass-system.svc"].map(String::from);
    let mut leaf = CertificateParams::new(hosts).unwrap();
    let now = Duration::from_secs(UNIX_EPOCH.elapsed().unwrap().as_secs());
    leaf.not_after = rcgen::date_time_ymd(1970, 1, 1) + now + lifetime;
    let key = KeyPair::generate().unwrap();
    let leaf = leaf.signed_by(&key, &authority).unwrap();
    let folder = scene.path(name);
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("tls.crt"), leaf.pem()).unwrap();
    fs::write(folder.join("tls.key"), key.serialize_pem()).unwrap();
    fs::write(folder.join("ca.crt"), authority.pem()).unwrap();
    symlink(&folder, scene.path("next")).unwrap();
    fs::rename(scene.path("next"), scene.path("tls")).unwrap();
    leaf.der().clone()
}

#[test]
fn a_supplied_certificate_is_awaited_used_and_reloaded() {
    let scene = SoleProxyScene::new();
    let folder = scene.path("tls").display().to_string();
    // The lifetime sets the grace period.
    let flags = [
        "--webhook-cert-dir",
        &folder,
        "--webhook-cert-lifetime",
        "10s",
    ];
    let operator = scene.start(scene.installation.host(), &flags);
    operator
        .run
        .until_answer("health", "/readyz", |status, why| {
            status == 503 && why.contains(&folder) && why.contains("tls.crt")
        });
    let first = supply(&scene, "first");
    operator.until_ready();
    select_every_pod(&scene);

    fs::write(scene.path("tls/tls.key"), "damaged").unwrap();
    let is_complaint = |line: &Object| line.text("/reason").contains("tls.key holds no");
    operator.run.until_logged(1, is_complaint);
    create_pods_until(&scene, &[&operator], |it| *it == first);
    let second = supply(&scene, "second");
    create_pods_until(&scene, &[&operator], |it| *it == second);
    scene.cluster.assert_gone(&[&certificate_secret()]);
}

#[test]
fn a_standby_with_another_ca_than_the_leaders_has_it_registered() {
    let scene = SoleProxyScene::new();
    let leader = scene.operator(&[]);
    leader.until_logged("leading");
    let (supplied, folder) = (supply(&scene, "own"), scene.path("tls"));
    let standby = scene.operator(&["--webhook-cert-dir", folder.to_str().unwrap()]);
    assert_eq!(standby.call().certificate(), supplied);
    assert_ne!(leader.call().certificate(), supplied);
}
