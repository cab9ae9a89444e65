//! A real Kubernetes control plane on loopback, with simulated nodes.
//!
//! [`ControlPlane`] lives as long as its owner, which suits tests and benchmarks. [`daemon`] keeps
//! one in the background for the user. Both take their binaries from [`tools`]. [`aws`] adds a
//! stand-in for AWS.

pub mod aws;
mod control_plane;
pub mod daemon;
mod error;
mod files;
mod sim;
pub mod tools;

pub use control_plane::{CONTEXT, ControlPlane, Options};
pub use error::{Error, Result};
pub use tools::Tools;
