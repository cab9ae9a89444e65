//! Stands in for the stack controller until there is moto, so that nobody waits for a Stack in vain.

use serde_json::{Value, json};
use windlass_engine::{
    Cluster, Object, Result,
    backoff::{Backoff, SHORT, with_retries},
    cluster::{Patch, Query},
    conditions::condition,
    watch::Observer,
};
use windlass_stack::ApiGroup;

const REASON: &str = "NoAws";
const MESSAGE: &str = "the sandbox has no AWS; give it one with: windlass sandbox up --aws";

/// Reports every Stack as stalled, for as long as it runs.
#[expect(clippy::disallowed_methods, reason = "it retries with backoff")]
pub async fn stall_stacks(cluster: Cluster, api_group: ApiGroup) {
    let (observer, mut backoff) = (Observer::new(&cluster), Backoff::default());
    loop {
        let failed = stall_all(&observer, api_group).await.is_err();
        let retry = failed.then(|| backoff.failed(SHORT));
        observer.changed(retry).await;
    }
}

/// Takes those reports back, or an `up` that comes before the operator would fail on them.
pub async fn resume_stacks(cluster: &Cluster) -> Result<()> {
    for api_group in ApiGroup::ALL {
        let query = Query::all(&api_group.resource());
        for stack in with_retries(|| cluster.list(&query)).await? {
            if is_stalled_here(&stack) {
                let patch = json!([{"op": "remove", "path": "/status"}]);
                (cluster.patch(&api_group.resource(), &stack, Patch::Status(patch))).await?;
            }
        }
    }
    Ok(())
}

async fn stall_all(observer: &Observer, api_group: ApiGroup) -> Result<()> {
    let (resource, mut outcome) = (api_group.resource(), Ok(()));
    let view = observer.view(&Query::all(&resource)).await?;
    for stack in view.all().iter().filter(|it| needs_status(it)) {
        let patch = Patch::Status(json!([
            {"op": "test", "path": "/metadata/resourceVersion", "value": stack.resource_version()},
            {"op": "add", "path": "/status", "value": status(stack)},
        ]));
        match observer.cluster().patch(&resource, stack, patch).await {
            Ok(stalled) => view.offer(stalled.into()),
            Err(error) => outcome = Err(error),
        }
    }
    outcome
}

/// A status that anyone else wrote stays.
fn needs_status(stack: &Object) -> bool {
    let is_behind = stack.number("/status/observedGeneration") != stack.generation();
    stack.0["status"].is_null() || (is_stalled_here(stack) && is_behind)
}

fn is_stalled_here(stack: &Object) -> bool {
    (stack.condition("Stalled")).is_some_and(|it| it.reason() == REASON)
}

fn status(stack: &Object) -> Value {
    let generation = stack.generation();
    let conditions = [("Ready", false), ("Stalled", true)]
        .map(|(kind, holds)| condition(&[], generation, kind, Some(holds), REASON, MESSAGE));
    json!({"stackID": "", "observedGeneration": generation, "conditions": conditions})
}
