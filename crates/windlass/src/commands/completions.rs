//! `windlass completions`.

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use windlass_deploy::Failure;

use crate::{args::Cli, output::Message, session::Session};

#[derive(Args)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self, session: &Session) -> Result<(), Failure> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "windlass", &mut script);
        let script = String::from_utf8_lossy(&script).into_owned();
        session.output.send(Message::Document(script));
        Ok(())
    }
}
