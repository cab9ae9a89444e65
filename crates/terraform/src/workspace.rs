//! The settings that all components of one context share.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use crate::Backend;

/// One context of a project. It has no `Debug`, as its settings may hold credentials.
#[derive(Clone)]
pub struct Workspace {
    /// The folder with `windsor.yaml`.
    pub root: PathBuf,
    /// The context's name.
    pub context: String,
    /// The value `id`.
    pub context_id: String,
    /// Where state is kept.
    pub backend: Backend,
    /// The blueprint's `backend`: the component that makes the place where state is kept.
    pub backend_component: Option<String>,
    /// `terraform.lock.timeout`.
    pub lock_timeout: Duration,
    /// `terraform.driver`: `terraform`, `opentofu` or `tofu`.
    pub driver: Option<String>,
    /// Variables that override the process's environment and the `.env` files.
    pub environment: BTreeMap<String, String>,
    /// Texts in the environment and the settings that are never to be shown.
    pub sensitive: Vec<String>,
    /// Runs one component at a time, in listed order, for blueprints that rely on that order and declare no
    /// dependencies.
    pub sequential: bool,
}

impl Workspace {
    /// A context with local state and Windsor's defaults.
    pub fn new(root: impl Into<PathBuf>, context: impl Into<String>) -> Self {
        Self {
            root: root.into(),
            context: context.into(),
            context_id: String::new(),
            backend: Backend::default(),
            backend_component: None,
            lock_timeout: Duration::from_secs(300),
            driver: None,
            environment: BTreeMap::new(),
            sensitive: Vec::new(),
            sequential: false,
        }
    }

    /// The user's files for this context.
    pub(crate) fn context_dir(&self) -> PathBuf {
        self.root.join("contexts").join(&self.context)
    }

    /// The folders that may hold the context's state: that of Windsor 0.7, and that of 0.9.
    pub(crate) fn state_bases(&self) -> [PathBuf; 2] {
        [self.context_dir(), self.scratch_dir()]
    }

    /// Where saved plans are, while an apply runs.
    pub(crate) fn plans_dir(&self) -> PathBuf {
        self.scratch_dir().join(".plans")
    }

    /// The generated files for this context.
    pub(crate) fn scratch_dir(&self) -> PathBuf {
        self.root.join(".windsor/contexts").join(&self.context)
    }
}
