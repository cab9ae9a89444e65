//! The paths of a component's files. Windsor 0.7 and Windsor 0.9 keep them in different folders.

use std::{
    cmp::Ordering,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    Cause, Component, Module, StateLocation, Workspace, files, names, state::State, state_location,
};

/// The name of a local state, and of the file in `TF_DATA_DIR` that records the backend of the last `init`.
pub const STATE_FILE: &str = "terraform.tfstate";
pub const INPUTS_FILE: &str = "terraform.tfvars";
/// The names of the folders that hold the local states and each `TF_DATA_DIR`, in both layouts.
pub const STATES_DIR: &str = ".tfstate";
pub const DATA_DIRS: &str = ".terraform";

/// The folders and files of one component.
pub struct Layout {
    /// The module itself.
    pub module_dir: PathBuf,
    /// The folder in which Terraform runs: the shim, or else the module.
    pub work_dir: PathBuf,
    /// `TF_DATA_DIR`.
    pub data_dir: PathBuf,
    /// The state, while it is local.
    pub state_file: PathBuf,
    /// The inputs that are neither deferred nor sensitive.
    pub inputs_file: PathBuf,
}

impl Layout {
    pub fn find(workspace: &Workspace, component: &Component) -> Result<Self, String> {
        let id = component.id();
        let module_dir = module_dir(workspace, component)?;
        let generated = workspace.scratch_dir().join("terraform").join(id);
        let (base, shim) = if uses_old_layout(workspace, id)? {
            let shims = workspace.root.join(".windsor/.tf_modules");
            (workspace.context_dir(), shims.join(id))
        } else {
            (workspace.scratch_dir(), generated.clone())
        };
        let work_dir = match component.needs_shim() {
            true => shim,
            false => module_dir.clone(),
        };
        Ok(Self {
            module_dir,
            work_dir,
            data_dir: base.join(DATA_DIRS).join(id),
            state_file: state_file(&base, workspace, id),
            inputs_file: generated.join(INPUTS_FILE),
        })
    }

    pub fn override_file(&self) -> PathBuf {
        self.work_dir.join("backend_override.tf")
    }

    /// The file in which Terraform leaves a state that it could not write to the backend.
    pub fn unsaved_state(&self) -> PathBuf {
        self.work_dir.join("errored.tfstate")
    }

    /// The file that records which revision in the backend the local state was copied from.
    pub fn copied_revision_file(&self) -> PathBuf {
        files::with_suffix(&self.state_file, ".copied")
    }

    /// Creates the folders as private ones, before Terraform creates them readable to all.
    pub fn create_dirs(&self, location: StateLocation) -> Result<(), Cause> {
        if location == StateLocation::Local {
            self.state_file
                .parent()
                .map(files::create_dir)
                .transpose()?;
        }
        files::create_dir(&self.data_dir)
    }

    /// Makes the state files that Terraform writes beside the module private. That folder is the user's, so its
    /// mode is left alone.
    pub fn protect_states_beside_module(&self) {
        let state = self.work_dir.join(STATE_FILE);
        let backup = files::with_suffix(&state, ".backup");
        for file in [state, backup, self.unsaved_state()] {
            files::make_private(&file);
        }
    }
}

/// The remote backend that the last `init` of a component used. It has no `Debug`, as it may hold credentials.
#[derive(Deserialize)]
pub struct LastBackend {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub config: Map<String, Value>,
}

impl LastBackend {
    /// `None` if there was no `init`, or its backend was `local`.
    pub fn read(data_dir: &Path) -> Result<Option<Self>, Cause> {
        let text = files::read(&data_dir.join(STATE_FILE))?.unwrap_or_default();
        let file: Value = serde_json::from_slice(&text).unwrap_or_default();
        let backend = Self::deserialize(&file["backend"]).ok();
        Ok(backend.filter(|it| it.kind != "local"))
    }
}

/// Makes the context's state folders private, whichever program created them.
pub fn protect_states(workspace: &Workspace) {
    for base in workspace.state_bases() {
        files::make_private(&base.join(STATES_DIR));
        files::make_private(&base.join(DATA_DIRS));
    }
}

/// The user's variable files that exist. Later ones override earlier ones.
pub fn var_files(workspace: &Workspace, component: &Component) -> Result<Vec<PathBuf>, Cause> {
    let mut stems = vec![component.id().to_owned(), component.path.clone()];
    stems.dedup();
    stems.push(format!("{}_generated", component.path));
    let dir = workspace.context_dir().join("terraform");
    let mut found = Vec::new();
    for stem in stems {
        for extension in ["tfvars", "tfvars.json"] {
            let file = dir.join(format!("{stem}.{extension}"));
            found.extend(files::exists(&file)?.then_some(file));
        }
    }
    Ok(found)
}

fn module_dir(workspace: &Workspace, component: &Component) -> Result<PathBuf, String> {
    let (root, prefix) = match &component.module {
        Module::Project => (&workspace.root, "terraform"),
        Module::Source { root, path_prefix } => (root, path_prefix.as_str()),
    };
    let mut dir = root.clone();
    dir.extend(names::parts(prefix).chain([component.path.as_str()]));
    let missing = |error| format!("no module at {}: {error}", dir.display());
    let real = dir.canonicalize().map_err(missing)?;
    if !real.starts_with(root.canonicalize().map_err(missing)?) {
        return Err(format!("{} leads out of {}", dir.display(), root.display()));
    }
    Ok(real)
}

pub fn state_file(base: &Path, workspace: &Workspace, id: &str) -> PathBuf {
    let mut file = base.join(STATES_DIR);
    file.extend(names::parts(&workspace.backend.prefix).chain([id, STATE_FILE]));
    file
}

/// Whether a component uses Windsor 0.7's folders. It keeps using its existing state file, and if it has none, it
/// uses the same layout as the rest of its context.
fn uses_old_layout(workspace: &Workspace, id: &str) -> Result<bool, String> {
    let bases = workspace.state_bases();
    let [old, new] = bases.each_ref().map(|it| state_file(it, workspace, id));
    let exists = |path: &Path| files::exists(path).map_err(|error| error.to_string());
    let is_used = |base: &Path| {
        Ok::<_, String>(exists(&base.join(STATES_DIR))? || exists(&base.join(DATA_DIRS))?)
    };
    match (exists(&old)?, exists(&new)?) {
        (true, true) => prefers_old(&old, &new),
        (false, false) => Ok(is_used(&bases[0])? && !is_used(&bases[1])?),
        (has_old, _) => Ok(has_old),
    }
}

fn prefers_old(old_file: &Path, new_file: &Path) -> Result<bool, String> {
    let read = |path| State::read(path).map_err(|error| error.to_string());
    let old = read(old_file)?.unwrap_or_default();
    let new = read(new_file)?.unwrap_or_default();
    match state_location::compare(&old, &new) {
        Ordering::Equal if old.has_resources() && !old.has_content_of(&new) => Err(format!(
            "{} and {} hold different states; move the wrong one away",
            old_file.display(),
            new_file.display()
        )),
        age => Ok(age == Ordering::Greater),
    }
}
