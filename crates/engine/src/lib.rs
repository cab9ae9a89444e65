//! Watches, discovery, apply, readiness, order, deletion and leases. Knows no domain.

pub mod digest;
pub mod duration;
pub mod id;
pub mod kinds;
pub mod object;
pub mod readiness;
pub mod secret;

pub use duration::GoDuration;
pub use id::{GroupKind, ObjectId};
pub use object::Object;
