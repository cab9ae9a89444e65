//! The time from the end of an OpenShift operand's namespace to the return of its Deployment, again and again.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use k8s_openapi::{
    api::{apps::v1::Deployment, core::v1::Namespace},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};
use serde_json::json;

use super::{
    arena::{Arena, Entrant},
    results::median,
    row::Row,
    stage::Stage,
};
use crate::mirror::{Mirror, within};

const NAMESPACE: &str = "openshift-controller-manager";
const DEPLOYMENT: &str = "controller-manager";
const ROUNDS: usize = 10;
const LIMIT: Duration = Duration::from_secs(1);
/// The shortest pause of a throttled repair is a second, and this is far above the noise.
const SLOWING: Duration = Duration::from_millis(250);

pub async fn measure(arena: &Arena, windlass: &Entrant) -> Result<Vec<Row>> {
    let stage = Stage::set(arena, windlass, "openshift-infra", "openshift").await?;
    let times = rounds(&stage.client).await.with_context(|| stage.log())?;
    let slowest = times.iter().max().copied().unwrap_or(Duration::MAX);
    let (first, last) = times.split_at(ROUNDS / 2);
    let [first, last] = [first, last].map(|it| median(it).unwrap_or_default());
    Ok(vec![
        Row {
            what: "The Deployment is back after its namespace has gone",
            measured: format!(
                "{} ms (the slowest of {ROUNDS} in a row)",
                slowest.as_millis()
            ),
            target: format!("under {} ms", LIMIT.as_millis()),
            is_met: slowest < LIMIT,
        },
        Row {
            what: "The last five against the first five",
            measured: format!(
                "{} ms against {} ms (medians)",
                last.as_millis(),
                first.as_millis()
            ),
            target: format!("under {} ms more", SLOWING.as_millis()),
            is_met: last < first + SLOWING,
        },
    ])
}

async fn rounds(client: &Client) -> Result<Vec<Duration>> {
    define(client, "config.openshift.io", "ClusterOperator").await?;
    define(client, "config.openshift.io", "ClusterVersion").await?;
    let kind = define(
        client,
        "operator.openshift.io",
        "OpenShiftControllerManager",
    )
    .await?;
    let subject = DynamicObject::new("cluster", &kind).data(json!({"spec": {}}));
    Api::all_with(client.clone(), &kind)
        .create(&Default::default(), &subject)
        .await?;

    let api = Api::<Namespace>::all(client.clone());
    let mut namespaces = Mirror::start(api.clone());
    let workloads = Api::<Deployment>::namespaced(client.clone(), NAMESPACE);
    let mut deployments = Mirror::start(workloads.clone());
    within(
        "the first Deployment",
        deployments.until(|live| live.contains_key(DEPLOYMENT)),
    )
    .await?;
    let mut times = Vec::new();
    for round in 1..=ROUNDS {
        eprintln!("Round {round}, deleting the namespace");
        let (namespace, old) = (
            api.get(NAMESPACE).await?.uid(),
            workloads.get(DEPLOYMENT).await?.uid(),
        );
        let holds_it =
            |live: &HashMap<String, Namespace>| live.values().any(|it| it.uid() == namespace);
        within("the namespace", namespaces.until(holds_it)).await?;
        api.delete(NAMESPACE, &Default::default()).await?;
        within(
            "the end of the namespace",
            namespaces.until(|live| !holds_it(live)),
        )
        .await?;
        let start = Instant::now();
        let rebuild =
            deployments.until(|live| live.get(DEPLOYMENT).is_some_and(|it| it.uid() != old));
        within("the rebuild", rebuild).await?;
        times.push(start.elapsed());
    }
    Ok(times)
}

async fn define(client: &Client, group: &str, kind: &str) -> Result<ApiResource> {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind));
    let name = format!("{}.{group}", resource.plural);
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = json!({"name": "v1", "served": true, "storage": true, "subresources": {"status": {}}, "schema": schema});
    let spec = json!({"group": group, "scope": "Cluster", "names": {"kind": kind, "plural": resource.plural}, "versions": [version]});
    let api = Api::<CustomResourceDefinition>::all(client.clone());
    let crd = serde_json::from_value(json!({"metadata": {"name": name}, "spec": spec}))?;
    api.create(&Default::default(), &crd).await?;
    let is_established = |crd: &CustomResourceDefinition| {
        let mut conditions = crd
            .status
            .iter()
            .flat_map(|it| it.conditions.iter().flatten());
        conditions.any(|it| it.type_ == "Established" && it.status == "True")
    };
    within(
        "a CRD",
        Mirror::start(api).until(|live| live.get(&name).is_some_and(is_established)),
    )
    .await?;
    Ok(resource)
}
