//! The controller's settings.

use std::time::Duration;

use crate::api::OPERATOR_NAMESPACE;

/// The settings that the operator's flags and environment give this controller.
#[derive(Clone)]
pub struct Settings {
    /// What is to run.
    pub release: Release,
    /// The original's Lease.
    pub lease: LeaseSettings,
    /// This process's name, which no other has.
    pub identity: String,
    /// Whether a holder of the Lease is known to be dead.
    pub is_dead: fn(&str) -> bool,
    /// Makes the process's log more talkative, or with `None` as at the start.
    pub set_log_level: fn(Option<tracing::Level>),
}

/// The release of OpenShift that the operator belongs to.
#[derive(Clone, Debug, Default)]
pub struct Release {
    /// The controller manager's image.
    pub image: String,
    /// The route controller manager's.
    pub route_image: String,
    /// What is reported once both run.
    pub version: Option<String>,
    /// Picks the feature gates.
    pub operator_version: Option<String>,
}

/// The Lease that keeps this operator and the original from running at once.
#[derive(Clone, Debug)]
pub struct LeaseSettings {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// How long it lasts without a renewal.
    pub duration: Duration,
}

impl Default for LeaseSettings {
    fn default() -> Self {
        Self {
            namespace: OPERATOR_NAMESPACE.to_owned(),
            name: format!("{OPERATOR_NAMESPACE}-lock"),
            duration: Duration::from_secs(137),
        }
    }
}
