//! The part of `windlass status` that shows Syncs.

use std::{collections::HashMap, convert::Infallible, future::pending, sync::Arc};

use parking_lot::Mutex;
use serde_json::json;
use windlass_engine::{Cluster, Object, cluster::Query, kinds, watch::Observer};
use windlass_sync::api::{SyncStatus, short, syncs};

use crate::output::{Message, Output, Printable};

/// It follows the tables, after an empty line.
pub fn result(sync: &Object) -> Printable {
    let status = SyncStatus::of(sync);
    let ready = status.ready();
    let record = json!({
        "sync": sync.name(),
        "ready": ready.is_some_and(|it| it.status == "True"),
        "reason": ready.map(|it| &it.reason),
        "message": ready.map(|it| &it.message),
        "suspended": sync.0["spec"]["suspend"] == true,
        "fetchedRevision": status.fetched_revision,
        "storedRevision": status.stored_revision,
        "readyRevision": status.ready_revision,
        "blocker": status.blocker,
        "unbuilt": status.unbuilt,
    "held": status.held,
        "sources": status.sources,
    });
    Printable::new(lines(sync.name(), &status), "sync", &[record])
}

fn lines(name: &str, status: &SyncStatus) -> Vec<String> {
    let Some(ready) = status.ready() else {
        let line = format!("Sync {name} has no status yet; is the sync installed?");
        return vec![String::new(), line];
    };
    let mut lines = vec![String::new(), format!("Sync {name}: {}", ready.reason)];
    lines.extend(ready.message.lines().map(|it| format!("  {it}")));
    let others = (status.unbuilt.iter()).filter(|it| Some(*it) != status.blocker.as_ref());
    lines.extend(
        others
            .flat_map(|it| it.message.lines())
            .map(|it| format!("  {it}")),
    );
    let [fetched, stored, ready] = [
        &status.fetched_revision,
        &status.stored_revision,
        &status.ready_revision,
    ]
    .map(|it| if it.is_empty() { "none" } else { short(it) });
    lines.push(format!(
        "  Revisions: fetched {fetched}, stored {stored}, ready {ready}"
    ));
    lines.extend(status.sources.iter().map(|it| match &it.failing_since {
        Some(since) => format!("  Source {}: failing since {}", it.source, since.0),
        None => format!("  Source {}: {}", it.source, short(&it.revision)),
    }));
    if let Some(held) = &status.held {
        let revision = short(&held.revision);
        lines.push(format!(
            "  Kept until `windlass approve {name} {revision}`:"
        ));
        lines.extend(held.deletions.iter().map(|it| format!("    {it}")));
    }
    lines
}

/// Prints each Sync now, and again whenever it changes. The watch of the components reports what breaks.
pub async fn watch(cluster: &Cluster, name: Option<&str>, output: &Output) -> Infallible {
    let (observer, shown) = (Observer::new(cluster), Mutex::new(HashMap::new()));
    let print_changes = || async {
        let all = match read(&observer).await {
            Ok(all) => all,
            Err(error) => return error.is_forbidden(),
        };
        for sync in all
            .iter()
            .filter(|it| name.is_none_or(|name| it.name() == name))
        {
            let result = result(sync);
            let before = shown
                .lock()
                .insert(sync.uid().to_owned(), result.lines.clone());
            if before.as_ref() != Some(&result.lines) {
                output.send(Message::Result(result));
            }
        }
        false
    };
    if cluster.confinement().is_none() {
        observer.until(print_changes).await;
    }
    pending().await
}

async fn read(observer: &Observer) -> windlass_engine::Result<Vec<Arc<Object>>> {
    let crds = observer.view(&Query::crd_conditions()).await?;
    match crds.get(&syncs().crd()) {
        Some(crd) if kinds::is_established(&crd) => {
            Ok(observer.view(&Query::all(&syncs())).await?.all())
        }
        _ => Ok(Vec::new()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn held_deletions_come_with_the_command_that_approves_them() {
        let commit = "0123456789abcdef0123456789abcdef01234567";
        let claim = json!({"component": "shop.db", "object": "shop_data__PersistentVolumeClaim", "reason": "it holds data"});
        let sync = Object(json!({"metadata": {"name": "shop"}, "status": {
            "conditions": [{
                "type": "Ready", "status": "True", "reason": "ApprovalRequired", "message": "ready",
                "lastTransitionTime": "2026-01-05T09:30:00Z",
            }],
            "fetchedRevision": commit,
            "held": {"revision": commit, "deletions": [claim]},
        }}));
        let expected = [
            "",
            "Sync shop: ApprovalRequired",
            "  ready",
            "  Revisions: fetched 0123456789ab, stored none, ready none",
            "  Kept until `windlass approve shop 0123456789ab`:",
            "    PersistentVolumeClaim shop/data of shop.db: it holds data",
        ];
        assert_eq!(result(&sync).lines, expected);
    }
}
