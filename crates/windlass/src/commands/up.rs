//! `windlass up`.

use clap::Args;
use windlass_component::run::UpOptions;
use windlass_sandbox::daemon::Running;

use crate::{
    args::Global,
    connection::Connecting,
    failure::Failure,
    files::Files,
    output::Message,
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
        let connecting = Connecting::begin(session);
        let loaded = self.files.load(session).await?;
        let (blueprint, connection) = self.files.place(loaded, connecting, session).await?;
        let next = next(
            &blueprint.name,
            &session.global,
            connection.sandbox.as_ref(),
        );
        let options = UpOptions {
            prune: self.prune,
            adopt: self.adopt,
        };
        let run = session.run_on(connection.cluster);
        let outcome = run.up(blueprint, options, session.stopper.stopped()).await;
        outcome.map_err(|error| session.stopper.explain(error))?;
        session.output.send(Message::Next(next));
        Ok(())
    }
}

fn next(name: &str, global: &Global, sandbox: Option<&Running>) -> Vec<Suggestion> {
    let aim = suggest::aim(global);
    let kubectl = match sandbox {
        Some(sandbox) => suggest::sandbox_kubectl(sandbox, "get pods -A"),
        None => format!("kubectl get components{aim}"),
    };
    let status = suggest::windlass(&format!("status --name {name}{aim}"));
    let down = suggest::windlass(&format!("down --name {name}{aim}"));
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
