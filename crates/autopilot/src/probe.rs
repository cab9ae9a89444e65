//! Asks every controller's API server whether it is ready, in the background.

use std::{net::SocketAddr, time::Duration};

use futures::future::join_all;
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{sleep_until, timeout},
};
use windlass_engine::{
    Cluster,
    backoff::{Backoff, SHORT},
    watch::{Observer, Signal},
};

use crate::{
    machine::{Fleet, Role},
    plan::Probe,
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

type Controllers = Vec<(String, Option<SocketAddr>)>;

/// A readiness check of all controllers, which wakes its observer when the result changes.
pub struct Prober {
    cluster: Cluster,
    signal: Signal,
    default_port: u16,
    task: Option<ProbeTask>,
}

/// The background task that probes one set of controllers. Dropping it ends the task.
struct ProbeTask {
    controllers: Controllers,
    result: watch::Receiver<Probe>,
    _task: JoinSet<()>,
}

impl Prober {
    pub fn new(observer: &Observer, default_port: u16) -> Self {
        Self {
            cluster: observer.cluster().clone(),
            signal: observer.signal().clone(),
            default_port,
            task: None,
        }
    }

    fn controllers(&self, fleet: &Fleet) -> Controllers {
        let all = fleet.of(Role::Controller);
        all.map(|it| (it.name().to_owned(), it.api_address(self.default_port)))
            .collect()
    }

    pub fn result(&self, fleet: &Fleet) -> Probe {
        let current = self.task.as_ref();
        let current = current.filter(|it| it.controllers == self.controllers(fleet));
        current.map_or(Probe::Unknown, |it| it.result.borrow().clone())
    }

    /// An answer is forgotten once it is not needed, so that none serves twice.
    pub fn probe_if(&mut self, is_needed: bool, fleet: &Fleet) {
        let controllers = self.controllers(fleet);
        self.task
            .take_if(|it| !is_needed || it.controllers != controllers);
        if is_needed && self.task.is_none() {
            let (sender, result) = watch::channel(Probe::Unknown);
            let mut task = JoinSet::new();
            let (cluster, signal) = (self.cluster.clone(), self.signal.clone());
            task.spawn(probe_repeatedly(
                cluster,
                controllers.clone(),
                sender,
                signal,
            ));
            self.task = Some(ProbeTask {
                controllers,
                result,
                _task: task,
            });
        }
    }
}

/// Readiness cannot be watched. A yes is asked again too, in case it could not be acted on at once.
async fn probe_repeatedly(
    cluster: Cluster,
    controllers: Controllers,
    result: watch::Sender<Probe>,
    signal: Signal,
) {
    let mut backoff = Backoff::default();
    loop {
        let requests = controllers
            .iter()
            .map(|(name, at)| probe_one(&cluster, name, *at));
        let failure = join_all(requests).await.into_iter().find_map(Result::err);
        let probe = failure.map_or(Probe::Passed, Probe::Failed);
        let has_passed = probe == Probe::Passed;
        if result.send_replace(probe.clone()) != probe {
            signal.raise();
        }
        if has_passed {
            tokio::time::sleep(SHORT).await;
            result.send_replace(Probe::Unknown);
        } else {
            sleep_until(backoff.failed(SHORT)).await;
        }
    }
}

async fn probe_one(
    cluster: &Cluster,
    name: &str,
    address: Option<SocketAddr>,
) -> Result<(), String> {
    let advice = "if that controller is gone for good, delete its ControlNode";
    let address =
        address.ok_or_else(|| format!("the ControlNode {name} has no InternalIP; {advice}"))?;
    let request = async { cluster.at(address).await?.readyz().await };
    let cause = match timeout(REQUEST_TIMEOUT, request).await {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("{address} does not answer"),
    };
    Err(format!(
        "the controller {name} is not ready: {cause}; {advice}"
    ))
}
