//! AuthProxyWorkloads: the webhook, and the rollouts.

mod admission;
mod certificates;
mod conflicts;
mod deletion;
mod interference;
mod kinds;
mod outages;
mod outcomes;
mod registration;
mod repair;
mod rollouts;
mod schema;
mod sidecar;
mod status;
mod takeover;
mod upgrades;
