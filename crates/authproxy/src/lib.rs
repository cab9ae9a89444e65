//! Cloud SQL proxies in the pods that an AuthProxyWorkload selects.

pub mod api;
mod inject;
mod names;
mod proxy;
#[cfg(test)]
mod samples;
mod selector;
pub mod validation;
mod workloads;

pub use api::{CRDS, FINALIZER, definitions, resource};
pub use inject::{Conflict, DEFAULT_IMAGE, Defaults, inject};
pub use proxy::Proxy;
