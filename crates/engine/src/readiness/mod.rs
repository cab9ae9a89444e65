//! Whether an object is ready.

mod expression;

pub use expression::{CompiledCheck, HealthCheck, MalformedExpression};

/// How an object is doing, in kstatus' terms.
#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    /// Ready.
    Current,
    /// Not ready yet, and why.
    InProgress(String),
    /// Will not become ready without a change, and why.
    Failed(String),
}
