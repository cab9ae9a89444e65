//! The settings of the controller and its webhook, which come from the operator's flags.

use std::{fmt, net::IpAddr, path::PathBuf, str::FromStr, time::Duration};

use crate::webhook::Port;

/// The configuration of the AuthProxyWorkload controller and its webhook.
#[derive(Clone)]
pub struct Settings {
    /// Where the webhook listens.
    pub port: Port,
    /// Registered in place of the Services, for an operator outside the cluster.
    pub url: Option<WebhookUrl>,
    /// Holds `tls.crt`, `tls.key` and `ca.crt`. Without it Windlass issues its own certificate.
    pub cert_dir: Option<PathBuf>,
    /// How long a certificate that Windlass issues is valid.
    pub cert_lifetime: Duration,
    /// The default image, if the user names one.
    pub proxy_image: Option<String>,
    /// How many workloads roll at once for a new default image.
    pub upgrade_concurrency: usize,
}

/// An address that the API server accepts for a webhook.
#[derive(Clone, Debug, PartialEq)]
pub struct WebhookUrl {
    /// Without the brackets of an IPv6 address.
    host: String,
    port: u16,
    /// Without a final slash.
    path: String,
}

impl WebhookUrl {
    /// The name or address that the certificate must carry.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// Puts the port that was bound in place of port 0.
    pub fn or_port(self, bound: u16) -> Self {
        let port = if self.port == 0 { bound } else { self.port };
        Self { port, ..self }
    }
}

impl FromStr for WebhookUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected https://HOST[:PORT][/PATH]";
        let url: http::Uri = text.parse().map_err(|_| EXPECTED)?;
        let (host, authority) = url.host().zip(url.authority()).ok_or(EXPECTED)?;
        if url.scheme_str() != Some("https") || host.is_empty() || text.contains(['?', '#', '@']) {
            return Err(EXPECTED);
        }
        let port = match authority.as_str() == host {
            true => 443,
            false => url.port_u16().ok_or(EXPECTED)?,
        };
        Ok(Self {
            host: host.trim_matches(['[', ']']).to_owned(),
            port,
            path: url.path().trim_end_matches('/').to_owned(),
        })
    }
}

impl fmt::Display for WebhookUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, path } = self;
        match host.parse() {
            Ok(IpAddr::V6(_)) => write!(f, "https://[{host}]:{port}{path}"),
            _ => write!(f, "https://{host}:{port}{path}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_read_as_the_api_server_would_take_it() {
        let read = |text: &str| text.parse().map(|it: WebhookUrl| it.or_port(7).to_string());
        assert_eq!(read("https://a.test").unwrap(), "https://a.test:443");
        assert_eq!(read("https://a.test:1/b/").unwrap(), "https://a.test:1/b");
        assert_eq!(read("https://[::1]:0").unwrap(), "https://[::1]:7");
        for rest in ["", ":1", "a:70000", "u@a", "a?b", "a#b"] {
            assert!(read(&format!("https://{rest}")).is_err(), "{rest}");
        }
        assert!(read("http://a.test").is_err() && read("a.test:1").is_err());
    }
}
