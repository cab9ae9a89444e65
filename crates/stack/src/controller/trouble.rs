//! Why a pass came to no decision.

use crate::{
    aws::Fault,
    standing::{Reason, Standing},
};

#[derive(Clone, Debug)]
pub(super) enum Trouble {
    Cluster(windlass_engine::Error),
    /// Its message is redacted.
    Aws(Fault),
    /// AWS cannot be asked about this Stack as things are.
    Stuck(Standing),
}

impl From<windlass_engine::Error> for Trouble {
    fn from(error: windlass_engine::Error) -> Self {
        Self::Cluster(error)
    }
}

impl Trouble {
    pub fn standing(&self) -> Standing {
        match self {
            Self::Cluster(error) => Reason::RequestFailed.because(error.to_string()),
            Self::Aws(fault) if fault.code.is_empty() => {
                Reason::AwsUnavailable.because(&fault.message)
            }
            Self::Aws(fault) => {
                Reason::AwsUnavailable.because(format!("{}: {}", fault.code, fault.message))
            }
            Self::Stuck(standing) => standing.clone(),
        }
    }

    /// Whether it is likely to be over in a moment.
    pub fn is_passing(&self) -> bool {
        match self {
            Self::Cluster(error) => error.is_transient(),
            Self::Aws(fault) => fault.is_passing(),
            Self::Stuck(_) => false,
        }
    }
}
