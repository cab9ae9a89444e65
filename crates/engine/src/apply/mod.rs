//! What surrounds a server-side apply: which fields are ours, and taking an object over.

mod fields;
mod takeover;

pub use fields::our_values;
pub use takeover::{LAST_APPLIED, later_owner, other_owner, takeover_patch};
