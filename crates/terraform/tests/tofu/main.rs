//! Runs the real `tofu`, on modules that need no provider.
#![cfg(test)]

mod backends;
mod bucket;
mod check;
mod order;
mod project;
mod variables;
mod windsor;
