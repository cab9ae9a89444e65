//! The whole program against a real API server, seen only from outside.

#![allow(
    clippy::unwrap_used,
    clippy::panic,
    reason = "this is how a test fails"
)]
#![expect(
    clippy::disallowed_methods,
    reason = "the tests start the program as a user does"
)]

mod harness;

mod admission;
mod api_services;
mod applying;
mod authproxy;
mod charts;
mod client;
mod cloudsql;
mod command_line;
mod costs;
mod crashes;
mod custom_kinds;
mod daily;
mod deletion;
mod differential;
mod emptied;
mod finished_jobs;
mod flux;
mod gitops;
mod given;
mod history;
mod hooks;
mod installation;
mod large_crds;
mod limits;
mod manual;
mod mistakes;
mod moves;
mod namespaced;
mod near_misses;
mod one_writer;
mod only;
mod openshift;
mod operator;
mod outages;
mod overview;
mod ownership;
mod placed_secrets;
mod plan;
mod projects;
mod protection;
mod pruning;
mod readiness;
mod records;
mod released;
mod reloader;
mod replacement;
mod rollouts;
mod sandbox;
mod second_thoughts;
mod secret_values;
mod secrets;
mod shop;
mod sops;
mod stack;
mod stack_blueprints;
mod starter;
mod sync;
mod teams;
mod teardown;
mod torture;
mod updates;
mod upgrades;
mod values;
mod variables;
mod volumes;
mod watches;
mod why;
