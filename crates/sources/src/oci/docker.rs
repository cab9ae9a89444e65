//! Reads the credentials that `docker login` has stored.

use std::{
    collections::BTreeMap,
    env, fs, io,
    path::{Path, PathBuf},
};

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use serde::Deserialize;
use windlass_external::process::Command;

use super::http::json;
use crate::{Error, job::Job, process::Process};

/// A credential for one registry. It has no `Debug`, so that it cannot be printed.
pub enum Credential {
    Password {
        user: String,
        password: String,
    },
    /// An OAuth refresh token.
    Identity(String),
    /// A token that is sent to the registry as it is.
    Bearer(String),
}

/// Docker's `config.json`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    auths: Option<BTreeMap<String, Entry>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

/// One registry's entry under `auths`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    auth: String,
    username: String,
    password: String,
    identitytoken: String,
    registrytoken: String,
}

/// The output of `docker-credential-NAME get`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HelperResponse {
    username: String,
    secret: String,
}

pub fn config_folder() -> Option<PathBuf> {
    let named = env::var_os("DOCKER_CONFIG").filter(|it| !it.is_empty());
    named
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".docker")))
}

/// The host's credential: from its entry in `credHelpers` or else from `credsStore`, and failing that from `auths`.
pub fn credential(
    folder: Option<&Path>,
    host: &str,
    job: &Job,
) -> Result<Option<Credential>, Error> {
    let Some(config) = folder.map(read).transpose()?.flatten() else {
        return Ok(None);
    };
    let entry = find(config.auths.as_ref(), host);
    // The store files the host under the same key as `auths` does.
    let key = entry.map_or(host, |(key, _)| key);
    let general = config.creds_store.as_ref().map(|it| (key, it));
    let helper = find(config.cred_helpers.as_ref(), host).or(general);
    if let Some((server, helper)) = helper.filter(|(_, it)| !it.is_empty())
        && let Some(credential) = run_helper(helper, server, job)?
    {
        return Ok(Some(credential));
    }
    entry.map_or(Ok(None), |(_, it)| it.credential())
}

fn read(folder: &Path) -> Result<Option<Config>, Error> {
    let path = folder.join("config.json");
    match fs::read(&path) {
        Ok(bytes) if bytes.trim_ascii().is_empty() => Ok(None),
        Ok(bytes) => json(&bytes, &format!("file {path:?}")),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::Local(format!("cannot read {path:?}: {error}"))),
    }
}

/// The entry for a host. A key is a host, or in older files a URL.
fn find<'a, T>(map: Option<&'a BTreeMap<String, T>>, host: &str) -> Option<(&'a str, &'a T)> {
    let is_for_host = |key: &str| {
        let key = key.split_once("://").map_or(key, |(_, rest)| rest);
        let named = key.split_once('/').map_or(key, |(named, _)| named);
        named.eq_ignore_ascii_case(host)
    };
    let map = map?;
    let found = map
        .get_key_value(host)
        .or_else(|| map.iter().find(|(key, _)| is_for_host(key)));
    found.map(|(key, value)| (key.as_str(), value))
}

impl Entry {
    fn credential(&self) -> Result<Option<Credential>, Error> {
        let password = |user: &str, password: &str| Credential::Password {
            user: user.to_owned(),
            password: password.to_owned(),
        };
        Ok(if !self.registrytoken.is_empty() {
            Some(Credential::Bearer(self.registrytoken.clone()))
        } else if !self.identitytoken.is_empty() {
            Some(Credential::Identity(self.identitytoken.clone()))
        } else if !self.auth.is_empty() {
            let bytes = STANDARD_NO_PAD.decode(self.auth.trim().trim_end_matches('='));
            let text = String::from_utf8(bytes.unwrap_or_default()).unwrap_or_default();
            let bad = || Error::Local("Docker's `auth` is not user:password in base64".to_owned());
            let (user, secret) = text.split_once(':').ok_or_else(bad)?;
            Some(password(user, secret))
        } else {
            (!self.username.is_empty()).then(|| password(&self.username, &self.password))
        })
    }
}

/// Asks a credential helper. Nothing that it prints is shown, because that may hold the secret.
fn run_helper(helper: &str, server: &str, job: &Job) -> Result<Option<Credential>, Error> {
    let name = format!("docker-credential-{helper}");
    if helper.contains('/') {
        let why = format!("{name:?} is not the name of a credential helper");
        return Err(Error::Local(why));
    }
    let mut process = Process::start(Command::new(&name).arg("get").input(server), job)?;
    let output = process.read_up_to(1 << 20)?;
    if process.finish()?.is_err() {
        return match String::from_utf8_lossy(&output).contains("credentials not found") {
            true => Ok(None),
            false => Err(Error::Local(format!("`{name} get` failed"))),
        };
    }
    let HelperResponse { username, secret } = json(&output, &format!("reply of {name}"))?;
    Ok(match username.as_str() {
        _ if secret.is_empty() => None,
        "<token>" => Some(Credential::Identity(secret)),
        _ => Some(Credential::Password {
            user: username,
            password: secret,
        }),
    })
}
