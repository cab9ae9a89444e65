//! Builds the HTTP client.

use std::time::Duration;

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

/// kube's own client leaves Nagle's algorithm on, which can hold a new connection's first request for 40 ms.
pub(super) fn build(mut config: Config) -> kube::Result<Client> {
    // kube would repeat a write for minutes, long after the Lease that allowed it has run out.
    config.default_retry = false;
    config.read_timeout = None;
    config.connect_timeout = Some(CONNECT_WITHIN);
    if config.proxy_url.is_some() {
        return Client::try_from(config);
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_WITHIN));
    let http = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build::<_, Body>(config.rustls_https_connector_with_connector(tcp)?);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(Client::new(service, config.default_namespace))
}
