//! A Stack's readiness, and the conditions that report it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use windlass_engine::conditions::condition;

/// The reason of a Stack's conditions. Its name is what users see.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reason {
    Ready,
    Creating,
    Updating,
    Deleting,
    InProgress,
    SourceNotReady,
    AwsUnavailable,
    RequestFailed,
    NoRegion,
    InUse,
    InvalidName,
    InvalidSpec,
    Rejected,
    NotOwned,
    OtherAccount,
    CreateFailed,
    UpdateFailed,
    RollbackFailed,
    DeleteFailed,
    TerminationProtected,
    ReviewInProgress,
    UnknownStatus,
    OutputsClash,
    OutputMissing,
    OutputSecret,
    DryRun,
}

impl Reason {
    /// Whether it may pass by itself.
    pub fn is_reconciling(self) -> bool {
        use Reason::*;
        matches!(
            self,
            Creating
                | Updating
                | Deleting
                | InProgress
                | SourceNotReady
                | AwsUnavailable
                | RequestFailed
                | NoRegion
                | InUse
        )
    }

    /// Whether a person is needed.
    pub fn is_stalled(self) -> bool {
        self != Self::Ready && !self.is_reconciling()
    }

    pub fn name(self) -> String {
        format!("{self:?}")
    }

    pub fn because(self, message: impl Into<String>) -> Readiness {
        Readiness {
            reason: self,
            message: message.into(),
        }
    }
}

/// The reason and message of a Stack's `Ready` condition. The message holds no parameter's value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Readiness {
    pub reason: Reason,
    pub message: String,
}

impl Readiness {
    /// `Ready`, and `Reconciling` or `Stalled` while it holds.
    pub fn conditions(&self, previous: &[Condition], generation: Option<i64>) -> Vec<Condition> {
        let (reason, name, message) = (self.reason, self.reason.name(), &self.message);
        let state = |kind, is| condition(previous, generation, kind, Some(is), &name, message);
        let mut all = vec![state("Ready", reason == Reason::Ready)];
        all.extend(reason.is_reconciling().then(|| state("Reconciling", true)));
        all.extend(reason.is_stalled().then(|| state("Stalled", true)));
        all
    }
}
