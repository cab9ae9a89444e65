//! Blueprints and facets as they are written, and as they are once their expressions are evaluated.

mod facet;
mod flux;
mod kustomization;
mod terraform;

use std::collections::BTreeMap;

use windlass_expr::{Map, Value};

pub use self::{
    facet::{ConfigBlock, Facet, Guarded, Strategy},
    flux::{FluxSystem, Secret},
    kustomization::Kustomization,
    terraform::TerraformEntry,
};
use windlass_blueprint::{
    Report,
    document::{self, Fields},
    yaml::Node,
};

use super::{scope::Scope, tree};

/// A named entry of a blueprint or a facet, which merges with other entries of its name.
pub trait Mergeable: Clone {
    fn id(&self) -> &str;

    fn read(fields: &mut Fields<'_, '_>) -> Option<Self>;

    /// Evaluates the settings that are one expression or string. Null leaves a setting out.
    #[must_use]
    fn evaluated(&self, scope: &Scope<'_>, report: &mut Report) -> Self;

    fn source(&mut self) -> &mut Option<Value>;

    fn merge(&mut self, over: Self);

    /// Takes away the parts that `listed` has. The member itself stays.
    fn subtract(&mut self, listed: &Self);
}

/// The fields that a blueprint and a facet have in common, generic over whether entries still have guards.
#[derive(Clone)]
pub struct Parts<T, K, S> {
    pub terraform: Vec<T>,
    pub kustomize: Vec<K>,
    pub flux: Vec<S>,
    pub backend: Option<Value>,
    pub crds: Vec<Value>,
    /// The CRDs that each remote source has, by its name.
    pub remote_crds: BTreeMap<String, Vec<Value>>,
    pub substitutions: Map,
    pub config_maps: BTreeMap<String, Map>,
    pub messages: Vec<Message>,
}

pub type Declarations = Parts<Guarded<TerraformEntry>, Guarded<Kustomization>, Guarded<FluxSystem>>;
pub type Blueprint = Parts<TerraformEntry, Kustomization, FluxSystem>;

/// An entry of `messages`.
#[derive(Clone, PartialEq)]
pub struct Message {
    pub when: Option<Value>,
    pub text: Value,
}

impl<T, K, S> Default for Parts<T, K, S> {
    fn default() -> Self {
        Self {
            terraform: Vec::new(),
            kustomize: Vec::new(),
            flux: Vec::new(),
            backend: None,
            crds: Vec::new(),
            remote_crds: BTreeMap::new(),
            substitutions: Map::new(),
            config_maps: BTreeMap::new(),
            messages: Vec::new(),
        }
    }
}

impl Declarations {
    pub fn read(fields: &mut Fields<'_, '_>) -> Self {
        let message = |it: &mut Fields<'_, '_>| {
            Some(Message {
                when: text(it, "when"),
                text: text(it, "text")?,
            })
        };
        Self {
            terraform: fields.maps("terraform", Guarded::read),
            kustomize: fields.maps("kustomize", Guarded::read),
            flux: fields.maps("flux", Guarded::read),
            backend: text(fields, "backend"),
            crds: texts(fields, "crds"),
            substitutions: variables(fields, "substitutions"),
            messages: fields.maps("messages", message),
            ..Self::default()
        }
    }

    /// Checks for missing names and literal secrets. It is apart from `read`, as a test's expectations may be partial.
    pub fn check(&self, report: &mut Report) {
        for entry in self.kustomize.iter().filter(|it| it.item.name.is_null()) {
            report.error(&entry.guard.place, "name is required");
        }
        for system in &self.flux {
            system.item.refuse_literal_secrets(report);
        }
    }
}

/// A string that is not empty, and may hold expressions.
pub fn text(fields: &mut Fields<'_, '_>, key: &'static str) -> Option<Value> {
    fields.text_node(key).map(tree::text)
}

pub fn texts(fields: &mut Fields<'_, '_>, key: &'static str) -> Vec<Value> {
    let items = fields.list(key).iter();
    items
        .filter_map(|it| scalar(it, &format!("an entry of {key}"), fields.report))
        .collect()
}

fn scalar(node: &Node, what: &str, report: &mut Report) -> Option<Value> {
    document::scalar(node, what, report).map(|_| tree::text(node))
}

pub fn values(fields: &mut Fields<'_, '_>, key: &'static str) -> Map {
    let entry = |(key, it): &(Node, Node)| (key.text().into(), tree::value(it));
    fields.entries(key).iter().map(entry).collect()
}

pub fn variables(fields: &mut Fields<'_, '_>, key: &'static str) -> Map {
    let entries = fields.entries(key).iter();
    entries
        .filter_map(|(name, it)| {
            Some((name.text().into(), scalar(it, name.text(), fields.report)?))
        })
        .collect()
}

/// Reads those of `keys` that are present. A later layer replaces such a setting whole.
fn settings(fields: &mut Fields<'_, '_>, keys: &[&'static str]) -> Map {
    let given = |key: &&'static str| {
        let node = fields.get(key).filter(|it| it.scalar() != Some(""))?;
        let read = node
            .scalar()
            .map_or_else(|| tree::texts(node), |_| tree::value(node));
        Some(((*key).into(), read))
    };
    keys.iter().filter_map(given).collect()
}

/// Evaluates those that are one expression or string. Null leaves a setting out.
fn evaluated(settings: &Map, scope: &Scope<'_>, report: &mut Report) -> Map {
    let mut result = tree::map_values(settings, |_, it| match it.as_text() {
        Some(_) => tree::in_place_of(scope.expand_static(it, report), it),
        None => it.clone(),
    });
    result.retain(|_, it| !it.is_null());
    for key in ["destroy", "enabled"] {
        if let Some(flag) = result.remove(key).and_then(|it| flag(key, &it, report)) {
            result.insert(key.into(), flag);
        }
    }
    result
}

/// Reads a boolean. Anything unclear is an error: taken for the default, it would destroy what was meant to stay.
fn flag(key: &str, value: &Value, report: &mut Report) -> Option<Value> {
    let holds = match value.printed().to_lowercase().as_str() {
        "" => return None,
        "true" | "yes" | "y" | "on" => true,
        "false" | "no" | "n" | "off" => false,
        _ => return report.refuse(&tree::place(value), format!("{key} must be true or false")),
    };
    Some(tree::in_place_of(Value::from(holds), value))
}

/// Evaluates a `source`, which may be an expression.
fn evaluated_source(
    source: Option<&Value>,
    scope: &Scope<'_>,
    report: &mut Report,
) -> Option<Value> {
    scope.names(source.map(std::slice::from_ref)?, report).pop()
}

pub fn union<T: PartialEq>(all: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    for item in more {
        if !all.contains(&item) {
            all.push(item);
        }
    }
}

pub fn as_str(value: &Value) -> &str {
    value.as_text().unwrap_or_default()
}

/// Whether a setting such as `enabled` is anything but false.
pub fn is_on(settings: &Map, key: &str) -> bool {
    settings.get(key).is_none_or(|it| it.printed() != "false")
}
