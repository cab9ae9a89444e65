//! `windlass sandbox`.

use std::borrow::Cow;

use clap::Subcommand;
use serde::Serialize;
use windlass_sandbox::{
    ControlPlane, Options,
    daemon::{self, Running},
};

use crate::{
    connection::{ensure_sandbox, own_program},
    failure::Failure,
    installation::sandbox::start_operator,
    output::{Answer, Message},
    session::Session,
    suggest::{self, Suggestion},
};

#[derive(Subcommand)]
pub enum Sandbox {
    /// Start the sandbox in the background, unless it is running
    Up,
    /// Stop the sandbox, and remove all that is in it
    Down,
    /// Print the path of the sandbox's kubeconfig
    Kubeconfig,
    /// Be the background process
    #[command(hide = true)]
    Serve,
}

impl Sandbox {
    pub async fn run(self, session: &Session) -> Result<(), Failure> {
        match self {
            Self::Up => up(session).await,
            Self::Down => down(session).await,
            Self::Kubeconfig => kubeconfig(session).await,
            Self::Serve => serve().await,
        }
    }
}

async fn up(session: &Session) -> Result<(), Failure> {
    let running = ensure_sandbox(session).await?;
    let verb = if running.started_now {
        "is"
    } else {
        "was already"
    };
    let server = &running.server_url;
    let line = format!("The sandbox {verb} up at {server}; its pods run no containers");
    answer(session, line, Some(&running));
    session.output.send(Message::Next(vec![
        Suggestion {
            purpose: "Look around",
            command: suggest::sandbox_kubectl(&running, "get nodes"),
        },
        Suggestion {
            purpose: "Stop the sandbox",
            command: suggest::windlass("sandbox down"),
        },
    ]));
    Ok(())
}

async fn down(session: &Session) -> Result<(), Failure> {
    let stopping = session
        .stopper
        .blocking("stopping the sandbox", daemon::stop);
    let line = if stopping.await? {
        "The sandbox is down"
    } else {
        "The sandbox was not running"
    };
    answer(session, line.to_owned(), None);
    Ok(())
}

async fn kubeconfig(session: &Session) -> Result<(), Failure> {
    let running = if session.global.sandbox {
        ensure_sandbox(session).await?
    } else {
        daemon::running().ok_or_else(|| {
            let start = suggest::windlass("sandbox up");
            Failure::failed(format!(
                "the sandbox is not running; start it with: {start}"
            ))
        })?
    };
    let path = running.kubeconfig.display().to_string();
    answer(session, path, Some(&running));
    Ok(())
}

async fn serve() -> Result<(), Failure> {
    // The API server holds each create of a kind whose CRD is seconds old, so ours comes first.
    let crd = serde_json::from_value(windlass_component::definition().0);
    let options = Options {
        crds: vec![crd.map_err(Failure::failed)?],
        ..Options::default()
    };
    let program = own_program()?;
    let prepare = async |plane: &ControlPlane| start_operator(plane, &program).await;
    Ok(daemon::serve_with(options, prepare).await?)
}

#[derive(Serialize)]
struct Report<'a> {
    running: bool,
    #[serde(flatten)]
    access: Option<Access<'a>>,
}

#[derive(Serialize)]
struct Access<'a> {
    server: &'a str,
    kubeconfig: Cow<'a, str>,
    kubectl: String,
}

fn answer(session: &Session, line: String, running: Option<&Running>) {
    let report = Report {
        running: running.is_some(),
        access: running.map(|running| Access {
            server: &running.server_url,
            kubeconfig: running.kubeconfig.to_string_lossy(),
            kubectl: running.tools.path("kubectl").display().to_string(),
        }),
    };
    let answer = Answer::new(vec![line], "sandbox", &[report]);
    session.output.send(Message::Answer(answer));
}
