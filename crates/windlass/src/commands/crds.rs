//! `windlass crds`.

use clap::Args;
use windlass_deploy::Failure;

use super::render::print;
use crate::{args::installation::ControllerFlags, session::Session};

#[derive(Args)]
pub struct Crds {
    #[command(flatten)]
    controllers: ControllerFlags,
}

impl Crds {
    pub fn run(self, session: &Session) -> Result<(), Failure> {
        print(self.controllers.choice().crds(), session);
        Ok(())
    }
}
