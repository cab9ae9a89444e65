//! `windlass crds`.

use clap::Args;

use super::render::print;
use crate::{failure::Failure, installation::Controllers, session::Session};

#[derive(Args)]
pub struct Crds {
    #[command(flatten)]
    controllers: Controllers,
}

impl Crds {
    pub fn run(self, session: &Session) -> Result<(), Failure> {
        print(self.controllers.crds(), session);
        Ok(())
    }
}
