//! The read-only reports: what a run would do, why an object is stuck, and how components depend on each other.
//!
//! Each report is data, with text made from it. Text from a file or a server is escaped in every format.

pub mod graph;
pub mod plan;
pub mod safe;
mod screen;
pub mod status;
#[cfg(test)]
mod tests;
pub mod why;
pub mod words;

pub use screen::Screen;
