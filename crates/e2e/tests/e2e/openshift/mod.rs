//! The controller `openshift`.

mod configuration;
mod healing;
mod lifecycle;
mod namespaces;
