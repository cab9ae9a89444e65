//! `windlass down`.

use clap::Args;
use windlass_api::{Arguments, names};
use windlass_component::{
    event::Plan,
    run::{DownOptions, Target},
};
use windlass_engine::Cluster;

use crate::{
    connection::Connecting,
    failure::Failure,
    files::{Files, Only},
    inquest::Inquest,
    output::{Message, Output},
    project::{orphans, teardown::Teardown},
    prompt, recorded,
    session::Session,
};

#[derive(Args)]
pub struct Down {
    #[command(flatten)]
    pub files: Files,

    #[command(flatten)]
    pub only: Only,
    /// Take down this one Component, which belongs to no blueprint
    #[arg(long, value_name = "NAME", value_parser = record_name, conflicts_with_all = ["path", "name", "env", "only"])]
    component: Option<String>,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Do not ask, provided that this is the name of what goes down
    #[arg(long, value_name = "NAME")]
    confirm: Option<String>,
    /// Go on although the blueprint came from other files
    #[arg(long)]
    adopt: bool,
    #[command(flatten)]
    scope: Scope,

    /// Destroy Terraform's resources although the cluster cannot be reached, or holds what Windsor applied
    #[arg(long)]
    pub skip_cluster: bool,
}

/// How far a teardown goes.
#[derive(Args)]
pub struct Scope {
    /// Also delete the Namespaces, CRDs, claims, volumes and Secrets that were there before Windlass took them
    #[arg(long)]
    pub delete_adopted: bool,

    /// Also delete generated claims, and so their data, in namespaces that stay
    #[arg(long)]
    delete_volumes: bool,

    /// Run no cleanup or destroyOnly hooks
    #[arg(long)]
    skip_hooks: bool,
}

impl Scope {
    pub fn is_only_for_down(&self) -> bool {
        self.delete_volumes || self.skip_hooks
    }

    /// `flags` count only if `target` has no files: those were checked before the files were rendered.
    pub fn options<'a>(
        &self,
        adopt: bool,
        target: &Target,
        flags: &'a Arguments,
    ) -> DownOptions<'a> {
        DownOptions {
            adopt,
            delete_adopted: self.delete_adopted,
            delete_volumes: self.delete_volumes,
            skip_hooks: self.skip_hooks,
            flags: Some(flags).filter(|_| !matches!(target, Target::Files(_))),
        }
    }
}

pub fn record_name(name: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let is_part = |part: &str| {
        !part.is_empty() && part.trim_matches('-') == part && part.chars().all(is_allowed)
    };
    let valid = name.split('.').all(is_part).then(|| name.to_owned());
    valid.ok_or("a Component's name has only lower-case letters, digits, - and .")
}

impl Down {
    pub async fn run(mut self, session: &Session) -> Result<(), Failure> {
        if self.must_ask() && !prompt::has_terminal() {
            let problem = "there is no terminal to ask on, so down needs --yes or --confirm=NAME";
            return Err(Failure::Usage(problem.into()));
        }
        let has_files = self.files.path.is_some() || self.files.env.is_some();
        let (name, target) = match (&self.component, &self.files.name) {
            (Some(name), _) => (name.clone(), Target::Component(name.clone())),
            (None, Some(name)) if !has_files => {
                (names::blueprint(name), Target::Blueprint(name.clone()))
            }
            _ => return self.by_files(session).await,
        };
        self.check_confirmation(&name)?;
        let connection = self.files.connect_without_files(session).await?;
        self.take_down(session, target, connection.cluster)
            .await
            .map(drop)
    }

    async fn by_files(&mut self, session: &Session) -> Result<(), Failure> {
        let (loaded, early) = recorded::load(&mut self.files, session).await?;
        self.check_confirmation(loaded.name())?;
        if !self.only.is_given() {
            orphans::check(&self.files, &loaded, self.adopt, session).await?;
        }
        if let Some(project) = loaded.project().cloned() {
            return Teardown {
                down: self,
                session,
                project,
            }
            .run(loaded, early)
            .await;
        }
        let connecting = early.unwrap_or_else(|| Connecting::begin(session));
        let (blueprint, connection) = self.files.place(&loaded, connecting, session).await?;
        self.take_down(session, Target::Files(blueprint.into()), connection.cluster)
            .await
            .map(drop)
    }

    /// Says whether there was anything to take down, and so to confirm.
    pub async fn take_down(
        &self,
        session: &Session,
        target: Target,
        cluster: Cluster,
    ) -> Result<bool, Failure> {
        let mut has_asked = false;
        let confirm = async |plan: &Plan| {
            has_asked = true;
            !self.must_ask() || ask(&session.output, plan).await
        };
        let (mut run, flags) = (session.run_on(cluster), self.files.flags()?);
        let options = self.scope.options(self.adopt, &target, &flags);
        let (inquest, stop) = (Inquest::listening_to(&mut run), session.stopper.stopped());
        let outcome = run
            .down_only(target, &self.only.names, options, confirm, stop)
            .await;
        inquest
            .conclude(&run, outcome, session)
            .await
            .map(|()| has_asked)
    }

    pub async fn confirm(&self, session: &Session, plan: &Plan) -> Result<bool, Failure> {
        let answer = async { Ok(!self.must_ask() || ask(&session.output, plan).await) };
        session.stopper.guard("waiting for an answer", answer).await
    }

    fn must_ask(&self) -> bool {
        !self.yes && self.confirm.is_none()
    }

    fn check_confirmation(&self, name: &str) -> Result<(), Failure> {
        match &self.confirm {
            Some(given) if given != name && names::blueprint(given) != name => Err(Failure::Usage(
                format!("--confirm names {given:?}, but this would take down {name:?}"),
            )),
            _ => Ok(()),
        }
    }
}

async fn ask(output: &Output, plan: &Plan) -> bool {
    prompt::confirm(output, Message::Question(plan.clone())).await
}
