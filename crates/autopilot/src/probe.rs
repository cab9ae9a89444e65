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

const ANSWER_WITHIN: Duration = Duration::from_secs(60);

type Controllers = Vec<(String, Option<SocketAddr>)>;

pub struct Prober {
    cluster: Cluster,
    signal: Signal,
    default_port: u16,
    asking: Option<Asking>,
}

struct Asking {
    whom: Controllers,
    answer: watch::Receiver<Probe>,
    _task: JoinSet<()>,
}

impl Prober {
    pub fn new(observer: &Observer, default_port: u16) -> Self {
        Self {
            cluster: observer.cluster().clone(),
            signal: observer.signal().clone(),
            default_port,
            asking: None,
        }
    }

    fn controllers(&self, fleet: &Fleet) -> Controllers {
        let all = fleet.of(Role::Controller);
        all.map(|it| (it.name().to_owned(), it.api_address(self.default_port)))
            .collect()
    }

    pub fn answer(&self, fleet: &Fleet) -> Probe {
        let current = self.asking.as_ref();
        let current = current.filter(|it| it.whom == self.controllers(fleet));
        current.map_or(Probe::Unasked, |it| it.answer.borrow().clone())
    }

    /// An answer is forgotten once it is not needed, so that none serves twice.
    pub fn ask_if(&mut self, is_needed: bool, fleet: &Fleet) {
        let whom = self.controllers(fleet);
        self.asking.take_if(|it| !is_needed || it.whom != whom);
        if is_needed && self.asking.is_none() {
            let (sender, answer) = watch::channel(Probe::Unasked);
            let mut task = JoinSet::new();
            let (cluster, signal) = (self.cluster.clone(), self.signal.clone());
            task.spawn(keep_asking(cluster, whom.clone(), sender, signal));
            self.asking = Some(Asking {
                whom,
                answer,
                _task: task,
            });
        }
    }
}

/// Readiness cannot be watched. A yes is asked again too, in case it could not be acted on at once.
async fn keep_asking(
    cluster: Cluster,
    whom: Controllers,
    answer: watch::Sender<Probe>,
    signal: Signal,
) {
    let mut backoff = Backoff::default();
    loop {
        let asking = whom.iter().map(|(name, at)| ask(&cluster, name, *at));
        let failure = join_all(asking).await.into_iter().find_map(Result::err);
        let probe = failure.map_or(Probe::Passed, Probe::Failed);
        let has_passed = probe == Probe::Passed;
        if answer.send_replace(probe.clone()) != probe {
            signal.raise();
        }
        if has_passed {
            tokio::time::sleep(SHORT).await;
            answer.send_replace(Probe::Unasked);
        } else {
            sleep_until(backoff.failed(SHORT)).await;
        }
    }
}

async fn ask(cluster: &Cluster, name: &str, address: Option<SocketAddr>) -> Result<(), String> {
    let advice = "if that controller is gone for good, delete its ControlNode";
    let address =
        address.ok_or_else(|| format!("the ControlNode {name} has no InternalIP; {advice}"))?;
    let asking = async { cluster.at(address).await?.readyz().await };
    let cause = match timeout(ANSWER_WITHIN, asking).await {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("{address} does not answer"),
    };
    Err(format!(
        "the controller {name} is not ready: {cause}; {advice}"
    ))
}
