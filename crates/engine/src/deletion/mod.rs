//! Deletion that is finished only when each object, and all that it owns, is gone.

mod lineage;
mod readers;
mod removal;
mod survey;

pub use lineage::deployment_of;
pub use readers::Readers;
pub use removal::{Leftover, Removal, Step};
pub(crate) use survey::Surveys;
pub use survey::{Scope, Survey};
