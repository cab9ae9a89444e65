//! The calls that detect drift, and undo it by a change set.

use aws_sdk_cloudformation::{
    operation::describe_change_set::DescribeChangeSetOutput,
    types::{
        ChangeSetStatus, DeploymentMode, ExecutionStatus, StackDriftDetectionStatus,
        StackDriftStatus, StackResourceDriftStatus,
    },
};

use super::{
    AwsError, DeployRequest, Session,
    error::ErrorKind,
    limiter::Priority,
    write::{reply, with_inputs},
};
use crate::{decide::Reply, inputs::Template};

/// The state or result of one drift detection.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Detection {
    Running,
    InSync,
    /// The first resources that differ, each with how. No property's value is read.
    Drifted(Vec<String>),
    /// AWS's reason, not redacted yet.
    Failed(String),
}

impl Session {
    /// Begins a detection, and gives its ID.
    pub async fn detect_drift(&self, id: &str) -> Result<String, AwsError> {
        let begun = self.call(Priority::Read, || {
            self.client.detect_stack_drift().stack_name(id).send()
        });
        let unnamed = || AwsError::new(ErrorKind::Outage, "AWS's answer lacks the detection's ID");
        begun.await?.stack_drift_detection_id.ok_or_else(unnamed)
    }

    pub async fn detection(&self, id: &str, detection: &str) -> Result<Detection, AwsError> {
        use StackDriftDetectionStatus::{DetectionComplete, DetectionInProgress};
        let request = self.client.describe_stack_drift_detection_status();
        let request = request.stack_drift_detection_id(detection);
        let answer = self.call(Priority::Read, || request.clone().send()).await?;
        let reason = answer.detection_status_reason;
        Ok(match (answer.detection_status, answer.stack_drift_status) {
            (Some(DetectionInProgress), _) => Detection::Running,
            // A detection that failed for some resources still counts for the others.
            (_, Some(StackDriftStatus::Drifted)) => Detection::Drifted(self.drifted(id).await?),
            (Some(DetectionComplete), Some(StackDriftStatus::InSync)) => Detection::InSync,
            _ => Detection::Failed(reason.unwrap_or_else(|| "AWS gave no verdict".into())),
        })
    }

    async fn drifted(&self, id: &str) -> Result<Vec<String>, AwsError> {
        let request = (self.client.describe_stack_resource_drifts().stack_name(id))
            .stack_resource_drift_status_filters(StackResourceDriftStatus::Modified)
            .stack_resource_drift_status_filters(StackResourceDriftStatus::Deleted);
        let drifts = match self.call(Priority::Read, || request.clone().send()).await {
            Err(error) if error.is_denied() => return Ok(Vec::new()),
            answer => answer?.stack_resource_drifts.into_iter().flatten(),
        };
        let named = drifts.filter_map(|it| {
            let (name, status) = (it.logical_resource_id?, it.stack_resource_drift_status?);
            Some(format!("{name} ({status})"))
        });
        Ok(named.collect())
    }

    /// Takes the change set that is named after the token one step further. A denial must not make the Stack unready.
    pub async fn revert(&self, deploy: &DeployRequest<'_>) -> Result<Reply, AwsError> {
        match self.step_change_set(deploy).await {
            Err(error) if error.is_denied() => Ok(Reply::Refused(error.message)),
            reply => reply,
        }
    }

    async fn step_change_set(&self, deploy: &DeployRequest<'_>) -> Result<Reply, AwsError> {
        let describe = self.client.describe_change_set().stack_name(deploy.stack);
        let describe = describe.change_set_name(deploy.token);
        match self.call(Priority::Read, || describe.clone().send()).await {
            Ok(change_set) => self.advance(deploy, change_set).await,
            Err(error) if error.code.starts_with("ChangeSetNotFound") => {
                let request = with_inputs!(self.client.create_change_set(), deploy)
                    .change_set_name(deploy.token)
                    .client_token(deploy.token)
                    .deployment_mode(DeploymentMode::RevertDrift);
                let made = self.call(Priority::Write, || request.clone().send()).await;
                made.map_or_else(|error| reply(Err(error)), |_| Ok(Reply::NotNow))
            }
            Err(error) => reply(Err(error)),
        }
    }

    async fn advance(
        &self,
        deploy: &DeployRequest<'_>,
        change_set: DescribeChangeSetOutput,
    ) -> Result<Reply, AwsError> {
        use ExecutionStatus::{Available, ExecuteComplete, ExecuteFailed, ExecuteInProgress};
        match (change_set.status, change_set.execution_status) {
            (Some(ChangeSetStatus::CreatePending | ChangeSetStatus::CreateInProgress), _) => {
                Ok(Reply::NotNow)
            }
            (_, Some(ExecuteInProgress | ExecuteComplete | ExecuteFailed)) => {
                Ok(Reply::Accepted { stack_id: None })
            }
            (Some(ChangeSetStatus::CreateComplete), Some(Available)) => {
                let request = (self.client.execute_change_set().stack_name(deploy.stack))
                    .change_set_name(deploy.token)
                    .client_request_token(deploy.token);
                let answer = self.call(Priority::Write, || request.clone().send()).await;
                reply(answer.map(|_| None))
            }
            _ => {
                let request = self.client.delete_change_set().stack_name(deploy.stack);
                let request = request.change_set_name(deploy.token);
                self.call(Priority::Write, || request.clone().send())
                    .await?;
                let unusable = || "the change set cannot be executed".to_owned();
                let reason = change_set.status_reason.unwrap_or_else(unusable);
                Ok(Reply::Refused(reason))
            }
        }
    }
}
