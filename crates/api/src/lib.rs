//! The `Component` resource, and the labels, annotations and templates that Windlass reads.
//!
//! Front ends produce these types and the reconciler consumes them, so neither depends on the other.

mod chart;
mod drift;
mod inputs;
pub mod known_keys;
pub mod names;
pub mod policy;
mod release;
pub mod secret_values;
mod spec;
pub mod spelling;
mod status;
pub mod template;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use windlass_engine::{GroupKind, Object, ObjectId, kinds};

pub use chart::*;
pub use drift::*;
pub use inputs::*;
pub use release::*;
pub use spec::*;
pub use status::*;

/// A blueprint as its files declare it, ready to be stored.
///
/// Its serialized form holds secret values. One that still has placeholders cannot be read back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Blueprint {
    /// The name, as [`crate::names::blueprint`] gives it.
    pub name: String,
    /// Where the files are: the Git remote and the path inside it, else the folder.
    pub origin: String,
    /// The namespace that was given to objects without one, if any needed it.
    pub default_namespace: Option<String>,
    /// What applies the objects of its components.
    pub driver: Driver,
    /// The ids of its Terraform components.
    pub terraform: Vec<String>,
    /// The text that stands for values that are not known yet, if any is not. Such objects are never applied.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub placeholder: Option<&'static str>,
    /// What it was rendered from, unless Windlass itself declares it.
    pub inputs: Option<Inputs>,
    /// The components, in the order of the files.
    pub components: Vec<Declaration>,
    /// Flux's Kustomizations, each after the one that declares it, and its FluxInstances and ResourceSets, as far as
    /// the front end expanded them or left them out. No component has them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flux_objects: Vec<Object>,
    /// Flux's Receivers, Alerts and Providers, which are settings of a Sync. No component has them, and the
    /// annotation [`names::COMPONENT_LABEL`] names the one whose files do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flux_settings: Vec<Object>,
    /// The components that could not be built. Only a Sync loads files that have any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed: Vec<FailedBuild>,
    /// For each component whose files are in another source than the blueprint's own, a name of that source, which
    /// changes with its URL and its branch. Failed components are listed too. A release is not: it has the source of its parent.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sources: BTreeMap<String, String>,
}

/// A component whose files give no result. It keeps its record, and so does each component that it declared before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedBuild {
    /// The name that the files use.
    pub component: String,
    /// The cause, with its file and line. It holds no secret value.
    pub message: String,
}

impl Blueprint {
    /// Its ConfigMaps and Secrets, but for those whose data only the cluster knows.
    pub fn declared_sources(&self) -> HashMap<ObjectId, &Object> {
        let applied = self.components.iter().filter(|it| it.chart.is_none());
        let applied = applied.filter(|it| !it.spec.is_destroy_only());
        let is_known = |it: &&Object| {
            (it.is(&kinds::CONFIG_MAP) || it.is(&kinds::SECRET))
                && !template::is_template(it)
                && !policy::is_create_only(it)
                && !policy::is_ignored(it)
        };
        let objects = applied.flat_map(|declaration| {
            let objects = declaration.spec.objects.iter();
            objects.filter(move |it| declaration.spec.speaks_for(it.namespace()))
        });
        let objects = objects.filter(is_known);
        objects.map(|it| (it.id(), it)).collect()
    }

    /// Whether each kind that its CRDs define is namespaced.
    pub fn scopes(&self) -> HashMap<GroupKind, bool> {
        let objects = self.components.iter().flat_map(|it| &it.spec.objects);
        objects.filter_map(kinds::defined_by).collect()
    }
}

/// One component as its files declare it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "SerializedDeclaration", into = "SerializedDeclaration")]
pub struct Declaration {
    /// The name that the files use.
    pub name: String,
    /// The spec, with every object inline and `dependsOn` in the names of records.
    /// Origin, inferred edges, inventory and payload are filled in when it is stored.
    pub spec: ComponentSpec,
    /// The chart that gives its objects. The spec then has a `release`, and no objects yet.
    pub chart: Option<Box<Chart>>,
}

impl Declaration {
    /// A component that has no chart.
    pub fn new(name: impl Into<String>, spec: ComponentSpec) -> Self {
        Self {
            name: name.into(),
            spec,
            chart: None,
        }
    }
}

/// A [`Declaration`] with the secret values that a spec leaves out when it is serialized.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SerializedDeclaration {
    name: String,
    spec: ComponentSpec,
    secret_values: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    chart: Option<Box<Chart>>,
}

impl From<Declaration> for SerializedDeclaration {
    fn from(mut declaration: Declaration) -> Self {
        Self {
            secret_values: std::mem::take(&mut declaration.spec.secret_values),
            name: declaration.name,
            spec: declaration.spec,
            chart: declaration.chart,
        }
    }
}

impl From<SerializedDeclaration> for Declaration {
    fn from(mut serialized: SerializedDeclaration) -> Self {
        serialized.spec.secret_values = serialized.secret_values;
        Self {
            name: serialized.name,
            spec: serialized.spec,
            chart: serialized.chart,
        }
    }
}
