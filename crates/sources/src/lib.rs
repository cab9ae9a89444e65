//! Turns a blueprint's sources, Git repositories and OCI artifacts, into folders on disk.
//!
//! [`Source::parse`] reads a URL and a ref, and [`Cache::fetch`] fetches several sources at once.

mod cache;
mod error;
mod git;
mod job;
mod oci;
mod process;
mod revision;
mod source;
mod store;
mod tree;

pub use self::{
    cache::{Cache, Fetched},
    error::Error,
    job::{Event, Step},
    revision::{Commit, Digest, Revision},
    source::{GitRef, GitUrl, Invalid, OciRef, OciRepository, Range, Ref, Source},
};
pub use git::submodule_marker;
