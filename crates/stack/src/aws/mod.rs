//! The calls to AWS. Nothing outside this module sees the SDK.

mod credentials;
mod drift;
mod error;
mod events;
mod limiter;
mod read;
mod session;
mod write;

pub(crate) use self::{
    drift::Detection,
    error::AwsError,
    session::{AccessKey, Aws, Session},
    write::{CleanupRequest, DeployRequest},
};
