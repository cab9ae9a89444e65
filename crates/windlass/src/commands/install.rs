//! `windlass install`.

use clap::{Arg, Args, Command, parser::ValueSource};
use windlass_component::{event::Event, run::UpOptions};

use super::{
    operator::{IMAGE_VARIABLES, Operator},
    render::print,
    uninstall::unregister,
};
use crate::{
    args::Encoding,
    connection::{Connecting, Connection},
    failure::Failure,
    installation::{
        self, Controller, Options, RESERVED_FLAGS, crds, earlier, preflight, sandbox,
        takeover::Originals,
    },
    output::Message,
    session::Session,
    suggest,
};

#[derive(Args)]
pub struct Install {
    #[command(flatten)]
    options: Options,
    /// Take over an installation or a CRD that another tool made, or from the Cloud SQL Proxy Operator
    #[arg(long)]
    adopt: bool,
    /// Drop the operator's flags, variables, annotations and certificate that are not given again
    #[arg(long)]
    reset_options: bool,
}

impl Install {
    pub async fn run(mut self, session: &Session) -> Result<(), Failure> {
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
        let originals = (session.stopper.guard("installing the CRDs", groundwork)).await?;
        let blueprint = installation::blueprint(&self.options);
        let options = UpOptions {
            adopt: self.adopt,
            // Its objects come from its flags, and hold no data.
            prune: true,
            ..UpOptions::default()
        };
        let run = session.run_on(connection.cluster);
        let outcome = run.up(blueprint, options, session.stopper.stopped()).await;
        outcome.map_err(|error| session.stopper.explain(error))?;
        // The run's fence closed when it released its Lease.
        let cluster = run.cluster.unfenced();
        if self.options.serves_webhook() {
            let doing = "taking over from the Cloud SQL Proxy Operator";
            for stopped in (session.stopper.guard(doing, originals.retire(&cluster))).await? {
                let note = format!("Took over from {}, and scaled it to zero", stopped.id());
                session.output.note(&note);
            }
        } else if connection.sandbox.is_none() {
            unregister(&cluster, session).await?;
        }
        Ok(())
    }

    async fn lay_groundwork(
        &mut self,
        connection: &Connection,
        session: &Session,
    ) -> Result<Originals, Failure> {
        let (cluster, mut target) = (&connection.cluster, session.global.clone());
        if let Some(sandbox) = &connection.sandbox {
            // kubectl has no --sandbox.
            (target.sandbox, target.kubeconfig) = (false, Some(sandbox.kubeconfig.clone()));
        }
        let aim = suggest::aim(&target);
        let originals = Originals::find(cluster, &self.options.controllers).await?;
        let mut warnings = originals.check(self.adopt, &aim)?;
        if !self.reset_options {
            warnings.extend(earlier::keep(cluster, &mut self.options).await?);
            let advise =
                |why| format!("{why}; that is from the last install, and --reset-options drops it");
            check_options(&self.options)
                .map_err(advise)
                .map_err(Failure::Usage)?;
        }
        warnings.extend(preflight::check(cluster, &self.options, self.adopt, &aim).await?);
        for message in warnings {
            (session.output).send(Message::Run(Event::Warning { message }));
        }
        for crd in crds::of(&self.options.controllers) {
            crds::install(cluster, &crd, self.adopt).await?;
        }
        Ok(originals)
    }
}

/// Finds here the mistakes that would otherwise crash the pod.
fn check_options(options: &Options) -> Result<(), String> {
    if let Some(name) = options.exposed_secret() {
        return Err(format!(
            "--operator-env would store {name} in plain text; put it in a Secret, and use --operator-env-from"
        ));
    }
    if options.webhook_cert_secret.is_some() && !options.serves_webhook() {
        return Err("--webhook-cert-secret needs the controller authproxy".to_owned());
    }
    let is_unset = |name: &&str| !options.environment().contains_key(*name);
    if options.controllers.has(Controller::Openshift)
        && options.operator_env_from.is_empty()
        && let Some(name) = IMAGE_VARIABLES.into_iter().find(is_unset)
    {
        return Err(format!(
            "the controller openshift needs --operator-env {name}=…"
        ));
    }
    let parser = Operator::augment_args(Command::new("operator"));
    let parser = parser.no_binary_name(true).disable_help_flag(true);
    let given = parser.clone().try_get_matches_from(&options.operator_flags);
    let given = given.map_err(|error| {
        let error = error.to_string();
        let line = error.lines().next().unwrap_or_default();
        format!(
            "in the operator's flags: {}",
            line.trim_start_matches("error: ")
        )
    })?;
    let is_given =
        |it: &&Arg| given.value_source(it.get_id().as_str()) == Some(ValueSource::CommandLine);
    let mut flags = parser
        .get_arguments()
        .filter(is_given)
        .filter_map(Arg::get_long);
    match flags.find(|flag| RESERVED_FLAGS.contains(flag)) {
        Some(flag) => Err(format!(
            "install itself sets the operator's --{flag}, so it cannot follow --"
        )),
        None => Ok(()),
    }
}
