//! An entry of `kustomize[]`, or a tier of a Flux system.

use windlass_expr::{Map, Value};

use super::{Member, evaluated, settings, text, texts, union, variables, word};
use crate::{
    diagnostic::Report,
    document::Fields,
    project::{scope::Scope, tree},
};

const SETTINGS: [&str; 18] = [
    "path",
    "source",
    "namespace",
    "targetNamespace",
    "enabled",
    "destroy",
    "destroyOnly",
    "wait",
    "force",
    "prune",
    "timeout",
    "deleteTimeout",
    "interval",
    "retryInterval",
    "postBuild",
    "decryption",
    "healthCheckExprs",
    "drift",
];

#[derive(Clone, Default)]
pub struct Kustomization {
    /// Null for a tier that has none.
    pub name: Value,
    pub depends_on: Vec<Value>,
    pub components: Vec<Value>,
    pub cleanup: Vec<Value>,
    /// Their `${…}` are variables, not expressions.
    pub patches: Vec<Value>,
    pub substitutions: Map,
    pub settings: Map,
}

impl Kustomization {
    pub fn read_tier(fields: &mut Fields<'_, '_>) -> Self {
        let mut substitutions = variables(fields, "substitutions");
        substitutions.extend(variables(fields, "substitute"));
        Self {
            name: text(fields, "name").unwrap_or_default(),
            depends_on: texts(fields, "dependsOn"),
            components: texts(fields, "components"),
            cleanup: texts(fields, "cleanup"),
            patches: fields.list("patches").iter().map(tree::value).collect(),
            substitutions,
            settings: settings(fields, &SETTINGS),
        }
    }
}

impl Member for Kustomization {
    fn id(&self) -> &str {
        word(&self.name)
    }

    fn read(fields: &mut Fields<'_, '_>) -> Option<Self> {
        let read = Self::read_tier(fields);
        Some(read)
    }

    fn evaluated(&self, scope: &Scope<'_>, report: &mut Report) -> Self {
        Self {
            name: self.name.clone(),
            depends_on: scope.names(&self.depends_on, report),
            components: scope.names(&self.components, report),
            cleanup: scope.names(&self.cleanup, report),
            patches: self.patches.clone(),
            substitutions: scope.variables(&self.substitutions, report),
            settings: evaluated(&self.settings, scope, report),
        }
    }

    fn merge(&mut self, over: Self) {
        union(&mut self.depends_on, over.depends_on);
        union(&mut self.cleanup, over.cleanup);
        union(&mut self.components, over.components);
        // Windsor sorts them, and their order decides which patch wins.
        self.components.sort_by(|a, b| word(a).cmp(word(b)));
        self.patches.extend(over.patches);
        self.substitutions.extend(over.substitutions);
        self.settings.extend(over.settings);
    }

    fn subtract(&mut self, listed: &Self) {
        self.depends_on.retain(|it| !listed.depends_on.contains(it));
        self.components.retain(|it| !listed.components.contains(it));
        self.cleanup.retain(|it| !listed.cleanup.contains(it));
        self.substitutions
            .retain(|key, _| !listed.substitutions.contains_key(key));
        let body = |patch: &Value| ["patch", "path"].map(|key| patch.as_map()?.get(key).cloned());
        self.patches
            .retain(|it| listed.patches.iter().all(|other| body(other) != body(it)));
    }
}
