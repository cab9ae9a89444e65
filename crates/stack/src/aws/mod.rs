//! The calls to AWS. Nothing outside this module sees the SDK.

mod drift;
mod events;
mod fault;
mod limiter;
mod read;
mod session;
mod write;

pub(crate) use self::{
    drift::Detection,
    fault::Fault,
    session::{Aws, Keys, Session},
    write::{Errand, Order},
};
