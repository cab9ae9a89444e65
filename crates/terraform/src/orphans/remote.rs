//! Finds the orphans in remote backends. A backend cannot be listed, so each state is found by a record that its
//! component left.

use std::path::PathBuf;

use super::{Orphan, abandoned, id_below, state_reader::StateReader};
use crate::{
    Callbacks, Cause, Terraform, files,
    layout::{self, DATA_DIRS, LastBackend, STATE_FILE},
    names,
    state::State,
};

pub async fn find(
    terraform: &Terraform,
    earlier: &[String],
    callbacks: &Callbacks,
) -> Result<Vec<Orphan>, Cause> {
    let mut orphans = Vec::new();
    for (id, data_dir, last) in unused_backends(terraform)? {
        let reader = StateReader::of_last(terraform, &last)?;
        let state = reader.read(callbacks).await?;
        let file = data_dir.join(STATE_FILE);
        match Orphan::of(id, file.clone(), state) {
            Some(orphan) => orphans.push(orphan),
            // Otherwise every later run would ask a backend that may be gone by then.
            None => files::remove(&file)?,
        }
    }
    for id in earlier {
        if !may_have_unrecorded_state(terraform, id)? {
            continue;
        }
        let (reader, state) = read_unrecorded(terraform, id, callbacks).await?;
        let data_dir = terraform.workspace.scratch_dir().join(DATA_DIRS).join(id);
        if let Some(orphan) = Orphan::of(id.clone(), data_dir.join(STATE_FILE), state) {
            reader.save_backend_record(&orphan.file)?;
            orphans.push(orphan);
        }
    }
    Ok(orphans)
}

/// Reads the state that a component with this id would have. An id that ends in a number has two places for it.
async fn read_unrecorded<'a>(
    terraform: &'a Terraform,
    id: &str,
    callbacks: &Callbacks,
) -> Result<(StateReader<'a>, Result<Option<State>, String>), Cause> {
    let reader = StateReader::of_id(terraform, id, None)?;
    let state = reader.read(callbacks).await?;
    let is_unused = matches!(&state, Ok(it) if !it.as_ref().is_some_and(State::has_been_used));
    let numbered = terraform.workspace.backend.numbered_suffix(id);
    let Some(numbered) = numbered.filter(|_| is_unused) else {
        return Ok((reader, state));
    };
    let data_dir = reader.data_dir();
    if terraform
        .lacks_secret(&numbered, &data_dir, callbacks)
        .await?
    {
        return Ok((reader, state));
    }
    let other = StateReader::of_id(terraform, id, Some(&numbered))?;
    let found = other.read(callbacks).await?;
    Ok((other, found))
}

/// Each backend configuration that an `init` in this context last used, and that no component uses now.
fn unused_backends(terraform: &Terraform) -> Result<Vec<(String, PathBuf, LastBackend)>, Cause> {
    let mut found = Vec::new();
    for base in terraform.workspace.state_bases() {
        let top = base.join(DATA_DIRS);
        for dir in files::folders_with(&top, STATE_FILE)? {
            let id = id_below(&top, &dir);
            if let Some(last) = LastBackend::read(&dir)?
                && !is_in_use(terraform, &id, &last)
            {
                found.push((id, dir, last));
            }
        }
    }
    Ok(found)
}

fn is_in_use(terraform: &Terraform, id: &str, last: &LastBackend) -> bool {
    let backend = &terraform.workspace.backend;
    let mut ids = terraform.components.iter().map(|it| it.component.id());
    match backend.kind.is_remote() {
        true => ids.any(|it| backend.leads_to(it, last)),
        // Either the module chooses its own backend, or the component's run will refuse to abandon the remote
        // state.
        false => ids.any(|it| it == id),
    }
}

/// Whether an id may have a state in the backend that no component uses and no local file records.
fn may_have_unrecorded_state(terraform: &Terraform, id: &str) -> Result<bool, Cause> {
    let (workspace, backend) = (&terraform.workspace, &terraform.workspace.backend);
    let mut ids = terraform.components.iter().map(|it| it.component.id());
    if !backend.kind.is_remote()
        || names::path("Terraform name", id).is_err()
        || ids.any(|it| backend.address(it) == backend.address(id))
    {
        return Ok(false);
    }
    for base in workspace.state_bases() {
        let data_dir = base.join(DATA_DIRS).join(id);
        if LastBackend::read(&data_dir)?.is_some()
            || files::exists(&abandoned(&data_dir.join(STATE_FILE)))?
            || files::exists(&layout::state_file(&base, workspace, id))?
        {
            return Ok(false);
        }
    }
    Ok(true)
}
