//! Windsor projects: contexts, sources and Terraform around the engine.

mod clusters;
mod example;
mod secrets;
mod sources;
mod terraform;
