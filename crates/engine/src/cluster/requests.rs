//! The requests on single objects: get, apply, create, patch, evict and delete, and their dry runs.

use futures::Stream;
use http::Method;
use serde_json::{Value, json};

use super::{
    Cluster, Detail, FIELD_MANAGER, Query, Resource,
    request::{DRY_RUN, Request},
    resource::encode,
};
use crate::{Error, Object, Result, kinds, watch::WatchEvent};

const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
/// The server ends a watch after this many seconds, so that a dead connection cannot pass for a quiet one.
pub(crate) const WATCH_SECONDS: u64 = 120;
const LOG_BYTES: usize = 1 << 20;

/// What must be true of the live object for an apply to go through.
#[derive(Clone, Copy, Debug)]
pub enum Precondition<'a> {
    /// There is none.
    Absent,
    /// It is this object, changed or not.
    Same(&'a Object),
    /// It is this object, unchanged.
    Unchanged(&'a Object),
}

/// A change to part of an object.
#[derive(Clone, Debug)]
pub enum Patch {
    /// A JSON merge patch.
    Merge(Value),
    /// A JSON patch.
    Json(Value),
    /// A JSON patch of the status subresource.
    Status(Value),
}

impl Patch {
    /// Replaces the status of `live`, if that has not changed since it was read.
    pub fn status(live: &Object, status: Value) -> Self {
        Self::Status(json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": live.resource_version()},
            {"op": "add", "path": "/status", "value": status},
        ]))
    }

    /// A merge patch of `live`, if that has not changed since it was read.
    pub fn unchanged(live: &Object, change: Value) -> Self {
        let mut change = Object(change);
        change.set(&["metadata", "resourceVersion"], live.resource_version());
        Self::Merge(change.0)
    }

    /// Adds or removes one finalizer of `live`. `None` if that would change nothing.
    pub fn finalizer(live: &Object, finalizer: &str, is_wanted: bool) -> Option<Self> {
        let others = live.finalizers().filter(|it| *it != finalizer);
        let all = Vec::from_iter(others.chain(is_wanted.then_some(finalizer)));
        (live.finalizers().any(|it| it == finalizer) != is_wanted)
            .then(|| Self::unchanged(live, json!({"metadata": {"finalizers": all}})))
    }
}

/// The outcome of a delete request that the server accepted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deleted {
    /// The object is gone.
    Gone,
    /// The object may linger, for a finalizer or a grace period.
    Terminating,
}

impl Cluster {
    /// Reads one object from the server, not from a cache.
    pub async fn get(
        &self,
        resource: &Resource,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Object>> {
        let call = Request::get(resource.object_url(namespace, name)?);
        match self.transport.send(call).await {
            Err(error) if error.is_not_found() => Ok(None),
            answer => answer.map(Some),
        }
    }

    pub(crate) async fn watch_from(
        &self,
        query: &Query,
        version: &str,
    ) -> Result<impl Stream<Item = Result<WatchEvent>> + use<>> {
        let parameters = format!(
            "watch=true&allowWatchBookmarks=true&timeoutSeconds={WATCH_SECONDS}&resourceVersion={}",
            encode(version)
        );
        let mut call = Request::get(self.narrowed(query).url(&parameters)?);
        if query.detail == Detail::Metadata {
            call.accept = METADATA;
        }
        self.transport.stream(call).await
    }

    /// Server-side apply, forcing conflicts. A precondition that does not hold gives a conflict.
    pub async fn apply(
        &self,
        resource: &Resource,
        object: Object,
        precondition: Precondition<'_>,
    ) -> Result<Object> {
        self.apply_as(FIELD_MANAGER, resource, object, precondition)
            .await
    }

    /// The same, under another field manager.
    pub async fn apply_as(
        &self,
        manager: &str,
        resource: &Resource,
        object: Object,
        precondition: Precondition<'_>,
    ) -> Result<Object> {
        let call = apply_request(manager, resource, object, precondition)?;
        self.write(resource, call).await
    }

    async fn write(&self, resource: &Resource, call: Request) -> Result<Object> {
        let answer: Object = self.transport.send(call).await?;
        self.versions.saw(&resource.kind, answer.resource_version());
        Ok(answer)
    }

    /// Makes an object unless one has its name, and says whether it did.
    pub async fn ensure(&self, resource: &Resource, object: Object) -> Result<bool> {
        let id = object.id();
        match self.apply(resource, object, Precondition::Absent).await {
            // A quota that is being counted gives a conflict too.
            Err(error) if error.is_conflict() => {
                match self.get(resource, &id.namespace, &id.name).await? {
                    Some(_) => Ok(false),
                    None => Err(Error::Unknown(error.to_string())),
                }
            }
            made => made.map(|_| true),
        }
    }

    /// What [`Self::apply_as`] would store. Nothing is stored.
    pub async fn dry_run_apply(
        &self,
        manager: &str,
        resource: &Resource,
        object: Object,
        precondition: Precondition<'_>,
    ) -> Result<Object> {
        let mut call = apply_request(manager, resource, object, precondition)?;
        call.url += &format!("&{DRY_RUN}");
        self.transport.send(call).await
    }

    /// Sends a JSON patch that may hold a user's fields. Unlike other patches, it fails on a field that is unknown.
    pub(crate) async fn rewrite(
        &self,
        resource: &Resource,
        target: &Object,
        operations: &[Value],
        is_dry_run: bool,
    ) -> Result<Object> {
        let url = write_url(FIELD_MANAGER, resource, target)? + "&fieldValidation=Strict";
        let mut call = Request::write(Method::PATCH, url, &json!(operations));
        call.content_type = "application/json-patch+json";
        if is_dry_run {
            call.url += &format!("&{DRY_RUN}");
            return self.transport.send(call).await;
        }
        self.write(resource, call).await
    }

    /// Fails if the object could not be created even once the present one of its name is gone. Nothing is stored.
    pub async fn check_create(&self, resource: &Resource, object: &Object) -> Result<()> {
        match self.dry_run_create(resource, object).await {
            Err(error) if !error.is_caused_by_existing() => Err(error),
            _ => Ok(()),
        }
    }

    /// What a create would store, once admission has seen it. Nothing is stored.
    pub async fn dry_run_create(&self, resource: &Resource, object: &Object) -> Result<Object> {
        let url = format!("{}?{DRY_RUN}", resource.collection_url(object.namespace())?);
        let call = Request::write(Method::POST, url, &object.0);
        self.transport.send(call).await
    }

    /// Asks for this very pod to go. A disruption budget refuses with a 429, which is not repeated.
    pub async fn evict(&self, pod: &Object) -> Result<()> {
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": pod.namespace(), "name": pod.name()},
            "deleteOptions": {"preconditions": {"uid": pod.uid()}},
        });
        let pods = Resource::built_in(kinds::POD);
        let url = pods.object_url(pod.namespace(), pod.name())?;
        let call = Request::write(Method::POST, url + "/eviction", &eviction);
        match self.transport.send_unrepeated(call).await {
            Err(error) if error.is_not_found() => Ok(()),
            // Another pod may have its name, or its budget was being counted.
            Err(error) if error.is_conflict() => {
                let live = self.get(&pods, pod.namespace(), pod.name()).await?;
                live.filter(|it| it.uid() == pod.uid())
                    .map_or(Ok(()), |_| Err(error))
            }
            answer => answer.map(drop),
        }
    }

    /// Fails unless the server is ready for traffic, and names its checks that fail.
    pub async fn readyz(&self) -> Result<()> {
        let call = Request::get("/readyz?verbose".to_owned());
        match self.transport.send_unrepeated(call).await {
            Err(Error::Refused(status)) if status.message.contains("[-]") => {
                let lines = status.message.split(['\n', '"']);
                let lines = lines.flat_map(|it| it.split("\\n"));
                let failed = Vec::from_iter(lines.filter_map(|line| line.strip_prefix("[-]")));
                Err(Error::Unknown(failed.join("; ")))
            }
            answer => answer.map(drop),
        }
    }

    /// The last `lines` of a container's log, or with `previous` of its last attempt's.
    pub async fn log_tail(
        &self,
        pod: &Object,
        container: &str,
        previous: bool,
        lines: usize,
    ) -> Result<String> {
        let url = Resource::built_in(kinds::POD).object_url(pod.namespace(), pod.name())?;
        let container = encode(container);
        let call = Request::get(format!(
            "{url}/log?container={container}&previous={previous}&tailLines={lines}&limitBytes={LOG_BYTES}"
        ));
        let log = self.transport.send_unrepeated(call).await?;
        // A line that the limit has cut could end in half of a secret, which would not be recognised.
        let whole = match log.len() < LOG_BYTES {
            true => log.len(),
            false => log.iter().rposition(|it| *it == b'\n').unwrap_or(0),
        };
        Ok(String::from_utf8_lossy(&log[..whole]).into_owned())
    }

    /// The server's major and minor version.
    pub async fn version(&self) -> Result<(u32, u32)> {
        let call = Request::get("/version".to_owned());
        let answer: Object = self.transport.send(call).await?;
        // Some providers answer `34+`.
        let number = |pointer| answer.text(pointer).trim_end_matches('+').parse().ok();
        let version = number("/major").zip(number("/minor"));
        version.ok_or_else(|| Error::Malformed("the server's version cannot be read".to_owned()))
    }

    /// Creates an object. It costs the server less than an apply, and no later apply can drop a field of it.
    pub async fn create(&self, resource: &Resource, object: &Object) -> Result<Object> {
        let url = resource.collection_url(object.namespace())?;
        let url = format!("{url}?fieldManager={FIELD_MANAGER}&fieldValidation=Ignore");
        self.write(resource, Request::write(Method::POST, url, &object.0))
            .await
    }

    /// Replaces the status of a custom resource that still has `object`'s version, and gives its new metadata.
    ///
    /// `object` needs no spec.
    pub async fn replace_status(&self, resource: &Resource, object: &Object) -> Result<Object> {
        let url = resource.object_url(object.namespace(), object.name())?;
        let url = format!("{url}/status?fieldManager={FIELD_MANAGER}&fieldValidation=Ignore");
        let mut call = Request::write(Method::PUT, url, &object.0);
        call.accept = METADATA;
        self.write(resource, call).await
    }

    /// Replaces an object whole, if it still has the version that `object` carries.
    pub async fn replace(&self, resource: &Resource, object: &Object) -> Result<Object> {
        let url = write_url(FIELD_MANAGER, resource, object)?;
        self.write(resource, Request::write(Method::PUT, url, &object.0))
            .await
    }

    /// Patches the object that has `target`'s name. Put any precondition in the patch.
    pub async fn patch(
        &self,
        resource: &Resource,
        target: &Object,
        patch: Patch,
    ) -> Result<Object> {
        self.patch_as(FIELD_MANAGER, resource, target, patch).await
    }

    /// The same, under another field manager.
    pub async fn patch_as(
        &self,
        manager: &str,
        resource: &Resource,
        target: &Object,
        patch: Patch,
    ) -> Result<Object> {
        self.write(resource, patch_request(manager, resource, target, patch)?)
            .await
    }

    /// Like [`Self::patch`], and gives only the new metadata, which costs both ends less.
    pub async fn patch_metadata(
        &self,
        resource: &Resource,
        target: &Object,
        patch: Patch,
    ) -> Result<Object> {
        let mut call = patch_request(FIELD_MANAGER, resource, target, patch)?;
        call.accept = METADATA;
        self.write(resource, call).await
    }

    /// Deletes `live` in the background, if it is still exactly what the caller looked at.
    pub async fn delete(&self, resource: &Resource, live: &Object) -> Result<Deleted> {
        let options = json!({
            "propagationPolicy": "Background",
            "preconditions": {"uid": live.uid(), "resourceVersion": live.resource_version()},
        });
        let url = resource.object_url(live.namespace(), live.name())?;
        let mut call = Request::write(Method::DELETE, url, &options);
        call.accept = METADATA;
        match self.write(resource, call).await {
            Ok(answer) if answer.is_terminating() => Ok(Deleted::Terminating),
            Ok(_) => Ok(Deleted::Gone),
            Err(error) if error.is_not_found() => Ok(Deleted::Gone),
            Err(error) => Err(error),
        }
    }
}

fn patch_request(
    manager: &str,
    resource: &Resource,
    target: &Object,
    patch: Patch,
) -> Result<Request> {
    let (subresource, content_type, body) = match &patch {
        Patch::Merge(body) => ("", "application/merge-patch+json", body),
        Patch::Json(body) => ("", "application/json-patch+json", body),
        Patch::Status(body) => ("/status", "application/json-patch+json", body),
    };
    let url = resource.object_url(target.namespace(), target.name())?;
    let url = format!("{url}{subresource}?fieldManager={}", encode(manager));
    let mut call = Request::write(Method::PATCH, url, body);
    call.content_type = content_type;
    Ok(call)
}

fn apply_request(
    manager: &str,
    resource: &Resource,
    mut object: Object,
    precondition: Precondition<'_>,
) -> Result<Request> {
    match precondition {
        // A create ignores the version, and no object that exists is as old as this one.
        Precondition::Absent => object.set(&["metadata", "resourceVersion"], "1"),
        Precondition::Same(live) => object.set(&["metadata", "uid"], live.uid()),
        Precondition::Unchanged(live) => {
            object.set(&["metadata", "uid"], live.uid());
            object.set(&["metadata", "resourceVersion"], live.resource_version());
        }
    }
    // An apply refuses unknown fields in any case. The check only parses the body again, for duplicate keys.
    let url = write_url(manager, resource, &object)? + "&force=true&fieldValidation=Ignore";
    Ok(Request {
        content_type: "application/apply-patch+yaml",
        ..Request::write(Method::PATCH, url, &object.0)
    })
}

fn write_url(manager: &str, resource: &Resource, object: &Object) -> Result<String> {
    let url = resource.object_url(object.namespace(), object.name())?;
    Ok(format!("{url}?fieldManager={manager}"))
}
