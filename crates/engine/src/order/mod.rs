//! The order of applies and deletes: between components, and among the objects of one.

pub mod backing;
pub mod companion;
mod graph;
mod infer;
mod links;
mod mentions;
mod operators;
mod references;
mod stages;
mod steps;

pub use graph::{Graph, strongly_connected};
pub use infer::{InferredEdge, infer_edges};
pub use links::{EdgeKind, Links};
pub use mentions::mentions;
pub use operators::runs_controller;
pub use references::{can_use, cluster_wide_users, is_used_by_pods, uses};
pub use stages::{Order, Rank, Wave, deletion_level, deletion_ranks};
pub use steps::{STEP_ANNOTATION, step};
