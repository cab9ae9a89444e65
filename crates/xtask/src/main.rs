//! Chores and benchmarks.

fn main() {}
