//! Finds the states of a context that have resources and no component.
//!
//! A component that is renamed, or leaves the files, leaves such a state. An apply would then make a
//! second copy of its resources, and a destroy would miss the first.

mod local;
mod remote;
mod state_reader;

use std::path::{Path, PathBuf};

use crate::{
    Callbacks, Cause, Terraform, files,
    layout::{DATA_DIRS, STATES_DIR},
    state::State,
};

/// A state that belongs to no component, and has resources or cannot be read.
#[derive(Debug)]
pub struct Orphan {
    /// The id that its component had. For a local state it begins with the backend's old prefix, if the prefix has
    /// changed.
    pub id: String,
    /// The addresses of its resources, or why they are unknown.
    pub resources: Result<Vec<String>, String>,
    /// The state itself, or the file that says where in a backend it is.
    pub file: PathBuf,
}

impl Orphan {
    /// The name to give [`file`](Self::file) so that the state no longer counts.
    pub fn abandoned_file(&self) -> PathBuf {
        abandoned(&self.file)
    }

    /// `None` if the state is known to have no resources.
    fn of(id: String, file: PathBuf, state: Result<Option<State>, String>) -> Option<Self> {
        let resources = match state {
            Ok(Some(state)) if state.is_encrypted() => Err("it is encrypted".to_owned()),
            Ok(state) => Ok(state.map(|it| it.addresses()).filter(|it| !it.is_empty())?),
            Err(why) => Err(why),
        };
        Some(Self {
            id,
            resources,
            file,
        })
    }
}

impl Terraform {
    /// Finds the orphans among the states that this folder has a record of, and those of the ids in `earlier`. It
    /// changes no state.
    pub async fn orphans(
        &self,
        earlier: &[String],
        callbacks: &Callbacks,
    ) -> Result<Vec<Orphan>, Cause> {
        let mut orphans = local::find(self)?;
        orphans.extend(remote::find(self, earlier, callbacks).await?);
        Ok(orphans)
    }

    /// Whether any component has ever run for this context in this folder.
    pub fn has_run_here(&self) -> bool {
        let bases = self.workspace.state_bases();
        let mut folders = bases
            .iter()
            .flat_map(|it| [it.join(STATES_DIR), it.join(DATA_DIRS)]);
        folders.any(|it| it.exists())
    }

    /// Whether there may be states that this folder has no record of, as in a fresh clone.
    pub fn has_remote_states(&self) -> bool {
        self.workspace.backend.kind.is_remote()
    }
}

fn abandoned(file: &Path) -> PathBuf {
    files::with_suffix(file, ".abandoned")
}

fn id_below(parent: &Path, dir: &Path) -> String {
    let below = dir.strip_prefix(parent).unwrap_or(dir);
    below.display().to_string()
}
