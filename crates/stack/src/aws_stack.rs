//! A stack as AWS describes it.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{ApiGroup, api::StackResource, api_group::CONTROLLED_BY};

/// A stack as AWS describes it. Its texts hold no parameter's value.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct AwsStack {
    pub id: String,
    pub status: String,
    pub reason: String,
    pub created: Option<Timestamp>,
    pub updated: Option<Timestamp>,
    pub drift_checked: Option<Timestamp>,
    pub outputs: BTreeMap<String, String>,
    pub tags: BTreeMap<String, String>,
    pub role: String,
    pub is_protected: bool,
    /// `None` unless they were listed.
    pub resources: Option<Vec<StackResource>>,
    pub diagnosis: Diagnosis,
}

/// The cause of failure that the events of a stack's last operation show.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Diagnosis {
    /// They were not read, or may not be.
    #[default]
    Unread,
    /// Nothing failed of itself.
    Clean,
    /// This failed first.
    Failure(String),
}

/// A group of CloudFormation's stack statuses that allow the same operations.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Phase {
    Deleted,
    Creating,
    Review,
    Deleting,
    Busy,
    Complete,
    UpdateRolledBack,
    CreateRolledBack,
    CreateFailed,
    UpdateFailed,
    UpdateRollbackFailed,
    DeleteFailed,
    Unknown,
}

impl Phase {
    pub fn of(status: &str) -> Self {
        match status {
            "DELETE_COMPLETE" => Self::Deleted,
            "CREATE_IN_PROGRESS" => Self::Creating,
            "REVIEW_IN_PROGRESS" => Self::Review,
            "DELETE_IN_PROGRESS" => Self::Deleting,
            "UPDATE_IN_PROGRESS"
            | "ROLLBACK_IN_PROGRESS"
            | "UPDATE_ROLLBACK_IN_PROGRESS"
            | "IMPORT_IN_PROGRESS"
            | "IMPORT_ROLLBACK_IN_PROGRESS"
            | "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS"
            | "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS" => Self::Busy,
            "CREATE_COMPLETE" | "UPDATE_COMPLETE" | "IMPORT_COMPLETE" => Self::Complete,
            "UPDATE_ROLLBACK_COMPLETE" | "IMPORT_ROLLBACK_COMPLETE" => Self::UpdateRolledBack,
            "ROLLBACK_COMPLETE" => Self::CreateRolledBack,
            "CREATE_FAILED" | "ROLLBACK_FAILED" => Self::CreateFailed,
            "UPDATE_FAILED" => Self::UpdateFailed,
            "UPDATE_ROLLBACK_FAILED" => Self::UpdateRollbackFailed,
            "DELETE_FAILED" => Self::DeleteFailed,
            _ => Self::Unknown,
        }
    }

    /// Whether it ends by itself.
    pub fn is_busy(self) -> bool {
        matches!(self, Self::Creating | Self::Deleting | Self::Busy)
    }

    /// Whether the stack works and can be updated: its last operation succeeded, or was rolled back.
    pub fn is_stable(self) -> bool {
        matches!(self, Self::Complete | Self::UpdateRolledBack)
    }

    /// Whether the last operation ended badly.
    pub fn is_failure(self) -> bool {
        !self.is_busy() && !matches!(self, Self::Complete | Self::Review | Self::Deleted)
    }
}

/// Whether a stack of this status was once created in full, and so has its outputs.
pub(crate) fn has_outputs(status: &str) -> bool {
    status == "CREATE_COMPLETE" || status.starts_with("UPDATE_") || status.starts_with("IMPORT_")
}

impl AwsStack {
    pub fn phase(&self) -> Phase {
        Phase::of(&self.status)
    }

    /// The operator that its tags name.
    pub fn controller(&self) -> Option<ApiGroup> {
        let tag = self.tags.get(CONTROLLED_BY)?;
        ApiGroup::ALL
            .into_iter()
            .find(|it| it.controller_tag() == tag)
    }

    /// Why the last operation failed, as well as is known.
    pub fn failure(&self) -> String {
        match (&self.diagnosis, self.reason.as_str()) {
            (Diagnosis::Failure(first), _) => first.clone(),
            (_, "") => format!("the stack is {}", self.status),
            (_, reason) => reason.to_owned(),
        }
    }
}

/// The name of the stack that has this ID.
pub(crate) fn name_in(id: &str) -> Option<&str> {
    id.split('/').nth(1)
}

/// The parts of a stack's ID that say where it is.
#[derive(Debug, PartialEq)]
pub(crate) struct Arn<'a> {
    pub region: &'a str,
    pub account: &'a str,
}

impl<'a> Arn<'a> {
    pub fn parse(id: &'a str) -> Option<Self> {
        match Vec::from_iter(id.splitn(6, ':'))[..] {
            ["arn", _, "cloudformation", region, account, _] => Some(Self { region, account }),
            _ => None,
        }
    }
}
