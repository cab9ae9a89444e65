use std::{fmt::Debug, net::TcpStream};

use k8s_openapi::api::core::v1::{
    ConfigMap, PersistentVolume, PersistentVolumeClaim, Pod, Service,
};
use kube::{Api, Resource, ResourceExt, runtime::wait::await_condition};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, from_value, json, to_value};
use tokio::runtime::Runtime;

use super::*;

trait Kind:
    Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned + Send + 'static
{
}
impl<K: Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned + Send + 'static>
    Kind for K
{
}

async fn create<K: Kind>(api: &Api<K>, object: Value) -> K {
    api.create(&Default::default(), &from_value(object).unwrap())
        .await
        .unwrap()
}

/// Waits until the object has `expected` at `pointer`. What is absent counts as null.
async fn until<K: Kind>(api: &Api<K>, name: &str, pointer: &str, expected: Value) {
    let matches = |object: Option<&K>| {
        *to_value(object)
            .unwrap()
            .pointer(pointer)
            .unwrap_or(&Value::Null)
            == expected
    };
    let seen = timeout(STEP_DEADLINE, await_condition(api.clone(), name, matches)).await;
    assert!(
        matches!(seen, Ok(Ok(_))),
        "{name} never had {expected} at {pointer}"
    );
}

#[test]
fn a_cluster_outlives_its_first_runtime_and_an_outage_but_not_its_owner() {
    let plane = Runtime::new()
        .unwrap()
        .block_on(ControlPlane::start(Options::default()))
        .unwrap();
    Runtime::new().unwrap().block_on(async {
        a_claim_gets_a_volume_that_goes_with_it(plane.client().unwrap()).await;
        a_load_balancer_gets_an_address(plane.client().unwrap()).await;

        plane.stop_api_server();
        assert!(plane.client().unwrap().apiserver_version().await.is_err());
        plane.start_api_server().await.unwrap();
        a_pod_waits_for_its_config_then_runs_and_goes(plane.client().unwrap()).await;
    });
    let (dir, port) = (plane.state_dir().to_owned(), plane.api_port);
    drop(plane);
    assert!(!dir.exists());
    assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
}

async fn a_claim_gets_a_volume_that_goes_with_it(client: Client) {
    let claims = Api::<PersistentVolumeClaim>::default_namespaced(client.clone());
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim = create(&claims, json!({"metadata": {"name": "data"}, "spec": spec})).await;
    until(&claims, "data", "/status/phase", json!("Bound")).await;

    let volumes = Api::<PersistentVolume>::all(client);
    let volume = format!("pvc-{}", claim.uid().unwrap());
    until(&volumes, &volume, "/status/phase", json!("Bound")).await;
    claims.delete("data", &Default::default()).await.unwrap();
    until(&volumes, &volume, "", Value::Null).await;
}

async fn a_load_balancer_gets_an_address(client: Client) {
    let services = Api::<Service>::default_namespaced(client);
    let spec = json!({"type": "LoadBalancer", "ports": [{"port": 80}]});
    create(
        &services,
        json!({"metadata": {"name": "web"}, "spec": spec}),
    )
    .await;
    until(
        &services,
        "web",
        "/status/loadBalancer/ingress/0/ip",
        json!("192.0.2.1"),
    )
    .await;
}

async fn a_pod_waits_for_its_config_then_runs_and_goes(client: Client) {
    let pods = Api::<Pod>::default_namespaced(client.clone());
    let container =
        json!({"name": "app", "image": "app", "envFrom": [{"configMapRef": {"name": "late"}}]});
    let spec = json!({"nodeName": sim::NODES[0], "containers": [container]});
    create(&pods, json!({"metadata": {"name": "app"}, "spec": spec})).await;
    let message = json!(r#"configmap "late" not found"#);
    until(
        &pods,
        "app",
        "/status/containerStatuses/0/state/waiting/message",
        message,
    )
    .await;

    create(
        &Api::<ConfigMap>::default_namespaced(client),
        json!({"metadata": {"name": "late"}}),
    )
    .await;
    until(
        &pods,
        "app",
        "/status/containerStatuses/0/ready",
        json!(true),
    )
    .await;
    pods.delete("app", &Default::default()).await.unwrap();
    until(&pods, "app", "", Value::Null).await;
}
