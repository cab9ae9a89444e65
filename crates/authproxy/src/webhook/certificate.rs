//! The webhook's certificate: issued and kept in a Secret, or read from a folder.
//!
//! Each issue has a CA of its own, whose key signs once and is dropped.

use std::{fs, io::ErrorKind, path::Path, sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use serde_json::json;
use tokio_rustls::TlsAcceptor;
use windlass_engine::{
    Object, ObjectId, kinds,
    secret::decode,
    system::{FORMAT_ANNOTATION, SYSTEM_NAMESPACE},
};

use super::{expiry, rotation::Bundle};

const FORMAT: &str = "1";
const HOSTS: &str = "windlass.dev/hosts";
const ISSUED: &str = "windlass.dev/issued";
const EXPIRES: &str = "windlass.dev/expires";
const FILES: [&str; 3] = ["tls.crt", "tls.key", "ca.crt"];
/// For an API server whose clock is behind.
const BACKDATING: Duration = Duration::from_secs(3600);

/// A certificate with its key. It has no `Debug`, so that no log can show the key.
#[derive(Clone)]
pub(super) struct Certificate {
    pub chain: Vec<CertificateDer<'static>>,
    /// What the API server must trust in order to accept it.
    pub authorities: Bundle,
    /// When it expires, or the last of its authorities if that is sooner.
    pub expires: Timestamp,
    pub acceptor: TlsAcceptor,
}

impl Certificate {
    /// The contents of [`FILES`]. A parser's error can quote its input, so none is passed on.
    fn parse([chain, key, authorities]: &[Vec<u8>; 3]) -> Result<Self, String> {
        let authorities = match authorities.is_empty() {
            true => Bundle::from_pem(chain),
            false => Bundle::from_pem(authorities),
        };
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(chain).collect();
        let chain = chain.ok().filter(|it| !it.is_empty());
        let chain = chain.ok_or("tls.crt holds no certificate")?;
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| "tls.key holds no private key")?;
        if authorities.is_empty() {
            return Err("ca.crt holds no certificate".to_owned());
        }
        #[allow(deprecated, reason = "ring is the provider that kube is built with")]
        let provider = rustls::crypto::ring::default_provider();
        let config = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .and_then(|it| (it.with_no_client_auth()).with_single_cert(chain.clone(), key))
            .map_err(|error| format!("tls.crt and tls.key are no usable pair: {error}"))?;
        let own_end = chain.first().map_or(Timestamp::MAX, |it| expiry::of(it));
        Ok(Self {
            expires: own_end.min(authorities.expires()),
            chain,
            authorities,
            acceptor: Arc::new(config).into(),
        })
    }

    /// Zero once it has expired.
    pub fn time_left(&self, now: Timestamp) -> Duration {
        Duration::try_from(self.expires.duration_since(now)).unwrap_or_default()
    }

    pub fn is_trusted_by(&self, bundles: &[Bundle]) -> bool {
        bundles.iter().all(|it| it.covers(&self.authorities))
    }

    pub fn in_secret(secret: &Object) -> Result<Self, String> {
        let file = |name| decode(secret.text(&format!("/data/{name}"))).unwrap_or_default();
        Self::parse(&FILES.map(file)).map_err(|why| format!("in {}, {why}", secret_id()))
    }

    /// Without `ca.crt`, the certificate is its own authority.
    pub fn in_folder(folder: &Path) -> Result<Self, String> {
        let read = || {
            let [chain, key, authorities] = FILES.map(|name| match fs::read(folder.join(name)) {
                Err(error) if name == "ca.crt" && error.kind() == ErrorKind::NotFound => {
                    Ok(Vec::new())
                }
                read => read.map_err(|error| format!("{name} cannot be read: {error}")),
            });
            Ok::<_, String>([chain?, key?, authorities?])
        };
        // The kubelet may swap the files between two reads.
        let parsed = read().and_then(|files| match read()? == files {
            true => Self::parse(&files),
            false => Err("the files are changing".to_owned()),
        });
        parsed.map_err(|why| format!("in {}, {why}", folder.display()))
    }
}

pub(super) fn secret_id() -> ObjectId {
    ObjectId::new(kinds::SECRET, SYSTEM_NAMESPACE, "webhook-certificate")
}

/// How long until the certificate of a Secret is half spent. Zero if it is, or does not do for these hosts.
pub(super) fn time_to_renewal(
    secret: &Object,
    hosts: &[String],
    lifetime: Duration,
    now: Timestamp,
) -> Duration {
    let left = || {
        let time = |key| secret.annotation(key)?.parse::<Timestamp>().ok();
        let (issued, expires) = time(ISSUED).zip(time(EXPIRES))?;
        let named = secret.annotation(HOSTS)?.split(',');
        let is_named = |host: &String| named.clone().any(|it| it == host);
        hosts.iter().all(is_named).then_some(())?;
        let lifetime = lifetime.min(expires.duration_since(issued).try_into().ok()?);
        let due = issued.checked_add(lifetime / 2).ok()?;
        due.duration_since(now).try_into().ok()
    };
    left().unwrap_or_default()
}

/// A Secret with a new certificate.
pub(super) fn issue(
    hosts: &[String],
    lifetime: Duration,
    now: Timestamp,
) -> Result<Object, String> {
    let failed = |error: &dyn std::error::Error| format!("cannot issue a certificate: {error}");
    let expires = now.checked_add(lifetime).map_err(|it| failed(&it))?;
    let files = sign(hosts, now, expires).map_err(|it| failed(&it))?;
    let mut secret = Object(json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "kubernetes.io/tls",
        "metadata": {"namespace": SYSTEM_NAMESPACE, "name": secret_id().name, "annotations": {
            FORMAT_ANNOTATION: FORMAT,
            HOSTS: hosts.join(","),
            ISSUED: now.to_string(),
            EXPIRES: expires.to_string(),
        }},
    }));
    for (name, pem) in FILES.into_iter().zip(files) {
        secret.set(&["data", name], STANDARD.encode(pem));
    }
    Ok(secret)
}

fn sign(hosts: &[String], now: Timestamp, expires: Timestamp) -> Result<[String; 3], rcgen::Error> {
    let at = |time: Timestamp| {
        rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(time.as_second().unsigned_abs())
    };
    let named = |name: String, hosts: &[String]| {
        let mut params = CertificateParams::new(hosts)?;
        params.distinguished_name.push(DnType::CommonName, name);
        (params.not_before, params.not_after) = (at(now) - BACKDATING, at(expires));
        Ok::<_, rcgen::Error>(params)
    };
    let mut authority = named(format!("Windlass webhook CA {now}"), &[])?;
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    let mut leaf = named("Windlass webhook".to_owned(), hosts)?;
    leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    leaf.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    let leaf = leaf.signed_by(&key, &authority)?;
    Ok([leaf.pem(), key.serialize_pem(), authority.pem()])
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn renewal_is_due_at_half_life_or_for_another_host() {
        let (now, hosts) = (Timestamp::now(), ["a.test".to_owned(), "::1".to_owned()]);
        let secret = issue(&hosts, 8 * HOUR, now).unwrap();
        let left = |hosts, lifetime, age| time_to_renewal(&secret, hosts, lifetime, now + age);
        assert_eq!(left(&hosts[..1], 80 * HOUR, HOUR), 3 * HOUR);
        assert_eq!(left(&hosts, 4 * HOUR, HOUR), HOUR);
        assert!(left(&hosts, 8 * HOUR, 5 * HOUR).is_zero());
        assert!(left(&["b.test".to_owned()], 8 * HOUR, HOUR).is_zero());
    }

    #[test]
    fn the_key_of_another_certificate_is_refused() {
        let issue = || issue(&["a.test".to_owned()], HOUR, Timestamp::now()).unwrap();
        let mut secret = issue();
        assert!(Certificate::in_secret(&secret).is_ok());
        secret.set(&["data", "tls.key"], issue().text("/data/tls.key"));
        let refusal = Certificate::in_secret(&secret).err().unwrap();
        assert!(refusal.contains("no usable pair"), "{refusal}");
    }
}
