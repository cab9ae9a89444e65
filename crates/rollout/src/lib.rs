//! Replaces a workload's pods, once, when the data of a ConfigMap or Secret that they use changes.
//!
//! Digests of the inputs are kept outside the pod template, so first sight restarts nothing.
//! The template gets a stamp only when one of them changes.

mod coalescer;
mod controller;
mod inputs;
mod marks;
mod selection;
mod sources;

pub use coalescer::{Coalescer, Hold, RolloutHandle, RolloutIntent, RolloutRequest, SendOutcome};
pub use controller::{Owners, run};
pub use inputs::{Input, inputs_of, inputs_of_pod, is_opted_out};
pub use marks::{InputState, RolloutAnnotations};
pub use selection::{Selection, pause_period};
pub use sources::{Source, Sources};

/// The field manager of a stamp that is not part of the workload's own apply. Its writes are never drift.
pub const FIELD_MANAGER: &str = "windlass-rollout";
