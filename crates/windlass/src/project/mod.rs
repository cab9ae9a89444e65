//! What `up` and `down` do for a Windsor project besides running the engine.

pub mod aim;
pub mod consent;
pub mod elsewhere;
pub mod fetch;
pub mod ledger;
pub mod orphans;
mod progress;
pub mod teardown;
pub mod terraform;
pub mod unfinished;
