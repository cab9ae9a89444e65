//! Finds the orphans among the state files on this machine.

use std::path::PathBuf;

use super::{Orphan, id_below};
use crate::{
    BackendKind, Cause, Terraform, files,
    layout::{self, INPUTS_FILE, STATE_FILE, STATES_DIR},
    names,
    state::State,
};

pub fn find(terraform: &Terraform) -> Result<Vec<Orphan>, Cause> {
    let used = in_use(terraform);
    let mut states = in_state_folders(terraform)?;
    states.extend(beside_modules(terraform)?);
    states.retain(|(_, file)| !used.contains(file));
    let to_orphan = |(id, file): (String, PathBuf)| {
        let state = State::read(&file).map_err(|cause| match cause {
            Cause::UnreadableState(why) => why,
            other => other.to_string(),
        });
        Orphan::of(id, file, state)
    };
    Ok(states.into_iter().filter_map(to_orphan).collect())
}

/// The state files that belong to a component: one in each layout, or with the backend `none`, the one beside its
/// module.
fn in_use(terraform: &Terraform) -> Vec<PathBuf> {
    let (workspace, mut used) = (&terraform.workspace, Vec::new());
    for checked in &terraform.components {
        let in_base = |base: PathBuf| layout::state_file(&base, workspace, checked.component.id());
        match workspace.backend.kind {
            BackendKind::None => used.push(checked.layout.work_dir.join(STATE_FILE)),
            _ => used.extend(workspace.state_bases().map(in_base)),
        }
    }
    used
}

fn in_state_folders(terraform: &Terraform) -> Result<Vec<(String, PathBuf)>, Cause> {
    let (workspace, mut states) = (&terraform.workspace, Vec::new());
    let prefix = PathBuf::from_iter(names::parts(&workspace.backend.prefix));
    for base in workspace.state_bases() {
        let top = base.join(STATES_DIR);
        for dir in files::folders_with(&top, STATE_FILE)? {
            let below = PathBuf::from(id_below(&top, &dir));
            states.push((id_below(&prefix, &below), dir.join(STATE_FILE)));
        }
    }
    Ok(states)
}

/// The state files that the backend `none` leaves beside modules. The generated inputs show which modules this
/// context has run.
fn beside_modules(terraform: &Terraform) -> Result<Vec<(String, PathBuf)>, Cause> {
    let (workspace, mut states) = (&terraform.workspace, Vec::new());
    let generated = workspace.scratch_dir().join("terraform");
    for shim in files::folders_with(&generated, INPUTS_FILE)? {
        let id = id_below(&generated, &shim);
        states.push((id.clone(), shim.join(STATE_FILE)));
        // Under another backend, a state in the project's own folder is another context's, or the user's.
        if workspace.backend.kind == BackendKind::None || terraform.components.is_empty() {
            let module = workspace.root.join("terraform").join(&id);
            let module = module.canonicalize().unwrap_or(module);
            states.push((id, module.join(STATE_FILE)));
        }
    }
    Ok(states)
}
