//! The operator's flags and environment for the controller `openshift`, as the original has them.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use clap::Args;
use serde::Deserialize;
use windlass_deploy::Failure;
use windlass_engine::{GoDuration, identity};
use windlass_openshift::{LeaseSettings, Release, Settings};

use crate::{args::variable, logging, serving::BindAddress};

pub const IMAGE_VARIABLES: [&str; 2] = ["IMAGE", "ROUTE_CONTROLLER_MANAGER_IMAGE"];
/// A mounted file changes by a swap of links, which no watch of the file would see.
const FILE_POLL: Duration = Duration::from_secs(1);

#[derive(Args)]
#[command(next_help_heading = "OpenShift")]
pub struct OpenshiftFlags {
    /// A GenericOperatorConfig, of which leaderElection's namespace, name and leaseDuration count
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// One more address for /healthz and /readyz
    #[arg(long, value_name = "ADDRESS")]
    pub listen: Option<BindAddress>,
    /// Stop when this file changes, appears or goes; can be repeated
    #[arg(long, value_name = "FILE")]
    terminate_on_files: Vec<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    leader_election: Election,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Election {
    namespace: Option<String>,
    name: Option<String>,
    lease_duration: Option<GoDuration>,
}

impl OpenshiftFlags {
    pub fn settings(&self, namespaces: &[String]) -> Result<Settings, Failure> {
        let config = self.config.as_deref().map(read).transpose()?;
        let election = config.unwrap_or_default().leader_election;
        let defaults = LeaseSettings::default();
        let given = |text: Option<String>| text.filter(|it| !it.is_empty());
        let namespace = given(election.namespace).or(namespaces.first().cloned());
        let duration = election.lease_duration.filter(|it| it.0.as_secs() > 0);
        let pod = variable("POD_NAME").map(|it| it + " ");
        Ok(Settings {
            release: Release {
                image: required(IMAGE_VARIABLES[0])?,
                route_image: required(IMAGE_VARIABLES[1])?,
                version: variable("RELEASE_VERSION"),
                operator_version: variable("OPERATOR_IMAGE_VERSION"),
            },
            lease: LeaseSettings {
                namespace: namespace.unwrap_or(defaults.namespace),
                name: given(election.name).unwrap_or(defaults.name),
                duration: duration.map_or(defaults.duration, |it| it.0),
            },
            identity: pod.unwrap_or_default() + &identity::own(),
            is_dead: identity::is_dead,
            set_log_level: logging::set_level,
        })
    }

    /// Gives the first file that is no longer as it is now.
    pub fn file_changed(&self) -> impl Future<Output = PathBuf> + use<> {
        let files = self.terminate_on_files.iter();
        let files = Vec::from_iter(files.map(|it| (it.clone(), fs::read(it).ok())));
        async move {
            while !files.is_empty() {
                tokio::time::sleep(FILE_POLL).await;
                for (file, before) in &files {
                    if tokio::fs::read(file).await.ok() != *before {
                        return file.clone();
                    }
                }
            }
            std::future::pending().await
        }
    }
}

fn read(file: &Path) -> Result<Config, Failure> {
    let mistake = |cause: String| Failure::Usage(format!("{}: {cause}", file.display()));
    let bytes = fs::read(file).map_err(|error| mistake(error.to_string()))?;
    let config = serde_saphyr::from_reader::<_, Option<Config>>(&bytes[..]);
    let config = config.map_err(|error| mistake(error.without_snippet().to_string()))?;
    Ok(config.unwrap_or_default())
}

fn required(name: &str) -> Result<String, Failure> {
    let problem = || format!("the controller openshift needs an image in the variable {name}");
    variable(name).ok_or_else(|| Failure::Usage(problem()))
}
