//! Warns when a project was brought up in another cluster than the one at hand.

use windlass_windsor::Project;

use crate::{
    Connection, Failure, Result, Workflow,
    frontend::LoadedFiles,
    placement::{self, Placement, PlacementStore},
};

/// Warns of each such cluster. Only a placement with another address costs a request.
pub async fn warn(loaded: &LoadedFiles, connection: &Connection, workflow: &Workflow) {
    let Some(project) = loaded.project() else {
        return;
    };
    let by_address = Placement::by_address(loaded.name(), connection);
    let mut others = placement::peek(project.context());
    others.retain(|it| it.is_elsewhere_than(&by_address));
    if !others.is_empty() {
        let here = Placement::of(loaded.name(), connection).await;
        others.retain(|it| it.is_elsewhere_than(&here));
    }
    for other in others {
        workflow.warn(format!(
            "{other} was brought up from these files, and this run is in another cluster; --context or --kubeconfig names that one"
        ));
    }
}

/// Records that a project is about to be up in this cluster.
pub async fn record_up(
    loaded: &LoadedFiles,
    connection: &Connection,
    workflow: &Workflow,
) -> Result<()> {
    let here = Placement::by_address(loaded.name(), connection);
    match loaded.project() {
        // With Terraform, the run holds the store itself.
        Some(project) if project.has_contexts() && project.terraform_ids().is_empty() => {
            edit(project, workflow, |it| it.add(here, false)).await
        }
        _ => Ok(()),
    }
}

/// Records that the project is no longer up at `here`.
pub async fn record_down(project: &Project, here: &Placement, workflow: &Workflow) -> Result<()> {
    match placement::peek(project.context()).is_empty() {
        true => Ok(()),
        false => edit(project, workflow, |it| it.remove(here)).await,
    }
}

/// No delete depends on this record, so a folder that cannot be written is no reason to stop.
async fn edit(
    project: &Project,
    workflow: &Workflow,
    change: impl FnOnce(&mut PlacementStore) -> Result<()>,
) -> Result<()> {
    let store = PlacementStore::open(project.context(), workflow).await;
    match store.and_then(|mut it| change(&mut it)) {
        Err(Failure::Failed(why)) => {
            tracing::debug!("{why}");
            Ok(())
        }
        other => other,
    }
}
