//! Warns whoever writes an AuthProxyWorkload of the pods that would be denied because of it.

use std::time::Duration;

use serde_json::json;
use tokio::time::timeout;
use windlass_engine::{Cluster, Object, Resource, cluster::Query, kinds};

use super::index::Index;
use crate::{Proxy, inject, workloads::stub};

/// A warning is not worth a failed write, and the controller reports the same.
const TIMEOUT: Duration = Duration::from_secs(3);
const MOST_WARNINGS: usize = 5;

pub(super) async fn warnings(proxy: &Proxy, index: &Index, cluster: &Cluster) -> Vec<String> {
    let namespace = index.namespaces.get(proxy.object.namespace());
    let others = namespace.iter().flat_map(|it| it.proxies());
    let others = Vec::from_iter(others.filter(|it| it.name() != proxy.name()));
    let conflict = |mut pod: Object, shares: &dyn Fn(&Proxy) -> bool| {
        let mut proxies = Vec::from_iter(others.iter().copied().filter(|it| shares(it)));
        proxies.push(proxy);
        inject(&mut pod, &proxies, &index.defaults).err()
    };
    let of_workload = |workload: &Object| {
        let pod = pod_of(workload);
        let between = child_of(workload, &pod);
        let candidates = [Some(workload), between.as_ref(), Some(&pod)];
        let shares = |it: &Proxy| candidates.iter().flatten().any(|one| it.selects(one));
        let conflict = conflict(pod.clone(), &shares)?;
        let (kind, name) = (workload.kind_parts().1, workload.name());
        Some(format!("{conflict}; pods of {kind} {name} will be denied"))
    };
    let workloads = selected(proxy, cluster).await;
    let found = workloads.iter().filter_map(of_workload);
    let mut warnings = Vec::from_iter(found.take(MOST_WARNINGS));
    if warnings.is_empty() {
        // These two will meet in every workload that is made later.
        let selector = |it: &Proxy| it.object.0["spec"]["workloadSelector"].clone();
        let pod = Object(json!({"metadata": {}, "spec": {"containers": []}}));
        let conflict = conflict(pod, &|other| selector(other) == selector(proxy));
        warnings
            .extend(conflict.map(|conflict| format!("{conflict}; selected pods will be denied")));
    }
    warnings
}

/// Read live: nothing may have watched this kind or this namespace so far.
async fn selected(proxy: &Proxy, cluster: &Cluster) -> Vec<Object> {
    let Some(kind) = proxy.kind.clone() else {
        return Vec::new();
    };
    let query = Query {
        name: proxy.object.text("/spec/workloadSelector/name").to_owned(),
        ..Query::all(&Resource::built_in(kind)).within(proxy.object.namespace())
    };
    let listed = timeout(TIMEOUT, cluster.list(&query.only(&["/spec"]))).await;
    let mut workloads = listed.ok().and_then(Result::ok).unwrap_or_default();
    workloads.retain(|it| proxy.selects(it));
    workloads
}

fn pod_of(workload: &Object) -> Object {
    let places = ["/spec/jobTemplate/spec/template", "/spec/template"];
    let template = places.iter().find_map(|it| workload.0.pointer(it));
    let mut pod = Object(template.unwrap_or(&workload.0).clone());
    pod.set(&["apiVersion"], "v1");
    pod.set(&["kind"], "Pod");
    pod.set_namespace(workload.namespace());
    pod
}

/// The ReplicaSet or the Job that would stand between a workload and its pods.
fn child_of(workload: &Object, pod: &Object) -> Option<Object> {
    let (kind, source) = if workload.is(&kinds::DEPLOYMENT) {
        (kinds::REPLICA_SET, &pod.0)
    } else if workload.is(&kinds::CRON_JOB) {
        (kinds::JOB, &workload.0["spec"]["jobTemplate"])
    } else {
        return None;
    };
    let labels = &source["metadata"]["labels"];
    Some(stub(&kind, workload.namespace(), "", labels))
}
