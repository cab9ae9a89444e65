//! One entry of a blueprint's `terraform` list.

use std::{num::NonZeroU32, path::PathBuf};

/// An enabled Terraform component. All its expressions are evaluated, except those of its inputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Component {
    /// The id, if it is not the path.
    pub name: Option<String>,
    /// The module's folder, below `terraform/` or the source's prefix.
    pub path: String,
    /// Where its module is.
    pub module: Module,
    /// Ids of components that come first.
    pub depends_on: Vec<String>,
    /// Ids whose outputs its inputs read. They come first too, but need not exist.
    pub reads: Vec<String>,
    /// With `false`, it survives a destroy.
    pub destroy: bool,
    /// How many resources Terraform changes at once.
    pub parallelism: Option<NonZeroU32>,
}

/// The location of a component's module.
///
/// This decides whether it is wrapped in a shim, and so its addresses in the state. The source
/// `template` without a URL is the project.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Module {
    /// In the project's `terraform/`.
    Project,
    /// In a source that is already on disk.
    Source {
        /// The source's top folder.
        root: PathBuf,
        /// The source's `pathPrefix`, which is `terraform` unless set.
        path_prefix: String,
    },
}

impl Component {
    /// The project's module at `path`, without dependencies.
    pub fn new(path: impl Into<String>) -> Self {
        Self {
            name: None,
            path: path.into(),
            module: Module::Project,
            depends_on: Vec::new(),
            reads: Vec::new(),
            destroy: true,
            parallelism: None,
        }
    }

    /// The name, else the path.
    pub fn id(&self) -> &str {
        self.given_name().unwrap_or(&self.path)
    }

    pub(crate) fn needs_shim(&self) -> bool {
        self.given_name().is_some() || self.module != Module::Project
    }

    fn given_name(&self) -> Option<&str> {
        self.name.as_deref().filter(|name| !name.is_empty())
    }
}

/// Whether the component of this id makes the cluster, by Windsor's convention.
pub fn makes_cluster(id: &str) -> bool {
    id == "cluster" || id.starts_with("cluster/")
}
