//! The workflow of `up`, `plan` and `down`, from files to a cluster.

pub mod frontend;
