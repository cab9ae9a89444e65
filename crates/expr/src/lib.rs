//! Windsor's expressions: the expr language inside `${…}`.
//!
//! [`Evaluator::expand`] replaces the expressions in a [`Value`]. One that needs a Terraform output or a
//! secret that the [`Host`] does not have yet stays as text, to be expanded again later.

mod error;
mod eval;
mod functions;
mod host;
mod operators;
mod references;
mod syntax;
mod template;
#[cfg(test)]
mod tests;
mod value;
mod yaml;

pub use error::Error;
pub use host::Host;
pub use references::References;
pub use template::Evaluator;
pub use value::{Data, Map, Origin, Value};

/// The deepest nesting of an expression, and of a value that it produces.
const MAX_DEPTH: usize = 256;
const MAX_STEPS: u64 = 10_000_000;
