//! HTTPS on loopback, for the proxy and the webhooks.

use std::{
    error::Error,
    net::Ipv4Addr,
    sync::{Arc, LazyLock},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustls::{ServerConfig, pki_types::PrivateKeyDer};
use serde_json::Value;
use tokio::{net::TcpSocket, sync::Notify, task::JoinSet};
use tokio_rustls::TlsAcceptor;

use super::RUNTIME;

/// Ends the connection without an answer.
pub type Hangup = Box<dyn Error + Send + Sync>;
pub type Response = http::Response<UnsyncBoxBody<Bytes, Hangup>>;

pub fn json_response(code: u16, body: &Value) -> Response {
    let body = Full::from(body.to_string()).map_err(Hangup::from);
    let response = http::Response::builder().status(code);
    let response = response.header(http::header::CONTENT_TYPE, "application/json");
    response.body(body.boxed_unsync()).unwrap()
}

/// A self-signed certificate for 127.0.0.1.
#[derive(Clone)]
pub struct Certificate {
    /// As a kubeconfig or a `caBundle` has it.
    pub bundle: String,
    acceptor: TlsAcceptor,
}

impl Certificate {
    /// That of every proxy, and so the one that every kubeconfig of a test trusts.
    pub fn common() -> Self {
        static COMMON: LazyLock<Certificate> = LazyLock::new(Certificate::generate);
        COMMON.clone()
    }

    pub fn generate() -> Self {
        // The default curve would take a tenth of the tests' time.
        let signing_key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        let params = rcgen::CertificateParams::new([Ipv4Addr::LOCALHOST.to_string()]).unwrap();
        let cert = params.self_signed(&signing_key).unwrap();
        let key = PrivateKeyDer::Pkcs8(signing_key.serialize_der().into());
        #[allow(deprecated, reason = "ring is the provider that kube is built with")]
        let provider = rustls::crypto::ring::default_provider();
        let config = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![cert.der().clone()], key);
        Self {
            bundle: STANDARD.encode(cert.pem()),
            acceptor: Arc::new(config.unwrap()).into(),
        }
    }
}

/// Holds its port from the start, but refuses connections until [`Self::serve`].
pub struct Server {
    pub url: String,
    socket: Option<TcpSocket>,
    certificate: Arc<Mutex<Certificate>>,
    /// Ends every connection that is open.
    pub hang_up: Arc<Notify>,
    tasks: JoinSet<()>,
}

impl Server {
    pub fn bind(certificate: Certificate) -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        socket.set_nodelay(true).unwrap();
        Self {
            url: format!("https://{}", socket.local_addr().unwrap()),
            socket: Some(socket),
            certificate: Arc::new(Mutex::new(certificate)),
            hang_up: Arc::default(),
            tasks: JoinSet::new(),
        }
    }

    /// Shows this certificate to every later connection.
    pub fn present(&self, certificate: Certificate) {
        *self.certificate.lock() = certificate;
    }

    pub fn serve<F>(
        &mut self,
        answer: impl Fn(http::Request<Incoming>) -> F + Clone + Send + 'static,
    ) where
        F: Future<Output = Result<Response, Hangup>> + Send,
    {
        let _runtime = RUNTIME.enter();
        let listener = self.socket.take().unwrap().listen(1024).unwrap();
        let (certificate, hang_up) = (self.certificate.clone(), self.hang_up.clone());
        self.tasks.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let handshake = certificate.lock().acceptor.accept(stream);
                let (service, hang_up) = (service_fn(answer.clone()), hang_up.clone());
                connections.spawn(async move {
                    let stream = TokioIo::new(handshake.await.ok()?);
                    let connection = http1::Builder::new().serve_connection(stream, service);
                    tokio::select! {
                        ended = connection => ended.ok(),
                        () = hang_up.notified() => None,
                    }
                });
            }
        });
    }
}
