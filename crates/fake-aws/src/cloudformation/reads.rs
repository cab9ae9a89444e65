//! Stacks, their resources and their events, as AWS describes them.

use super::{Answer, Handler, drift};
use crate::{
    Fault, Stack,
    stack::{Event, STACK_TYPE},
    xml::Xml,
};

const PAGE: usize = 100;

impl Handler<'_> {
    pub(super) fn describe_stacks(&self) -> Answer {
        if self.call.field("StackName").is_some() {
            return self.page("Stacks", [describe(&self.stack()?)]);
        }
        let state = self.backend.state();
        let stacks = state.stacks.iter();
        let here = stacks.filter(|stack| stack.exists() && stack.location == self.location);
        self.page("Stacks", here.map(describe))
    }

    pub(super) fn describe_events(&self) -> Answer {
        let stack = self.stack()?;
        let events = stack.events.iter().enumerate().rev();
        let events = events.map(|(index, event)| {
            identify(&stack, event.resource.as_deref())
                .text("StackName", &stack.name)
                .text("EventId", index)
                .text("Timestamp", event.time)
                .text("ResourceStatus", &event.status)
                .optional("ResourceStatusReason", event.reason.as_ref())
                .optional("ClientRequestToken", event.token.as_ref())
        });
        self.page("StackEvents", events)
    }

    pub(super) fn list_resources(&self) -> Answer {
        let stack = self.stack()?;
        let resources = resources(&stack).map(|name| {
            let is_about = |event: &&Event| event.resource.as_deref() == Some(name);
            let last = stack.events.iter().rfind(is_about);
            let status = last.map_or("CREATE_IN_PROGRESS", |event| &event.status);
            identify(&stack, Some(name))
                .text(
                    "LastUpdatedTimestamp",
                    last.map_or(stack.created, |it| it.time),
                )
                .text("ResourceStatus", status)
                .optional(
                    "ResourceStatusReason",
                    last.and_then(|it| it.reason.as_ref()),
                )
        });
        self.page("StackResourceSummaries", resources)
    }

    pub(super) fn page(&self, list: &str, members: impl IntoIterator<Item = Xml>) -> Answer {
        let start = self.call.field("NextToken").map_or(Ok(0), str::parse);
        let start: usize = start.map_err(|_| Fault::validation("Invalid NextToken"))?;
        let mut members = members.into_iter().skip(start);
        let page = Xml::default().list(list, members.by_ref().take(PAGE));
        Ok(page.optional("NextToken", members.next().map(|_| start + PAGE)))
    }
}

/// The logical IDs, without those that a condition left out.
pub(super) fn resources(stack: &Stack) -> impl Iterator<Item = &str> {
    let (all, made) = (
        &stack.inputs.parsed.resources,
        &stack.provisioned.physical_ids,
    );
    let wanted = all.iter();
    let wanted = wanted.filter(|(name, it)| it.condition.is_none() || made.contains_key(*name));
    wanted.map(|(name, _)| name.as_str())
}

/// The fields that name a resource, or the stack itself.
pub(super) fn identify(stack: &Stack, resource: Option<&str>) -> Xml {
    let (physical_id, kind) = match resource {
        None => (Some(&stack.id), STACK_TYPE),
        Some(name) => {
            let declared = stack.inputs.parsed.resources.get(name);
            let kind = declared.map_or("Custom::Removed", |it| &it.r#type);
            (stack.provisioned.physical_ids.get(name), kind)
        }
    };
    Xml::default()
        .text("StackId", &stack.id)
        .text("LogicalResourceId", resource.unwrap_or(&stack.name))
        .optional("PhysicalResourceId", physical_id)
        .text("ResourceType", kind)
}

fn describe(stack: &Stack) -> Xml {
    let inputs = &stack.inputs;
    let parameters = inputs.parameters.iter().map(|(key, value)| {
        let shown = if inputs.parsed.hides(key) {
            "****"
        } else {
            value
        };
        pair("Parameter", key, shown)
    });
    let outputs = stack
        .provisioned
        .outputs
        .iter()
        .map(|[key, value, export]| {
            pair("Output", key, value)
                .optional("ExportName", Some(export).filter(|it| !it.is_empty()))
        });
    let drift = Xml::default().text("StackDriftStatus", drift::status(stack));
    Xml::default()
        .text("StackId", &stack.id)
        .text("StackName", &stack.name)
        .text("StackStatus", &stack.status)
        .optional("StackStatusReason", stack.reason.as_ref())
        .text("CreationTime", stack.created)
        .optional("LastUpdatedTime", stack.updated)
        .text("EnableTerminationProtection", stack.protected)
        .optional("RoleARN", inputs.role.as_ref())
        .list("NotificationARNs", inputs.topics.iter().map(Xml::escaped))
        .list(
            "Tags",
            inputs.tags.iter().map(|(key, it)| pair("", key, it)),
        )
        .list("Parameters", parameters)
        .list("Outputs", outputs)
        .nest("DriftInformation", drift)
}

fn pair(prefix: &str, key: &str, value: &str) -> Xml {
    let key = Xml::default().text(&format!("{prefix}Key"), key);
    key.text(&format!("{prefix}Value"), value)
}
