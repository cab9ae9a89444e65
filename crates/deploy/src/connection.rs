//! Reaches the cluster that the global options name.

use std::{env, path::PathBuf, process::Command, sync::Arc, time::Duration};

use tokio::{
    task::{self, JoinHandle},
    time::timeout,
};
use windlass_engine::{Cluster, Error, cluster::Catalog};
use windlass_sandbox::{
    Tools,
    daemon::{self, Running},
};

use crate::{
    args::Global,
    failure::Failure,
    kubeconfig::{self, TRY_SANDBOX},
    output::Message,
    session::Session,
};

/// A server that takes the connection and stays silent is given this long.
const FIRST_ANSWER: Duration = Duration::from_secs(15);
const WAITING: &str = "waiting for the cluster to answer";

/// A cluster that has answered.
pub struct Connection {
    pub cluster: Cluster,
    pub catalog: Arc<Catalog>,
    pub sandbox: Option<Running>,
}

/// A connection that is being made in the background. Until it is finished, it only reads.
pub struct Connecting {
    global: Global,
    attempt: Attempt,
}

/// How far a connection has come.
enum Attempt {
    /// The sandbox has to be started first.
    NoSandbox,
    Running(JoinHandle<Result<Connection, Failure>>),
    Ended(Box<Result<Connection, Failure>>),
}

impl Connecting {
    pub fn begin(session: &Session) -> Self {
        Self::to(session.global.clone())
    }

    pub fn to(global: Global) -> Self {
        let (file, context) = (global.kubeconfig.clone(), global.context.clone());
        let task = match global.sandbox {
            true => daemon::running().map(|running| task::spawn(to_sandbox(running))),
            false => Some(task::spawn(async move {
                open(kubeconfig::config(file.as_deref(), context).await?, None).await
            })),
        };
        Self {
            global,
            attempt: task.map_or(Attempt::NoSandbox, Attempt::Running),
        }
    }

    /// The options that name the cluster.
    pub fn global(&self) -> &Global {
        &self.global
    }

    /// Whether [`Self::finish`] is going to start the sandbox.
    pub fn starts_sandbox(&self) -> bool {
        matches!(self.attempt, Attempt::NoSandbox)
    }

    /// The connection, if the cluster answers. It starts no sandbox, and keeps a failure for [`Self::finish`].
    pub async fn peek(&mut self, session: &Session) -> Result<Option<&Connection>, Failure> {
        if let Attempt::Running(task) = &mut self.attempt {
            let ended = session
                .stopper
                .guard(WAITING, async { Ok(task.await?) })
                .await?;
            self.attempt = Attempt::Ended(ended.into());
        }
        let connection = match &self.attempt {
            Attempt::Ended(ended) => ended.as_ref().as_ref().ok(),
            _ => None,
        };
        Ok(connection.inspect(|_| session.output.send(Message::Connected)))
    }

    pub async fn finish(self, session: &Session) -> Result<Connection, Failure> {
        let task = match self.attempt {
            Attempt::Ended(ended) => return *ended,
            Attempt::Running(task) => task,
            Attempt::NoSandbox => task::spawn(to_sandbox(ensure_sandbox(session).await?)),
        };
        let connection = session.stopper.guard(WAITING, async { task.await? }).await;
        connection.inspect(|_| session.output.send(Message::Connected))
    }
}

/// Asks the server nothing: it need not be there yet.
pub async fn prepare(session: &Session) -> Result<Cluster, Failure> {
    let global = &session.global;
    let file = match global.sandbox {
        true => Some(ensure_sandbox(session).await?.kubeconfig),
        false => global.kubeconfig.clone(),
    };
    let config = kubeconfig::config(file.as_deref(), global.context.clone()).await?;
    // This runs the kubeconfig's credential plugin.
    let cluster = task::spawn_blocking(|| Cluster::new(config)).await?;
    cluster.map_err(Failure::failed)
}

pub async fn ensure_sandbox(session: &Session) -> Result<Running, Failure> {
    if let Some(running) = daemon::running() {
        return Ok(running);
    }
    fetch_tools(session).await?;
    session.output.note("Starting the sandbox");
    let mut serve = Command::new(own_program()?);
    // It should not keep the user's folder in use.
    serve.args(["sandbox", "serve"]).current_dir("/");
    let start = || daemon::ensure(serve);
    session
        .stopper
        .blocking("starting the sandbox", start)
        .await
}

pub fn own_program() -> Result<PathBuf, Failure> {
    env::current_exe()
        .map_err(|error| Failure::failed(format!("cannot find this program's file: {error}")))
}

pub async fn fetch_tools(session: &Session) -> Result<Tools, Failure> {
    let doing = "installing the sandbox's programs";
    session.stopper.blocking(doing, Tools::locate).await
}

async fn to_sandbox(running: Running) -> Result<Connection, Failure> {
    let config = kubeconfig::config(Some(&running.kubeconfig), None).await?;
    open(config, Some(running)).await
}

async fn open(config: kube::Config, sandbox: Option<Running>) -> Result<Connection, Failure> {
    // This runs the kubeconfig's credential plugin, which may wait for a login.
    let cluster = task::spawn_blocking(|| Cluster::for_command(config)).await?;
    let cluster = cluster.map_err(Failure::failed)?;
    let silent = |_| {
        Err(Error::Unreachable {
            server: cluster.server().to_owned(),
            cause: format!("no answer in {} s", FIRST_ANSWER.as_secs()),
        })
    };
    let answer = timeout(FIRST_ANSWER, cluster.catalog()).await;
    match answer.unwrap_or_else(silent) {
        Ok(catalog) => Ok(Connection {
            cluster,
            catalog,
            sandbox,
        }),
        Err(error @ Error::Unreachable { .. }) if sandbox.is_none() => {
            Err(Failure::failed(format!("{error}; {TRY_SANDBOX}")))
        }
        Err(error) => Err(Failure::failed(format!("{}{error}", at(&cluster, &error)))),
    }
}

/// A refusal does not say which server it came from.
fn at(cluster: &Cluster, error: &Error) -> String {
    match error {
        Error::Refused(_) => format!("cannot use the cluster at {}: ", cluster.server()),
        _ => String::new(),
    }
}
