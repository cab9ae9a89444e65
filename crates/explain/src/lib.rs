//! Seeing before acting: what a run would do, why an object is stuck, and how components depend on each other.
//!
//! Each gives data, and text made from it. Whatever a file or a server said stays text in all of them.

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
