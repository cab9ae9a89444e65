//! The steps that `up`, `down` and their plans share: load, run Terraform, load again, and connect.

use windlass_api::Blueprint;
use windlass_component::event::Direction;
use windlass_terraform::Outputs;

use crate::{
    ClusterTarget, Connection, Failure, Request, Result, TerraformChanges, Workflow, charts,
    connection::Connecting,
    destination,
    frontend::{LoadedFiles, reload},
    load::Secrets,
    orphans, other_clusters,
    placement::{Placement, PlacementStore},
    recorded,
    target::{self, terraform_makes_cluster},
    terraform::TerraformRunner,
};

/// The command that the files are prepared for.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Up,
    Down,
    PlanUp,
    PlanDown,
}

impl Mode {
    pub fn is_down(self) -> bool {
        matches!(self, Self::Down | Self::PlanDown)
    }
}

/// A loaded blueprint with Terraform's outputs in it, ready to be resolved against its cluster.
pub struct Prepared<'a> {
    pub workflow: &'a Workflow,
    /// Going down, it is completed with what the last `up` was given.
    pub request: Request,
    pub mode: Mode,
    pub loaded: LoadedFiles,
    /// The search for states that belong to no component had nothing to go by.
    pub is_terraform_unchecked: bool,
    /// `up` and `down` hold the store to their end, which keeps other runs out of the context.
    pub terraform: Option<(TerraformRunner<'a>, PlacementStore)>,
    /// What Terraform has yet to do.
    pub changes: TerraformChanges,
    /// The connection that was begun while the files were read.
    early: Option<Connecting>,
}

/// With [`Mode::Up`] it applies the Terraform components. In no mode does it write to the cluster itself.
pub async fn prepare(
    mut request: Request,
    mode: Mode,
    workflow: &Workflow,
) -> Result<Prepared<'_>> {
    let (loaded, early) = if mode.is_down() {
        let (loaded, early) = recorded::load(&mut request.files, workflow).await?;
        request.check_confirmation(loaded.name())?;
        request.sort_only(&loaded)?;
        (loaded, early)
    } else {
        let early = request.files.connect_early(workflow)?;
        let loaded = request.files.load(workflow, Secrets::Read).await?;
        request.sort_only(&loaded)?;
        request.check_only(&loaded)?;
        if let Some(early) = early.as_ref().filter(|_| mode == Mode::Up) {
            early.read_ahead(loaded.name(), Direction::Up);
        }
        (loaded, early)
    };
    let may_leave = mode.is_down() && request.adopt;
    let is_terraform_unchecked = request.runs_terraform()
        && !orphans::check(&request.files, &loaded, may_leave, workflow).await?;
    let mut prepared = Prepared {
        workflow,
        request,
        mode,
        loaded,
        is_terraform_unchecked,
        terraform: None,
        changes: TerraformChanges::default(),
        early,
    };
    let outputs = prepared.run_terraform().await?;
    if !prepared.request.is_terraform_only() {
        prepared.reload(outputs).await?;
    }
    Ok(prepared)
}

impl Prepared<'_> {
    /// Whether it has anything for a cluster.
    pub fn has_components(&self) -> bool {
        self.loaded.components().next().is_some()
    }

    /// The cluster that the blueprint belongs in.
    pub fn target(&self) -> Result<ClusterTarget> {
        let given = &self.workflow.target;
        match self.loaded.project() {
            Some(project) => target::of_context(
                given,
                project.context(),
                terraform_makes_cluster(&self.loaded),
            ),
            None => Ok(given.clone()),
        }
    }

    /// Connects to that cluster, and starts the sandbox if need be.
    pub async fn connect(&mut self) -> Result<Connection> {
        let (target, workflow) = (self.target()?, self.workflow);
        let is_same = |it: &Connecting| it.target.kubeconfig == target.kubeconfig;
        let early = self.early.take().filter(is_same);
        let connecting = early.unwrap_or_else(|| Connecting::to(target));
        // No sandbox is started for bad input.
        if connecting.starts_sandbox() && self.needs_valid_objects() {
            let blueprint = self.request.files.resolve_offline(&self.loaded)?;
            // A new sandbox has no Flux that could keep a release.
            if !self.mode.is_down() {
                charts::check(&blueprint)?;
            }
        }
        destination::announce(&connecting.target, workflow);
        let mut connection = connecting.finish(workflow).await?;
        connection.cluster = self.find_records(&connection).await?;
        other_clusters::warn(&self.loaded, &connection, workflow).await;
        Ok(connection)
    }

    /// The blueprint, with the namespace that each object has in that cluster.
    pub fn resolve(&self, connection: &Connection) -> Result<Blueprint> {
        self.request.files.resolve(&self.loaded, connection)
    }

    /// A project's teardown may pass over its cluster, and then never looks at the objects.
    fn needs_valid_objects(&self) -> bool {
        self.mode != Mode::Down || self.loaded.project().is_none()
    }

    /// Gives the outputs, or `None` if the blueprint has no Terraform components.
    async fn run_terraform(&mut self) -> Result<Option<Outputs>> {
        let Some(project) = self.loaded.project() else {
            return Ok(None);
        };
        if self.needs_valid_objects() {
            self.request.files.resolve_offline(&self.loaded)?;
        }
        let Some(mut terraform) = TerraformRunner::check(project, self.workflow).await? else {
            return Ok(None);
        };
        match (self.request.only_terraform.as_slice(), self.mode.is_down()) {
            ([], _) => {}
            (ids, true) => terraform.terraform.select_with_dependents(ids),
            (ids, false) => terraform.terraform.select_with_dependencies(ids),
        }
        // Even two plans would write over each other's generated files.
        let mut store = PlacementStore::open(project.context(), self.workflow).await?;
        if self.mode == Mode::Up {
            self.preflight(&mut store).await?;
            // Terraform may be about to make the cluster.
            self.early = None;
        }
        let outputs = match (self.mode, self.request.runs_terraform()) {
            (Mode::Up, true) => {
                let applied = terraform.apply().await?;
                match self.request.only.is_empty() {
                    true => applied,
                    // The cluster's components may read the outputs of others too.
                    false => terraform.applied_outputs().await?,
                }
            }
            (Mode::PlanUp, true) => {
                let (plans, outputs) = terraform.plan().await?;
                self.changes.plans = plans;
                outputs
            }
            (Mode::Down | Mode::PlanDown, true) => {
                self.changes = terraform.plan_destroy().await?;
                terraform.outputs().await?
            }
            (Mode::Up | Mode::PlanUp, false) => terraform.applied_outputs().await?,
            (Mode::Down | Mode::PlanDown, false) => terraform.outputs().await?,
        };
        if self.mode == Mode::Down && self.request.runs_terraform() {
            terraform.announce_destroy(&self.changes, &outputs)?;
        }
        self.terraform = matches!(self.mode, Mode::Up | Mode::Down).then_some((terraform, store));
        Ok(Some(outputs))
    }

    /// Before Terraform applies anything, makes the checks of `up` if the cluster exists already.
    async fn preflight(&self, store: &mut PlacementStore) -> Result<()> {
        let (workflow, given) = (self.workflow, &self.workflow.target);
        let real = store.placements().iter().find(|it| !it.is_sandbox);
        if let Some(real) = real.filter(|_| given.sandbox) {
            return Err(Failure::Usage(format!(
                "{real} was brought up from these files, and --sandbox would still run its real Terraform"
            )));
        }
        let Some(context) = self.loaded.project().map(|it| it.context()) else {
            return Ok(());
        };
        let is_to_be_made = terraform_makes_cluster(&self.loaded)
            && !context.kubeconfig().exists()
            && !given.sandbox;
        if is_to_be_made || !self.has_components() {
            return Ok(());
        }
        let Some(mut connection) = target::connect_if_there(context, workflow).await? else {
            return Ok(());
        };
        let files = &self.request.files;
        connection.cluster = files
            .records_cluster(workflow, &connection, self.loaded.name())
            .await?;
        let blueprint = self.resolve(&connection)?;
        let run = workflow.run_on(connection.cluster.clone());
        let admit = run.admit(&blueprint, self.request.up_options(false));
        workflow.stopper.guard("reading the records", admit).await?;
        store.add(Placement::of(&blueprint.name, &connection).await, false)
    }

    /// Reads the files again with Terraform's outputs, if that can change them.
    async fn reload(&mut self, outputs: Option<Outputs>) -> Result<()> {
        let (has_run, is_provisional) = (outputs.is_some(), self.loaded.is_provisional());
        let is_needed = match self.mode {
            Mode::Down => has_run && is_provisional,
            _ => has_run || is_provisional,
        };
        let Some(project) = self.loaded.project().filter(|_| is_needed).cloned() else {
            return Ok(());
        };
        let outputs = outputs.unwrap_or_default();
        let is_all = match self.mode {
            Mode::Up => true,
            Mode::PlanUp => {
                !self.request.runs_terraform() || outputs.len() == project.terraform_ids().len()
            }
            Mode::Down | Mode::PlanDown => false,
        };
        let read = move || reload(project, &outputs, is_all);
        let reloaded = self.workflow.stopper.blocking("reading the files", read);
        match reloaded.await {
            // Where the outputs do not suffice, as after a partial destroy, it stays provisional.
            Err(Failure::Files(_)) if self.mode.is_down() => {}
            // Something has been written, so this is no longer a plain mistake in the input.
            Err(Failure::Files(mistakes)) if self.mode == Mode::Up && has_run => {
                return Err(Failure::Lines(format!(
                    "Terraform is applied, but the blueprint cannot use its outputs:\n{mistakes}"
                )));
            }
            other => self.loaded = other?,
        }
        Ok(())
    }
}
