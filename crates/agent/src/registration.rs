//! Makes a node known: a controller's ControlNode, and the label on a kubelet's Lease.

use std::{
    env::consts::{ARCH, OS},
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use serde_json::json;
use tokio::net::{UdpSocket, lookup_host};
use windlass_autopilot::{
    FIELD_MANAGER,
    api::{
        API_PORT_ANNOTATION, Address, ControlNodeStatus, MODE_ANNOTATION, WITH_KUBELET,
        control_nodes,
    },
    leader::{CORDONING_LABEL, node_lease_id},
    machine::Machine,
    web,
};
use windlass_engine::{
    Cluster, Error, Object, Resource, Result,
    cluster::{Patch, Precondition},
    kinds,
    watch::Observer,
};

use crate::{Settings, VersionFrom, service};

type ApiAddress = (IpAddr, Option<u16>);

/// Writes only what is missing or differs.
pub async fn register(cluster: &Cluster, settings: &Settings) -> Result<()> {
    if settings.role.is_controller() {
        register_controller(cluster, settings).await?;
    }
    label_lease(cluster, settings).await
}

/// Labels the kubelet's Lease, so that the leader drains this node. The leader looks under the name that it signals.
pub async fn label_lease(cluster: &Cluster, settings: &Settings) -> Result<()> {
    if !settings.role.has_kubelet() {
        return Ok(());
    }
    let leases = Resource::built_in(kinds::LEASE);
    let id = node_lease_id(&settings.name);
    let mut wanted = Object(json!({"metadata": {"labels": {CORDONING_LABEL: ""}}}));
    let live = cluster.get(&leases, &id.namespace, &id.name).await?;
    match &live {
        Some(live) if live.label(CORDONING_LABEL).is_some() => return Ok(()),
        Some(_) => {}
        None => {
            // A kubelet that finds a Lease keeps its holder and duration.
            wanted.0["spec"] = json!({"holderIdentity": id.name, "leaseDurationSeconds": 40});
            wanted.set_namespace(&id.namespace);
        }
    }
    upsert(cluster, &leases, &id.name, live, wanted).await?;
    Ok(())
}

/// Merges `object` into `live`, or creates it.
async fn upsert(
    cluster: &Cluster,
    resource: &Resource,
    name: &str,
    live: Option<Object>,
    mut object: Object,
) -> Result<Object> {
    if let Some(live) = &live {
        let patch = Patch::Merge(object.0);
        return cluster.patch_as(FIELD_MANAGER, resource, live, patch).await;
    }
    let api_version = resource.kind.api_version(&resource.version);
    object.set(&["apiVersion"], api_version);
    object.set(&["kind"], resource.kind.kind.as_ref());
    object.set(&["metadata", "name"], name);
    cluster.apply(resource, object, Precondition::Absent).await
}

async fn register_controller(cluster: &Cluster, settings: &Settings) -> Result<()> {
    let (resource, observer) = (control_nodes(), Observer::new(cluster));
    let live = cluster.get(&resource, "", &settings.name).await?;
    let known = live.clone().map(|it| Machine::new(it.into()));
    let (ip, port) = api_address(&observer, settings, known.as_ref()).await?;
    let mode = match settings.role.has_kubelet() {
        true => WITH_KUBELET,
        false => "controller",
    };
    let mut wanted = Object(json!({"metadata": {
        "labels": {"kubernetes.io/hostname": settings.kubelet_name, "kubernetes.io/os": OS, "kubernetes.io/arch": go_arch()},
        "annotations": {MODE_ANNOTATION: mode},
    }}));
    if let Some(port) = port {
        wanted.set_annotation(API_PORT_ANNOTATION, &port.to_string());
    }
    let live = match live {
        Some(live) if has_metadata(&live, &wanted) => live,
        live => upsert(cluster, &resource, &settings.name, live, wanted).await?,
    };
    let address = |kind: &str, address| Address {
        kind: kind.to_owned(),
        address,
    };
    let running = service::running_version(settings, &observer).await;
    let status = json!(ControlNodeStatus {
        addresses: vec![
            address("InternalIP", ip.to_string()),
            address("Hostname", settings.kubelet_name.clone()),
        ],
        k0s_version: running.unwrap_or_else(|_| live.text("/status/k0sVersion").to_owned()),
    });
    if live.0["status"] != status {
        let patch = Patch::status(&live, status);
        cluster
            .patch_as(FIELD_MANAGER, &resource, &live, patch)
            .await?;
    }
    Ok(())
}

fn has_metadata(live: &Object, wanted: &Object) -> bool {
    ["labels", "annotations"].iter().all(|field| {
        let pairs = wanted.0["metadata"][field].as_object();
        let mut pairs = pairs.into_iter().flatten();
        pairs.all(|(key, value)| live.0["metadata"][field][key] == *value)
    })
}

/// This machine's architecture, as Go, and so Kubernetes, names it.
fn go_arch() -> &'static str {
    match ARCH {
        "x86_64" => "amd64",
        "x86" => "386",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        "loongarch64" => "loong64",
        same => same,
    }
}

async fn api_address(
    observer: &Observer,
    settings: &Settings,
    known: Option<&Machine>,
) -> Result<ApiAddress> {
    let internal_ip = |it: &Machine| it.address("InternalIP")?.parse().ok();
    let registered = known.and_then(internal_ip).map(|ip| (ip, None));
    if let Some(address) = settings.api_address.or(registered) {
        return Ok(address);
    }
    if let Some(address) = from_k0s(settings).await {
        return Ok(address);
    }
    let route = route_to(observer.cluster().server()).await;
    let node = match settings.role.has_kubelet() {
        true => service::own_node(settings, observer).await?,
        false => None,
    };
    let ip = node.as_ref().and_then(internal_ip);
    let ip = ip.or(route.map(|(ip, _)| ip));
    let ip = ip.ok_or_else(|| {
        Error::Unknown("this controller's address is not known; give --api-address".to_owned())
    })?;
    if ip.is_loopback() {
        tracing::warn!(%ip, "only an operator on this machine can probe this address; see --api-address");
    }
    Ok((ip, route.and_then(|(_, port)| port)))
}

async fn from_k0s(settings: &Settings) -> Option<ApiAddress> {
    if settings.running_version != VersionFrom::Socket {
        return None;
    }
    let status = service::k0s_status(&settings.status_socket).await.ok()?;
    let config = Object(status.cluster_config);
    let port = config.number("/spec/api/port");
    let port = port.and_then(|it| it.try_into().ok());
    Some((config.text("/spec/api/address").parse().ok()?, port))
}

/// The address from which the server is reached and, if it is on this machine, its port. Nothing is sent.
async fn route_to(server: &str) -> Option<ApiAddress> {
    let url = web::url(server).ok()?;
    let host = url.host_str()?.trim_matches(['[', ']']);
    let port = url.port_or_known_default()?;
    let server = lookup_host((host, port)).await.ok()?.next()?;
    let any: IpAddr = match server.is_ipv4() {
        true => Ipv4Addr::UNSPECIFIED.into(),
        false => Ipv6Addr::UNSPECIFIED.into(),
    };
    let socket = UdpSocket::bind((any, 0)).await.ok()?;
    socket.connect(server).await.ok()?;
    let own = socket.local_addr().ok()?.ip();
    Some((own, (own == server.ip()).then_some(server.port())))
}
