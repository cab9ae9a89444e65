//! Tests of the whole loader, over temporary folders.

mod bad_blueprints;
mod bad_manifests;
mod contexts;
mod editors;
mod fields;
mod flux;
mod folder;
mod generated;
mod inputs;
mod kustomize;
mod layers;
mod limits;
mod outputs;
mod placed;
mod refusals;
mod secrets;
mod shop;
mod variables;
