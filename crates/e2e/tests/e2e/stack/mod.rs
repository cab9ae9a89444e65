//! The Stack controller, with the real SDK, against the fake AWS.

mod subject;

mod crashes;
mod deletion;
mod drift;
mod failures;
mod fake;
mod lifecycle;
mod mistakes;
mod outages;
mod outputs;
mod ownership;
mod policy;
mod retained;
mod rules;
mod secret_outputs;
mod settings;
mod sources;
mod statuses;
mod takeover;
