//! Builds the HTTP client.

use std::time::Duration;

use http::{Method, Request};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Client, Config,
    client::{Body, ConfigExt},
};
use tower::{BoxError, ServiceBuilder};

const CONNECT_WITHIN: Duration = Duration::from_secs(10);
const PING_EVERY: Duration = Duration::from_secs(10);

/// With `multiplex_lists`, lists share one connection of HTTP/2, where the server offers that.
///
/// kube's own client leaves Nagle's algorithm on, which can hold a new connection's first request for 40 ms.
pub(super) fn build(mut config: Config, multiplex_lists: bool) -> Result<Client, BoxError> {
    // kube would repeat a write for minutes, long after the Lease that allowed it has run out.
    config.default_retry = false;
    config.read_timeout = None;
    config.connect_timeout = Some(CONNECT_WITHIN);
    if config.proxy_url.is_some() {
        return Ok(Client::try_from(config)?);
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_WITHIN));
    // Only once: it runs the kubeconfig's credential plugin.
    let tls = config.rustls_client_config()?;
    let https = || {
        let builder = HttpsConnectorBuilder::new()
            .with_tls_config(tls.clone())
            .https_or_http();
        let builder = match config.tls_server_name.clone() {
            Some(name) => {
                builder.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?))
            }
            None => builder,
        };
        Ok::<_, BoxError>(builder.enable_http1())
    };
    let mut pool = legacy::Client::builder(TokioExecutor::new());
    pool.pool_timer(TokioTimer::new()).timer(TokioTimer::new());
    pool.http2_keep_alive_interval(PING_EVERY);
    let single = pool.build::<_, Body>(https()?.wrap_connector(tcp.clone()));
    let shared = pool.build(https()?.enable_http2().wrap_connector(tcp));
    let http = tower::service_fn(move |request| match multiplex_lists && is_list(&request) {
        true => shared.request(request),
        false => single.request(request),
    });
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(Client::new(service, config.default_namespace))
}

/// Watches would use up a connection's streams, and a write must not wait behind a long answer.
fn is_list(request: &Request<Body>) -> bool {
    let query = request.uri().query().unwrap_or_default();
    request.method() == Method::GET && query.starts_with("limit=")
}
