//! The update server's token, and the one server that gets it.

use reqwest::Url;
use serde::Deserialize;
use serde_json::json;
use windlass_engine::{
    Cluster, Object, Resource, Result,
    cluster::{Patch, Query},
    kinds,
    secret::decode,
};

use super::server::{is_protected, parse_server};
use crate::{
    FIELD_MANAGER,
    api::{DEFAULT_SERVER, UpdateSpec, update_configs},
};

const NAMESPACE: &str = "kube-system";
const NAME: &str = "update-server-token";
/// On the Secret: the server that the token is for.
const SERVER_ANNOTATION: &str = "windlass.dev/update-server";

/// The token of the Secret `update-server-token`.
pub(super) struct Token {
    value: String,
    /// `None` while it is not known which server the token is for.
    server: Option<Url>,
}

impl Token {
    /// If the Secret names no server and only one can be meant, that is recorded before the token's first use.
    pub async fn read(cluster: &Cluster) -> Result<Option<Self>> {
        let secrets = Resource::built_in(kinds::SECRET);
        let Some(secret) = cluster.get(&secrets, NAMESPACE, NAME).await? else {
            return Ok(None);
        };
        let value = decode(secret.text("/data/token")).unwrap_or_default();
        let value = String::from_utf8_lossy(&value).trim().to_owned();
        if value.is_empty() {
            return Ok(None);
        }
        if let Some(named) = secret.annotation(SERVER_ANNOTATION) {
            let server = parse_server(named.trim()).ok();
            return Ok(Some(Self { value, server }));
        }
        let server = sole_server(&cluster.list(&Query::all(&update_configs())).await?);
        if let Some(server) = &server {
            let origin = server.origin().ascii_serialization();
            let change = json!({"metadata": {"annotations": {SERVER_ANNOTATION: origin}}});
            let patch = Patch::unchanged(&secret, change);
            (cluster.patch_as(FIELD_MANAGER, &secrets, &secret, patch)).await?;
        }
        Ok(Some(Self { value, server }))
    }

    /// The token, if the URL has the scheme, host and port of its server.
    pub fn for_url(&self, url: &Url) -> Option<&str> {
        let is_its_server = (self.server.as_ref()).is_some_and(|it| it.origin() == url.origin());
        is_its_server.then_some(&self.value)
    }

    /// Why a server does not get the token, and how it would.
    pub fn why_withheld(&self, url: &Url) -> Option<String> {
        let cause = match &self.server {
            _ if self.for_url(url).is_some() => return None,
            Some(server) => format!("it is for {}", server.origin().ascii_serialization()),
            None => "its Secret does not say which server it is for".to_owned(),
        };
        let origin = url.origin().ascii_serialization();
        Some(format!(
            "{origin} is asked without the token, because {cause}; to send it there, annotate \
             Secret {NAMESPACE}/{NAME} with {SERVER_ANNOTATION}={origin}"
        ))
    }
}

/// The server that all UpdateConfigs name. The public default is what a forgotten `updateServer` gives.
fn sole_server(configs: &[Object]) -> Option<Url> {
    let server = |config: &Object| {
        let spec = UpdateSpec::deserialize(&config.0["spec"]).ok()?;
        parse_server(&spec.update_server).ok()
    };
    let first = server(configs.first()?)?;
    let is_first = |other: Option<Url>| other.is_some_and(|it| it.origin() == first.origin());
    let is_meant = configs.iter().map(server).all(is_first)
        && !is_first(parse_server(DEFAULT_SERVER).ok())
        && is_protected(&first);
    is_meant.then_some(first)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_assumed_only_if_no_other_can_be_meant() {
        let naming = |server: &str| Object(json!({"spec": {"updateServer": server}}));
        let forgetful = Object(json!({"spec": {}}));
        for (configs, expected) in [
            (
                vec![naming("u.test/a"), naming("https://u.test:443")],
                Some("u.test"),
            ),
            (vec![naming("u.test"), naming("u.test:8443")], None),
            (vec![naming("u.test"), naming("v.test")], None),
            (vec![naming("u.test"), forgetful.clone()], None),
            (vec![forgetful], None),
            (vec![naming("http://u.test")], None),
            (vec![], None),
        ] {
            let server = sole_server(&configs);
            assert_eq!(server.as_ref().and_then(Url::host_str), expected);
        }
    }
}
