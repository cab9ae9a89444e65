//! `windlass install`.

use clap::{Args, Command, parser::ValueSource};
use windlass_component::{event::Event, run::UpOptions};

use super::{operator::Operator, render::print};
use crate::{
    args::Encoding,
    connection::{Connecting, Connection},
    failure::Failure,
    installation::{self, Options, crds, preflight, sandbox},
    output::Message,
    session::Session,
    suggest,
};

/// The operator's flags that the roles, the ports and the probes depend on.
const RESERVED_FLAGS: [&str; 3] = [
    "controllers",
    "health_probe_bind_address",
    "metrics_bind_address",
];

#[derive(Args)]
pub struct Install {
    #[command(flatten)]
    options: Options,
    /// Take over an installation or a CRD that Helm or another tool made
    #[arg(long)]
    adopt: bool,
}

impl Install {
    pub async fn run(self, session: &Session) -> Result<(), Failure> {
        check_options(&self.options).map_err(Failure::Usage)?;
        if session.global.output == Encoding::Yaml {
            print(installation::manifests(&self.options), session);
            return Ok(());
        }
        let connection = Connecting::begin(session).finish(session).await?;
        if connection.sandbox.is_some() {
            session.output.note(sandbox::NOTE);
        }
        let groundwork = self.lay_groundwork(&connection, session);
        (session.stopper.guard("installing the CRDs", groundwork)).await?;
        let blueprint = installation::blueprint(&self.options);
        let options = UpOptions {
            adopt: self.adopt,
            ..UpOptions::default()
        };
        let run = session.run_on(connection.cluster);
        let outcome = run.up(blueprint, options, session.stopper.stopped()).await;
        outcome.map_err(|error| session.stopper.explain(error))
    }

    async fn lay_groundwork(
        &self,
        connection: &Connection,
        session: &Session,
    ) -> Result<(), Failure> {
        let (cluster, mut target) = (&connection.cluster, session.global.clone());
        if let Some(sandbox) = &connection.sandbox {
            // kubectl has no --sandbox.
            (target.sandbox, target.kubeconfig) = (false, Some(sandbox.kubeconfig.clone()));
        }
        let aim = suggest::aim(&target);
        for message in preflight::check(cluster, &self.options, self.adopt, &aim).await? {
            (session.output).send(Message::Run(Event::Warning { message }));
        }
        for crd in crds::of(&self.options.controllers) {
            crds::install(cluster, &crd, self.adopt).await?;
        }
        Ok(())
    }
}

/// Finds here the mistakes that would otherwise crash the pod.
fn check_options(options: &Options) -> Result<(), String> {
    if let Some(name) = options.exposed_secret() {
        return Err(format!(
            "--operator-env would store {name} in plain text; put it in a Secret, and use --operator-env-from"
        ));
    }
    let parser = Operator::augment_args(Command::new("operator"));
    let parser = parser.no_binary_name(true).disable_help_flag(true);
    let given = parser.try_get_matches_from(&options.operator_flags);
    let given = given.map_err(|error| {
        let error = error.to_string();
        let line = error.lines().next().unwrap_or_default();
        format!(
            "in the operator's flags: {}",
            line.trim_start_matches("error: ")
        )
    })?;
    let is_given = |flag: &&str| given.value_source(flag) == Some(ValueSource::CommandLine);
    match RESERVED_FLAGS.into_iter().find(is_given) {
        Some(flag) => Err(format!(
            "install itself sets the operator's --{}, so it cannot follow --",
            flag.replace('_', "-")
        )),
        None => Ok(()),
    }
}
