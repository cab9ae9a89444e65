//! The values that go into a component and come out of it.

use std::{collections::BTreeMap, fmt};

use serde::Deserialize;
use serde_json::Value;

use crate::Component;

/// A component's inputs, by variable.
pub type Inputs = BTreeMap<String, Input>;

/// Outputs by component id, then by name.
pub type Outputs = BTreeMap<String, BTreeMap<String, Output>>;

/// The error from evaluating a component's inputs.
pub type InputError = Box<dyn std::error::Error + Send + Sync>;

/// A callback that evaluates a component's inputs from the outputs known so far.
pub type InputSource<'a> = dyn Fn(&Component, &Outputs) -> Result<Inputs, InputError> + Sync + 'a;

/// The value of one variable.
#[derive(Clone, PartialEq, Eq)]
pub struct Input {
    /// The value.
    pub value: Value,
    /// It was known only at apply time, and is passed in the environment.
    pub deferred: bool,
    /// It is passed in the environment, and is masked in events and errors.
    pub sensitive: bool,
}

/// The value of one output.
#[derive(Clone, PartialEq, Eq, Deserialize)]
pub struct Output {
    /// The value.
    #[serde(default)]
    pub value: Value,
    /// The module marks it as sensitive.
    #[serde(default)]
    pub sensitive: bool,
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        masked(&self.value, self.sensitive, f)
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        masked(&self.value, self.sensitive, f)
    }
}

fn masked(value: &Value, sensitive: bool, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    if sensitive {
        f.write_str(crate::redact::MASK)
    } else {
        write!(f, "{value}")
    }
}
