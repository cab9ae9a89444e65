//! The namespace of one run: made before it, checked after each phase, and left to settle.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::{
    apps::v1::{Deployment, ReplicaSet},
    core::v1::{self, ConfigMap, Endpoints, Pod, ServiceAccount},
    discovery::v1::EndpointSlice,
};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, ListParams, ObjectMeta, PostParams},
};
use tokio::time::timeout;

use super::workload::{LEVEL_LABEL, Level};
use crate::{
    mirror::Mirror,
    object::{Kind, is_rolled_out},
};

const SETTLE_DEADLINE: Duration = Duration::from_secs(120);

/// It is never deleted, since the namespace controller's work would fall into a later run.
pub struct Namespace {
    client: Client,
    name: String,
}

impl Namespace {
    /// Returns once the controllers have put their own objects in it.
    pub async fn create(client: Client, name: &str) -> Result<Self> {
        let object = v1::Namespace {
            metadata: ObjectMeta {
                name: Some(name.into()),
                ..Default::default()
            },
            ..Default::default()
        };
        Api::all(client.clone())
            .create(&PostParams::default(), &object)
            .await?;
        let namespace = Self {
            client,
            name: name.into(),
        };
        namespace
            .await_count(ApiResource::erase::<ServiceAccount>(&()), 1)
            .await?;
        namespace
            .await_count(ApiResource::erase::<ConfigMap>(&()), 1)
            .await?;
        Ok(namespace)
    }

    /// Fails unless exactly these levels are up. It does not wait, and reads first what a
    /// contender that returned too soon would have left unfinished.
    pub async fn verify(&self, levels: &[Level]) -> Result<()> {
        let (apps, pods) = totals(levels);
        let ours = ListParams::default().labels(LEVEL_LABEL);
        let deployments = Api::<Deployment>::namespaced(self.client.clone(), &self.name);
        let (deployments, ()) = tokio::try_join!(
            async { Ok(deployments.list(&ours).await?) },
            self.verify_count(ApiResource::erase::<Pod>(&()), pods),
        )?;
        let unready = deployments.iter().filter(|one| !is_rolled_out(one)).count();
        ensure!(unready == 0, "{unready} Deployments are not rolled out");
        for kind in Kind::ALL {
            self.verify_count(kind.resource(), apps).await?;
        }
        Ok(())
    }

    /// Waits until the controllers have made all that these levels imply, and removed the rest.
    pub async fn settle(&self, levels: &[Level]) -> Result<()> {
        let (apps, pods) = totals(levels);
        self.await_count(ApiResource::erase::<ReplicaSet>(&()), apps)
            .await?;
        self.await_count(ApiResource::erase::<Pod>(&()), pods)
            .await?;
        self.await_count(ApiResource::erase::<Endpoints>(&()), apps)
            .await?;
        self.await_count(ApiResource::erase::<EndpointSlice>(&()), apps)
            .await
    }

    /// Fails unless this many objects have the label [`LEVEL_LABEL`].
    pub async fn verify_count(&self, resource: ApiResource, wanted: usize) -> Result<()> {
        let ours = ListParams::default().labels(LEVEL_LABEL);
        let found = self.api(&resource).list_metadata(&ours).await?.items.len();
        ensure!(
            found == wanted,
            "there are {found} {}, not {wanted}",
            resource.plural
        );
        Ok(())
    }

    /// Waits until there are this many objects, with any labels.
    pub async fn await_count(&self, resource: ApiResource, wanted: usize) -> Result<()> {
        let mut mirror = Mirror::start(self.api(&resource));
        timeout(SETTLE_DEADLINE, mirror.until(|live| live.len() == wanted))
            .await
            .with_context(|| format!("{} never had {wanted} {}", self.name, resource.plural))?
    }

    fn api(&self, resource: &ApiResource) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), &self.name, resource)
    }
}

/// How many apps, and how many pods.
fn totals(levels: &[Level]) -> (usize, usize) {
    levels.iter().fold((0, 0), |(apps, pods), level| {
        (
            apps + level.apps.len(),
            pods + level.apps.len() * level.pods_per_app,
        )
    })
}
