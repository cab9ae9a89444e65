//! `windlass up`.

use std::sync::Arc;

use clap::Args;
use serde_json::json;
use windlass_component::run::UpOptions;
use windlass_deploy::frontend::LoadedFiles;
use windlass_sandbox::daemon::Running;
use windlass_windsor::Project;

use crate::{
    args::Global,
    connection::Connecting,
    failure::Failure,
    files::{DEFAULT_NAMESPACE, Files, Only, Vaults},
    inquest::Inquest,
    output::{Answer, Message},
    project::{
        aim,
        consent::Consent,
        elsewhere,
        ledger::{Ledger, Placement},
        orphans,
        terraform::{Infrastructure, makes_cluster},
    },
    session::Session,
    suggest::{self, Suggestion},
};

#[derive(Args)]
pub struct Up {
    #[command(flatten)]
    files: Files,

    #[command(flatten)]
    only: Only,
    /// Also remove the components and the data that are no longer declared, and go ahead if much is dropped
    #[arg(long)]
    prune: bool,
    /// Also prune the Namespaces, CRDs, claims, volumes and Secrets that were there before Windlass took them
    #[arg(long)]
    delete_adopted: bool,
    /// Take over objects that another tool owns, or a blueprint that came from other files
    #[arg(long)]
    adopt: bool,
    /// Let Terraform destroy or replace resources without asking
    #[arg(short, long)]
    yes: bool,
}

impl Up {
    pub async fn run(self, session: &Session) -> Result<(), Failure> {
        let early = self.files.connect_early(session)?;
        let mut loaded = self.files.load(session, Vaults::Open).await?;
        self.only.check(&loaded)?;
        let options = UpOptions {
            is_terraform_unchecked: !self.only.is_given()
                && !orphans::check(&self.files, &loaded, false, session).await?,
            ..self.options()
        };
        let (mut global, mut ledger) = (session.global.clone(), None);
        if let Some(project) = loaded.project().cloned() {
            (loaded, ledger) = self.provision(loaded, &project, session).await?;
            if loaded.components().next().is_none() {
                close(
                    &loaded,
                    vec![format!(
                        "{} is up; it has only Terraform components",
                        loaded.name()
                    )],
                    session,
                );
                return Ok(());
            }
            global = aim::at(&global, project.context(), has_maker(&project))?;
        }
        let has_terraform = ledger.is_some();
        // Terraform may have made the cluster since.
        let early =
            early.filter(|_| !has_terraform && global.kubeconfig == session.global.kubeconfig);
        let connecting = early.unwrap_or_else(|| Connecting::to(global.clone()));
        let (blueprint, connection) = self.files.place(&loaded, connecting, session).await?;
        let down = match loaded.project().filter(|_| has_terraform) {
            Some(project) => format!(
                "{}{}",
                self.files.arguments(project),
                suggest::aim(&session.global)
            ),
            None => format!("--name {}{}", blueprint.name, suggest::aim(&global)),
        };
        let next = next(&blueprint.name, &down, &global, connection.sandbox.as_ref());
        if let Some((ledger, project)) = ledger.as_mut().zip(loaded.project()) {
            let is_made = has_maker(project) && !aim::is_chosen(&session.global);
            ledger.add(Placement::of(&blueprint.name, &connection).await, is_made)?;
        }
        elsewhere::note_up(&loaded, &connection, session).await?;
        let mut run = session.run_on(connection.cluster);
        let (inquest, stop) = (Inquest::listening_to(&mut run), session.stopper.stopped());
        let outcome = run
            .up_only(blueprint, &self.only.names, options, stop)
            .await;
        inquest.conclude(&run, outcome, session).await?;
        close(&loaded, Vec::new(), session);
        session.output.send(Message::Next(next));
        Ok(())
    }

    fn options(&self) -> UpOptions {
        UpOptions {
            prune: self.prune,
            delete_adopted: self.delete_adopted,
            adopt: self.adopt,
            ..UpOptions::default()
        }
    }

    /// Before Terraform runs, hears the refusals of a cluster that is there already.
    async fn preflight(
        &self,
        loaded: &LoadedFiles,
        project: &Project,
        ledger: &mut Ledger,
        session: &Session,
    ) -> Result<(), Failure> {
        if let Some(real) = ledger
            .placements()
            .iter()
            .find(|it| session.global.sandbox && !it.is_sandbox)
        {
            return Err(Failure::Usage(format!(
                "{real} was brought up from these files, and --sandbox would still run its real Terraform"
            )));
        }
        let is_to_be_made = has_maker(project)
            && !project.context().kubeconfig().exists()
            && !session.global.sandbox;
        let aimed = aim::at(&session.global, project.context(), false).ok();
        let Some(global) = aimed.filter(|_| !is_to_be_made && loaded.components().next().is_some())
        else {
            return Ok(());
        };
        let connection = match Connecting::to(global).finish(session).await {
            // Terraform may be about to make it, or to mend it.
            Err(Failure::Failed(_) | Failure::Usage(_)) => return Ok(()),
            connection => connection?,
        };
        let (blueprint, run) = (
            self.files.resolve(loaded, &connection)?,
            session.run_on(connection.cluster.clone()),
        );
        let admitted = async {
            run.admit(&blueprint, self.options())
                .await
                .map_err(Failure::failed)
        };
        session
            .stopper
            .guard("reading the records", admitted)
            .await?;
        ledger.add(Placement::of(&blueprint.name, &connection).await, false)
    }

    /// Applies the Terraform components, and gives the blueprint with their outputs in it. The ledger comes with them.
    async fn provision(
        &self,
        loaded: LoadedFiles,
        project: &Arc<Project>,
        session: &Session,
    ) -> Result<(LoadedFiles, Option<Ledger>), Failure> {
        loaded.resolve(self.files.namespace_or(DEFAULT_NAMESPACE), &|_| None)?;
        let (outputs, ledger) = match Infrastructure::check(project, session).await? {
            Some(terraform) => {
                let mut ledger = Ledger::open(project.context(), session).await?;
                self.preflight(&loaded, project, &mut ledger, session)
                    .await?;
                match self.only.is_given() {
                    true => (terraform.applied_outputs().await?, Some(ledger)),
                    false => (terraform.apply(Consent::new(self.yes)).await?, Some(ledger)),
                }
            }
            None if loaded.is_provisional() => Default::default(),
            None => return Ok((loaded, None)),
        };
        let (project, has_run) = (project.clone(), ledger.is_some());
        let load = move || windlass_deploy::frontend::reload(project, &outputs, true);
        match session.stopper.blocking("reading the files", load).await {
            // Something has been written, so this is no longer a plain mistake in the input.
            Err(Failure::Files(mistakes)) if has_run => Err(Failure::Lines(format!(
                "Terraform is applied, but the blueprint cannot use its outputs:\n{mistakes}"
            ))),
            other => Ok((other?, ledger)),
        }
    }
}

fn has_maker(project: &Project) -> bool {
    project.terraform_ids().iter().any(makes_cluster)
}

/// Ends the result with the blueprint's messages.
fn close(loaded: &LoadedFiles, mut lines: Vec<String>, session: &Session) {
    let messages = loaded.messages().iter();
    lines.extend(
        messages
            .clone()
            .flat_map(|it| [""].into_iter().chain(it.trim_end().lines()))
            .map(str::to_owned),
    );
    let records = Vec::from_iter(messages.map(|it| json!({"text": it})));
    session
        .output
        .send(Message::Closing(Answer::new(lines, "message", &records)));
}

fn next(name: &str, down: &str, global: &Global, sandbox: Option<&Running>) -> Vec<Suggestion> {
    let aim = suggest::aim(global);
    let kubectl = match sandbox {
        Some(sandbox) => suggest::sandbox_kubectl(sandbox, "get pods -A"),
        None => format!("kubectl get components{aim}"),
    };
    let status = suggest::windlass(&format!("status --name {name}{aim}"));
    let down = suggest::windlass(&format!("down {down}"));
    let mut next = vec![
        ("See how it is doing", status),
        ("Look around", kubectl),
        ("Take it down", down),
    ];
    if sandbox.is_some() {
        next.push(("Stop the sandbox", suggest::windlass("sandbox down")));
    }
    let suggestion = |(purpose, command)| Suggestion { purpose, command };
    next.into_iter().map(suggestion).collect()
}
