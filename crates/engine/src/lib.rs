//! The Kubernetes client layer: watches, discovery, apply, readiness, order, deletion, Leases and the controller runtime.

pub mod apply;
pub mod backoff;
pub mod cluster;
pub mod conditions;
pub mod controller;
pub mod deletion;
pub mod digest;
pub mod duration;
mod error;
pub mod id;
pub mod identity;
pub mod kinds;
pub mod lease;
pub mod object;
pub mod order;
mod packed;
pub mod providers;
pub mod readiness;
pub mod schema;
pub mod secret;
pub mod system;
pub mod watch;

pub use cluster::{Cluster, Resource};
pub use duration::GoDuration;
pub use error::{Error, Result};
pub use id::{GroupKind, ObjectId};
pub use object::Object;
pub use packed::Packed;
