//! Drops the owner references that an export has brought along from another cluster or an earlier object.

use serde_json::Value;

use crate::{Cluster, GroupKind, Object, Result, id::split_api_version, object::text};

/// Removes each reference to an owner that does not exist, and gives a warning for it.
///
/// The garbage collector would delete the object a moment after the apply.
pub(super) async fn drop_stale_owners(
    cluster: &Cluster,
    object: &mut Object,
) -> Result<Vec<String>> {
    let (mut kept, mut warnings) = (Vec::new(), Vec::new());
    for reference in object.owner_references() {
        if exists(cluster, object.namespace(), reference).await? {
            kept.push(reference.clone());
        } else {
            let [kind, name] = ["kind", "name"].map(|it| text(&reference[it]));
            warnings.push(format!(
                "its owner reference to {kind} {name} is left out, because no such object has that UID; remove it from the files"
            ));
        }
    }
    if !warnings.is_empty() {
        object.remove(&["metadata", "ownerReferences"]);
        if !kept.is_empty() {
            object.set(&["metadata", "ownerReferences"], kept);
        }
    }
    Ok(warnings)
}

async fn exists(cluster: &Cluster, namespace: &str, reference: &Value) -> Result<bool> {
    let api_version = text(&reference["apiVersion"]);
    let kind = GroupKind::of(api_version, text(&reference["kind"]));
    let resource = cluster
        .locate(&kind, split_api_version(api_version).1)
        .await?;
    let Some(resource) = resource.filter(|it| !it.namespaced || !namespace.is_empty()) else {
        return Ok(false);
    };
    let owner = cluster.get(&resource, namespace, text(&reference["name"]));
    Ok(match owner.await {
        // Without the right to look, the files are believed.
        Err(error) if error.is_forbidden() => true,
        owner => owner?.is_some_and(|it| reference["uid"] == it.uid() && !it.is_terminating()),
    })
}
