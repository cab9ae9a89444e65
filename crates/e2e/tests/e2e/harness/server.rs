//! HTTPS on loopback, for the proxy and the webhooks.

use std::{
    error::Error,
    net::Ipv4Addr,
    sync::{Arc, LazyLock},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use futures::FutureExt;
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::{
    body::Incoming,
    server::conn::{http1, http2},
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use rustls::{
    DigitallySignedStruct, DistinguishedName, ServerConfig, SignatureScheme,
    client::danger::HandshakeSignatureValid,
    pki_types::{CertificateDer, PrivateKeyDer, UnixTime},
    server::danger::{ClientCertVerified, ClientCertVerifier},
};
use serde_json::Value;
use tokio::{net::TcpSocket, sync::Notify, task::JoinSet};
use tokio_rustls::TlsAcceptor;

use super::RUNTIME;

/// Ends the connection, or under HTTP/2 the stream, without an answer.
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
        static COMMON: LazyLock<Certificate> =
            LazyLock::new(|| Certificate::offering(&["h2", "http/1.1"]));
        COMMON.clone()
    }

    /// For a server that speaks only HTTP/1.1.
    pub fn generate() -> Self {
        Self::offering(&[])
    }

    fn offering(protocols: &[&str]) -> Self {
        // The default curve would take a tenth of the tests' time.
        let signing_key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        let params = rcgen::CertificateParams::new([Ipv4Addr::LOCALHOST.to_string()]).unwrap();
        let cert = params.self_signed(&signing_key).unwrap();
        let key = PrivateKeyDer::Pkcs8(signing_key.serialize_der().into());
        #[allow(deprecated, reason = "ring is the provider that kube is built with")]
        let provider = rustls::crypto::ring::default_provider();
        let mut config = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(Arc::new(AnyClient))
            .with_single_cert(vec![cert.der().clone()], key)
            .unwrap();
        config.alpn_protocols = Vec::from_iter(protocols.iter().map(|it| it.as_bytes().to_vec()));
        Self {
            bundle: STANDARD.encode(cert.pem()),
            acceptor: Arc::new(config).into(),
        }
    }
}

/// Asks for a client certificate and takes any, as the API server does. Its validity is judged for each request.
#[derive(Debug)]
struct AnyClient;

type Checked<T> = Result<T, rustls::Error>;

impl ClientCertVerifier for AnyClient {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Checked<ClientCertVerified> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ECDSA_NISTP256_SHA256]
    }
}

/// What can be done to all the connections that are open. Later ones are not affected.
#[derive(Default)]
pub struct OpenConnections {
    pub hang_up: Notify,
    /// They stay open, and nothing more is read from them or written to them.
    pub go_silent: Notify,
}

/// Holds its port from the start, but refuses connections until [`Self::serve`].
pub struct Server {
    pub url: String,
    socket: Option<TcpSocket>,
    certificate: Arc<Mutex<Certificate>>,
    pub open: Arc<OpenConnections>,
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
            open: Arc::default(),
            tasks: JoinSet::new(),
        }
    }

    /// Shows this certificate to every later connection.
    pub fn present(&self, certificate: Certificate) {
        *self.certificate.lock() = certificate;
    }

    /// A request's extensions hold the client's certificate, if it has shown one.
    pub fn serve<F>(
        &mut self,
        answer: impl Fn(http::Request<Incoming>) -> F + Clone + Send + 'static,
    ) where
        F: Future<Output = Result<Response, Hangup>> + Send + 'static,
    {
        let _runtime = RUNTIME.enter();
        let listener = self.socket.take().unwrap().listen(1024).unwrap();
        let (certificate, open) = (self.certificate.clone(), self.open.clone());
        self.tasks.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let handshake = certificate.lock().acceptor.accept(stream);
                let (answer, open) = (answer.clone(), open.clone());
                connections.spawn(async move {
                    let stream = handshake.await.ok()?;
                    let tls = stream.get_ref().1;
                    let is_http2 = tls.alpn_protocol() == Some(b"h2");
                    let peer = tls.peer_certificates().map(|it| it[0].clone());
                    let service = service_fn(move |mut request: http::Request<Incoming>| {
                        if let Some(peer) = peer.clone() {
                            request.extensions_mut().insert(peer);
                        }
                        answer(request)
                    });
                    let stream = TokioIo::new(stream);
                    let mut connection = match is_http2 {
                        true => http2::Builder::new(TokioExecutor::new())
                            .max_concurrent_streams(100)
                            .max_pending_accept_reset_streams(10_000)
                            .serve_connection(stream, service)
                            .boxed(),
                        false => http1::Builder::new()
                            .serve_connection(stream, service)
                            .boxed(),
                    };
                    tokio::select! {
                        ended = &mut connection => ended.ok(),
                        () = open.hang_up.notified() => None,
                        () = open.go_silent.notified() => std::future::pending().await,
                    }
                });
            }
        });
    }
}
