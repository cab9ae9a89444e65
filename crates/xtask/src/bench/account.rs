//! The operator's own identity, whose writes the API server counts.
//!
//! The server keeps a count of requests for each FlowSchema. Two that match only this account's
//! writes thus give exact numbers, with no proxy to slow the repairs down.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use kube::Client;
use serde_json::{Value, json};
use windlass_sandbox::ControlPlane;

const NAME: &str = "bench-operator";
const NAMESPACE: &str = "windlass-system";
const LEASE_WRITES: &str = "bench-lease-writes";
const OTHER_WRITES: &str = "bench-other-writes";
const COUNTER: &str = "apiserver_flowcontrol_dispatched_requests_total";

pub struct Account {
    client: Client,
    pub kubeconfig: PathBuf,
}

pub struct Writes {
    pub leases: u64,
    pub others: u64,
}

impl Account {
    pub async fn create(plane: &ControlPlane, dir: &Path) -> Result<Self> {
        let account = Self {
            client: plane.client()?,
            kubeconfig: dir.join("kubeconfig"),
        };
        let accounts = format!("/api/v1/namespaces/{NAMESPACE}/serviceaccounts");
        account
            .post(&accounts, json!({"metadata": {"name": NAME}}))
            .await?;
        let binding = json!({
            "metadata": {"name": NAME},
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "namespace": NAMESPACE, "name": NAME}],
        });
        let bindings = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";
        account.post(bindings, binding).await?;
        account.count(LEASE_WRITES, 500, "leases").await?;
        account.count(OTHER_WRITES, 501, "*").await?;

        let answer = account
            .post(&format!("{accounts}/{NAME}/token"), json!({}))
            .await?;
        let mut kubeconfig: Value =
            serde_saphyr::from_str(&fs::read_to_string(plane.kubeconfig_path())?)?;
        let token = kubeconfig.pointer_mut("/users/0/user/token");
        *token.context("the sandbox's kubeconfig has no token")? =
            answer["status"]["token"].clone();
        fs::write(&account.kubeconfig, kubeconfig.to_string())?;
        Ok(account)
    }

    pub async fn writes(&self) -> Result<Writes> {
        let request = http::Request::get("/metrics").body(Vec::new())?;
        let metrics = self.client.request_text(request).await?;
        Ok(Writes {
            leases: dispatched(&metrics, LEASE_WRITES),
            others: dispatched(&metrics, OTHER_WRITES),
        })
    }

    /// Of the schemas that match a request, the one with the lowest `precedence` gets it.
    async fn count(&self, schema: &str, precedence: u32, resource: &str) -> Result<Value> {
        let rule = json!({
            "subjects": [{"kind": "ServiceAccount", "serviceAccount": {"namespace": NAMESPACE, "name": NAME}}],
            "resourceRules": [{
                "verbs": ["create", "update", "patch", "delete", "deletecollection"],
                "apiGroups": ["*"], "resources": [resource], "namespaces": ["*"], "clusterScope": true,
            }],
        });
        let schema = json!({"metadata": {"name": schema}, "spec": {
            "matchingPrecedence": precedence,
            // Where a ServiceAccount's requests go by default.
            "priorityLevelConfiguration": {"name": "workload-low"},
            "rules": [rule],
        }});
        self.post("/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas", schema)
            .await
    }

    async fn post(&self, path: &str, body: Value) -> Result<Value> {
        let request = http::Request::post(path).header("content-type", "application/json");
        let answer = self.client.request(request.body(body.to_string().into())?);
        answer.await.with_context(|| format!("cannot POST {path}"))
    }
}

/// A counter has no line until it has counted something.
fn dispatched(metrics: &str, schema: &str) -> u64 {
    let series = format!("{COUNTER}{{flow_schema=\"{schema}\"");
    let lines = metrics.lines().filter(|line| line.starts_with(&series));
    lines
        .filter_map(|line| line.rsplit(' ').next()?.parse::<u64>().ok())
        .sum()
}
