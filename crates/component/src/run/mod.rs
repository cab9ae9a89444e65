//! The driver without an operator: `up`, `down` and `status`, in this process and with the caller's credentials.
//!
//! A sync shares the decisions of `up`, and only stores the records.

mod board;
mod charts;
mod converge;
mod critical;
mod delete_task;
mod down;
mod emptied;
mod frozen;
mod given;
mod hand_back;
mod history;
mod input_refusal;
mod intent;
mod last;
mod plan;
mod preview;
mod prune_refusal;
mod pruning;
mod read_ahead;
mod recorded;
mod rollback;
mod scope;
mod secret_values;
mod selection;
mod session;
mod spared;
mod status;
mod suspend;
mod sync;
mod synced;
#[cfg(test)]
mod tests;
mod unfilled;
mod unselected;
mod up;
mod waits;
mod worker;

use std::sync::Arc;

pub use charts::OfflineJobs;
pub use down::DownOptions;
pub use hand_back::HandBackPlan;
pub use history::history;
pub use input_refusal::InputRefusal;
pub use read_ahead::read_ahead;
pub use recorded::Recorded;
pub use rollback::{RollbackOptions, RollbackPreview};
pub use scope::Target;
pub use secret_values::secret_values;
pub use status::{LiveStatus, outline, status, status_by};
pub use sync::{Blocker, HeldDeletion, SyncOptions, SyncPhase, SyncProgress};
pub use up::UpOptions;
use windlass_api::Renderer;
use windlass_engine::Cluster;

use crate::{context::Context, event::Reporter};
pub use crate::{
    flux::FluxState,
    store::{Revision, RevisionOutcome},
};

/// The entry point of `up` and `down` for one cluster. It takes the Lease that it needs, and releases it however it ends.
pub struct Run {
    /// The cluster.
    pub cluster: Cluster,
    /// Hears what happens.
    pub reporter: Reporter,
    /// Names this process in the Lease. It must be this process's alone, and readable: others are shown it.
    pub identity: String,
    /// Whether a holder of the Lease is known to be dead, so that it need not be waited for.
    pub is_dead: fn(&str) -> bool,
    /// Renders the charts. Without it, a blueprint that has one cannot come up.
    pub renderer: Option<Arc<dyn Renderer>>,
}

impl Run {
    /// A plan can be made several times in one run, so each warning is given only once.
    fn context(&self, blueprint: Option<&str>) -> Arc<Context> {
        let reporter = self.reporter.warning_once();
        Arc::new(Context::new(&self.cluster, &reporter, blueprint))
    }
}

/// The reason why the caller ends a run early.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    /// A person did.
    Interrupted,
    /// Its time is up. Each unfinished component is reported with what it was waiting for.
    TimedOut,
}
