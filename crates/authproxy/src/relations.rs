//! Tells a blueprint how to order an AuthProxyWorkload among the other objects.

use windlass_engine::{
    Object,
    order::{companion::Companion, runs_controller},
};

use crate::{Proxy, api::KIND};

/// The [`Companion`] implementation for AuthProxyWorkloads.
pub struct Proxies;

impl Companion for Proxies {
    fn covers(&self, kind: (&str, &str)) -> bool {
        kind == KIND.parts()
    }

    fn is_controller(&self, workload: &Object) -> bool {
        runs_controller(workload, "authproxy", "cloud-sql-proxy-operator")
    }

    fn effect(&self, companion: &Object, workload: &Object) -> Option<String> {
        let proxy = Proxy::read(companion.clone().into()).ok()?;
        (proxy.selects(workload) && !proxy.is_manual()).then_some(proxy.digest)
    }
}
