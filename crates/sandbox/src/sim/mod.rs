//! Stands in for what a local cluster has beside its control plane: kubelets, a volume
//! provisioner and a load balancer.

mod driver;
mod load_balancer;
mod node;
mod pod;
mod volume;

use std::thread::{self, JoinHandle};

use kube::Client;
use tokio::sync::oneshot;

pub use self::node::NODES;
use crate::{Error, Result, control_plane::connect};

/// Creates the Nodes and the default StorageClass.
pub async fn register(client: &Client) -> Result<()> {
    node::register(client)
        .await
        .map_err(Error::api("create the simulated nodes"))?;
    volume::register(client)
        .await
        .map_err(Error::api("create the default StorageClass"))
}

/// The simulation, on a thread and runtime of its own until dropped.
pub struct Simulator {
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Simulator {
    pub fn start(config: kube::Config) -> Result<Self> {
        let (stop, stopped) = oneshot::channel();
        let (report, started) = std::sync::mpsc::channel();
        let body = move || match prepare(config) {
            Err(error) => drop(report.send(error)),
            Ok((runtime, client)) => {
                drop(report);
                runtime.spawn(simulate(client));
                let _ = runtime.block_on(stopped);
            }
        };
        let thread = thread::Builder::new()
            .name("sandbox-nodes".into())
            .spawn(body)
            .map_err(Error::system("start a thread"))?;
        match started.recv() {
            Ok(error) => Err(error),
            Err(_) => Ok(Self {
                running: Some((stop, thread)),
            }),
        }
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

fn prepare(config: kube::Config) -> Result<(tokio::runtime::Runtime, Client)> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Error::system("start a runtime"))?;
    let client = runtime.block_on(async { connect(config) })?;
    Ok((runtime, client))
}

async fn simulate(client: Client) {
    tokio::spawn(node::keep_alive(client.clone()));
    tokio::spawn(pod::run(client.clone()));
    tokio::spawn(volume::run(client.clone()));
    load_balancer::run(client).await;
}
