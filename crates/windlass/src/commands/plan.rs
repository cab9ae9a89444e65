//! `windlass plan`.

use clap::Args;
use windlass_api::names;
use windlass_component::{
    event::Direction,
    preview::{Fate, Preview},
    run::{Target, UpOptions},
};
use windlass_deploy::frontend::LoadedFiles;
use windlass_explain::plan::{self, Infrastructure as Module, ResourceChange};
use windlass_terraform::Forecast;

use super::down::{Scope, record_name};
use crate::{
    args::{Encoding, Global},
    connection::{Connecting, Connection},
    failure::Failure,
    files::{DEFAULT_NAMESPACE, Files, Only, Vaults},
    output::{Answer, Message, screen},
    project::{
        aim,
        ledger::Ledger,
        orphans,
        terraform::{Infrastructure, makes_cluster},
    },
    recorded,
    session::Session,
};

#[derive(Args)]
pub struct Plan {
    #[command(flatten)]
    files: Files,

    #[command(flatten)]
    only: Only,

    /// Show what down would do
    #[arg(long)]
    down: bool,

    /// Exit with 3 if anything would change
    #[arg(long)]
    exit_code: bool,

    /// As for up
    #[arg(long, conflicts_with = "down")]
    prune: bool,

    /// As for up or down
    #[arg(long)]
    adopt: bool,

    /// As for down
    #[arg(long, value_name = "NAME", value_parser = record_name, requires = "down", conflicts_with_all = ["path", "name", "env", "only"])]
    component: Option<String>,

    #[command(flatten)]
    scope: Scope,
}

impl Plan {
    pub async fn run(mut self, session: &Session) -> Result<(), Failure> {
        if self.scope.is_only_for_down() && !self.down {
            return Err(Failure::Usage(
                "--delete-volumes and --skip-hooks need --down".into(),
            ));
        }
        let has_files = self.files.path.is_some() || self.files.env.is_some();
        let plan = match (&self.component, &self.files.name) {
            (Some(name), _) => {
                self.by_records(Target::Component(name.clone()), session)
                    .await?
            }
            (None, Some(name)) if self.down && !has_files => {
                self.by_records(Target::Blueprint(names::blueprint(name)), session)
                    .await?
            }
            _ => self.by_files(session).await?,
        };
        session.output.send(match session.global.output {
            Encoding::Json => {
                let mut answer = Answer::new(Vec::new(), "preview", &[&plan]);
                answer
                    .records
                    .iter_mut()
                    .for_each(|it| it["hasChanges"] = plan.has_changes().into());
                Message::Answer(answer)
            }
            Encoding::Markdown => Message::Document(plan.markdown()),
            _ => Message::Document(plan.text(screen::of_results())),
        });
        if let Some(refusal) = &plan.cluster.refusal {
            return Err(Failure::failed(format!("up would be refused: {refusal}")));
        }
        match Vec::from_iter(plan.cluster.refused()).join(", ") {
            refused if !refused.is_empty() => {
                Err(Failure::failed(format!("up would fail for {refused}")))
            }
            _ if self.exit_code && plan.has_changes() => Err(Failure::Changes),
            _ => Ok(()),
        }
    }

    async fn by_records(&self, target: Target, session: &Session) -> Result<plan::Plan, Failure> {
        let connection = self.files.connect_without_files(session).await?;
        Ok(plan::Plan {
            terraform: Vec::new(),
            cluster: self.teardown(target, connection, session).await?,
            unknown: None,
        })
    }

    async fn by_files(&mut self, session: &Session) -> Result<plan::Plan, Failure> {
        let (loaded, early) = if self.down {
            recorded::load(&mut self.files, session).await?
        } else {
            let early = self.files.connect_early(session)?;
            let loaded = self.files.load(session, Vaults::Open).await?;
            self.only.check(&loaded)?;
            (loaded, early)
        };
        let is_terraform_unchecked = !self.only.is_given()
            && !orphans::check(&self.files, &loaded, self.down && self.adopt, session).await?;
        let (loaded, terraform) = self.with_terraform(loaded, session).await?;
        let direction = if self.down {
            Direction::Down
        } else {
            Direction::Up
        };
        let mut plan = plan::Plan {
            terraform,
            cluster: Preview::empty(loaded.name(), direction),
            unknown: None,
        };
        if !plan.terraform.is_empty() && loaded.components().next().is_none() {
            return Ok(plan);
        }
        let is_unmade = plan
            .terraform
            .iter()
            .any(|it| it.fate == Fate::New && makes_cluster(&it.component));
        let connecting = match (aimed(&loaded, session), early) {
            (Err(_), _) if is_unmade => {
                let count = loaded.components().count();
                plan.unknown = Some(format!(
                    "Terraform has yet to make the cluster, which then gets all {count} components"
                ));
                return Ok(plan);
            }
            (Ok(global), Some(early)) if global.kubeconfig == early.global().kubeconfig => early,
            (global, _) => Connecting::to(global?),
        };
        let (blueprint, connection) = self.files.place(&loaded, connecting, session).await?;
        plan.cluster = match direction {
            Direction::Down => {
                self.teardown(Target::Files(blueprint.into()), connection, session)
                    .await?
            }
            Direction::Up => {
                let (run, options) = (
                    session.run_on(connection.cluster),
                    UpOptions {
                        prune: self.prune,
                        delete_adopted: self.scope.delete_adopted,
                        adopt: self.adopt,
                        is_terraform_unchecked,
                    },
                );
                let preview = async {
                    run.preview_up(&blueprint, &self.only.names, options)
                        .await
                        .map_err(Failure::failed)
                };
                session.stopper.guard("planning", preview).await?
            }
        };
        Ok(plan)
    }

    async fn teardown(
        &self,
        target: Target,
        connection: Connection,
        session: &Session,
    ) -> Result<Preview, Failure> {
        let (run, flags) = (session.run_on(connection.cluster), self.files.flags()?);
        let options = self.scope.options(self.adopt, &target, &flags);
        let preview = async {
            run.preview_down(target, &self.only.names, options)
                .await
                .map_err(Failure::failed)
        };
        session.stopper.guard("planning", preview).await
    }

    /// Gives the blueprint with the outputs that are known, and what happens to the Terraform components.
    async fn with_terraform(
        &self,
        loaded: LoadedFiles,
        session: &Session,
    ) -> Result<(LoadedFiles, Vec<Module>), Failure> {
        let Some(project) = loaded.project().cloned() else {
            return Ok((loaded, Vec::new()));
        };
        loaded.resolve(self.files.namespace_or(DEFAULT_NAMESPACE), &|_| None)?;
        let (modules, outputs) = match Infrastructure::check(&project, session).await? {
            None if loaded.is_provisional() => Default::default(),
            None => return Ok((loaded, Vec::new())),
            Some(terraform) => {
                // Two runs would write over each other's generated files.
                let _turn = Ledger::open(project.context(), session).await?;
                match (self.only.is_given(), self.down) {
                    (true, true) => (Vec::new(), terraform.outputs().await?),
                    (true, false) => (Vec::new(), terraform.applied_outputs().await?),
                    (false, true) => (
                        doomed(terraform.resources().await?),
                        terraform.outputs().await?,
                    ),
                    (false, false) => terraform
                        .plan()
                        .await
                        .map(|(all, outputs)| (all.into_iter().map(module).collect(), outputs))?,
                }
            }
        };
        let (is_all, is_down) = (
            !self.down && (self.only.is_given() || outputs.len() == project.terraform_ids().len()),
            self.down,
        );
        let load = move || match windlass_deploy::frontend::reload(project, &outputs, is_all) {
            Err(_) if is_down => Ok(loaded),
            other => other,
        };
        Ok((
            session.stopper.blocking("reading the files", load).await?,
            modules,
        ))
    }
}

fn aimed(loaded: &LoadedFiles, session: &Session) -> Result<Global, Failure> {
    match loaded.project() {
        Some(project) => aim::at(
            &session.global,
            project.context(),
            project.terraform_ids().iter().any(makes_cluster),
        ),
        None => Ok(session.global.clone()),
    }
}

fn module(forecast: Forecast) -> Module {
    let fate = match forecast.has_changes() {
        false => Fate::Unchanged,
        true if forecast.is_new => Fate::New,
        true => Fate::Changed,
    };
    let outputs = forecast
        .changes_outputs
        .then(|| "its outputs are known only after apply".to_owned());
    Module {
        component: forecast.id,
        fate,
        resources: forecast
            .resources
            .into_iter()
            .map(|(action, address)| ResourceChange { action, address })
            .collect(),
        unknown: forecast
            .awaits
            .map(|it| format!("its plan is known only once {it} is applied"))
            .or(outputs),
    }
}

fn doomed([going, staying]: [Vec<(String, Vec<String>)>; 2]) -> Vec<Module> {
    let delete = |address| ResourceChange {
        action: "delete".to_owned(),
        address,
    };
    let going = going
        .into_iter()
        .map(|(id, resources)| (id, Fate::Removed, resources));
    let all = going.chain(
        staying
            .into_iter()
            .map(|(id, _)| (id, Fate::Kept, Vec::new())),
    );
    Vec::from_iter(all.map(|(component, fate, resources)| Module {
        component,
        fate,
        resources: resources.into_iter().map(delete).collect(),
        unknown: None,
    }))
}
