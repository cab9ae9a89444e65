//! Generates the keys, the token and the kubeconfig of one control plane.

use std::path::Path;

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use ring::rand::{SystemRandom, generate};
use serde_json::json;

use crate::{Error, Result, files};

pub const KUBECONFIG: &str = "kubeconfig";
/// The name of the cluster, the user and the context in its kubeconfig.
pub const CONTEXT: &str = "windlass-sandbox";
const SERVER_NAMES: [&str; 4] = [
    "127.0.0.1",
    "localhost",
    "10.96.0.1",
    "kubernetes.default.svc",
];

/// The address of a control plane, and its administrator's credentials.
pub struct Credentials {
    pub server_url: String,
    pub ca_pem: String,
    pub admin_token: String,
    pub config: kube::Config,
}

impl Credentials {
    /// Makes new credentials and writes them to `dir`, under the names that the programs are given.
    pub fn create(dir: &Path, port: u16) -> Result<Self> {
        let keys = Keys::generate().map_err(|cause| Error::Keys(cause.to_string()))?;
        let random = generate::<[u8; 24]>(&SystemRandom::new())
            .map_err(|_| Error::Keys("no source of randomness".into()))?;
        let admin_token = URL_SAFE_NO_PAD.encode(random.expose());
        let server_url = format!("https://127.0.0.1:{port}");

        // Built by hand, as loading the kubeconfig would pick up the user's proxy settings.
        let mut config = kube::Config::new(
            server_url
                .parse()
                .map_err(Error::api("form the server's URL"))?,
        );
        config.root_cert = Some(vec![keys.ca.der().to_vec()]);
        config.auth_info.token = Some(admin_token.clone().into());

        let credentials = Self {
            server_url,
            ca_pem: keys.ca.pem(),
            admin_token,
            config,
        };
        for (name, content) in [
            ("ca.crt", credentials.ca_pem.clone()),
            ("server.crt", keys.server_certificate.pem()),
            ("server.key", keys.server.serialize_pem()),
            ("sa.key", keys.service_accounts.serialize_pem()),
            ("sa.pub", keys.service_accounts.public_key_pem()),
            (
                "tokens.csv",
                format!("{},admin,admin,system:masters\n", credentials.admin_token),
            ),
            (KUBECONFIG, credentials.kubeconfig(&credentials.admin_token)),
        ] {
            files::write(&dir.join(name), content)?;
        }
        Ok(credentials)
    }

    pub fn kubeconfig(&self, token: &str) -> String {
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": CONTEXT,
            "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": CONTEXT}}],
            "users": [{"name": CONTEXT, "user": {"token": token}}],
            "clusters": [{"name": CONTEXT, "cluster": {
                "server": self.server_url,
                "certificate-authority-data": STANDARD.encode(&self.ca_pem),
            }}],
        });
        format!("{kubeconfig:#}\n")
    }
}

/// A client whose tasks run on the current tokio runtime.
pub fn connect(config: kube::Config) -> Result<kube::Client> {
    kube::Client::try_from(config).map_err(Error::api("make a client for the sandbox"))
}

/// The CA, the API server's key and certificate, and the key that signs ServiceAccount tokens.
struct Keys {
    ca: CertifiedIssuer<'static, KeyPair>,
    server: KeyPair,
    server_certificate: rcgen::Certificate,
    service_accounts: KeyPair,
}

impl Keys {
    fn generate() -> Result<Self, rcgen::Error> {
        let mut ca = CertificateParams::default();
        ca.distinguished_name
            .push(DnType::CommonName, "windlass-sandbox-ca");
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        ca.key_usages = vec![
            KeyUsagePurpose::KeyCertSign,
            KeyUsagePurpose::DigitalSignature,
        ];
        let ca = CertifiedIssuer::self_signed(ca, key()?)?;

        let mut serving = CertificateParams::new(SERVER_NAMES.map(String::from))?;
        serving
            .distinguished_name
            .push(DnType::CommonName, "kube-apiserver");
        serving.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        serving.use_authority_key_identifier_extension = true;
        let server = key()?;
        let server_certificate = serving.signed_by(&server, &ca)?;
        Ok(Self {
            ca,
            server,
            server_certificate,
            service_accounts: key()?,
        })
    }
}

/// A new P-256 key. With the default curve, P-384, each handshake takes several times as long.
fn key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}
