//! An identity for Windlass, whose requests the API server counts.
//!
//! The server keeps a count of requests for each FlowSchema, and a watch counts once, when it
//! starts. Schemas that match only this account thus give exact numbers, with no proxy in the way.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use kube::Client;
use serde_json::{Value, json};
use windlass_sandbox::ControlPlane;

const NAME: &str = "bench-operator";
pub const NAMESPACE: &str = "windlass-system";
const LEASE_WRITES: &str = "bench-lease-writes";
const OTHER_WRITES: &str = "bench-other-writes";
const LEASE_GETS: &str = "bench-lease-gets";
const OTHER_GETS: &str = "bench-other-gets";
const REST: &str = "bench-rest";
const WRITES: &[&str] = &["create", "update", "patch", "delete", "deletecollection"];
/// Each schema's name, verbs and resource. A request counts for the first that matches it.
const SCHEMAS: [(&str, &[&str], &str); 5] = [
    (LEASE_WRITES, WRITES, "leases"),
    (OTHER_WRITES, WRITES, "*"),
    (LEASE_GETS, &["get"], "leases"),
    (OTHER_GETS, &["get"], "*"),
    (REST, &["*"], "*"),
];
const COUNTERS: [&str; 2] = [
    "apiserver_flowcontrol_dispatched_requests_total",
    "apiserver_flowcontrol_rejected_requests_total",
];

pub struct Account {
    client: Client,
    pub kubeconfig: PathBuf,
}

pub struct Writes {
    pub leases: u64,
    pub others: u64,
}

pub struct Requests {
    /// With watches and discovery.
    pub all: u64,
    /// Reads of one object, other than a Lease.
    pub gets: u64,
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
        for (precedence, (schema, verbs, resource)) in (500..).zip(SCHEMAS) {
            account.count(schema, precedence, verbs, resource).await?;
        }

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
        let metrics = self.metrics().await?;
        Ok(Writes {
            leases: counted(&metrics, LEASE_WRITES),
            others: counted(&metrics, OTHER_WRITES),
        })
    }

    pub async fn requests(&self) -> Result<Requests> {
        let metrics = self.metrics().await?;
        Ok(Requests {
            all: SCHEMAS.iter().map(|it| counted(&metrics, it.0)).sum(),
            gets: counted(&metrics, OTHER_GETS),
        })
    }

    async fn metrics(&self) -> Result<String> {
        let request = http::Request::get("/metrics").body(Vec::new())?;
        Ok(self.client.request_text(request).await?)
    }

    /// Of the schemas that match a request, the one with the lowest `precedence` gets it.
    async fn count(
        &self,
        schema: &str,
        precedence: u32,
        verbs: &[&str],
        resource: &str,
    ) -> Result<Value> {
        let mut rule = json!({
            "subjects": [{"kind": "ServiceAccount", "serviceAccount": {"namespace": NAMESPACE, "name": NAME}}],
            "resourceRules": [{
                "verbs": verbs,
                "apiGroups": ["*"], "resources": [resource], "namespaces": ["*"], "clusterScope": true,
            }],
        });
        if schema == REST {
            rule["nonResourceRules"] = json!([{"verbs": ["*"], "nonResourceURLs": ["*"]}]);
        }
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
fn counted(metrics: &str, schema: &str) -> u64 {
    let series = COUNTERS.map(|counter| format!("{counter}{{flow_schema=\"{schema}\""));
    let lines = metrics
        .lines()
        .filter(|line| series.iter().any(|it| line.starts_with(it)));
    lines
        .filter_map(|line| line.rsplit(' ').next()?.parse::<u64>().ok())
        .sum()
}
