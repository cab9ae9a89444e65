//! Keeps the operator busy with repairs, with Components that come and go, and with others' changes.

use anyhow::Result;
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch},
    runtime::wait::{await_condition, conditions::is_deleted},
};
use serde_json::json;

use super::strangers;
use crate::mirror::within;

const AT_ONCE: usize = 10;

pub struct Churn {
    client: Client,
    maps: Api<ConfigMap>,
    apps: usize,
    /// Where the others' objects are, and those of the passing Components.
    crowded: &'static str,
    rounds: usize,
}

impl Churn {
    pub fn new(client: &Client, namespace: &str, crowded: &'static str, apps: usize) -> Self {
        Self {
            maps: Api::namespaced(client.clone(), namespace),
            client: client.clone(),
            apps,
            crowded,
            rounds: 0,
        }
    }

    /// When it returns, the operator has had every component in hand.
    pub async fn repair_each(&self) -> Result<()> {
        for first in (0..self.apps).step_by(AT_ONCE) {
            try_join_all((first..first + AT_ONCE).map(|app| self.repair(app))).await?;
        }
        Ok(())
    }

    pub async fn round(&mut self) -> Result<()> {
        self.rounds += 1;
        let (client, round) = (&self.client, self.rounds);
        // The same app again and again would be a fight, in which repairs slow down.
        let each = self.apps / 100 + 1;
        try_join_all((0..each).map(|it| self.repair((round * each + it) % self.apps))).await?;
        strangers::write(client, self.crowded, 0, round).await?;
        strangers::write(client, self.crowded, round, round).await?;
        self.come_and_go(&format!("passing-{}-{round}", self.apps))
            .await
    }

    async fn repair(&self, app: usize) -> Result<()> {
        let name = format!("app-{app}");
        let edit = Patch::Merge(json!({"data": {"GREETING": "edited"}}));
        self.maps.patch(&name, &Default::default(), &edit).await?;
        let is_repaired = |live: Option<&ConfigMap>| {
            live.and_then(|it| it.data.as_ref()?.get("GREETING"))
                .is_some_and(|it| it != "edited")
        };
        let repaired = await_condition(self.maps.clone(), &name, is_repaired);
        within("a repair", async { Ok(repaired.await.map(drop)?) }).await
    }

    async fn come_and_go(&self, name: &str) -> Result<()> {
        let kind = GroupVersionKind::gvk("windlass.dev", "v1alpha1", "Component");
        let kind = ApiResource::from_gvk(&kind);
        let api = Api::<DynamicObject>::all_with(self.client.clone(), &kind);
        let metadata = json!({"name": name, "namespace": self.crowded});
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
        let component = DynamicObject::new(name, &kind).data(json!({"spec": {"objects": [map]}}));
        let uid = api
            .create(&Default::default(), &component)
            .await?
            .metadata
            .uid;
        let is_ready = |live: Option<&DynamicObject>| {
            live.is_some_and(|it| it.data["status"]["conditions"][0]["status"] == "True")
        };
        within("a Component to come and go", async {
            await_condition(api.clone(), name, is_ready).await?;
            api.delete(name, &Default::default()).await?;
            await_condition(api.clone(), name, is_deleted(&uid.unwrap_or_default())).await?;
            Ok(())
        })
        .await
    }
}
