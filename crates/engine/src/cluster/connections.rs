//! The connections to one server under one client certificate.
//!
//! Where the server offers HTTP/2, requests and watches share a connection, and pings notice when it has gone silent.

use std::{sync::Arc, time::Duration};

use http::{Request, Response, Uri};
use hyper::{
    body::Incoming,
    rt::{Read, Write},
};
use hyper_rustls::{
    FixedServerNameResolver, HttpsConnectorBuilder, builderstates::WantsProtocols2,
};
use hyper_util::{
    client::{
        legacy::{
            self,
            connect::{
                CaptureConnection, Connection, HttpConnector, capture_connection,
                proxy::{SocksV5, Tunnel},
            },
        },
        proxy::matcher::Matcher,
    },
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Config,
    client::{Body, ConfigExt},
};
use parking_lot::Mutex;
use rustls::{
    ClientConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};
use std::sync::OnceLock;
use tokio::time::{Instant, timeout_at};
use tower::{BoxError, Service, ServiceBuilder, ServiceExt, util::BoxCloneSyncService};

use super::credentials::ClientCertificate;

const SOCKS_PORT: u16 = 1080;
const CONNECT_WITHIN: Duration = Duration::from_secs(10);
const PING_AFTER: Duration = Duration::from_secs(5);
const PONG_WITHIN: Duration = Duration::from_secs(10);
/// Servers and load balancers allow a connection at least 100 streams, and requests need some too.
const WATCHES_PER_CONNECTION: usize = 60;

/// A handshake that takes longer is a matter of distance. Waiting for it would cost a round trip, should the
/// server turn out to speak only HTTP/1.1.
const SHARED_HANDSHAKE: Duration = Duration::from_millis(20);

/// One connection of HTTP/2, or a pool of HTTP/1.1 connections.
#[derive(Clone)]
pub(super) struct Channel {
    service: BoxCloneSyncService<Request<Body>, Response<Incoming>, BoxError>,
    /// The connection of its first request, and when that was sent.
    opening: Arc<OnceLock<(CaptureConnection, Instant)>>,
    /// How long the others wait for that connection.
    patience: Duration,
}

impl Channel {
    /// Holds a request until the first has its connection, which it can then share. Each would otherwise open its own.
    pub async fn follow_first(&self, request: &mut Request<Body>) {
        let mut is_first = false;
        let (first, sent) = self.opening.get_or_init(|| {
            is_first = true;
            (capture_connection(request), Instant::now())
        });
        if !is_first && first.connection_metadata().is_none() {
            let mut first = first.clone();
            let opened = async { first.wait_for_connection_metadata().await.is_some() };
            let _ = timeout_at(*sent + self.patience, opened).await;
        }
    }

    pub async fn send(self, request: Request<Body>) -> Result<Response<Incoming>, BoxError> {
        self.service.oneshot(request).await
    }

    fn is_http2(&self) -> bool {
        let first = self.opening.get();
        first.is_some_and(|it| {
            (it.0.connection_metadata().as_ref()).is_some_and(|it| it.is_negotiated_h2())
        })
    }
}

/// A watch's share of a [`Channel`], which it holds until it ends.
#[derive(Clone, Default)]
pub(super) struct WatchSlot(Arc<()>);

/// The channels to a server. The first carries the requests, and more are added as watches fill them.
pub(super) struct Connections {
    config: Config,
    tls: ClientConfig,
    first: Channel,
    all: Mutex<Vec<(Channel, WatchSlot)>>,
}

impl Connections {
    pub fn new(config: &Config, certificate: Option<&ClientCertificate>) -> Result<Self, BoxError> {
        let mut config = config.clone();
        // kube is left with basic authentication, auth providers and impersonation.
        let user = &mut config.auth_info;
        (user.exec, user.token, user.token_file) = (None, None, None);
        (user.client_certificate, user.client_certificate_data) = (None, None);
        (user.client_key, user.client_key_data) = (None, None);
        let mut tls = config.rustls_client_config()?;
        if let Some(certificate) = certificate {
            present(&mut tls, certificate)?;
        }
        let first = channel(&config, &tls)?;
        Ok(Self {
            all: Mutex::new(vec![(first.clone(), WatchSlot::default())]),
            config,
            tls,
            first,
        })
    }

    pub fn for_request(&self) -> Channel {
        self.first.clone()
    }

    pub fn for_watch(&self) -> Result<(Channel, WatchSlot), BoxError> {
        let mut all = self.all.lock();
        let has_room = |slot: &WatchSlot| Arc::strong_count(&slot.0) <= WATCHES_PER_CONNECTION;
        if let Some(found) = all.iter().find(|it| has_room(&it.1)) {
            return Ok(found.clone());
        }
        let mut added = (channel(&self.config, &self.tls)?, WatchSlot::default());
        if self.first.is_http2() {
            added.0.patience = CONNECT_WITHIN;
        }
        all.push(added.clone());
        Ok(added)
    }
}

/// rustls' usual way parses the certificate, and refuses one of X.509 version 1, which the server accepts.
fn present(tls: &mut ClientConfig, certificate: &ClientCertificate) -> Result<(), BoxError> {
    let chain = Vec::from_iter(CertificateDer::pem_slice_iter(&certificate.chain).flatten());
    if chain.is_empty() {
        return Err("its client certificate is not in PEM".into());
    }
    let key = PrivateKeyDer::from_pem_slice(&certificate.key)
        .map_err(|_| "its client key is not an unencrypted key in PEM")?;
    let key = tls.crypto_provider().key_provider.load_private_key(key)?;
    tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key)));
    Ok(())
}

fn channel(config: &Config, tls: &ClientConfig) -> Result<Channel, BoxError> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    // Nagle's algorithm can hold a new connection's first request for 40 ms.
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_WITHIN));
    // HTTP/1.1 has no pings.
    tcp.set_keepalive(Some(PING_AFTER));
    tcp.set_keepalive_interval(Some(PONG_WITHIN / 5));
    tcp.set_keepalive_retries(Some(5));
    #[cfg(target_os = "linux")]
    tcp.set_tcp_user_timeout(Some(PING_AFTER + PONG_WITHIN));
    let matcher = (config.proxy_url.as_ref()).map(|it| Matcher::builder().all(it.to_string()));
    let Some(proxy) = matcher.and_then(|it| it.build().intercept(&config.cluster_url)) else {
        return channel_over(tcp, config, tls);
    };
    if matches!(proxy.uri().scheme_str(), Some("socks5" | "socks5h")) {
        let (host, port) = (
            proxy.uri().host().unwrap_or_default(),
            proxy.uri().port_u16(),
        );
        let address = format!("socks5://{host}:{}", port.unwrap_or(SOCKS_PORT));
        let mut socks = SocksV5::new(address.parse()?, tcp);
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.to_owned(), password.to_owned());
        }
        return channel_over(socks, config, tls);
    }
    let to_proxy = https(tls, None)?.wrap_connector(tcp);
    let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
    if let Some(login) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(login.clone());
    }
    channel_over(tunnel, config, tls)
}

fn https(
    tls: &ClientConfig,
    server_name: Option<String>,
) -> Result<HttpsConnectorBuilder<WantsProtocols2>, BoxError> {
    let builder = HttpsConnectorBuilder::new().with_tls_config(tls.clone());
    let mut builder = builder.https_or_http();
    if let Some(name) = server_name {
        builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
    }
    Ok(builder.enable_http1())
}

fn channel_over<C>(connector: C, config: &Config, tls: &ClientConfig) -> Result<Channel, BoxError>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: Connection + Read + Write + Send + Unpin + 'static,
    C::Future: Send + 'static,
    C::Error: Into<BoxError>,
{
    let https = https(tls, config.tls_server_name.clone())?.enable_http2();
    let pool = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .timer(TokioTimer::new())
        .http2_keep_alive_interval(PING_AFTER)
        .http2_keep_alive_timeout(PONG_WITHIN)
        .http2_keep_alive_while_idle(true)
        .build::<_, Body>(https.wrap_connector(connector));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool);
    Ok(Channel {
        service: BoxCloneSyncService::new(service),
        opening: Arc::default(),
        patience: SHARED_HANDSHAKE,
    })
}
