//! What pods and AuthProxyWorkloads meet on their way through the API server.

use serde_json::json;

use crate::harness::ProxyScene;

#[test]
fn a_deployments_pod_gets_the_proxy_first_and_its_variables_everywhere() {
    let scene = ProxyScene::new();
    let migrate = json!({"name": "migrate", "image": "app.example/migrate:1"});
    let web = scene.ns.deployment("web");
    let web = web.with_pods(json!({"spec": {"initContainers": [migrate]}}));
    scene.create_proxy(&scene.ns.proxy("db", &web));
    scene.cluster.create(&web);

    let pod = scene.cluster.until_present(web.pods());
    let [proxy, migrate] = pod.list("/spec/initContainers") else {
        panic!("{pod:?}")
    };
    let image = "gcr.io/cloud-sql-connectors/cloud-sql-proxy:2.24.1";
    assert_eq!(proxy["name"], format!("csql-{}-db", scene.name));
    assert_eq!(proxy["image"], image);
    assert_eq!(proxy["restartPolicy"], "Always");
    assert_eq!(proxy["args"], json!(["project:region:db?port=5000"]));
    let variables = json!([
        {"name": "DB_PORT", "value": "5000"},
        {"name": "CSQL_PROXY_QUIT_URLS", "value": "http://localhost:9091/quitquitquit"},
    ]);
    assert_eq!(migrate["env"], variables);
    assert_eq!(pod["spec"]["containers"][0]["env"], variables);
    let stamp = &pod["metadata"]["annotations"]["cloudsql.cloud.google.com/db"];
    assert_eq!(*stamp, format!("1,{image}"));
}
