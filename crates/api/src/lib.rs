//! The `Component` resource, and the labels, annotations and templates that Windlass reads.
//!
//! Front ends produce these types and the reconciler consumes them, so neither depends on the other.

mod drift;
mod inputs;
pub mod known_keys;
pub mod names;
pub mod policy;
pub mod secret_values;
mod spec;
pub mod spelling;
mod status;
pub mod template;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub use drift::*;
pub use inputs::*;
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
}

/// A [`Declaration`] with the secret values that a spec leaves out when it is serialized.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SerializedDeclaration {
    name: String,
    spec: ComponentSpec,
    secret_values: BTreeSet<String>,
}

impl From<Declaration> for SerializedDeclaration {
    fn from(Declaration { name, mut spec }: Declaration) -> Self {
        let secret_values = std::mem::take(&mut spec.secret_values);
        Self {
            name,
            spec,
            secret_values,
        }
    }
}

impl From<SerializedDeclaration> for Declaration {
    fn from(serialized: SerializedDeclaration) -> Self {
        let (name, mut spec) = (serialized.name, serialized.spec);
        spec.secret_values = serialized.secret_values;
        Self { name, spec }
    }
}
