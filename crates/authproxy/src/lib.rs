//! Cloud SQL proxies in the pods that an AuthProxyWorkload selects.
//!
//! "The original" is Google's Cloud SQL Proxy Operator, which this controller replaces.

pub mod api;
mod controller;
mod creation;
mod default_image;
mod inject;
mod names;
mod plan;
mod proxy;
pub mod relations;
#[cfg(test)]
mod samples;
mod selector;
mod settings;
mod validation;
mod wake;
mod webhook;
mod workloads;

pub use api::{CRDS, definitions};
use api::{FINALIZER, resource};
pub use controller::run;
use inject::{Conflict, DEFAULT_IMAGE, Defaults, inject};
use proxy::Proxy;
pub use settings::{Settings, WebhookUrl};
pub use webhook::{Port, STARTING};

/// The Lease that the original operator leads by.
const ORIGINAL_LEASE: &str = "76941ffa.cloud.google.com";

/// The webhook is not asked about their pods, so that it cannot keep a cluster or itself from starting.
const UNSERVED_NAMESPACES: [&str; 2] = ["kube-system", windlass_engine::system::SYSTEM_NAMESPACE];
