//! An entry of `terraform[]`.

use windlass_blueprint::{Report, document::Fields};
use windlass_expr::{Map, Value};

use super::{Mergeable, as_str, evaluated, evaluated_source, settings, text, texts, union, values};
use crate::{scope::Scope, tree};

/// An entry of `terraform[]`, whose fields may hold expressions.
#[derive(Clone)]
pub struct TerraformEntry {
    pub name: Option<Value>,
    pub path: Option<Value>,
    pub source: Option<Value>,
    pub depends_on: Vec<Value>,
    pub inputs: Map,
    pub settings: Map,
    /// It has a field that Windsor did not know when it ran components in the order of their list.
    pub uses_dependencies: bool,
}

impl Mergeable for TerraformEntry {
    fn id(&self) -> &str {
        self.name.as_ref().or(self.path.as_ref()).map_or("", as_str)
    }

    fn read(fields: &mut Fields<'_, '_>) -> Option<Self> {
        let mut inputs = values(fields, "values");
        inputs.extend(values(fields, "inputs"));
        let read = Self {
            name: text(fields, "name"),
            path: text(fields, "path"),
            source: text(fields, "source"),
            depends_on: texts(fields, "dependsOn"),
            inputs,
            uses_dependencies: ["name", "inputs", "dependsOn"]
                .iter()
                .any(|it| fields.node.get(it).is_some()),
            settings: settings(fields, &["destroy", "enabled", "parallelism"]),
        };
        match read.id() {
            "" => fields.reject("path", "or name is required"),
            _ => Some(read),
        }
    }

    fn evaluated(&self, scope: &Scope<'_>, report: &mut Report) -> Self {
        Self {
            source: evaluated_source(self.source.as_ref(), scope, report),
            depends_on: scope.names(&self.depends_on, report),
            inputs: tree::map_values(&self.inputs, |_, it| scope.expand(it, report)),
            settings: evaluated(&self.settings, scope, report),
            ..self.clone()
        }
    }

    fn source(&mut self) -> &mut Option<Value> {
        &mut self.source
    }

    /// The module stays the first one's, as its state belongs to that. `replace` changes it.
    fn merge(&mut self, over: Self) {
        self.uses_dependencies |= over.uses_dependencies;
        self.name = over.name.or(self.name.take());
        self.path = self.path.take().or(over.path);
        union(&mut self.depends_on, over.depends_on);
        self.inputs = tree::overlaid_unless_empty(&self.inputs, &over.inputs);
        self.settings.extend(over.settings);
    }

    fn subtract(&mut self, listed: &Self) {
        self.depends_on.retain(|it| !listed.depends_on.contains(it));
        self.inputs
            .retain(|key, _| !listed.inputs.contains_key(key));
    }
}
