//! What Windlass needs to use other programs and servers. This crate knows nothing of Kubernetes.
//!
//! - [`process::Command`] runs a program.
//! - [`http::client`] makes an HTTP client.
//! - [`redact::Redactor`] removes secret values from the text that a program or a server returns.
//!
//! Programs and requests are async. Blocking code waits for them with [`block_on`].

pub mod http;
pub mod process;
pub mod redact;
mod runtime;

pub use runtime::block_on;
