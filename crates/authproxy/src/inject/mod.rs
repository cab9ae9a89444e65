//! Adds proxies to a pod: one pure, idempotent function.

mod container;
mod edit;
mod ports;
mod security;
mod shared;
mod sidecar;
#[cfg(test)]
mod tests;

use serde_json::{Map, Value};
use windlass_engine::Object;

pub(crate) use self::sidecar::Sidecar;
use self::{ports::TakenPorts, shared::SharedEnv};
use crate::Proxy;

/// The image of a proxy, in a cluster where nothing says otherwise.
pub const DEFAULT_IMAGE: &str = "gcr.io/cloud-sql-connectors/cloud-sql-proxy:2.24.1";
pub(crate) const FIRST_WITH_NATIVE_SIDECARS: (u32, u32) = (1, 29);

const INIT_CONTAINERS: &str = "initContainers";
const CONTAINERS: &str = "containers";
const LISTS: [&str; 2] = [INIT_CONTAINERS, CONTAINERS];
const GRACE_PERIOD: &str = "terminationGracePeriodSeconds";
const DEFAULT_GRACE_PERIOD: i64 = 30;

/// The settings of injection that depend on the cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Defaults {
    /// The image of a proxy that names none.
    pub image: String,
    /// Whether the server runs init containers as sidecars, as it does from 1.29.
    pub native_sidecars: bool,
}

/// A clash of ports or variables that keeps proxies from being in one pod.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{reason}: {message}")]
pub struct Conflict {
    /// `PortConflict` or `EnvVarConflict`.
    pub reason: &'static str,
    /// Names both sides, and what would help.
    pub message: String,
}

impl Conflict {
    fn port(message: String) -> Self {
        let reason = "PortConflict";
        Self { reason, message }
    }

    fn variable(message: String) -> Self {
        let reason = "EnvVarConflict";
        Self { reason, message }
    }
}

/// Gives a pod, or a pod template, the containers, variables, volumes and annotations of `proxies`.
///
/// Their order and repetition play no part. With none, or with a conflict, the pod is untouched.
pub fn inject(pod: &mut Object, proxies: &[&Proxy], defaults: &Defaults) -> Result<(), Conflict> {
    let mut proxies = proxies.to_vec();
    proxies.sort_by(|a, b| a.name().cmp(b.name()));
    proxies.dedup_by(|a, b| a.name() == b.name());
    if proxies.is_empty() {
        return Ok(());
    }
    check_names(&proxies)?;
    let (containers, shared) = render(pod, &proxies, defaults)?;

    let mut spec = match pod.remove(&["spec"]) {
        Some(Value::Object(spec)) => spec,
        _ => Map::new(),
    };
    for (proxy, container) in proxies.iter().zip(containers) {
        place(&mut spec, &proxy.container_name, container, defaults);
        raise_grace_period(&mut spec, proxy);
        pod.set_annotation(&proxy.stamp_key(), &proxy.stamp(&defaults.image));
        pod.set_annotation(&proxy.digest_key(), &proxy.digest);
    }
    shared.give_to_pod(&mut spec);
    pod.set(&["spec"], spec);
    Ok(())
}

/// `a.b` and `a-b` get one container name, which cannot hold the variables of both.
fn check_names(proxies: &[&Proxy]) -> Result<(), Conflict> {
    for (index, proxy) in proxies.iter().enumerate() {
        let name = &proxy.container_name;
        if let Some(other) = (proxies[..index].iter()).find(|it| it.container_name == *name) {
            return Err(Conflict::variable(format!(
                "AuthProxyWorkloads {} and {} would both configure container {name}; rename one of them",
                other.name(),
                proxy.name()
            )));
        }
    }
    Ok(())
}

type Container = Map<String, Value>;

/// One container for each proxy, and what all containers get.
fn render<'a>(
    pod: &Object,
    proxies: &[&'a Proxy],
    defaults: &Defaults,
) -> Result<(Vec<Container>, SharedEnv<'a>), Conflict> {
    let mut taken = TakenPorts::by(pod);
    for proxy in proxies {
        if let Some(generated) = proxy.sidecar.generated() {
            taken.reserve(proxy.name(), generated)?;
        }
    }
    let (mut containers, mut shared) = (Vec::new(), SharedEnv::default());
    for proxy in proxies {
        match &proxy.sidecar {
            Sidecar::Given(container) => containers.push(container.clone()),
            Sidecar::Generated(it) => {
                let ports = taken.allocate(proxy.name(), it)?;
                let variables = container::variables(it, &ports);
                containers.push(container::generate(pod, it, &ports, &variables, defaults));
                shared.add(proxy.name(), it, &ports, variables);
            }
        }
    }
    shared.check()?;
    Ok((containers, shared))
}

fn place(spec: &mut Map<String, Value>, name: &str, mut container: Container, defaults: &Defaults) {
    container.insert("name".to_owned(), name.into());
    if defaults.native_sidecars {
        // Without it the pod would wait for ever for the proxy to exit.
        container.entry("restartPolicy").or_insert("Always".into());
        edit::remove(spec, CONTAINERS, name);
        edit::upsert_at(spec, INIT_CONTAINERS, container.into(), 0);
    } else {
        edit::remove(spec, INIT_CONTAINERS, name);
        edit::upsert(spec, CONTAINERS, container.into());
    }
}

fn raise_grace_period(spec: &mut Map<String, Value>, proxy: &Proxy) {
    let present = spec.get(GRACE_PERIOD).and_then(Value::as_i64);
    let needed = proxy.sidecar.generated().and_then(|it| it.grace_period);
    if let Some(needed) = needed.filter(|it| *it > present.unwrap_or(DEFAULT_GRACE_PERIOD)) {
        spec.insert(GRACE_PERIOD.to_owned(), needed.into());
    }
}
