//! The proxy's model of one stack, and the stages by which it changes.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Instant,
};

use jiff::Timestamp;

use crate::{moto::Provisioned, template::Template};

pub const STACK_TYPE: &str = "AWS::CloudFormation::Stack";

/// A stack as it is at one moment.
#[derive(Clone, Debug)]
pub struct Stack {
    /// Its ARN.
    pub id: String,
    /// Its name.
    pub name: String,
    /// Such as `CREATE_COMPLETE`.
    pub status: String,
    /// What it was last given, or was rolled back to.
    pub inputs: Inputs,
    /// Whether termination protection is on.
    pub protected: bool,
    /// The resources that were changed behind CloudFormation's back.
    pub drifted: Vec<String>,
    pub(crate) location: Location,
    pub(crate) provisioned: Provisioned,
    pub(crate) reason: Option<String>,
    pub(crate) created: Timestamp,
    pub(crate) updated: Option<Timestamp>,
    /// Oldest first.
    pub(crate) events: Vec<Event>,
    /// The token of each operation, and the action that it came with.
    pub(crate) tokens: BTreeMap<String, String>,
    /// The drifted resources as the last detection saw them.
    pub(crate) detected: Option<Vec<String>>,
    token: Option<String>,
    ahead: VecDeque<Stage>,
    entered: Instant,
}

/// The inputs of a create or an update.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// The template's text, also if it came by URL.
    pub template: String,
    /// With the defaults filled in, and nothing masked.
    pub parameters: BTreeMap<String, String>,
    /// The stack's tags.
    pub tags: BTreeMap<String, String>,
    /// The service role.
    pub role: Option<String>,
    /// The SNS topics.
    pub topics: Vec<String>,
    pub(crate) parsed: Template,
}

/// The account and region that a stack is in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub account: String,
    pub region: String,
}

/// One entry of `DescribeStackEvents`.
#[derive(Clone, Debug)]
pub struct Event {
    /// `None` stands for the stack itself.
    pub resource: Option<String>,
    pub status: String,
    pub reason: Option<String>,
    pub token: Option<String>,
    pub time: Timestamp,
}

/// One status of an operation, and what changes on entering it.
#[derive(Clone, Debug, Default)]
pub struct Stage {
    pub status: String,
    pub reason: Option<String>,
    pub inputs: Option<Inputs>,
    pub provisioned: Option<Provisioned>,
    /// Resource, status and reason of the events that come before the stack's own.
    pub events: Vec<(String, &'static str, Option<String>)>,
}

impl Stage {
    pub fn new(status: &str) -> Self {
        Self {
            status: status.into(),
            ..Self::default()
        }
    }

    pub fn because(mut self, reason: impl Into<String>) -> Self {
        self.reason = Some(reason.into());
        self
    }

    pub fn with_inputs(mut self, inputs: Inputs) -> Self {
        self.inputs = Some(inputs);
        self
    }

    pub fn with_provisioned(mut self, provisioned: Provisioned) -> Self {
        self.provisioned = Some(provisioned);
        self
    }

    pub fn after(mut self, resource: &str, status: &'static str, reason: Option<&str>) -> Self {
        let event = (resource.into(), status, reason.map(Into::into));
        self.events.push(event);
        self
    }

    pub fn after_all(self, inputs: &Inputs, status: &'static str) -> Self {
        let resources = inputs.parsed.resources.keys();
        resources.fold(self, |stage, resource| stage.after(resource, status, None))
    }
}

impl Stack {
    pub(crate) fn new(id: String, name: &str, location: Location) -> Self {
        Self {
            id,
            name: name.into(),
            status: String::new(),
            inputs: Inputs::default(),
            protected: false,
            drifted: Vec::new(),
            location,
            provisioned: Provisioned::default(),
            reason: None,
            created: now(),
            updated: None,
            events: Vec::new(),
            tokens: BTreeMap::new(),
            detected: None,
            token: None,
            ahead: VecDeque::new(),
            entered: Instant::now(),
        }
    }

    /// Whether it is anything but `DELETE_COMPLETE`.
    pub fn exists(&self) -> bool {
        self.status != "DELETE_COMPLETE"
    }

    /// The value of one output.
    pub fn output(&self, key: &str) -> Option<&str> {
        let mut outputs = self.provisioned.outputs.iter();
        outputs.find_map(|[name, value, _]| (name == key).then_some(value.as_str()))
    }

    /// Enters the first stage, in place of whatever was under way.
    pub(crate) fn begin(&mut self, token: Option<&str>, stages: Vec<Stage>) {
        self.token = token.map(Into::into);
        self.ahead = stages.into();
        self.step(Instant::now());
    }

    /// When it entered its status, if another is to follow.
    pub(crate) fn busy_since(&self) -> Option<Instant> {
        (!self.ahead.is_empty()).then_some(self.entered)
    }

    pub(crate) fn step(&mut self, at: Instant) {
        let Some(stage) = self.ahead.pop_front() else {
            return;
        };
        for (resource, status, reason) in stage.events {
            self.record(Some(resource), status, reason);
        }
        self.record(None, &stage.status, stage.reason.clone());
        (self.status, self.reason, self.entered) = (stage.status, stage.reason, at);
        if let Some(inputs) = stage.inputs {
            self.inputs = inputs;
        }
        if let Some(provisioned) = stage.provisioned {
            self.provisioned = provisioned;
        }
    }

    fn record(&mut self, resource: Option<String>, status: &str, reason: Option<String>) {
        self.events.push(Event {
            resource,
            status: status.into(),
            reason,
            token: self.token.clone(),
            time: now(),
        });
    }
}

/// AWS's times have milliseconds.
pub fn now() -> Timestamp {
    let now = Timestamp::now();
    now.round(jiff::Unit::Millisecond).unwrap_or(now)
}
