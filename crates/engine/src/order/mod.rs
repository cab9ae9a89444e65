//! What must come before what: between components, and among the objects of one.

mod graph;
mod infer;
mod stages;

pub use graph::Graph;
pub use infer::{InferredEdge, infer_edges, storage_classes};
pub use stages::{Order, Wave, deletion_level};
