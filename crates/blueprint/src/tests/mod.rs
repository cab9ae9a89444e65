//! Tests of the whole loader, over temporary folders.

mod bad_blueprints;
mod bad_manifests;
mod editors;
mod fields;
mod folder;
mod generated;
mod inputs;
mod kustomize;
mod limits;
mod projects;
mod refusals;
mod secrets;
mod shop;
mod variables;
