//! Helpers for server-side apply: field ownership, drift detection, and taking an object over from another tool.

mod drift;
mod fields;
mod path;
mod released;
mod takeover;

pub use drift::{Additions, Drift};
pub use fields::{our_values, we_own};
pub use path::{FieldPath, MalformedPath};
pub use released::{patched, without_released};
pub use takeover::{
    FLUX_MANAGER, FLUX_NAME, FLUX_NAMESPACE, LAST_APPLIED, later_owner, marks_beside_flux,
    other_owner, owner_after_flux, takeover_patch, takeover_patch_as,
};
