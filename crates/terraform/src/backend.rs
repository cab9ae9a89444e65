//! The backend's settings, and how each component's state is addressed in it.

use std::{
    path::{Path, PathBuf},
    str::FromStr,
};

use serde_json::{Map, Value};

use crate::{Cause, Problem, Workspace, files, layout::LastBackend, literal, secret_suffix};

/// The settings that say which bucket, container or namespace holds the states.
const STORE_SETTINGS: [&str; 4] = [
    "bucket",
    "storage_account_name",
    "container_name",
    "namespace",
];

/// The settings under `terraform.backend`. It has no `Debug`, as they may hold credentials.
#[derive(Clone, Default)]
pub struct Backend {
    /// `type`.
    pub kind: BackendKind,
    /// `prefix`, which goes before each component's id.
    pub prefix: String,
    /// The map that is named after the type, such as `terraform.backend.s3`.
    pub settings: Map<String, Value>,
}

/// The type of backend, from `terraform.backend.type`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BackendKind {
    /// Files on this machine.
    #[default]
    Local,
    /// An S3 bucket.
    S3,
    /// An Azure storage container.
    AzureRm,
    /// Secrets in a cluster.
    Kubernetes,
    /// Whatever each module declares.
    None,
}

impl BackendKind {
    /// The name, as the project's values and Terraform spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::S3 => "s3",
            Self::AzureRm => "azurerm",
            Self::Kubernetes => "kubernetes",
            Self::None => "none",
        }
    }

    /// Whether state can be moved between the backend and local files.
    pub(crate) fn is_remote(self) -> bool {
        !matches!(self, Self::Local | Self::None)
    }

    /// Whether the service itself says in this error that the bucket or container does not exist.
    pub(crate) fn is_not_found_error(self, error: &str) -> bool {
        let codes: &[_] = match self {
            Self::S3 => &["NoSuchBucket"],
            Self::AzureRm => &[
                "ContainerNotFound",
                "ResourceGroupNotFound",
                "ResourceNotFound",
            ],
            _ => &[],
        };
        codes.iter().any(|code| error.contains(code))
    }
}

impl FromStr for BackendKind {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        use BackendKind::*;
        let all = [Local, S3, AzureRm, Kubernetes, None];
        let name = if text.is_empty() { "local" } else { text };
        all.into_iter().find(|it| it.name() == name).ok_or_else(|| {
            let reason = format!("{text:?} is none of {}", all.map(Self::name).join(", "));
            Problem::setting("terraform.backend.type", reason)
        })
    }
}

impl Backend {
    /// The setting that tells one component's state from another's, and its value.
    pub(crate) fn address(&self, id: &str) -> (&'static str, String) {
        let (key, derived) = match self.kind {
            BackendKind::Kubernetes => {
                let suffix = secret_suffix::windsor(&self.prefix, id);
                ("secret_suffix", secret_suffix::portable(&suffix))
            }
            BackendKind::Local | BackendKind::None => return ("path", id.to_owned()),
            _ => ("key", format!("{}{id}/terraform.tfstate", self.prefix)),
        };
        (key, self.setting(key).unwrap_or(derived))
    }

    /// Windsor's `secret_suffix` for this component, if it ends in a number and so differs from the
    /// [address](Self::address). An existing state may have it.
    pub(crate) fn numbered_suffix(&self, id: &str) -> Option<String> {
        if self.kind != BackendKind::Kubernetes || self.setting("secret_suffix").is_some() {
            return None;
        }
        let suffix = secret_suffix::windsor(&self.prefix, id);
        (secret_suffix::portable(&suffix) != suffix).then_some(suffix)
    }

    /// Whether this component's state is the one that an earlier `init` was configured for.
    pub(crate) fn leads_to(&self, id: &str, last: &LastBackend) -> bool {
        let (key, address) = self.address(id);
        let is_same = |key: &str, now: &str| last.config.get(key).is_some_and(|it| it == now);
        let is_numbered = self.numbered_suffix(id).is_some_and(|it| is_same(key, &it));
        let mut store = STORE_SETTINGS.iter();
        last.kind == self.kind.name()
            && (is_same(key, &address) || is_numbered)
            && store.all(|key| self.setting(key).is_none_or(|now| is_same(key, &now)))
    }

    /// The settings as values of `-backend-config`. Later ones override earlier ones.
    fn config(&self, id: &str, suffix: Option<&str>) -> Vec<String> {
        let (key, address) = self.address(id);
        let address = suffix.unwrap_or(&address);
        let others = self.settings.keys().filter(|it| *it != key);
        let others = others.filter_map(|it| Some(format!("{it}={}", self.setting(it)?)));
        others.chain([format!("{key}={address}")]).collect()
    }

    /// Whether any setting says where the backend is. Usually the component that creates the backend writes that
    /// setting.
    pub(crate) fn is_addressed(
        &self,
        context_dir: &Path,
        kubeconfig: &Path,
    ) -> Result<bool, Cause> {
        let has = |key: &str| self.setting(key).is_some_and(|it| it != "false");
        let is_set = match self.kind {
            BackendKind::S3 => has("bucket"),
            BackendKind::AzureRm => has("storage_account_name"),
            _ => {
                let others = ["host", "in_cluster_config", "config_path", "config_paths"];
                others.into_iter().any(has) || files::exists(kubeconfig)?
            }
        };
        Ok(is_set || settings_file(context_dir)?.is_some())
    }

    fn setting(&self, key: &str) -> Option<String> {
        match self.settings.get(key)? {
            Value::Null => None,
            Value::String(text) => Some(text.clone()).filter(|it| !it.is_empty()),
            other => Some(literal::value(other)),
        }
    }
}

/// The context's `backend.tfvars`, if it has one by now.
fn settings_file(context_dir: &Path) -> Result<Option<PathBuf>, Cause> {
    for name in ["backend.tfvars", "terraform/backend.tfvars"] {
        let file = context_dir.join(name);
        if files::exists(&file)? {
            return Ok(Some(file));
        }
    }
    Ok(None)
}

/// All values of `-backend-config` for a component's remote state, for an `init` that runs in `work_dir`. A `suffix`
/// takes the place of the component's usual `secret_suffix`.
pub fn remote_config(
    workspace: &Workspace,
    id: &str,
    suffix: Option<&str>,
    work_dir: &Path,
) -> Result<Vec<String>, Cause> {
    let mut config = workspace.backend.config(id, suffix);
    if let Some(file) = settings_file(&workspace.context_dir())? {
        // The path is relative, because an `=` in the name of a folder above the project would make Terraform read it
        // as a setting.
        config.insert(0, files::relative(work_dir, &file)?);
    }
    Ok(config)
}

/// The value of `TF_CLI_ARGS_init`. Unlike arguments, it does not show credentials in `ps`.
pub fn init_arguments(config: &[String]) -> String {
    let quoted = |it: &String| format!("'-backend-config={}'", it.replace('\'', r#"'"'"'"#));
    config.iter().map(quoted).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_type_addresses_state_as_windsor_does() {
        let settings = json!({"a": "", "b": true, "c": ["x"], "d": null});
        for (kind, prefix, settings, expected) in [
            ("s3", "", json!({}), "key=Net/a_b/terraform.tfstate"),
            ("s3", "p", json!({}), "key=pNet/a_b/terraform.tfstate"),
            ("s3", "p", json!({"key": "k"}), "key=k"),
            (
                "azurerm",
                "p/",
                json!({}),
                "key=p/Net/a_b/terraform.tfstate",
            ),
            ("kubernetes", "p/q/", json!({}), "secret_suffix=p-q-net-a-b"),
            (
                "kubernetes",
                "",
                settings,
                r#"b=true c=["x"] secret_suffix=net-a-b"#,
            ),
        ] {
            let backend = Backend {
                kind: kind.parse().unwrap(),
                prefix: prefix.to_owned(),
                settings: serde_json::from_value(settings).unwrap(),
            };
            assert_eq!(backend.config("Net/a_b", None).join(" "), expected);
        }
        assert!("gcs".parse::<BackendKind>().is_err());
    }
}
