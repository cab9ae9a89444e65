//! Simulates the kubelet for every scheduled pod, without running a container.

mod inputs;
mod stage;
mod status;
#[cfg(test)]
mod tests;

use std::{
    net::Ipv4Addr,
    sync::atomic::{AtomicU16, Ordering},
    time::{Duration, Instant},
};

use futures::FutureExt;
use jiff::Timestamp;
use k8s_openapi::{api::core::v1::Pod, apimachinery::pkg::apis::meta::v1::Time};
use kube::{Client, runtime::watcher};

use self::{
    inputs::Inputs,
    stage::{Observed, Stage},
};
use super::driver::{self, Simulation, Wake};

pub async fn run(client: Client) {
    let kubelet = Kubelet {
        inputs: Inputs::watch(&client),
        client: client.clone(),
        addresses_issued: AtomicU16::new(1),
    };
    driver::drive(
        client,
        watcher::Config::default().fields("spec.nodeName!="),
        kubelet,
    )
    .await;
}

/// The simulated kubelet of all the nodes.
struct Kubelet {
    client: Client,
    inputs: Inputs,
    addresses_issued: AtomicU16,
}

/// What the kubelet remembers about one pod. The times are kept here because the API's are whole seconds.
#[derive(Default)]
struct State {
    started: Option<Instant>,
    deleted: Option<Instant>,
    address: Option<Ipv4Addr>,
}

impl Simulation for Kubelet {
    type Object = Pod;
    type State = State;

    async fn step(&self, pod: &Pod, state: &mut State) -> kube::Result<Wake> {
        let observed = self.observe(pod, state).await?;
        let decision = stage::decide(pod, &observed);
        if let Some(stage) = &decision.stage {
            self.report(pod, stage, state).await?;
        }
        if decision.remove {
            driver::delete(&driver::namespaced_api(&self.client, pod), pod).await?;
        }
        Ok(match (decision.again_in, observed.missing) {
            (Some(delay), _) => tokio::time::sleep(delay).boxed(),
            (None, Some(need)) => self.inputs.on_arrival(need.input),
            (None, None) => driver::on_change(),
        })
    }
}

impl Kubelet {
    async fn observe(&self, pod: &Pod, state: &mut State) -> kube::Result<Observed> {
        let mut missing = None;
        if pod.metadata.deletion_timestamp.is_some() {
            state.deleted.get_or_insert_with(Instant::now);
        } else if stage::phase(pod) == "Pending" {
            missing = self.inputs.first_missing(pod).await?;
        }
        let since =
            |moment: Option<Instant>| moment.map_or(Duration::ZERO, |moment| moment.elapsed());
        Ok(Observed {
            missing,
            running_for: since(state.started),
            deleted_for: since(state.deleted),
        })
    }

    async fn report(&self, pod: &Pod, stage: &Stage, state: &mut State) -> kube::Result<()> {
        if matches!(stage, Stage::Running { .. }) {
            state.started.get_or_insert_with(Instant::now);
        }
        let address = *state.address.get_or_insert_with(|| {
            let [high, low] = self
                .addresses_issued
                .fetch_add(1, Ordering::Relaxed)
                .to_be_bytes();
            Ipv4Addr::new(10, 244, high, low)
        });
        let status = status::status(pod, stage, address, &Time(Timestamp::now()));
        if pod.status.as_ref() == Some(&status) {
            return Ok(());
        }
        driver::write_status(&self.client, pod, status).await
    }
}
