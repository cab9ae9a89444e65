//! Warnings about specs that the original accepts, though they cannot work as they are written.

use windlass_engine::Object;

use crate::{Defaults, Proxy, inject};

/// What to tell whoever stores this AuthProxyWorkload.
pub fn warnings(proxy: &Proxy) -> Vec<String> {
    let mut warnings = Vec::from_iter(foreign_group(proxy));
    for (index, it) in proxy.spec.instances.iter().enumerate() {
        let mut warn = |text: &str| warnings.push(format!("spec.instances[{index}]: {text}"));
        if it.psc == Some(true) && it.private_ip == Some(true) {
            warn("the proxy cannot use both psc and privateIP; keep one");
        }
        if !it.is_tcp() && !it.host_env_name.is_empty() {
            warn("hostEnvName has no effect with unixSocketPath");
        }
        if it.is_tcp() && !it.unix_socket_path_env_name.is_empty() {
            warn("unixSocketPathEnvName has no effect without unixSocketPath");
        }
    }
    let defaults = Defaults {
        image: String::new(),
        native_sidecars: true,
    };
    if let Err(conflict) = inject(&mut Object::default(), &[proxy], &defaults) {
        warnings.push(format!("every selected pod will be refused: {conflict}"));
    }
    warnings
}

fn foreign_group(proxy: &Proxy) -> Option<String> {
    let (kind, written) = (proxy.kind.clone()?, &proxy.spec.workload_selector.kind);
    let (_, qualifier) = written.split_once('.')?;
    let group = qualifier.strip_prefix("v1").unwrap_or(qualifier);
    (group.trim_start_matches('.') != kind.group)
        .then(|| format!("spec.workloadSelector.kind: {written} is taken to mean {kind}"))
}
