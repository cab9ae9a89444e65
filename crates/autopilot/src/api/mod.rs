//! `Plan`, `ControlNode` and `UpdateConfig`, as they are stored.

mod control_node;
mod crd;
mod plan;
mod run;
mod status;
mod update_config;

pub use self::{control_node::*, crd::*, plan::*, run::*, status::*, update_config::*};
