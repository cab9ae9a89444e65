//! Where a component's files are, in either of Windsor's eras.

use std::{
    cmp::Ordering,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{Cause, Component, Module, Workspace, custody, files, names, state::State};

pub struct Layout {
    /// The module itself.
    pub module_dir: PathBuf,
    /// Where the program runs: the shim, or else the module.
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
        let (base, shim) = if is_old(workspace, id)? {
            let shims = workspace.root.join(".windsor/.tf_modules");
            (workspace.context_dir(), shims.join(id))
        } else {
            (workspace.scratch_dir(), generated.clone())
        };
        let work_dir = if component.needs_shim() {
            shim
        } else {
            module_dir.clone()
        };
        Ok(Self {
            module_dir,
            work_dir,
            data_dir: base.join(".terraform").join(id),
            state_file: state_file(&base, workspace, id),
            inputs_file: generated.join("terraform.tfvars"),
        })
    }

    pub fn override_file(&self) -> PathBuf {
        self.work_dir.join("backend_override.tf")
    }

    /// Where the program leaves a state that the backend would not take.
    pub fn unsaved_state(&self) -> PathBuf {
        self.work_dir.join("errored.tfstate")
    }

    /// Names the backend's revision that the local state was copied from.
    pub fn copy_note(&self) -> PathBuf {
        files::with_suffix(&self.state_file, ".copied")
    }

    /// The type of the backend that the last `init` reached, unless that was `local`.
    pub fn last_remote(&self) -> Result<Option<String>, Cause> {
        let text = files::read(&self.data_dir.join("terraform.tfstate"))?.unwrap_or_default();
        let pointer: Value = serde_json::from_slice(&text).unwrap_or_default();
        let kind = pointer["backend"]["type"].as_str();
        Ok(kind.filter(|it| *it != "local").map(str::to_owned))
    }
}

/// The user's variable files that exist, weakest first.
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

fn state_file(base: &Path, workspace: &Workspace, id: &str) -> PathBuf {
    let mut file = base.join(".tfstate");
    file.extend(names::parts(&workspace.backend.prefix).chain([id, "terraform.tfstate"]));
    file
}

/// A component stays where its state is. One without follows the rest of its context.
fn is_old(workspace: &Workspace, id: &str) -> Result<bool, String> {
    let bases = [workspace.context_dir(), workspace.scratch_dir()];
    let [old, new] = bases.each_ref().map(|it| state_file(it, workspace, id));
    let exists = |path: &Path| files::exists(path).map_err(|error| error.to_string());
    let is_used = |base: &Path| {
        Ok::<_, String>(exists(&base.join(".tfstate"))? || exists(&base.join(".terraform"))?)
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
    match custody::compare(&old, &new) {
        Ordering::Equal if old.has_resources() && !old.has_content_of(&new) => Err(format!(
            "{} and {} hold different states; move the wrong one away",
            old_file.display(),
            new_file.display()
        )),
        age => Ok(age == Ordering::Greater),
    }
}
