//! Turns one context of a kubeconfig into a client's settings, by kubectl's rules where kube's differ.

use std::{env, fs};

use base64::{Engine, engine::general_purpose::STANDARD};
use http::Uri;
use kube::{
    Config,
    config::{AuthInfo, Cluster, ExecAuthCluster},
};
use rustls::pki_types::{CertificateDer, pem::PemObject};

use super::proxy;

/// The settings for a cluster and a user of a kubeconfig. The error says what is wrong with them.
pub fn config_for(
    cluster: &Cluster,
    mut user: AuthInfo,
    namespace: Option<&str>,
) -> Result<Config, String> {
    let server = given(&cluster.server).ok_or("its cluster has no server")?;
    let mut config = Config::new(server_url(server)?);
    if let Some(namespace) = namespace.filter(|it| !it.is_empty()) {
        namespace.clone_into(&mut config.default_namespace);
    }
    let authority = inline_or_file(
        "certificate-authority",
        given(&cluster.certificate_authority_data),
        given_file(&cluster.certificate_authority),
    )?;
    if let Some(pem) = &authority {
        let roots = CertificateDer::pem_slice_iter(pem).flatten();
        let roots = Vec::from_iter(roots.map(|it| it.to_vec()));
        if roots.is_empty() {
            return Err("its certificate-authority holds no certificate".to_owned());
        }
        config.root_cert = Some(roots);
    }
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
    config.tls_server_name = given(&cluster.tls_server_name).map(str::to_owned);
    let variable = |name: &str| env::var(name).ok();
    config.proxy_url = proxy::choose(&config.cluster_url, given(&cluster.proxy_url), variable)?;
    if let Some(plugin) = user.exec.as_mut().filter(|it| it.provide_cluster_info) {
        let mut described = cluster.clone();
        described.certificate_authority = None;
        described.certificate_authority_data = authority.map(|it| STANDARD.encode(it));
        plugin.cluster = Some(ExecAuthCluster::try_from(&described).map_err(|it| it.to_string())?);
    }
    for field in [
        &mut user.username,
        &mut user.impersonate,
        &mut user.impersonate_uid,
    ] {
        field.take_if(|it| it.is_empty());
    }
    config.auth_info = user;
    Ok(config)
}

fn server_url(server: &str) -> Result<Uri, String> {
    let url = match server.contains("://") {
        true => server.parse(),
        false => format!("https://{server}").parse(),
    };
    url.map_err(|error| format!("its server is no URL: {error}"))
}

/// To kubectl, an empty field is an absent one.
pub(super) fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|it| !it.is_empty())
}

/// The same for a path. kube resolves an empty one to the kubeconfig's folder, with a slash at the end.
pub(super) fn given_file(field: &Option<String>) -> Option<&str> {
    given(field).filter(|it| !it.ends_with('/'))
}

/// The contents of a field that is given as `NAME-data`, in base64 that may have line breaks, or as the file `NAME`.
pub(super) fn inline_or_file(
    name: &str,
    data: Option<&str>,
    file: Option<&str>,
) -> Result<Option<Vec<u8>>, String> {
    let decode = |data: &str| {
        let decoded = STANDARD.decode(String::from_iter(data.split_ascii_whitespace()));
        decoded.map_err(|_| format!("its {name}-data is not base64"))
    };
    let read =
        |file: &str| fs::read(file).map_err(|it| format!("cannot read its {name} {file}: {it}"));
    data.map(decode).or_else(|| file.map(read)).transpose()
}
