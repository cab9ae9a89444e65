//! Ways to an operator's webhook: a stand-in for its Service, and a client that plays the API server.

use std::{
    io::{self, Read, Write},
    net::{Ipv4Addr, SocketAddr, TcpStream},
    sync::Arc,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use parking_lot::Mutex;
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned,
    pki_types::{CertificateDer, ServerName, pem::PemObject},
};
use serde_json::json;
use tokio::{io::copy_bidirectional, net, task::JoinSet};

use super::{DEADLINE, MUTATING, Object, Operator, RUNTIME, registration};

/// Forwards each connection to one of its replicas in turn, and drops it while it has none.
pub struct Relay {
    pub url: String,
    replicas: Arc<Mutex<Vec<SocketAddr>>>,
    _tasks: JoinSet<()>,
}

impl Relay {
    pub fn new() -> Self {
        let listener = RUNTIME.block_on(net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
        let listener = listener.unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let (replicas, mut tasks) = (Arc::<Mutex<Vec<_>>>::default(), JoinSet::new());
        tasks.spawn_on(forward(listener, replicas.clone()), RUNTIME.handle());
        Self {
            url,
            replicas,
            _tasks: tasks,
        }
    }

    pub fn add(&self, replica: &Operator) {
        let address = replica.webhook_address();
        self.replicas.lock().push(address);
    }

    pub fn clear(&self) {
        self.replicas.lock().clear();
    }
}

async fn forward(listener: net::TcpListener, replicas: Arc<Mutex<Vec<SocketAddr>>>) {
    let mut connections = JoinSet::new();
    while let Ok((mut client, _)) = listener.accept().await {
        let replicas = replicas.lock().clone();
        if let Some(&replica) = replicas.iter().cycle().nth(connections.len()) {
            connections.spawn(async move {
                let mut replica = net::TcpStream::connect(replica).await?;
                client.set_nodelay(true).and(replica.set_nodelay(true))?;
                copy_bidirectional(&mut client, &mut replica).await
            });
        }
    }
}

/// The certificates in PEM that is itself in base64.
pub fn certificates(encoded: &str) -> Vec<CertificateDer<'static>> {
    let pem = STANDARD.decode(encoded).unwrap();
    CertificateDer::pem_slice_iter(&pem).flatten().collect()
}

/// The AdmissionReview of a create.
pub fn review(object: &Object) -> Vec<u8> {
    let request = json!({"uid": "1", "operation": "CREATE", "object": object});
    let review =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    review.to_string().into_bytes()
}

/// A connection that has completed its handshake.
pub struct Call(StreamOwned<ClientConnection, TcpStream>);

impl Operator {
    pub fn webhook_address(&self) -> SocketAddr {
        let listening = self.run.until_logged(1, |line| {
            line["message"] == "listening" && line["endpoint"] == "webhook"
        });
        listening.text("/address").parse().unwrap()
    }

    /// What the API server is told to trust right now.
    pub fn registered_authorities(&self) -> Vec<CertificateDer<'static>> {
        let registered = self.host.cluster.until_present(&registration(MUTATING));
        certificates(registered.text("/webhooks/0/clientConfig/caBundle"))
    }

    /// Connects to this replica, which must show a certificate that is registered for the Service.
    #[track_caller]
    pub fn call(&self) -> Call {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.registered_authorities());
        #[allow(deprecated, reason = "ring is the provider that kube is built with")]
        let provider = rustls::crypto::ring::default_provider();
        let config = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        let name = ServerName::try_from("windlass-webhook.windlass-system.svc").unwrap();
        let mut connection = ClientConnection::new(config.into(), name).unwrap();
        let mut socket = TcpStream::connect(self.webhook_address()).unwrap();
        socket.set_read_timeout(Some(DEADLINE)).unwrap();
        socket.set_nodelay(true).unwrap();
        connection.complete_io(&mut socket).unwrap();
        Call(StreamOwned::new(connection, socket))
    }
}

impl Call {
    pub fn certificate(&self) -> CertificateDer<'static> {
        self.0.conn.peer_certificates().unwrap()[0].clone()
    }

    /// Whether the webhook has hung up by now.
    pub fn is_closed(&mut self) -> bool {
        self.0.sock.set_nonblocking(true).unwrap();
        let read = self.0.read(&mut [0]);
        !read.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }

    /// Announces a body of `length` bytes, and sends none of it.
    pub fn begin(&mut self, path: &str, length: usize) -> io::Result<()> {
        let head = format!("POST {path} HTTP/1.0\r\nContent-Length: {length}\r\n\r\n");
        self.0.write_all(head.as_bytes())
    }

    /// The status and the body of the answer.
    #[track_caller]
    pub fn post(mut self, path: &str, body: &[u8]) -> (u16, String) {
        self.begin(path, body.len()).unwrap();
        self.0.write_all(body).unwrap();
        let mut reply = String::new();
        self.0.read_to_string(&mut reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        let status = head.split(' ').nth(1).unwrap();
        (status.parse().unwrap(), body.into())
    }

    /// The operations with which a pod is allowed.
    #[track_caller]
    pub fn patch_for(self, pod: &Object) -> Vec<Object> {
        let (status, answer) = self.post("/mutate-pods", &review(pod));
        assert_eq!(status, 200, "{answer}");
        let answer: Object = serde_json::from_str(&answer).unwrap();
        assert_eq!(answer["response"]["allowed"], true, "{answer:?}");
        match answer.text("/response/patch") {
            "" => Vec::new(),
            patch => serde_json::from_slice(&STANDARD.decode(patch).unwrap()).unwrap(),
        }
    }
}
