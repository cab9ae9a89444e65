//! Creates objects and kubeconfigs, so that a local process can run as a ServiceAccount.

use std::path::PathBuf;

use k8s_openapi::api::core::v1::ServiceAccount;
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind, PostParams},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::ControlPlane;
use crate::{Error, Result, files};

/// Nothing renews a token, so it must outlast the sandbox.
const TOKEN_SECONDS: i64 = 10 * 365 * 24 * 60 * 60;

/// The reply to a TokenRequest.
#[derive(Deserialize)]
struct Issued {
    status: Token,
}

/// The status of a TokenRequest.
#[derive(Deserialize)]
struct Token {
    token: String,
}

impl ControlPlane {
    /// Creates an object of a built-in kind, as the field manager `windlass-sandbox`.
    pub async fn create(&self, manifest: &Value) -> Result<()> {
        let action = format!(
            "create the {} {}",
            manifest["kind"], manifest["metadata"]["name"]
        );
        let object = DynamicObject::deserialize(manifest).map_err(Error::api(&action))?;
        let kind = GroupVersionKind::try_from(object.types.clone().unwrap_or_default());
        let resource = ApiResource::from_gvk(&kind.map_err(Error::api(&action))?);
        let api = match &object.metadata.namespace {
            Some(namespace) => Api::namespaced_with(self.client()?, namespace, &resource),
            None => Api::all_with(self.client()?, &resource),
        };
        let parameters = PostParams {
            field_manager: Some("windlass-sandbox".into()),
            ..PostParams::default()
        };
        let created = api.create(&parameters, &object).await;
        created.map(drop).map_err(Error::api(action))
    }

    /// Writes a kubeconfig with a token of this ServiceAccount to the state folder, and gives its path.
    pub async fn kubeconfig_of(&self, namespace: &str, account: &str) -> Result<PathBuf> {
        let request = json!({"spec": {"expirationSeconds": TOKEN_SECONDS}});
        let issued: Issued = Api::<ServiceAccount>::namespaced(self.client()?, namespace)
            .create_subresource("token", account, &PostParams::default(), &request)
            .await
            .map_err(Error::api(format!("get a token for {account}")))?;
        let path = self.state_dir().join(format!("{account}.kubeconfig"));
        files::write(&path, self.credentials.kubeconfig(&issued.status.token))?;
        Ok(path)
    }
}
