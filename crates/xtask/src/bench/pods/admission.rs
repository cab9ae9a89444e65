//! The latency of the pod webhook as an API server sees it: over TLS, on a connection that is kept.

use std::{
    fs,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use k8s_openapi::api::{
    admissionregistration::v1::MutatingWebhookConfiguration, apps::v1::Deployment, core::v1::Pod,
};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind},
    client::Body,
};
use serde_json::{Value, json};

use super::{CONTROLLERS, Stage, deployment};
use crate::{
    bench::{
        arena::{Arena, Entrant},
        row::Row,
    },
    floor,
    mirror::{Mirror, within},
};

const NAME: &str = "admission";
const APP: &str = "app-0";
const PROXIES: usize = 200;
/// The first of the proxies select the pod, each in another way.
const SELECTING: usize = 3;
const WARM_UP: usize = 200;
const SAMPLES: usize = 5000;
const LIMIT: Duration = Duration::from_millis(2);
const PATH: &str = "/mutate-pods";

pub async fn measure(arena: &Arena, windlass: &Entrant) -> Result<Vec<Row>> {
    let stage = Stage::set(arena, windlass, NAME, CONTROLLERS).await?;
    let samples = async {
        let review = review(&populate(&stage.client).await?)?;
        sample(&connect(&stage).await?, &review).await
    };
    Ok(rows(samples.await.with_context(|| stage.log())?))
}

fn rows([admissions, floor]: [Vec<Duration>; 2]) -> Vec<Row> {
    let row = |what, times: &[Duration], limit: Option<Duration>| {
        let [median, p99] = [50, 99].map(|rank| percentile(times, rank));
        let [median_ms, p99_ms] = [median, p99].map(|it| it.as_secs_f64() * 1000.0);
        let target = limit.map(|limit| format!("p99 under {} ms", limit.as_millis()));
        Row {
            what,
            measured: format!(
                "{p99_ms:.2} ms p99, {median_ms:.2} ms median of {}",
                times.len()
            ),
            target: target.unwrap_or_default(),
            is_met: limit.is_none_or(|limit| p99 < limit),
        }
    };
    let what = "A pod gets 3 proxies, of 200 in its namespace";
    vec![
        row(what, &admissions, Some(LIMIT)),
        row("Floor: the same server answers 404", &floor, None),
    ]
}

fn percentile(times: &[Duration], rank: usize) -> Duration {
    let mut sorted = times.to_vec();
    sorted.sort();
    let at = (sorted.len() * rank).div_ceil(100).saturating_sub(1);
    sorted.get(at).copied().unwrap_or(Duration::MAX)
}

fn proxy(number: usize) -> Value {
    let app = format!("app-{}", if number < SELECTING { 0 } else { number });
    let selector = match number % SELECTING {
        0 => json!({"kind": "Deployment", "name": app}),
        1 => json!({"kind": "Deployment", "selector": {"matchLabels": {"app": app}}}),
        _ => json!({"kind": "Pod", "selector": {"matchLabels": {"app": app}}}),
    };
    let instance = json!({
        "connectionString": format!("project:region:db-{number}"),
        "portEnvName": format!("DB_{number}_PORT"),
    });
    json!({
        "apiVersion": "cloudsql.cloud.google.com/v1",
        "kind": "AuthProxyWorkload",
        "metadata": {"name": format!("db-{number}")},
        "spec": {"workloadSelector": selector, "instances": [instance]},
    })
}

/// Gives a pod as its ReplicaSet asked for it, once the operator has settled with all the proxies.
async fn populate(client: &Client) -> Result<Pod> {
    let workloads = Api::<Deployment>::namespaced(client.clone(), NAME);
    (workloads.create(&Default::default(), &deployment(APP, json!({}))?)).await?;
    let pods = Api::<Pod>::namespaced(client.clone(), NAME);
    within(
        "a pod",
        Mirror::start(pods.clone()).until(|live| !live.is_empty()),
    )
    .await?;
    let bare = pods.list(&Default::default()).await?.items.pop();
    registration(client).await?;

    let kind = GroupVersionKind::gvk("cloudsql.cloud.google.com", "v1", "AuthProxyWorkload");
    let proxies = Api::namespaced_with(client.clone(), NAME, &ApiResource::from_gvk(&kind));
    for number in (0..PROXIES).rev() {
        let proxy: DynamicObject = serde_json::from_value(proxy(number))?;
        proxies.create(&Default::default(), &proxy).await?;
    }
    let is_done = |it: &DynamicObject| it.data["status"]["conditions"][0]["status"] == "True";
    let mut mirror = Mirror::start(proxies);
    let rest = mirror.until(|live| live.len() == PROXIES && live.values().all(is_done));
    within("the proxies to be up to date", rest).await?;
    bare.context("the pod has gone")
}

fn review(pod: &Pod) -> Result<Vec<u8>> {
    let mut pod = serde_json::to_value(pod)?;
    let metadata = pod["metadata"].as_object_mut();
    let is_set_later = |key: &str| matches!(key, "name" | "uid" | "resourceVersion");
    (metadata.context("the pod has no metadata")?).retain(|key, _| !is_set_later(key));
    pod["status"] = json!({});
    let request = json!({
        "uid": "00000000-0000-0000-0000-000000000000",
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "namespace": NAME,
        "operation": "CREATE",
        "userInfo": {"username": "system:serviceaccount:kube-system:replicaset-controller"},
        "object": pod,
    });
    let review =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    Ok(serde_json::to_vec(&review)?)
}

/// The server and the CA bundle of the pod webhook, once it is registered.
async fn registration(client: &Client) -> Result<Value> {
    let find = |registration: &MutatingWebhookConfiguration| {
        registration.webhooks.iter().flatten().find_map(|hook| {
            let server = hook.client_config.url.as_ref()?.strip_suffix(PATH)?;
            let bundle = &hook.client_config.ca_bundle;
            Some(json!({"server": server, "certificate-authority-data": bundle}))
        })
    };
    let api = Api::<MutatingWebhookConfiguration>::all(client.clone());
    let mut mirror = Mirror::start(api.clone());
    let registered = mirror.until(|live| live.values().any(|it| find(it).is_some()));
    within("the registration", registered).await?;
    let all = api.list(&Default::default()).await?;
    all.iter()
        .find_map(find)
        .context("the registration has gone")
}

async fn connect(stage: &Stage) -> Result<Client> {
    let kubeconfig = json!({
        "current-context": NAME,
        "contexts": [{"name": NAME, "context": {"cluster": NAME, "user": NAME}}],
        "clusters": [{"name": NAME, "cluster": registration(&stage.client).await?}],
        "users": [{"name": NAME, "user": {"token": "none"}}],
    });
    let path = stage.dir.join("webhook.kubeconfig");
    fs::write(&path, kubeconfig.to_string())?;
    floor::client::connect(&path, NAME.to_owned()).await
}

/// Admissions take turns with empty round trips, so that both meet the same noise.
async fn sample(webhook: &Client, review: &[u8]) -> Result<[Vec<Duration>; 2]> {
    let (mut admissions, mut floor) = (Vec::new(), Vec::new());
    for _ in 0..WARM_UP + SAMPLES {
        let (time, answer) = round_trip(webhook, PATH, review.to_vec()).await?;
        check(&answer)?;
        admissions.push(time);
        floor.push(round_trip(webhook, "/nothing", Vec::new()).await?.0);
    }
    Ok([admissions, floor].map(|mut times| times.split_off(WARM_UP)))
}

async fn round_trip(webhook: &Client, path: &str, body: Vec<u8>) -> Result<(Duration, Vec<u8>)> {
    let request = http::Request::post(path).header("content-type", "application/json");
    let (request, start) = (request.body(Body::from(body))?, Instant::now());
    let answer = webhook
        .send(request)
        .await?
        .into_body()
        .collect_bytes()
        .await?;
    Ok((start.elapsed(), answer.into()))
}

fn check(answer: &[u8]) -> Result<()> {
    let answer: Value = serde_json::from_slice(answer)?;
    let patch = STANDARD.decode(answer["response"]["patch"].as_str().unwrap_or_default())?;
    let proxies = String::from_utf8(patch)?
        .matches("project:region:db-")
        .count();
    ensure!(
        proxies == SELECTING,
        "the pod got {proxies} proxies: {answer}"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_target_is_missed_once_more_than_one_in_a_hundred_is_slow() {
        let is_met = |slow: usize| {
            let times = [vec![LIMIT; slow], vec![LIMIT / 2; 100 - slow]].concat();
            rows([times, vec![LIMIT]]).iter().all(|row| row.is_met)
        };
        assert!(is_met(1) && !is_met(2));
    }
}
