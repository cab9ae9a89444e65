//! Others change the webhook's configurations, or keep Windlass from writing.

use std::time::Duration;

use http::Method;
use serde_json::{Value, json};

use super::certificates::{supply, supply_for};
use crate::harness::{
    MUTATING, Object, Request, SoleProxyScene, VALIDATING, Verdict, eventually, registration,
};

const POD_ENTRY: &str = "pods.proxy.cloudsql.google.com";

/// What AKS adds to every webhook.
fn exemptions() -> [Value; 2] {
    [
        json!({"key": "control-plane", "operator": "NotIn", "values": ["true"]}),
        json!({"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]}),
    ]
}

/// Puts these expressions first in the namespace selector of each entry, and gives the entries.
fn narrow(scene: &SoleProxyScene, configuration: &Object, added: &[Value]) -> Value {
    let narrowed = |entry: &Value| {
        let entry = Object(entry.clone());
        let all = [added, entry.list("/namespaceSelector/matchExpressions")].concat();
        entry
            .with(json!({"namespaceSelector": {"matchExpressions": all}}))
            .0
    };
    let live = scene.cluster.get(configuration);
    let entries = Value::from_iter(live.list("/webhooks").iter().map(narrowed));
    (scene.cluster).patch(configuration, json!({"webhooks": entries}));
    entries
}

#[test]
fn exemptions_that_a_platform_adds_cause_no_write_and_outlast_repairs_and_changes() {
    let scene = SoleProxyScene::new();
    let (cluster, operator) = (&scene.cluster, scene.operator(&[]));
    operator.until_logged("admitting pods");
    let both = [MUTATING, VALIDATING].map(registration);
    let writes = || both.each_ref().map(|it| operator.writes_of(it));
    let before = writes();
    let exempted = both.each_ref().map(|it| narrow(&scene, it, &exemptions()));

    // By the time of these repairs the operator has seen the exemptions too.
    let opt_in = [json!({"key": "opted-in", "operator": "Exists"})];
    for (configuration, entries) in both.iter().zip(&exempted) {
        narrow(&scene, configuration, &opt_in);
        cluster.until(configuration, |it| it["webhooks"] == *entries);
    }
    assert_eq!(writes(), before.map(|it| it + 1));

    let pod = scene.ns.pod("one");
    scene.create_proxy(&scene.ns.proxy("db", &pod));
    assert_eq!(scene.dry_run(&pod).unwrap().proxies().len(), 1);
    let changed = cluster.until(&both[0], |it| {
        it["webhooks"].to_string().contains(&scene.name)
    });
    let mut entries = changed.list("/webhooks").iter();
    let pods = Object(entries.find(|it| it["name"] == POD_ENTRY).unwrap().clone());
    let expressions = pods.list("/namespaceSelector/matchExpressions");
    assert!(expressions.starts_with(&exemptions()), "{pods:?}");
}

#[test]
fn a_configuration_that_cannot_be_changed_holds_up_neither_the_other_nor_a_renewal() {
    let scene = SoleProxyScene::new();
    let (host, pod) = (scene.installation.host(), scene.ns.pod("one"));
    scene.cluster.create(&scene.ns.proxy("db", &pod));
    let frozen = registration(VALIDATING);
    host.proxy.intercept(move |request: &Request| {
        match request.method == Method::PUT && request.is_about(&frozen) {
            true => Verdict::Refuse(403, "it is frozen".into()),
            false => Verdict::Forward,
        }
    });
    // It has expired already, so that nothing waits for its end.
    supply_for(&scene, "first", Duration::ZERO);
    let folder = scene.path("tls").display().to_string();
    let operator = scene.start(host, &["--webhook-cert-dir", &folder]);
    scene.cluster.until_present(&registration(VALIDATING));
    let renewed = supply(&scene, "second");
    let is_complaint = |line: &Object| line.text("/reason").contains("it is frozen");
    operator.run.until_logged(1, is_complaint);

    operator.until_ready();
    assert_eq!(operator.call().certificate(), renewed);
    eventually("pods get their proxy", || {
        scene.dry_run(&pod).ok()?.proxies().pop()
    });
}

#[test]
fn a_replica_is_not_ready_while_its_certificate_is_expired() {
    let scene = SoleProxyScene::new();
    let folder = scene.path("tls").display().to_string();
    let operator = scene.start(scene.installation.host(), &["--webhook-cert-dir", &folder]);
    let until_unready = |words: &str| {
        (operator.run).until_answer("health", "/readyz", |status, why| {
            status == 503 && why.contains(words)
        });
    };
    until_unready("tls.crt");
    // The replica becomes ready in that time, unless the machine is busy. The answer must be the same either way.
    supply_for(&scene, "first", Duration::from_secs(3));
    until_unready("certificate expired");
    supply(&scene, "second");
    operator.until_ready();
}
