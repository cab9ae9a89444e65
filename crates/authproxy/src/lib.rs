//! Cloud SQL proxies in the pods that an AuthProxyWorkload selects.

pub mod api;
mod workloads;
