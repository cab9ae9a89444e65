//! `windlass up`.

use std::sync::Arc;

use clap::Args;
use serde_json::json;
use windlass_blueprint::{Loaded, Project};
use windlass_component::run::UpOptions;
use windlass_sandbox::daemon::Running;

use crate::{
    args::Global,
    connection::Connecting,
    failure::Failure,
    files::{DEFAULT_NAMESPACE, Files, Vaults},
    output::{Answer, Message},
    project::{
        aim,
        terraform::{Infrastructure, makes_cluster},
    },
    session::Session,
    suggest::{self, Suggestion},
};

#[derive(Args)]
pub struct Up {
    #[command(flatten)]
    files: Files,
    /// Also remove components and Stacks that are no longer declared, and what a pruned Namespace or CRD holds
    #[arg(long)]
    prune: bool,
    /// Take over objects that another tool owns, or a blueprint that came from other files
    #[arg(long)]
    adopt: bool,
}

impl Up {
    pub async fn run(self, session: &Session) -> Result<(), Failure> {
        let early = self.files.connect_early(session)?;
        let mut loaded = self.files.load(session, Vaults::Open).await?;
        let (mut global, mut has_terraform) = (session.global.clone(), false);
        if let Some(project) = loaded.project().cloned() {
            has_terraform = !project.terraform_ids().is_empty();
            loaded = self.provision(loaded, &project, session).await?;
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
            global = aim::at(
                &global,
                project.context(),
                project.terraform_ids().iter().any(makes_cluster),
            )?;
        }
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
        let options = UpOptions {
            prune: self.prune,
            adopt: self.adopt,
        };
        let run = session.run_on(connection.cluster);
        let outcome = run.up(blueprint, options, session.stopper.stopped()).await;
        outcome.map_err(|error| session.stopper.explain(error))?;
        close(&loaded, Vec::new(), session);
        session.output.send(Message::Next(next));
        Ok(())
    }

    /// Applies the Terraform components, and gives the blueprint with their outputs in it.
    async fn provision(
        &self,
        loaded: Loaded,
        project: &Arc<Project>,
        session: &Session,
    ) -> Result<Loaded, Failure> {
        loaded.resolve(self.files.namespace_or(DEFAULT_NAMESPACE), &|_| None)?;
        let outputs = match Infrastructure::check(project, session).await? {
            Some(terraform) => terraform.apply().await?,
            None if loaded.is_provisional() => Default::default(),
            None => return Ok(loaded),
        };
        let (project, has_run) = (project.clone(), !project.terraform_ids().is_empty());
        let load = move || project.load_with(&outputs, true);
        match session.stopper.blocking("reading the files", load).await {
            // Something has been written, so this is no longer a plain mistake in the input.
            Err(Failure::Files(mistakes)) if has_run => Err(Failure::Lines(format!(
                "Terraform is applied, but the blueprint cannot use its outputs:\n{mistakes}"
            ))),
            other => other,
        }
    }
}

/// Ends the result with the blueprint's messages.
fn close(loaded: &Loaded, mut lines: Vec<String>, session: &Session) {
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
