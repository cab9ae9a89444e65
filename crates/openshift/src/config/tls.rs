//! The API server's TLS profile, in the names that Go has for it.

use serde::Deserialize;
use serde_json::json;
use windlass_engine::Object;

use super::Values;
use crate::api::field;

/// OpenSSL's name, and IANA's. The profiles are the first so many.
const CIPHERS: [(&str, &str); 22] = [
    ("TLS_AES_128_GCM_SHA256", "AES_128_GCM_SHA256"),
    ("TLS_AES_256_GCM_SHA384", "AES_256_GCM_SHA384"),
    ("TLS_CHACHA20_POLY1305_SHA256", "CHACHA20_POLY1305_SHA256"),
    (
        "ECDHE-ECDSA-AES128-GCM-SHA256",
        "ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
    ),
    (
        "ECDHE-RSA-AES128-GCM-SHA256",
        "ECDHE_RSA_WITH_AES_128_GCM_SHA256",
    ),
    (
        "ECDHE-ECDSA-AES256-GCM-SHA384",
        "ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
    ),
    (
        "ECDHE-RSA-AES256-GCM-SHA384",
        "ECDHE_RSA_WITH_AES_256_GCM_SHA384",
    ),
    (
        "ECDHE-ECDSA-CHACHA20-POLY1305",
        "ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256",
    ),
    (
        "ECDHE-RSA-CHACHA20-POLY1305",
        "ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256",
    ),
    (
        "ECDHE-ECDSA-AES128-SHA256",
        "ECDHE_ECDSA_WITH_AES_128_CBC_SHA256",
    ),
    (
        "ECDHE-RSA-AES128-SHA256",
        "ECDHE_RSA_WITH_AES_128_CBC_SHA256",
    ),
    ("ECDHE-ECDSA-AES128-SHA", "ECDHE_ECDSA_WITH_AES_128_CBC_SHA"),
    ("ECDHE-RSA-AES128-SHA", "ECDHE_RSA_WITH_AES_128_CBC_SHA"),
    ("ECDHE-ECDSA-AES256-SHA", "ECDHE_ECDSA_WITH_AES_256_CBC_SHA"),
    ("ECDHE-RSA-AES256-SHA", "ECDHE_RSA_WITH_AES_256_CBC_SHA"),
    ("AES128-GCM-SHA256", "RSA_WITH_AES_128_GCM_SHA256"),
    ("AES256-GCM-SHA384", "RSA_WITH_AES_256_GCM_SHA384"),
    ("AES128-SHA256", "RSA_WITH_AES_128_CBC_SHA256"),
    ("AES128-SHA", "RSA_WITH_AES_128_CBC_SHA"),
    ("AES256-SHA", "RSA_WITH_AES_256_CBC_SHA"),
    ("DES-CBC3-SHA", "RSA_WITH_3DES_EDE_CBC_SHA"),
    ("ECDHE-RSA-DES-CBC3-SHA", "ECDHE_RSA_WITH_3DES_EDE_CBC_SHA"),
];

const VERSIONS: [&str; 4] = [
    "VersionTLS10",
    "VersionTLS11",
    "VersionTLS12",
    "VersionTLS13",
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Profile {
    #[serde(rename = "type")]
    kind: String,
    custom: Option<Custom>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Custom {
    ciphers: Vec<String>,
    #[serde(rename = "minTLSVersion")]
    version: String,
}

/// The least version, and the ciphers. Those that Go lacks are left out.
pub(super) fn profile(api_server: &Object) -> Values {
    let profile: Profile = field(api_server, "/spec/tlsSecurityProfile")?;
    let first = |count| Vec::from_iter(CIPHERS.iter().take(count));
    let known = |name: &String| CIPHERS.iter().find(|it| it.0 == name);
    let (version, ciphers) = match (profile.kind.as_str(), &profile.custom) {
        ("Old", _) => (VERSIONS[0], first(21)),
        ("Modern", _) => (VERSIONS[3], first(3)),
        ("Custom", Some(it)) => (&*it.version, it.ciphers.iter().filter_map(known).collect()),
        _ => (VERSIONS[2], first(9)),
    };
    if !version.is_empty() && !VERSIONS.contains(&version) {
        let id = api_server.id();
        return Err(format!("{id}: {version:?} is no version of TLS"));
    }
    let ciphers = Vec::from_iter(ciphers.iter().map(|it| format!("TLS_{}", it.1)));
    Ok(vec![json!(version), json!(ciphers)])
}
