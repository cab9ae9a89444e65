//! Deletion that is finished only when each object, and all that it owns, is gone.

mod deleter;
mod descendants;
mod readers;
mod scope;
mod survey;

pub use deleter::{Deleter, Leftover, Step};
pub use descendants::deployment_of;
pub use readers::Readers;
pub(crate) use scope::ScopeListings;
pub use scope::{Scope, ScopeListing};
pub use survey::Survey;
