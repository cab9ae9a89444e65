//! Reads a kubeconfig user's token and client certificate, from the kubeconfig, from files or from a credential plugin.

use std::{
    fs,
    io::{self, IsTerminal},
};

use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;
use windlass_external::process::Command;

use super::kubeconfig::{given, given_file, inline_or_file};

/// Kubernetes rotates tokens and certificates by rewriting their files.
const REREAD_FILES: SignedDuration = SignedDuration::from_secs(60);

/// What a client presents to the server.
#[derive(Clone, Default)]
pub(super) struct Credentials {
    /// The value of `Authorization`.
    pub bearer: Option<HeaderValue>,
    pub certificate: Option<ClientCertificate>,
    /// When they must be read again.
    pub expires: Option<Timestamp>,
}

/// A certificate chain and its private key, both in PEM.
#[derive(Clone, PartialEq)]
pub(super) struct ClientCertificate {
    pub chain: Vec<u8>,
    pub key: Vec<u8>,
}

/// The output of a credential plugin.
#[derive(Deserialize)]
struct ExecCredential {
    status: ExecStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExecStatus {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<String>,
}

fn exposed(field: &Option<SecretString>) -> Option<&str> {
    let value = field.as_ref().map(ExposeSecret::expose_secret);
    value.filter(|it| !it.is_empty())
}

fn has_files(user: &AuthInfo) -> bool {
    given_file(&user.token_file)
        .or(given_file(&user.client_certificate))
        .is_some()
}

/// Whether reading the user's credentials again can give others.
pub(super) fn can_change(user: &AuthInfo) -> bool {
    user.exec.is_some() || has_files(user)
}

impl Credentials {
    /// Reads them. `previous` stands in for a file that has gone, or is half written.
    pub async fn read(user: &AuthInfo, previous: Option<&Self>) -> Result<Self, String> {
        let mut fixed = match (Self::fixed(user), previous) {
            (Err(_), Some(previous)) => previous.clone(),
            (fixed, _) => fixed?,
        };
        // As in kubectl, any other credential keeps the plugin from running.
        let has_any = fixed.bearer.is_some() || fixed.certificate.is_some();
        if let Some(plugin) = user.exec.as_ref().filter(|_| !has_any) {
            return Self::of_plugin(plugin).await;
        }
        fixed.expires = has_files(user).then(|| Timestamp::now() + REREAD_FILES);
        Ok(fixed)
    }

    fn fixed(user: &AuthInfo) -> Result<Self, String> {
        let read = |file: &str| match fs::read_to_string(file) {
            Ok(token) if token.trim().is_empty() => Err(format!("its tokenFile {file} is empty")),
            token => token.map_err(|it| format!("cannot read its tokenFile {file}: {it}")),
        };
        let token = match (given_file(&user.token_file).map(read), exposed(&user.token)) {
            (None | Some(Err(_)), Some(inline)) => Some(inline.to_owned()),
            (of_file, _) => of_file.transpose()?,
        };
        let chain = inline_or_file(
            "client-certificate",
            given(&user.client_certificate_data),
            given_file(&user.client_certificate),
        )?;
        let key_data = exposed(&user.client_key_data);
        let key = inline_or_file("client-key", key_data, given_file(&user.client_key))?;
        Self::new(token.as_deref(), chain, key)
    }

    fn new(
        token: Option<&str>,
        chain: Option<Vec<u8>>,
        key: Option<Vec<u8>>,
    ) -> Result<Self, String> {
        let header = |token: &str| {
            let mut value = HeaderValue::try_from(format!("Bearer {}", token.trim()))
                .map_err(|_| "its token has characters that no token can have")?;
            value.set_sensitive(true);
            Ok::<_, &str>(value)
        };
        let certificate = match (chain, key) {
            (Some(chain), Some(key)) => Some(ClientCertificate { chain, key }),
            (Some(_), None) => return Err("its client certificate has no key".to_owned()),
            (None, _) => None,
        };
        Ok(Self {
            bearer: token.map(header).transpose()?,
            certificate,
            expires: None,
        })
    }

    async fn of_plugin(plugin: &ExecConfig) -> Result<Self, String> {
        let program = given(&plugin.command).ok_or("its credential plugin has no command")?;
        let failed = |how: &str| format!("its credential plugin {program} {how}");
        let output = command(program, plugin).output().await.map_err(|error| {
            let hint = given(&plugin.install_hint).map(|it| format!("; {}", it.trim()));
            failed(&format!(
                "cannot be run: {error}{}",
                hint.unwrap_or_default()
            ))
        })?;
        if !output.status.success() {
            return Err(failed(&format!("failed ({})", output.status)));
        }
        // serde's own message can quote the credential.
        let ExecCredential { status } = serde_json::from_slice(&output.stdout)
            .map_err(|_| failed("printed no ExecCredential"))?;
        let bytes = |field| given(field).map(|it| it.as_bytes().to_vec());
        let credentials = Self::new(
            given(&status.token),
            bytes(&status.client_certificate_data),
            bytes(&status.client_key_data),
        )?;
        let expires = given(&status.expiration_timestamp).and_then(|it| it.parse().ok());
        Ok(Self {
            // If our clock is ahead, the plugin would run for each request. A 401 then tells the real end.
            expires: expires.filter(|at| *at > Timestamp::now()),
            ..credentials
        })
    }
}

fn command(program: &str, plugin: &ExecConfig) -> Command {
    let is_interactive =
        plugin.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
    let mut request = json!({
        "apiVersion": plugin.api_version,
        "kind": "ExecCredential",
        "spec": {"interactive": is_interactive},
    });
    if let Some(cluster) = &plugin.cluster {
        request["spec"]["cluster"] = json!(cluster);
    }
    let variables = plugin.env.iter().flatten();
    let mut command = Command::new(program);
    command
        .args(plugin.args.iter().flatten())
        .envs(variables.filter_map(|it| it.get("name").zip(it.get("value"))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .let_prompt(is_interactive);
    command
}
