//! The flags of the authproxy controller and its webhook.

use std::{io, net::Ipv4Addr, path::PathBuf, time::Duration};

use clap::{Args, value_parser};
use windlass_authproxy::{Port, Settings, WebhookUrl};
use windlass_deploy::Failure;
use windlass_engine::GoDuration;

use crate::{args::at_least, serving::BindAddress};

const DEFAULT_PORT: u16 = 9443;

#[derive(Args)]
#[command(next_help_heading = "AuthProxyWorkloads")]
pub struct ProxyFlags {
    /// Where to serve the admission webhook [default: :9443; with --sandbox, a free local port]
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    webhook_bind_address: Option<BindAddress>,
    /// Register this URL instead of the Service, for an operator outside the cluster; port 0 is the bound one
    #[arg(long, value_name = "URL")]
    webhook_url: Option<WebhookUrl>,
    /// A folder with tls.crt, tls.key and ca.crt, read again when they change [default: issue a certificate]
    #[arg(long, value_name = "PATH")]
    webhook_cert_dir: Option<PathBuf>,
    /// How long an issued certificate is valid; it is renewed after half of that
    #[arg(long, value_name = "DURATION", default_value = "2160h", value_parser = lifetime)]
    webhook_cert_lifetime: GoDuration,
    /// The image of proxies that name none; a change rolls their workloads [default: the recorded one]
    #[arg(long, value_name = "IMAGE", value_parser = image)]
    proxy_image: Option<String>,
    /// How many workloads roll at once for a new default image
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u16).range(1..))]
    proxy_upgrade_concurrency: u16,
}

fn address(text: &str) -> Result<BindAddress, &'static str> {
    match text.parse() {
        Ok(BindAddress::Off) | Err(_) => Err("expected HOST:PORT or :PORT"),
        address => address,
    }
}

fn lifetime(text: &str) -> Result<GoDuration, String> {
    at_least(text, Duration::from_secs(10), "10s or more")
}

fn image(text: &str) -> Result<String, &'static str> {
    let is_word = !text.is_empty() && !text.contains(char::is_whitespace);
    (is_word.then(|| text.to_owned())).ok_or("expected the name of an image")
}

impl ProxyFlags {
    /// Binds the webhook's port. The sandbox has no way to a Service, so there a local URL is the default.
    pub async fn settings(&self, in_sandbox: bool) -> Result<Settings, Failure> {
        let is_local = in_sandbox && self.webhook_url.is_none();
        let address = self.webhook_bind_address.clone().unwrap_or(match is_local {
            true => BindAddress::At(Ipv4Addr::LOCALHOST.to_string(), 0),
            false => BindAddress::Everywhere(DEFAULT_PORT),
        });
        let failed = |error: io::Error| {
            Failure::failed(format!("cannot serve the webhook on {address}: {error}"))
        };
        let listener = address.listen().await.map_err(failed)?;
        let listener = listener.ok_or_else(|| failed(io::ErrorKind::InvalidInput.into()))?;
        let bound = listener.local_addr().map_err(failed)?;
        tracing::info!(endpoint = "webhook", address = %bound, "listening");
        let url = match is_local {
            true => "https://127.0.0.1:0".parse().ok(),
            false => self.webhook_url.clone(),
        };
        Ok(Settings {
            port: Port::new(listener),
            url: url.map(|url| url.or_port(bound.port())),
            cert_dir: self.webhook_cert_dir.clone(),
            cert_lifetime: self.webhook_cert_lifetime.0,
            proxy_image: self.proxy_image.clone(),
            upgrade_concurrency: self.proxy_upgrade_concurrency.into(),
        })
    }
}

/// Goes on answering after a stop: for as long as a Service may take to hear of it, or else briefly.
pub async fn drain(settings: &Settings) {
    let quiet = match settings.url {
        None => Duration::from_secs(3),
        Some(_) => Duration::from_millis(500),
    };
    settings.port.drain(quiet).await;
}
