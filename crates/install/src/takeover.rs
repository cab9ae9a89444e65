//! Finds a running Cloud SQL Proxy Operator or Reloader, and takes over from the former.

use serde_json::json;
use windlass_api::names::COMPONENT_LABEL;
use windlass_engine::{
    Cluster, Object, Resource,
    apply::other_owner,
    backoff::with_retries,
    cluster::{Patch, Query},
    kinds,
    object::text,
};

use crate::{Controller, Controllers, Error, ids, refuse, usage, waiting, webhook::MUTATING};

const PROXY_OPERATOR: &str = "cloud-sql-proxy-operator";
pub const LEASE: &str = "76941ffa.cloud.google.com";
pub const POD_WEBHOOK: &str = "cloud-sql-proxy-operator-mutating-core-webhook-configuration";
/// Its registrations that fail closed. The operator removes them.
pub const BLOCKING_WEBHOOKS: [&str; 2] = [
    "cloud-sql-proxy-operator-mutating-webhook-configuration",
    "cloud-sql-proxy-operator-validating-webhook-configuration",
];
/// Allows the operator to repoint the pod webhook, which it confirms with the other.
const ADOPT: &str = "windlass.dev/adopt";
const REPOINTED: &str = "windlass.dev/repointed";

/// The running operators that a chosen controller replaces.
#[derive(Default)]
pub struct Predecessors {
    proxy_operators: Vec<Object>,
    pod_webhook: Option<Object>,
    reloaders: Vec<Object>,
}

impl Predecessors {
    pub(crate) async fn find(cluster: &Cluster, chosen: &Controllers) -> Result<Self, Error> {
        let (mut found, mut running) = (Self::default(), Vec::new());
        let [proxies, rollouts] =
            [Controller::Authproxy, Controller::Rollout].map(|it| chosen.has(it));
        if proxies || rollouts {
            let deployments = Query::all(&Resource::built_in(kinds::DEPLOYMENT));
            running = with_retries(|| cluster.list(&deployments)).await?;
            running.retain(|it| it.number("/spec/replicas") != Some(0));
        }
        if proxies {
            found.pod_webhook = usage::get(cluster, MUTATING, "", POD_WEBHOOK).await?;
            found.proxy_operators = running.extract_if(.., |it| is_proxy_operator(it)).collect();
        }
        if rollouts {
            found.reloaders = running.extract_if(.., |it| runs(it, "reloader")).collect();
        }
        Ok(found)
    }

    /// Refuses a takeover that was not asked for, or that would interrupt injection. Gives the warnings.
    pub(crate) fn check(&self, adopt: bool, kubectl_flags: &str) -> Result<Vec<String>, Error> {
        let not_repointed = self.pod_webhook.iter().filter(|it| !is_repointed(it));
        let names = ids(self.proxy_operators.iter().chain(not_repointed));
        if !adopt {
            let remedy = "take over from it with --adopt, or leave authproxy out of --controllers";
            refuse("the Cloud SQL Proxy Operator is installed:", names, remedy)?;
        } else if self.pod_webhook.is_none() {
            let remedy = format!(
                "its pod webhook is not registered as {POD_WEBHOOK}, so scale it to zero and delete its webhook configurations first"
            );
            refuse("cannot take over from", names, &remedy)?;
        }
        let owned = self.proxy_operators.iter().filter_map(|it| {
            let component = it.label(COMPONENT_LABEL).map(|it| format!("the Component {it}"));
            let (id, owner) = (it.id(), component.or_else(|| other_owner(it))?);
            Some(format!(
                "{id} belongs to {owner}, which may start it again and undo the takeover; remove it there, but keep its CRD"
            ))
        });
        let reloaders = self.reloaders.iter().map(|it| {
            let (id, namespace, name) = (it.id(), it.namespace(), it.name());
            format!(
                "{id} runs Reloader, so each change would roll a workload twice; stop it with: kubectl scale deployment {name} -n {namespace} --replicas 0{kubectl_flags}"
            )
        });
        Ok(owned.chain(reloaders).collect())
    }

    /// Has the running operator take the pod webhook, and only then stops the original. Gives what it stopped.
    pub async fn take_over(&self, cluster: &Cluster) -> Result<&[Object], Error> {
        if let Some(registration) = &self.pod_webhook {
            hand_over(cluster, registration).await?;
        }
        let deployments = Resource::built_in(kinds::DEPLOYMENT);
        for live in &self.proxy_operators {
            let patch = json!({"metadata": {"uid": live.uid()}, "spec": {"replicas": 0}});
            with_retries(|| cluster.patch(&deployments, live, Patch::Merge(patch.clone()))).await?;
        }
        Ok(&self.proxy_operators)
    }
}

async fn hand_over(cluster: &Cluster, registration: &Object) -> Result<(), Error> {
    let (resource, id) = (Resource::built_in(MUTATING), registration.id());
    if registration.annotation(ADOPT) != Some("true") {
        let patch = json!({"metadata": {"annotations": {ADOPT: "true"}}});
        with_retries(|| cluster.patch(&resource, registration, Patch::Merge(patch.clone())))
            .await?;
    }
    let is_done = |found: &[&Object]| found.iter().any(|it| is_repointed(it));
    let problem = format!(
        "the operator has not repointed {id}, so the Cloud SQL Proxy Operator keeps running; see the operator's log, and run this again"
    );
    waiting::until(cluster, &Query::one(&resource, &id), is_done, &problem).await
}

/// To apply the original's manifest again leaves the annotation, but takes the webhook back.
pub fn is_repointed(registration: &Object) -> bool {
    let service = registration.text("/webhooks/0/clientConfig/service/name");
    registration.annotation(REPOINTED) == Some("true") && !service.starts_with(PROXY_OPERATOR)
}

fn is_proxy_operator(deployment: &Object) -> bool {
    deployment.name().strip_suffix("-controller-manager") == Some(PROXY_OPERATOR)
        || runs(deployment, PROXY_OPERATOR)
}

/// Whether a container's image has this name, in any registry and at any version.
fn runs(deployment: &Object, name: &str) -> bool {
    let containers = deployment.list("/spec/template/spec/containers").iter();
    let mut images = containers.filter_map(|it| text(&it["image"]).rsplit('/').next());
    images.any(|image| image.split([':', '@']).next() == Some(name))
}
