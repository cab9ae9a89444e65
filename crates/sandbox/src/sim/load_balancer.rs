//! Gives LoadBalancer Services an address from a range that is reserved for documentation.

use std::{
    net::Ipv4Addr,
    sync::atomic::{AtomicU8, Ordering},
};

use k8s_openapi::api::core::v1::Service;
use kube::{Client, runtime::watcher};
use serde_json::json;

use super::driver::{self, Simulation, Wake};

pub async fn run(client: Client) {
    let config = watcher::Config::default().fields("spec.type=LoadBalancer");
    driver::drive(
        client.clone(),
        config,
        LoadBalancer {
            client,
            issued: AtomicU8::new(0),
        },
    )
    .await;
}

/// The simulated load balancer controller.
struct LoadBalancer {
    client: Client,
    issued: AtomicU8,
}

impl Simulation for LoadBalancer {
    type Object = Service;
    type State = Option<Ipv4Addr>;

    async fn step(&self, service: &Service, address: &mut Option<Ipv4Addr>) -> kube::Result<Wake> {
        if needs_address(service) {
            // Addresses repeat after 254 Services. Nothing listens on them.
            let next = || {
                Ipv4Addr::new(
                    192,
                    0,
                    2,
                    self.issued.fetch_add(1, Ordering::Relaxed) % 254 + 1,
                )
            };
            let status =
                json!({"loadBalancer": {"ingress": [{"ip": address.get_or_insert_with(next)}]}});
            driver::write_status(&self.client, service, status).await?;
        }
        Ok(driver::on_change())
    }
}

fn needs_address(service: &Service) -> bool {
    let has_class = service
        .spec
        .as_ref()
        .is_some_and(|spec| spec.load_balancer_class.is_some());
    let ingress = service
        .status
        .as_ref()
        .and_then(|status| status.load_balancer.as_ref()?.ingress.as_ref());
    !has_class && ingress.is_none_or(Vec::is_empty)
}
