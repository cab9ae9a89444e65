//! Why a command ended early, and the exit status for it.

use std::fmt::Display;

use windlass_blueprint::Diagnostics;

pub const CHANGES: u8 = 3;
pub const INTERRUPTED: u8 = 130;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Mistakes in the files. Nothing was written.
    #[error(transparent)]
    Files(#[from] Diagnostics),
    /// A mistake in the arguments or the kubeconfig. Nothing was written.
    #[error("{0}")]
    Usage(String),
    /// The end of a log may follow its first line.
    #[error(transparent)]
    Sandbox(#[from] windlass_sandbox::Error),
    #[error("{0}")]
    Failed(String),
    /// Several lines, such as a program's errors.
    #[error("{0}")]
    Lines(String),
    /// Only a status: `plan --exit-code` has found changes.
    #[error("there are changes")]
    Changes,
    #[error("interrupted")]
    Interrupted,
}

impl Failure {
    pub fn failed(cause: impl Display) -> Self {
        Self::Failed(cause.to_string())
    }

    pub fn status(&self) -> u8 {
        match self {
            Self::Sandbox(_) | Self::Failed(_) | Self::Lines(_) => 1,
            Self::Files(_) | Self::Usage(_) => 2,
            Self::Changes => CHANGES,
            Self::Interrupted => INTERRUPTED,
        }
    }
}

impl From<windlass_engine::Error> for Failure {
    fn from(error: windlass_engine::Error) -> Self {
        Self::failed(error)
    }
}

impl From<tokio::task::JoinError> for Failure {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::failed(format!("internal error: {error}"))
    }
}
