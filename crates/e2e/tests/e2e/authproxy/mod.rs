//! AuthProxyWorkloads: the webhook, and the rollouts.

mod admission;
mod certificates;
mod registration;
mod takeover;
