//! The commands, one to a file.

mod completions;
mod down;
mod render;
mod sandbox;
mod status;
mod up;

use clap::Subcommand;

use crate::{args::Encoding, failure::Failure, output::Format, session::Session};

#[derive(Subcommand)]
pub enum Command {
    /// Apply a blueprint in order, and wait until it is ready
    ///
    /// PATH is the working folder unless it is given.
    Up(up::Up),
    /// Tear a blueprint down in reverse order, and wait until it is gone
    ///
    /// With --name or --component alone it needs no files. Otherwise PATH is the working folder
    /// unless it is given.
    Down(down::Down),
    /// Print the objects that the files declare; needs no cluster
    ///
    /// PATH is the working folder unless it is given.
    Render(render::Render),
    /// Show the components and how their objects are doing; writes nothing
    ///
    /// With neither PATH nor --name it shows every component in the cluster.
    Status(status::Status),
    /// Start, find or stop a local cluster whose pods run no containers
    #[command(subcommand)]
    Sandbox(sandbox::Sandbox),
    /// Print a shell's completion script
    Completions(completions::Completions),
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<(), Failure> {
        match self {
            Self::Up(up) => up.run(session).await,
            Self::Down(down) => down.run(session).await,
            Self::Render(render) => render.run(session).await,
            Self::Status(status) => status.run(session).await,
            Self::Sandbox(sandbox) => sandbox.run(session).await,
            Self::Completions(completions) => completions.run(session),
        }
    }

    pub fn format(&self, encoding: Encoding) -> Format {
        match (encoding, self) {
            (Encoding::Text, _) => Format::Text,
            (Encoding::Json, Self::Render(_) | Self::Completions(_)) => Format::JsonDocuments,
            (Encoding::Json, _) => Format::JsonEvents,
        }
    }
}
