//! HTTP to servers other than the cluster's.

use reqwest::{Certificate, Client, ClientBuilder, Url};

/// A builder that cannot panic for want of a TLS provider.
pub fn builder() -> ClientBuilder {
    #[allow(deprecated, reason = "ring is the provider that kube is built with")]
    let _already = rustls::crypto::ring::default_provider().install_default();
    Client::builder().user_agent(concat!("windlass/", env!("CARGO_PKG_VERSION")))
}

/// A client that trusts the system's authorities, or the usual ones where it has none, and `extra` too.
pub fn client(
    extra: &[Certificate],
    configure: impl Fn(ClientBuilder) -> ClientBuilder,
) -> Result<Client, String> {
    let builder = || configure(builder());
    let bundled = || {
        let usual = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter();
        let usual = usual.filter_map(|it| Certificate::from_der(it).ok());
        builder()
            .tls_certs_only(usual.chain(extra.to_vec()))
            .build()
    };
    let built = builder().tls_certs_merge(extra.to_vec()).build();
    built.or_else(|_| bundled()).map_err(cause)
}

/// An http or https URL.
pub fn url(text: &str) -> Result<Url, String> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) => Err("it is not an http or https URL".to_owned()),
        Err(error) => Err(format!("it is not a URL: {error}")),
    }
}

/// Refuses a file that neither TLS nor a hash vouches for. Anyone on its way could change what a node runs as root.
pub fn check_verifiable(url: &Url, sha256: &str) -> Result<(), String> {
    if url.scheme() == "https" || !sha256.is_empty() {
        return Ok(());
    }
    Err(format!(
        "{} is plain HTTP, and there is no sha256 to verify it by; give the sha256, or use https",
        shown(url)
    ))
}

/// A URL without the parts that can hold credentials.
pub fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// What went wrong at bottom. reqwest's own words hold the whole URL.
pub fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}

/// Whether the text is a SHA-256 in hex.
pub fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|it| it.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shown_url_has_no_credentials() {
        let url = url("https://ada:secret@example.test:8443/a/k0s?token=secret#b").unwrap();
        assert_eq!(shown(&url), "https://example.test:8443/a/k0s");
    }

    #[test]
    fn only_the_web_is_reached() {
        assert!(
            ["file:///etc/passwd", "/k0s", ""]
                .iter()
                .all(|it| url(it).is_err())
        );
    }
}
