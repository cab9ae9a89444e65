//! `healthCheckExprs`: CEL that overrides the readiness table for a kind.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Health;
use crate::{Object, id::split_api_version, object::entries, schema::packing};

/// CEL expressions over an object, tried in the order `inProgress`, `failed`, `current`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HealthCheck {
    /// The objects' API version. Only its group is compared.
    pub api_version: String,
    /// The objects' kind. Without it, every kind of the group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// True while the object is on its way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_progress: Option<String>,
    /// True when the object has failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed: Option<String>,
    /// True when the object is ready.
    pub current: String,
}

/// An expression that does not compile.
#[derive(Debug, thiserror::Error)]
#[error("healthCheckExprs: {field} is not valid CEL: {cause}")]
pub struct MalformedExpression {
    field: &'static str,
    cause: String,
}

/// A [`HealthCheck`] that is ready to run.
#[derive(Clone)]
pub struct CompiledCheck {
    group: String,
    kind: Option<String>,
    programs: Vec<(&'static str, Arc<cel::Program>)>,
}

const MAX_DEPTH: usize = 256;

impl HealthCheck {
    /// Compiles the expressions.
    pub fn compile(&self) -> Result<CompiledCheck, MalformedExpression> {
        let sources = [
            ("inProgress", self.in_progress.as_ref()),
            ("failed", self.failed.as_ref()),
            ("current", Some(&self.current)),
        ];
        let mut programs = Vec::new();
        for (field, source) in sources {
            let program = source.map(|it| compile(it)).transpose();
            let program = program.map_err(|cause| MalformedExpression { field, cause })?;
            programs.extend(program.map(|it| (field, Arc::new(it))));
        }
        Ok(CompiledCheck {
            group: split_api_version(&self.api_version).0.to_owned(),
            kind: self.kind.clone().filter(|kind| !kind.is_empty()),
            programs,
        })
    }
}

fn compile(source: &str) -> Result<cel::Program, String> {
    if depth(source) > MAX_DEPTH {
        return Err(format!("it is nested deeper than the limit of {MAX_DEPTH}"));
    }
    with_deep_stack(|| cel::Program::compile(source).map_err(|errors| errors.to_string()))?
        .map_err(|errors| errors.lines().next().unwrap_or_default().to_owned())
}

/// A bound on the depth of the syntax tree: each operator can add a level until its bracket closes.
fn depth(source: &str) -> usize {
    let (mut open, mut current, mut deepest) = (Vec::new(), 0, 0);
    for character in source.chars() {
        match character {
            '(' | '[' | '{' => {
                current += 1;
                open.push(current);
            }
            ')' | ']' | '}' => current = open.pop().unwrap_or(current),
            // The parser balances chains of these, and list items stand side by side.
            '&' | '|' | ',' => current = open.last().copied().unwrap_or(0),
            '.' | '+' | '-' | '*' | '/' | '%' | '?' | '!' | '<' | '>' | '=' => current += 1,
            _ => {}
        }
        deepest = deepest.max(current);
    }
    deepest
}

/// The CEL parser and interpreter recurse with large frames, which a task's stack may not hold.
fn with_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, String> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(256 << 20)
            .spawn_scoped(scope, work);
        thread
            .map_err(|error| error.to_string())?
            .join()
            .map_err(|_| "the CEL library gave up on it".to_owned())
    })
}

/// The check for this object's kind, else the one for its whole group.
pub fn matching<'a>(checks: &'a [CompiledCheck], object: &Object) -> Option<&'a CompiledCheck> {
    let (group, kind) = object.kind_parts();
    let of_group = || checks.iter().filter(|check| check.group == group);
    let of_kind = |wanted| of_group().find(|check| check.kind.as_deref() == wanted);
    of_kind(Some(kind)).or_else(|| of_kind(None))
}

impl CompiledCheck {
    pub(super) fn assess(&self, object: &Object) -> Health {
        with_deep_stack(|| self.evaluate(object)).unwrap_or_else(Health::Failed)
    }

    fn evaluate(&self, object: &Object) -> Health {
        let mut context = cel::Context::default();
        let whole = packing::unpacked(&object.0);
        for (name, value) in entries(&whole) {
            context.add_variable_from_value(name.as_str(), to_cel(value));
        }
        let ready = object.condition("Ready");
        let detail = ready.map_or(String::new(), |it| format!(" ({})", it.explanation()));
        for (field, program) in &self.programs {
            let says = |what: &str| format!("its health check `{field}` {what}");
            return match program.execute(&context) {
                Ok(cel::Value::Bool(false)) => continue,
                Ok(cel::Value::Bool(true)) => match *field {
                    "current" => Health::Current,
                    "failed" => Health::Failed(says("is true") + &detail),
                    _ => Health::InProgress(says("is true") + &detail),
                },
                Ok(_) => Health::Failed(says("gives neither true nor false")),
                // Usually a field that the controller has yet to write.
                Err(error) => {
                    Health::InProgress(says(&format!("cannot be evaluated yet: {error}")))
                }
            };
        }
        Health::InProgress(format!("its health check `current` is false{detail}"))
    }
}

/// Whole numbers become `int`, as in Kubernetes. The library's own conversion makes them `uint`.
fn to_cel(value: &serde_json::Value) -> cel::Value {
    use serde_json::Value as Json;
    match value {
        Json::Null => cel::Value::Null,
        Json::Bool(truth) => (*truth).into(),
        Json::Number(number) => number
            .as_i64()
            .map_or_else(|| number.as_f64().unwrap_or(f64::NAN).into(), Into::into),
        Json::String(text) => text.clone().into(),
        Json::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Json::Object(map) => {
            let fields = map.iter().map(|(key, value)| (key.clone(), to_cel(value)));
            fields.collect::<std::collections::HashMap<_, _>>().into()
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn check(current: &str) -> HealthCheck {
        HealthCheck {
            api_version: "example.com/v1".into(),
            kind: None,
            in_progress: Some("status.phase == 'Busy'".into()),
            failed: Some("status.errors - 1 >= 0".into()),
            current: current.into(),
        }
    }

    #[test]
    fn expressions_are_tried_in_order() {
        let compiled = check("status.phase in ['Up', 'Busy']").compile().unwrap();
        let assess = |object| compiled.assess(&Object(object));
        assert!(matches!(assess(json!({})), Health::InProgress(_)));
        assert!(matches!(
            assess(json!({"status": {"phase": "Busy", "errors": 1}})),
            Health::InProgress(_)
        ));
        assert!(matches!(
            assess(json!({"status": {"phase": "Up", "errors": 1}})),
            Health::Failed(_)
        ));
        assert!(matches!(
            assess(json!({"status": {"phase": "New", "errors": 0}})),
            Health::InProgress(_)
        ));
        assert_eq!(
            assess(json!({"status": {"phase": "Up", "errors": 0}})),
            Health::Current
        );
    }

    #[test]
    fn broken_and_bottomless_expressions_are_refused() {
        for source in [
            "status.phase ==".to_owned(),
            "(".repeat(100_000),
            "1 + ".repeat(100_000) + "1",
        ] {
            assert!(check(&source).compile().is_err());
        }
    }
}
