//! Asks a binary, or the service that runs it, for its version.

use std::{ffi::OsStr, io::ErrorKind, path::Path, time::Duration};

use regex::Regex;
use serde::Deserialize;
use windlass_autopilot::machine::{Machine, Role, Scope};
use windlass_engine::{Error, watch::Observer};
use windlass_external::{http, process::Command};

use crate::{Argv, Settings, VersionFrom};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_OUTPUT_BYTES: u64 = 1 << 16;

/// The reason that the node is not known to be healthy.
#[derive(Clone, Debug, PartialEq)]
pub enum HealthError {
    /// The node itself shows a fault.
    Unhealthy(String),
    /// The API server cannot tell right now.
    Unknown(String),
}

impl HealthError {
    pub fn into_text(self) -> String {
        let (Self::Unhealthy(why) | Self::Unknown(why)) = self;
        why
    }
}

impl From<Error> for HealthError {
    fn from(error: Error) -> Self {
        Self::Unknown(error.to_string())
    }
}

/// k0s's reply to `/status` on its socket.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct K0sStatus {
    pub version: String,
    pub pid: i32,
    #[serde(default)]
    pub cluster_config: serde_json::Value,
}

pub async fn k0s_status(socket: &Path) -> Result<K0sStatus, String> {
    let asking = async {
        let client = http::builder().unix_socket(socket).no_proxy();
        let client = client.tls_certs_only([]).timeout(REQUEST_TIMEOUT).build()?;
        let request = client.get("http://localhost/status");
        request.send().await?.error_for_status()?.bytes().await
    };
    let status = asking.await.map_err(http::cause);
    let status = status.and_then(|it| serde_json::from_slice(&it).map_err(|it| it.to_string()));
    status.map_err(|why| format!("k0s does not answer at {}: {why}", socket.display()))
}

pub async fn own_node(settings: &Settings, observer: &Observer) -> Result<Option<Machine>, Error> {
    let name = &settings.kubelet_name;
    Scope::Own.get(observer, Role::Worker, name).await
}

pub async fn running_version(
    settings: &Settings,
    observer: &Observer,
) -> Result<String, HealthError> {
    match &settings.running_version {
        VersionFrom::Socket => {
            let status = k0s_status(&settings.status_socket).await;
            Ok(status.map_err(HealthError::Unhealthy)?.version)
        }
        VersionFrom::Command(Argv(words)) => {
            let (program, args) = words
                .split_first()
                .ok_or(HealthError::Unhealthy("no command".into()))?;
            let version = version_from(program.as_ref(), args, settings).await;
            version.map_err(HealthError::Unhealthy)
        }
        VersionFrom::Node => match own_node(settings, observer).await? {
            Some(node) if !node.version().is_empty() => Ok(node.version().to_owned()),
            _ => Err(HealthError::Unknown(
                "its Node reports no version".to_owned(),
            )),
        },
    }
}

pub async fn file_version(settings: &Settings, file: &Path) -> Result<String, String> {
    version_from(file.as_os_str(), &settings.version_args.0, settings).await
}

async fn version_from(
    program: &OsStr,
    arguments: &[String],
    settings: &Settings,
) -> Result<String, String> {
    let version = output(program, arguments).await.and_then(|printed| {
        let found = find_version(&printed, settings.version_pattern.as_ref());
        Ok(found.ok_or("printed no version")?.to_owned())
    });
    version.map_err(|why| format!("`{} {}` {why}", program.display(), arguments.join(" ")))
}

async fn output(program: &OsStr, arguments: &[String]) -> Result<String, String> {
    let mut command = Command::new(program);
    command
        .args(arguments)
        .timeout(REQUEST_TIMEOUT)
        .truncate_output(MAX_OUTPUT_BYTES);
    let output = command.output().await.map_err(|error| match error.kind() {
        ErrorKind::TimedOut => format!("did not end in {} s", REQUEST_TIMEOUT.as_secs()),
        _ => format!("cannot run: {error}"),
    })?;
    match output.status {
        status if status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        status => Err(ended_with(status, &output.stderr)),
    }
}

/// Describes a failed run by its exit status and the last line that it printed.
pub fn ended_with(status: std::process::ExitStatus, printed: &[u8]) -> String {
    let printed = String::from_utf8_lossy(printed);
    let last = printed.trim().lines().last();
    match last.map(|line| &line[..line.floor_char_boundary(200)]) {
        Some(line) => format!("ended with {status}: {line}"),
        None => format!("ended with {status}"),
    }
}

fn find_version<'a>(printed: &'a str, pattern: Option<&Regex>) -> Option<&'a str> {
    let found = match pattern {
        Some(pattern) => pattern
            .captures(printed)
            .and_then(|it| it.get(1).or(it.get(0)))?
            .as_str(),
        None => {
            let mut words = printed.split(|it: char| it.is_whitespace() || ",()\"'=:".contains(it));
            let is_version =
                |it: &&str| it.starts_with('v') && windlass_autopilot::version::parse(it).is_some();
            words.find(is_version).unwrap_or(printed.trim())
        }
    };
    Some(found).filter(|it| !it.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_node_prints_its_version_in_its_own_way() {
        for (printed, version) in [
            ("v1.34.2+k0s.0\n", Some("v1.34.2+k0s.0")),
            (
                "k3s version v1.34.2+k3s1 (8dac81b2)\ngo version go1.24.9\n",
                Some("v1.34.2+k3s1"),
            ),
            ("Kubernetes v1.34.2\r\n", Some("v1.34.2")),
            ("nightly-7\n", Some("nightly-7")),
            ("\n", None),
        ] {
            assert_eq!(find_version(printed, None), version);
        }
        let pattern = Regex::new(r"build (\d+)").unwrap();
        assert_eq!(find_version("v1.0.0 build 7", Some(&pattern)), Some("7"));
        assert_eq!(find_version("v1.0.0", Some(&pattern)), None);
    }
}
