//! Asks the cluster whether the `kubernetes` backend has a Secret that Terraform itself may refuse to look for.

use std::path::{Path, PathBuf};

use crate::{Callbacks, Cause, Terraform, environment, layout::LastBackend, secret_suffix};

/// The question of which of some Secrets exist.
#[derive(Clone, Debug, PartialEq)]
pub struct SecretQuery {
    /// The kubeconfig that Terraform gets.
    pub kubeconfig: PathBuf,
    /// Its context, unless that is the current one.
    pub context: Option<String>,
    /// The namespace of the Secrets.
    pub namespace: String,
    /// Their names.
    pub names: Vec<String>,
}

impl Terraform {
    /// Whether it is certain that no Secret has the `numbered` suffix. The state under its portable form must have
    /// just been read in `data_dir`.
    pub(crate) async fn lacks_secret(
        &self,
        numbered: &str,
        data_dir: &Path,
        callbacks: &Callbacks,
    ) -> Result<bool, Cause> {
        let Some(last) = LastBackend::read(data_dir)? else {
            return Ok(false);
        };
        let variable = |name: &str| environment::lookup(&self.environment, name);
        let setting = |key: &str, name: &str| {
            let given = last.config.get(key).and_then(|it| it.as_str());
            let given = given.filter(|it| !it.is_empty()).map(str::to_owned);
            given.or_else(|| variable(name))
        };
        let workspace = variable("TF_WORKSPACE").unwrap_or_else(|| "default".to_owned());
        let name = |suffix: &str| format!("tfstate-{workspace}-{suffix}");
        let (absent, present) = (name(numbered), name(&secret_suffix::portable(numbered)));
        let kubeconfig = setting("config_path", "KUBE_CONFIG_PATH");
        let namespace = setting("namespace", "KUBE_NAMESPACE");
        let query = SecretQuery {
            kubeconfig: PathBuf::from(kubeconfig.unwrap_or_default()),
            context: setting("config_context", "KUBE_CTX"),
            namespace: namespace.unwrap_or_else(|| "default".to_owned()),
            names: vec![absent, present.clone()],
        };
        // Other settings can point the backend elsewhere. The read has made the portable Secret, so an answer without
        // that one is about the wrong place.
        Ok(callbacks.find_secrets(query).await? == [present])
    }
}
