//! Runs etcd, kube-apiserver, kube-controller-manager and kube-scheduler as children of this process.

mod accounts;
mod credentials;
mod folder;
mod processes;
mod programs;
mod startup;
#[cfg(test)]
mod tests;

pub use self::credentials::CONTEXT;
use std::{
    net::Ipv4Addr,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Client;
use tokio::time::{sleep, timeout};

use self::{credentials::Credentials, programs::Program};
pub(crate) use self::{credentials::connect, folder::Folder, processes::Processes};
use crate::{Error, Result, Tools, files, sim};

/// The deadline of each step of a start. They take seconds, except on a very busy machine.
pub(crate) const STEP_DEADLINE: Duration = Duration::from_secs(120);
const PORT_ATTEMPTS: usize = 4;

/// The options for starting a [`ControlPlane`].
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Where keys, data and logs go, and stay afterwards. It must be new, empty, or left by an
    /// earlier control plane, whose data is discarded. By default a temporary folder is used.
    pub state_dir: Option<PathBuf>,
    /// Installed before the controller manager starts. Its garbage collector takes up to 30 s to
    /// notice a kind that comes later.
    pub crds: Vec<CustomResourceDefinition>,
}

/// Environment variables, as names and values.
type Variables = &'static [(&'static str, &'static str)];

/// A running cluster. Its processes end, and a temporary state folder is removed, when it is
/// dropped or when this process ends in any way.
///
/// It does not depend on the runtime that started it, so tests can share one from a static.
pub struct ControlPlane {
    simulator: Option<sim::Simulator>,
    processes: Processes,
    runtime: Variables,
    /// Where real nodes reach the API server. `None` if the nodes are simulated.
    advertised: Option<Ipv4Addr>,
    tools: Tools,
    api_port: u16,
    credentials: Credentials,
}

impl ControlPlane {
    /// Starts a cluster and returns once pods can run in it.
    pub async fn start(options: Options) -> Result<Self> {
        Self::start_with(options, &[]).await
    }

    /// Like [`Self::start`], with settings of the Go runtime, such as `GOGC`, for its programs.
    pub async fn start_with(options: Options, runtime: Variables) -> Result<Self> {
        let tools = blocking(Tools::locate).await?;
        let mut attempt = 1;
        loop {
            match Self::start_once(tools.clone(), &options, runtime, None).await {
                Err(Error::Exited { log, .. })
                    if attempt < PORT_ATTEMPTS && log.contains("address already in use") =>
                {
                    attempt += 1
                }
                outcome => return outcome,
            }
        }
    }

    /// A cluster with no nodes, for real kubelets that reach it at `address`.
    ///
    /// It listens on every interface and calls Services, so start it only in a network namespace of its own.
    pub async fn start_for_kubelets(options: Options, address: Ipv4Addr) -> Result<Self> {
        Self::start_once(blocking(Tools::locate).await?, &options, &[], Some(address)).await
    }

    async fn start_once(
        tools: Tools,
        options: &Options,
        runtime: Variables,
        advertised: Option<Ipv4Addr>,
    ) -> Result<Self> {
        let state_dir = options.state_dir.clone();
        let folder = blocking(move || {
            state_dir
                .as_deref()
                .map_or_else(Folder::temporary, Folder::at)
        })
        .await?;
        folder.clear()?;
        programs::write_egress_config(folder.path())?;
        let api_port = programs::pick_port()?;
        let credentials = Credentials::create(folder.path(), api_port)?;
        let processes = Processes::new(folder)?;
        let mut plane = Self {
            simulator: None,
            processes,
            tools,
            api_port,
            credentials,
            runtime,
            advertised,
        };
        plane.start_programs(&options.crds).await?;
        Ok(plane)
    }

    async fn start_programs(&mut self, crds: &[CustomResourceDefinition]) -> Result<()> {
        self.run(Program::Etcd)?;
        self.wait(
            "etcd",
            Program::Etcd,
            startup::socket_exists(&self.state_dir().join(programs::ETCD_SOCKET)),
        )
        .await?;
        self.start_api_server().await?;
        let client = self.client()?;
        self.wait(
            "the CRDs",
            Program::ApiServer,
            startup::install_crds(&client, crds),
        )
        .await?;
        if self.advertised.is_some() {
            self.run(Program::ControllerManager)?;
            return self.run(Program::Scheduler);
        }
        self.wait("the nodes", Program::ApiServer, sim::register(&client))
            .await?;
        self.run(Program::ControllerManager)?;
        self.run(Program::Scheduler)?;
        self.simulator = Some(sim::Simulator::start(self.config_without_retries())?);
        self.wait(
            "a first pod to run",
            Program::ControllerManager,
            startup::pods_can_run(&client),
        )
        .await
    }

    /// A new administrator's client. It belongs to the tokio runtime that this is called in.
    pub fn client(&self) -> Result<Client> {
        connect(self.config())
    }

    /// The settings behind [`Self::client`], to adjust for another user or a proxy.
    pub fn config(&self) -> kube::Config {
        self.credentials.config.clone()
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig_path(&self) -> PathBuf {
        self.state_dir().join(credentials::KUBECONFIG)
    }

    /// `https://127.0.0.1:PORT`.
    pub fn server_url(&self) -> &str {
        &self.credentials.server_url
    }

    /// The certificate that signs the API server's.
    pub fn ca_pem(&self) -> &str {
        &self.credentials.ca_pem
    }

    /// A bearer token in the group `system:masters`, which RBAC does not restrict.
    pub fn admin_token(&self) -> &str {
        &self.credentials.admin_token
    }

    /// The folder with the keys, the data, and a `NAME.log` for each process.
    pub fn state_dir(&self) -> &Path {
        self.processes.dir()
    }

    /// The binaries that this cluster runs, and kubectl.
    pub fn tools(&self) -> &Tools {
        &self.tools
    }

    /// Kills the API server, as an outage would. The cluster's data stays.
    pub fn stop_api_server(&self) {
        self.processes.kill(Program::ApiServer.name());
    }

    /// Starts the API server at [`Self::server_url`] unless it runs, and waits until it is ready.
    pub async fn start_api_server(&self) -> Result<()> {
        self.run(Program::ApiServer)?;
        let client = connect(self.config_without_retries())?;
        self.wait(
            "the API server",
            Program::ApiServer,
            startup::api_server_is_ready(&client),
        )
        .await
    }

    /// Runs one more program, such as an operator, that ends with the cluster and logs to
    /// `NAME.log`. Does nothing if `name` has been started already.
    pub fn supervise(&self, name: &str, command: Command) -> Result<()> {
        self.processes.spawn(name, command)
    }

    /// Kills a program of [`Self::supervise`], whose name is then free again.
    pub fn dismiss(&self, name: &str) {
        self.processes.kill(name);
    }

    pub(crate) fn processes(&self) -> &Processes {
        &self.processes
    }

    /// Waits until one of the cluster's processes ends by itself, and says which and how.
    pub async fn failure(&self) -> Error {
        loop {
            if let Err(error) = self.processes.check() {
                return error;
            }
            sleep(files::POLL * 10).await;
        }
    }

    fn run(&self, program: Program) -> Result<()> {
        let mut command = program.command(&self.tools, self.state_dir(), self.api_port);
        command.envs(self.runtime.iter().copied());
        if let (Program::ApiServer, Some(address)) = (program, self.advertised) {
            command.args(programs::for_real_nodes(address));
        }
        self.supervise(program.name(), command)
    }

    /// Awaits `step`, unless a process dies first. A timeout quotes the log of `logged_by`.
    async fn wait(
        &self,
        what: &'static str,
        logged_by: Program,
        step: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        tokio::select! {
            error = self.failure() => Err(error),
            outcome = timeout(STEP_DEADLINE, step) => {
                self.processes.check()?;
                outcome.map_err(|_| Error::Timeout { what, log: files::log_tail(&self.processes.log(logged_by.name())) })?
            }
        }
    }

    /// The client settings for callers that retry by themselves.
    fn config_without_retries(&self) -> kube::Config {
        let mut config = self.config();
        config.default_retry = false;
        config
    }
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let joined = tokio::task::spawn_blocking(work).await;
    joined.map_err(|cause| Error::system("prepare the sandbox")(cause.into()))?
}
