//! The errors that end a reconcile pass before it has a decision.

use crate::{
    aws::AwsError,
    readiness::{Readiness, Reason},
};

/// The cause of a failed pass. It is reported in the Stack's conditions.
#[derive(Clone, Debug)]
pub(super) enum ReconcileError {
    Cluster(windlass_engine::Error),
    /// Its message is redacted.
    Aws(AwsError),
    /// AWS cannot be asked about this Stack as things are.
    Blocked(Readiness),
}

impl From<windlass_engine::Error> for ReconcileError {
    fn from(error: windlass_engine::Error) -> Self {
        Self::Cluster(error)
    }
}

impl ReconcileError {
    pub fn readiness(&self) -> Readiness {
        match self {
            Self::Cluster(error) => Reason::RequestFailed.because(error.to_string()),
            Self::Aws(error) if error.is_invalid() => Reason::Rejected.because(format!(
                "AWS refuses a request about the stack: {}",
                error.message
            )),
            Self::Aws(error) if error.code.is_empty() => {
                Reason::AwsUnavailable.because(&error.message)
            }
            Self::Aws(error) => {
                Reason::AwsUnavailable.because(format!("{}: {}", error.code, error.message))
            }
            Self::Blocked(readiness) => readiness.clone(),
        }
    }

    /// Whether AWS understood a request and refused it, which is no outage.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Aws(error) if error.is_invalid())
    }

    /// Whether it is likely to be over in a moment.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Cluster(error) => error.is_transient(),
            Self::Aws(error) => error.is_transient(),
            Self::Blocked(_) => false,
        }
    }
}
