//! The floor's connections.

use std::path::Path;

use anyhow::{Context, Result};
use http::header::AUTHORIZATION;
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::TokioExecutor,
};
use kube::{
    Client, Config,
    client::{Body, ClientBuilder, ConfigExt},
    config::{KubeConfigOptions, Kubeconfig},
};

/// A client for a kubeconfig with a token. Unlike kube's default one it turns Nagle's algorithm
/// off, which can hold the first request on each connection back for a delayed ACK.
pub async fn connect(kubeconfig: &Path, namespace: String) -> Result<Client> {
    let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
    let mut config =
        Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    let user = serde_json::to_value(&config.auth_info)?;
    let token = user["token"]
        .as_str()
        .context("the kubeconfig has no token")?;
    config
        .headers
        .push((AUTHORIZATION, format!("Bearer {token}").parse()?));

    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let tls = config.rustls_https_connector_with_connector(tcp)?;
    let http = legacy::Client::builder(TokioExecutor::new()).build::<_, Body>(tls);
    Ok(ClientBuilder::new(http, namespace)
        .with_layer(&config.extra_headers_layer()?)
        .with_layer(&config.base_uri_layer())
        .build())
}
