//! `windlass install`.

use clap::Args;
use windlass_component::run::UpOptions;

use super::render::print;
use crate::{
    args::Encoding,
    connection::Connecting,
    failure::Failure,
    installation::{self, Controllers, DEFAULT_IMAGE, sandbox},
    session::Session,
};

#[derive(Args)]
pub struct Install {
    #[command(flatten)]
    controllers: Controllers,
    /// The operator's image
    #[arg(long, default_value = DEFAULT_IMAGE, value_parser = image)]
    image: String,
    /// Take over an installation that Helm or another tool made
    #[arg(long)]
    adopt: bool,
}

fn image(name: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-/:@[]".contains(c);
    let valid = (!name.is_empty() && name.chars().all(is_allowed)).then(|| name.to_owned());
    valid.ok_or("expected an image, such as registry.example/windlass:1.0")
}

impl Install {
    pub async fn run(self, session: &Session) -> Result<(), Failure> {
        if session.global.output == Encoding::Yaml {
            let manifests = installation::manifests(&self.controllers, &self.image);
            print(manifests, session);
            return Ok(());
        }
        let connection = Connecting::begin(session).finish(session).await?;
        if connection.sandbox.is_some() {
            session.output.note(sandbox::NOTE);
        }
        let blueprint = installation::blueprint(&self.controllers, &self.image);
        let options = UpOptions {
            adopt: self.adopt,
            ..UpOptions::default()
        };
        let run = session.run_on(connection.cluster);
        let outcome = run.up(blueprint, options, session.stopper.stopped()).await;
        outcome.map_err(|error| session.stopper.explain(error))
    }
}
