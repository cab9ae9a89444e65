//! The environment variables that point Terraform's providers at a context's own cloud account, as in Windsor.

use std::{collections::BTreeMap, fs};

use super::Project;

/// Each variable, and the values that can set it.
const FROM_VALUES: [(&str, &[&str]); 13] = [
    ("AWS_PROFILE", &["aws.profile", "aws.aws_profile"]),
    ("AWS_REGION", &["aws.region"]),
    (
        "AWS_ENDPOINT_URL",
        &["aws.endpoint_url", "aws.aws_endpoint_url"],
    ),
    ("S3_HOSTNAME", &["aws.s3_hostname"]),
    ("MWAA_ENDPOINT", &["aws.mwaa_endpoint"]),
    ("ARM_SUBSCRIPTION_ID", &["azure.subscription_id"]),
    ("ARM_TENANT_ID", &["azure.tenant_id"]),
    ("ARM_ENVIRONMENT", &["azure.environment"]),
    ("TF_VAR_region", &["azure.region"]),
    ("TF_VAR_kubelogin_mode", &["azure.kubelogin_mode"]),
    ("GOOGLE_CLOUD_PROJECT", &["gcp.project_id"]),
    ("GOOGLE_CLOUD_QUOTA_PROJECT", &["gcp.quota_project"]),
    ("GOOGLE_APPLICATION_CREDENTIALS", &["gcp.credentials_path"]),
];

/// Each variable, what it names in the context's folder, and what must be there for that.
const FROM_FILES: [(&str, &str, &str); 5] = [
    ("AWS_CONFIG_FILE", ".aws/config", ".aws"),
    ("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials", ".aws"),
    ("AZURE_CONFIG_DIR", ".azure", ".azure"),
    ("CLOUDSDK_CONFIG", ".gcp/gcloud", ".gcp/gcloud"),
    ("TALOSCONFIG", ".talos/config", ".talos"),
];

impl Project {
    pub(super) fn cloud_environment(&self) -> BTreeMap<String, String> {
        let (folder, context) = (self.context.folder(), &self.context.name);
        let present = FROM_FILES.iter().filter(|it| folder.join(it.2).exists());
        let mut all = BTreeMap::from_iter(
            present.map(|it| (it.0.to_owned(), folder.join(it.1).display().to_string())),
        );
        // A profile that is named after the context needs no setting.
        let headings = [
            ("config", format!("[profile {context}]")),
            ("credentials", format!("[{context}]")),
        ];
        let has_profile = headings.iter().any(|(file, heading)| {
            let text = fs::read_to_string(folder.join(".aws").join(file)).unwrap_or_default();
            text.lines().any(|it| it.trim() == heading)
        });
        all.extend(has_profile.then(|| ("AWS_PROFILE".to_owned(), context.clone())));
        for (name, paths) in FROM_VALUES {
            let value = paths.iter().find_map(|it| self.setting(it));
            all.extend(value.map(|it| (name.to_owned(), it)));
        }
        all
    }
}
