//! Reaches the cluster that a target names.

mod records;

use std::{env, path::PathBuf, process::Command, sync::Arc, time::Duration};

use tokio::{
    sync::watch,
    task::{self, JoinHandle},
    time::{Instant, sleep, sleep_until},
};
use windlass_component::{event::Direction, run};
use windlass_engine::{
    Cluster, Error,
    backoff::{Backoff, SHORT},
    cluster::Catalog,
};
use windlass_sandbox::{
    Tools,
    daemon::{self, Running},
};

use self::records::{PendingIndex, read_index};
use crate::{
    ClusterTarget, Event, Failure, Result, Workflow,
    kubeconfig::{self, TRY_SANDBOX},
};

/// A server that stays silent, or says that it is unavailable, is given this long.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const WAITING: &str = "waiting for the cluster to answer";

/// A connection to a cluster that has answered.
pub struct Connection {
    /// The client.
    pub cluster: Cluster,
    /// The kinds that it serves.
    pub catalog: Arc<Catalog>,
    /// The sandbox, if that is the cluster.
    pub sandbox: Option<Running>,
    /// `None` if only the cluster's records count.
    index: Option<PendingIndex>,
}

impl Connection {
    /// A controller's connection. Its blueprints are the cluster's, whatever any namespace keeps.
    pub fn of(cluster: Cluster, catalog: Arc<Catalog>) -> Self {
        Self {
            cluster,
            catalog,
            sandbox: None,
            index: None,
        }
    }
}

/// A connection that is being made in the background. Until it is finished, it only reads.
pub struct Connecting {
    pub target: ClusterTarget,
    attempt: Attempt,
    /// The client, before the server has answered.
    client: watch::Receiver<Option<Cluster>>,
}

/// The state of a connection that is being made.
enum Attempt {
    /// The sandbox has to be started first.
    NoSandbox,
    Running(JoinHandle<Result<Connection>>),
    Ended(Box<Result<Connection>>),
}

impl Connecting {
    pub fn to(target: ClusterTarget) -> Self {
        let (file, context) = (target.kubeconfig.clone(), target.context.clone());
        let (sender, client) = watch::channel(None);
        let task = match target.sandbox {
            true => daemon::running().map(|running| task::spawn(to_sandbox(running, sender))),
            false => Some(task::spawn(async move {
                open(kubeconfig::config(file.as_deref(), context)?, None, sender).await
            })),
        };
        Self {
            target,
            attempt: task.map_or(Attempt::NoSandbox, Attempt::Running),
            client,
        }
    }

    /// Has the first reads of a run sent as soon as there is a client.
    pub fn read_ahead(&self, blueprint: &str, direction: Direction) {
        let (mut client, blueprint) = (self.client.clone(), blueprint.to_owned());
        task::spawn(async move {
            let cluster = client.wait_for(Option::is_some).await.ok()?.clone()?;
            run::read_ahead(cluster, blueprint, direction).await;
            Some(())
        });
    }

    /// Whether [`Self::finish`] is going to start the sandbox.
    pub fn starts_sandbox(&self) -> bool {
        matches!(self.attempt, Attempt::NoSandbox)
    }

    /// The connection, if the cluster answers. It starts no sandbox, and keeps a failure for [`Self::finish`].
    pub async fn peek(&mut self, workflow: &Workflow) -> Result<Option<&Connection>> {
        if let Attempt::Running(task) = &mut self.attempt {
            let ended = workflow.stopper.guard(WAITING, task).await?;
            self.attempt = Attempt::Ended(ended.into());
        }
        let connection = match &self.attempt {
            Attempt::Ended(ended) => ended.as_ref().as_ref().ok(),
            _ => None,
        };
        Ok(connection.inspect(|_| workflow.emit(Event::Connected)))
    }

    pub async fn finish(self, workflow: &Workflow) -> Result<Connection> {
        let task = match self.attempt {
            Attempt::Ended(ended) => return *ended,
            Attempt::Running(task) => task,
            Attempt::NoSandbox => task::spawn(to_sandbox(
                workflow.ensure_sandbox().await?,
                Default::default(),
            )),
        };
        let connection = workflow.stopper.guard(WAITING, async { task.await? }).await;
        connection.inspect(|_| workflow.emit(Event::Connected))
    }
}

impl Workflow {
    /// Connects to the target, and starts the sandbox if need be.
    pub async fn connect(&self) -> Result<Connection> {
        Connecting::to(self.target.clone()).finish(self).await
    }

    /// A client for the target. It asks the server nothing: it need not be there yet.
    pub async fn client(&self) -> Result<Cluster> {
        let file = self.chosen_kubeconfig().await?;
        let config = kubeconfig::config(file.as_deref(), self.target.context.clone())?;
        Ok(Cluster::new(config).logged_in().await?)
    }

    /// The file that `--kubeconfig` or `--sandbox` names. It starts the sandbox if need be.
    pub(crate) async fn chosen_kubeconfig(&self) -> Result<Option<PathBuf>> {
        Ok(match self.target.sandbox {
            true => Some(self.ensure_sandbox().await?.kubeconfig),
            false => self.target.kubeconfig.clone(),
        })
    }

    /// The sandbox, which is started unless it is running.
    pub async fn ensure_sandbox(&self) -> Result<Running> {
        if let Some(running) = daemon::running() {
            return Ok(running);
        }
        self.fetch_tools().await?;
        self.note("Starting the sandbox");
        #[expect(clippy::disallowed_methods, reason = "the sandbox spawns it")]
        let mut serve = Command::new(own_program()?);
        // It should not keep the user's folder in use.
        serve.args(["sandbox", "serve"]).current_dir("/");
        let start = || daemon::ensure(serve);
        self.stopper.blocking("starting the sandbox", start).await
    }

    pub(crate) async fn fetch_tools(&self) -> Result<Tools> {
        let doing = "installing the sandbox's programs";
        self.stopper.blocking(doing, Tools::locate).await
    }
}

/// The file of the running program.
pub fn own_program() -> Result<PathBuf> {
    env::current_exe()
        .map_err(|error| Failure::failed(format!("cannot find this program's file: {error}")))
}

async fn to_sandbox(
    running: Running,
    client: watch::Sender<Option<Cluster>>,
) -> Result<Connection> {
    let config = kubeconfig::config(Some(&running.kubeconfig), None)?;
    open(config, Some(running), client).await
}

async fn open(
    config: kube::Config,
    sandbox: Option<Running>,
    client: watch::Sender<Option<Cluster>>,
) -> Result<Connection> {
    let cluster = Cluster::new(config).logged_in().await?;
    client.send_replace(Some(cluster.clone()));
    let server = cluster.server().to_owned();
    let (index, reading) = read_index(&cluster);
    let silence = async {
        sleep(CONNECT_TIMEOUT).await;
        // A busy server may have asked for a longer wait.
        if cluster.has_answered() {
            std::future::pending::<()>().await;
        }
        Error::Unreachable {
            server: server.clone(),
            cause: format!("no answer in {} s", CONNECT_TIMEOUT.as_secs()),
        }
    };
    let answer = tokio::select! {
        answer = discover(&cluster) => answer,
        error = silence => Err(error),
    };
    if answer.is_err() {
        reading.abort();
    }
    match answer {
        Ok(catalog) => Ok(Connection {
            cluster,
            catalog,
            sandbox,
            index: Some(index),
        }),
        Err(error @ Error::Unreachable { .. }) if sandbox.is_none() => {
            Err(Failure::failed(format!("{error}; {TRY_SANDBOX}")))
        }
        // A refusal does not say which server it came from.
        Err(error @ Error::Refused(_)) => Err(Failure::failed(format!(
            "cannot use the cluster at {server}: {error}"
        ))),
        Err(error) => Err(error.into()),
    }
}

/// A server that is not there is most likely a mistake, but one that answers "not now" is asked again.
async fn discover(cluster: &Cluster) -> Result<Arc<Catalog>, Error> {
    let (mut backoff, began) = (Backoff::default(), Instant::now());
    loop {
        match cluster.catalog().await {
            Err(error @ Error::Refused(_))
                if error.is_transient()
                    && !error.is_not_found()
                    && began.elapsed() < CONNECT_TIMEOUT =>
            {
                sleep_until(backoff.failed(SHORT)).await;
            }
            answer => return answer,
        }
    }
}
