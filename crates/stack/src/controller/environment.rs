//! Reads the default settings and AWS credentials from the cluster, and chooses a Stack's region.

use std::sync::Arc;

use serde::Deserialize;
use windlass_engine::{Error, GroupKind, ObjectId, Resource, Result, kinds, watch::Observer};

use super::{Shared, error::ReconcileError, object_cache::entries, stack_object::StackObject};
use crate::{
    Settings,
    api::ConfigSpec,
    aws::{AccessKey, Session},
    aws_stack::Arn,
    readiness::Reason,
};

const CONFIG: GroupKind = GroupKind::known("services.k8s.aws.cuppett.dev", "Config");
const INFRASTRUCTURE: GroupKind = GroupKind::known("config.openshift.io", "Infrastructure");

pub(super) async fn config(observer: &Observer, settings: &Settings) -> Result<ConfigSpec> {
    let resource = Resource {
        version: "v1alpha1".to_owned(),
        ..Resource::built_in(CONFIG)
    };
    let id = ObjectId::new(CONFIG, &settings.own_namespace, "default");
    let Some(config) = observer.one(&resource, &id).await? else {
        return Ok(ConfigSpec::default());
    };
    let spec = Option::<ConfigSpec>::deserialize(&config.0["spec"]);
    let spec =
        spec.map_err(|error| Error::Malformed(format!("{} cannot be read: {error}", config.id())));
    Ok(spec?.unwrap_or_default())
}

async fn keys(observer: &Observer, settings: &Settings) -> Result<Option<AccessKey>> {
    let secrets = Resource::built_in(kinds::SECRET);
    let namespace = &settings.own_namespace;
    let id = ObjectId::new(kinds::SECRET, namespace, "aws-cloud-credentials");
    let secret = observer.one(&secrets, &id).await?;
    let value = |name: &str| {
        let (_, value) = entries(secret.as_ref()?).find(|(key, _)| *key == name)?;
        Some(value?.trim().to_owned())
    };
    let both = value("aws_access_key_id").zip(value("aws_secret_access_key"));
    Ok(both.map(|(id, secret)| AccessKey { id, secret }))
}

async fn default_region(shared: &Shared, observer: &Observer) -> Result<String> {
    if let Some(region) = &shared.settings.region {
        return Ok(region.clone());
    }
    if let Some(region) = shared.aws.own_region().await {
        return Ok(region);
    }
    let configured = config(observer, &shared.settings).await?.region;
    if !configured.is_empty() {
        return Ok(configured);
    }
    let Some(resource) = observer.cluster().locate(&INFRASTRUCTURE, "v1").await? else {
        return Ok(String::new());
    };
    let id = ObjectId::new(resource.kind.clone(), "", "cluster");
    let infrastructure = observer.one(&resource, &id).await?.unwrap_or_default();
    let region = infrastructure.text("/status/platformStatus/aws/region");
    Ok(region.to_owned())
}

/// A stack stays in the region where it is, whatever is configured since.
pub(super) async fn session(
    shared: &Shared,
    observer: &Observer,
    stack: &StackObject,
) -> Result<Arc<Session>, ReconcileError> {
    let by_id = Arn::parse(&stack.status.stack_id).map_or("", |it| it.region);
    let known = [by_id, &stack.status.region, &stack.spec.region];
    let region = match known.into_iter().find(|it| !it.is_empty()) {
        Some(region) => region.to_owned(),
        None => default_region(shared, observer).await?,
    };
    if region.is_empty() {
        let message =
            "no AWS region is set; give spec.region, or the operator --region or AWS_REGION";
        return Err(ReconcileError::Blocked(Reason::NoRegion.because(message)));
    }
    let keys = keys(observer, &shared.settings).await?;
    Ok(shared.aws.session(&region, keys).await)
}
