//! Runs a CronJob off its schedule when an input changes, if it asks for that.

use serde_json::json;
use windlass_engine::{Cluster, Object, Resource, Result, digest::sha256_hex, kinds};

/// Leaves room for the suffix within a label's 63 bytes.
const STEM_BYTES: usize = 52;

pub(super) fn is_asked_for(cron_job: &Object) -> bool {
    cron_job.annotation("windlass.dev/rerun") == Some("true")
}

/// The Job is named after the versions of the sources, so that a second try makes no second one.
pub(super) async fn start(cluster: &Cluster, cron_job: &Object, versions: &[u64]) -> Result<()> {
    if cron_job.0["spec"]["suspend"] == true {
        return Ok(());
    }
    let name = cron_job.name();
    let mut job = Object(cron_job.0["spec"]["jobTemplate"].clone());
    let stem = name[..name.floor_char_boundary(STEM_BYTES)].trim_end_matches(['-', '.']);
    let suffix = sha256_hex(json!([cron_job.uid(), versions]).to_string().as_bytes());
    let owner = json!({"apiVersion": "batch/v1", "kind": "CronJob", "name": name, "uid": cron_job.uid(), "controller": true});
    job.set(&["apiVersion"], "batch/v1");
    job.set(&["kind"], "Job");
    job.set(&["metadata", "name"], format!("{stem}-{suffix:.10}"));
    job.set(&["metadata", "ownerReferences"], json!([owner]));
    job.remove(&["metadata", "creationTimestamp"]);
    job.set_namespace(cron_job.namespace());
    job.set_annotation("cronjob.kubernetes.io/instantiate", "manual");
    cluster.ensure(&Resource::built_in(kinds::JOB), job).await?;
    Ok(())
}
