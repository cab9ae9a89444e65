//! Finds the first real failure of a stack's last operation.

use aws_sdk_cloudformation::types::StackEvent;

use super::{AwsError, Session, limiter::Priority};
use crate::aws_stack::{AwsStack, Diagnosis, Phase};

/// The events of a stack of 500 resources that is made and rolled back fit in these.
const PAGES: usize = 50;

/// The statuses of the stack itself with which the operation of interest began.
fn beginnings(found: &AwsStack) -> &'static [&'static str] {
    match found.phase() {
        Phase::DeleteFailed => &["DELETE_IN_PROGRESS"],
        Phase::UpdateRollbackFailed => &["UPDATE_ROLLBACK_IN_PROGRESS"],
        _ => &[
            "CREATE_IN_PROGRESS",
            "UPDATE_IN_PROGRESS",
            "IMPORT_IN_PROGRESS",
        ],
    }
}

fn status(event: &StackEvent) -> &str {
    event.resource_status().map_or("", |it| it.as_str())
}

fn is_of_stack(event: &StackEvent, found: &AwsStack) -> bool {
    event.physical_resource_id() == Some(&found.id)
}

impl Session {
    /// `redact` is given all of AWS's own words.
    pub async fn diagnose(
        &self,
        found: &AwsStack,
        redact: impl Fn(&str) -> String,
    ) -> Result<Diagnosis, AwsError> {
        let (mut events, mut next) = (Vec::new(), None);
        let begins =
            |it: &StackEvent| is_of_stack(it, found) && beginnings(found).contains(&status(it));
        for _ in 0..PAGES {
            let request = self.client.describe_stack_events();
            let request = request.stack_name(&found.id).set_next_token(next);
            let page = self.call(Priority::Read, || request.clone().send()).await?;
            let newest_first = page.stack_events.unwrap_or_default();
            let is_last = newest_first.iter().any(begins);
            next = page.next_token.filter(|it| !it.is_empty() && !is_last);
            events.extend(newest_first.into_iter().take_while(|it| !begins(it)));
            if next.is_none() {
                break;
            }
        }
        Ok(first_failure(&events, found, redact))
    }
}

/// A template that fails before any resource is begun has its reason on an event of the stack.
fn first_failure(
    newest_first: &[StackEvent],
    found: &AwsStack,
    redact: impl Fn(&str) -> String,
) -> Diagnosis {
    let reason = |it: &StackEvent| it.resource_status_reason().unwrap_or_default().to_owned();
    let is_cancellation = |it: &StackEvent| {
        let reason = reason(it);
        reason == "User Initiated"
            || reason.ends_with(" cancelled")
            || reason.ends_with(" canceled")
    };
    let events = || newest_first.iter().rev().filter(|it| !is_cancellation(it));
    let is_failure = |it: &&StackEvent| !is_of_stack(it, found) && status(it).ends_with("_FAILED");
    if let Some(event) = events().find(is_failure) {
        let name = event.logical_resource_id().unwrap_or_default();
        let kind = event.resource_type().unwrap_or_default();
        let (status, reason) = (status(event), redact(&reason(event)));
        return Diagnosis::Failure(format!("{name} ({kind}) {status}: {reason}"));
    }
    let of_stack = events().find(|it| is_of_stack(it, found) && !reason(it).is_empty());
    of_stack.map_or(Diagnosis::Clean, |it| {
        Diagnosis::Failure(redact(&reason(it)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn diagnosis(oldest_first: &[(&str, &str, &str)]) -> Diagnosis {
        let event = |(name, status, reason): &(&str, &str, &str)| {
            let event = StackEvent::builder()
                .logical_resource_id(*name)
                .physical_resource_id(*name);
            let event = event.resource_type("T").resource_status((*status).into());
            event.resource_status_reason(*reason).build()
        };
        let found = AwsStack {
            id: "stack".into(),
            ..AwsStack::default()
        };
        let events = Vec::from_iter(oldest_first.iter().rev().map(event));
        first_failure(&events, &found, str::to_uppercase)
    }

    #[test]
    fn the_first_failure_counts_and_no_cancellation_does() {
        let cancelled = ("A", "CREATE_FAILED", "Resource creation cancelled");
        let rollback = ("stack", "ROLLBACK_IN_PROGRESS", "no export");
        let failures = [
            cancelled,
            ("B", "CREATE_FAILED", "taken"),
            rollback,
            ("C", "DELETE_FAILED", "full"),
        ];
        assert_eq!(
            diagnosis(&failures),
            Diagnosis::Failure("B (T) CREATE_FAILED: TAKEN".into())
        );
        assert_eq!(
            diagnosis(&[rollback]),
            Diagnosis::Failure("NO EXPORT".into())
        );
        assert_eq!(
            diagnosis(&[("stack", "DELETE_IN_PROGRESS", "User Initiated"), cancelled]),
            Diagnosis::Clean
        );
    }
}
