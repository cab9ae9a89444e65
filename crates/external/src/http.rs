//! HTTP clients for servers other than the cluster's. Each caller sets its own timeouts and redirect rules.

use std::net::IpAddr;

use reqwest::{Certificate, Client, ClientBuilder, Response, Url, header::LOCATION};

/// Makes ring this process's TLS provider, unless it has one. Every client that is built later uses it, kube's too.
pub fn install_tls_provider() {
    #[allow(deprecated, reason = "ring is the provider that kube is built with")]
    let mut provider = rustls::crypto::ring::default_provider();
    // Its first choice is P-384, whose key exchange costs both ends many times as much.
    (provider.kx_groups).sort_by_key(|it| it.name() != rustls::NamedGroup::X25519);
    let _already = provider.install_default();
}

/// A builder with Windlass's user agent. Unlike reqwest's own, it cannot panic for lack of a TLS provider.
pub fn builder() -> ClientBuilder {
    install_tls_provider();
    Client::builder().user_agent(concat!("windlass/", env!("CARGO_PKG_VERSION")))
}

/// A client that trusts `extra` and the system's authorities, or bundled ones if the system has none.
pub fn client(
    extra: &[Certificate],
    configure: impl Fn(ClientBuilder) -> ClientBuilder,
) -> Result<Client, String> {
    let builder = || configure(builder());
    let with_bundled = || {
        let bundled = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter();
        let bundled = bundled.filter_map(|it| Certificate::from_der(it).ok());
        let trusted = bundled.chain(extra.to_vec());
        builder().tls_certs_only(trusted).build()
    };
    let built = builder().tls_certs_merge(extra.to_vec()).build();
    built.or_else(|_| with_bundled()).map_err(cause)
}

/// The whole body of a reply, or `None` as soon as it has more than `limit` bytes.
pub async fn body(mut reply: Response, limit: usize) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = reply.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > limit {
            return Ok(None);
        }
    }
    Ok(Some(body))
}

/// Where the reply to a request for `from` redirects to, if it is a valid redirect.
pub fn redirect_target(reply: &Response, from: &Url) -> Option<Url> {
    let location = reply.headers().get(LOCATION);
    let location = location.filter(|_| reply.status().is_redirection())?;
    from.join(location.to_str().ok()?).ok()
}

/// Splits a header's value at each `separator` outside quotes, and takes the quotes off.
pub fn split_header(header: &str, separator: char) -> Vec<String> {
    let (mut items, mut item, mut is_quoted) = (Vec::new(), String::new(), false);
    let mut characters = header.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '\\' if is_quoted => item.extend(characters.next()),
            _ if character == separator && !is_quoted => items.push(std::mem::take(&mut item)),
            _ => item.push(character),
        }
    }
    items.push(item);
    items
}

/// Whether the URL's host is this machine.
pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|it| it.is_loopback())
}

/// The root cause of an error. reqwest's own message has the whole URL, which may hold credentials.
pub fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}
