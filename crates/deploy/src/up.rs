//! The workflow of `up`, which applies Terraform's components before the cluster's objects.

use windlass_sandbox::daemon::Running;

use crate::{
    ClusterTarget, Request, Result, Workflow,
    frontend::LoadedFiles,
    other_clusters,
    placement::Placement,
    prepare::{Mode, prepare},
    target::terraform_makes_cluster,
};

/// The result of `up`: the blueprint, and the cluster that has it.
pub struct Deployed {
    /// Its files, with Terraform's outputs in them.
    pub loaded: LoadedFiles,
    /// Its cluster. `None` if it has only Terraform components.
    pub target: Option<ClusterTarget>,
    /// The sandbox, if that is its cluster.
    pub sandbox: Option<Running>,
}

impl Workflow {
    /// Applies a blueprint in order, and waits until it is ready.
    pub async fn up(&self, request: Request) -> Result<Deployed> {
        let mut prepared = prepare(request, Mode::Up, self).await?;
        if !prepared.has_components() {
            return Ok(Deployed {
                loaded: prepared.loaded,
                target: None,
                sandbox: None,
            });
        }
        let (target, connection) = (prepared.target()?, prepared.connect().await?);
        let blueprint = prepared.resolve(&connection)?;
        if let Some((_, store)) = &mut prepared.terraform {
            let is_made = terraform_makes_cluster(&prepared.loaded) && !self.target.is_chosen();
            store.add(Placement::of(&blueprint.name, &connection).await, is_made)?;
        }
        other_clusters::record_up(&prepared.loaded, &connection, self).await?;
        let (run, request) = (self.run_on(connection.cluster), &prepared.request);
        let options = request.up_options(prepared.is_terraform_unchecked);
        let outcome = run.up_only(blueprint, &request.only, options, self.stopper.stopped());
        let secrets = prepared.loaded.secret_values();
        outcome
            .await
            .map_err(|it| self.failure_of(&run, secrets, it))?;
        Ok(Deployed {
            loaded: prepared.loaded,
            target: Some(target),
            sandbox: connection.sandbox,
        })
    }
}
