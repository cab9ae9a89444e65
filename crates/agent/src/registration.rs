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
    machine::{Machine, Reach, Role},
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

/// Tells the leader that it is to drain this node. It looks under the name that it signals.
pub async fn label_lease(cluster: &Cluster, settings: &Settings) -> Result<()> {
    if !settings.role.has_kubelet() {
        return Ok(());
    }
    let (leases, id) = (
        Resource::built_in(kinds::LEASE),
        node_lease_id(&settings.name),
    );
    let mut wanted = Object(json!({"metadata": {"labels": {CORDONING_LABEL: ""}}}));
    match cluster.get(&leases, &id.namespace, &id.name).await? {
        Some(live) if live.label(CORDONING_LABEL).is_some() => Ok(()),
        Some(live) => cluster
            .patch_as(FIELD_MANAGER, &leases, &live, Patch::Merge(wanted.0))
            .await
            .map(drop),
        None => {
            // A kubelet that finds a Lease keeps its holder and duration.
            wanted.set(
                &["spec"],
                json!({"holderIdentity": id.name, "leaseDurationSeconds": 40}),
            );
            wanted.set_namespace(&id.namespace);
            create(cluster, &leases, &id.name, wanted).await.map(drop)
        }
    }
}

async fn create(
    cluster: &Cluster,
    resource: &Resource,
    name: &str,
    mut object: Object,
) -> Result<Object> {
    object.set(
        &["apiVersion"],
        resource.kind.api_version(&resource.version),
    );
    object.set(&["kind"], resource.kind.kind.as_ref());
    object.set(&["metadata", "name"], name);
    cluster.apply(resource, object, Precondition::Absent).await
}

async fn register_controller(cluster: &Cluster, settings: &Settings) -> Result<()> {
    let (resource, observer) = (control_nodes(), Observer::new(cluster));
    let live = cluster.get(&resource, "", &settings.name).await?;
    let known = live.clone().map(|it| Machine::new(it.into()));
    let (ip, port) = api_address(&observer, settings, known.as_ref()).await?;
    let mode = if settings.role.has_kubelet() {
        WITH_KUBELET
    } else {
        "controller"
    };
    let mut wanted = Object(json!({"metadata": {
        "labels": {"kubernetes.io/hostname": settings.kubelet_name, "kubernetes.io/os": OS, "kubernetes.io/arch": go_arch()},
        "annotations": {MODE_ANNOTATION: mode},
    }}));
    if let Some(port) = port {
        wanted.set_annotation(API_PORT_ANNOTATION, &port.to_string());
    }
    let live = match live {
        None => create(cluster, &resource, &settings.name, wanted).await?,
        Some(live) if has_metadata(&live, &wanted) => live,
        Some(live) => {
            cluster
                .patch_as(FIELD_MANAGER, &resource, &live, Patch::Merge(wanted.0))
                .await?
        }
    };
    let addresses = [
        ("InternalIP", ip.to_string()),
        ("Hostname", settings.kubelet_name.clone()),
    ];
    let running = service::running_version(settings, &observer).await;
    let status = json!(ControlNodeStatus {
        addresses: addresses
            .map(|(kind, address)| Address {
                kind: kind.to_owned(),
                address
            })
            .into(),
        k0s_version: running.unwrap_or_else(|_| live.text("/status/k0sVersion").to_owned()),
    });
    if live.0["status"] != status {
        cluster
            .patch_as(
                FIELD_MANAGER,
                &resource,
                &live,
                Patch::status(&live, status),
            )
            .await?;
    }
    Ok(())
}

fn has_metadata(live: &Object, wanted: &Object) -> bool {
    ["labels", "annotations"].iter().all(|field| {
        let mut pairs = wanted.0["metadata"][field]
            .as_object()
            .into_iter()
            .flatten();
        pairs.all(|(key, value)| live.0["metadata"][field][key] == *value)
    })
}

/// As Go, and so Kubernetes, names it.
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
    if let Some(address) = settings
        .api_address
        .or(known.and_then(internal_ip).map(|ip| (ip, None)))
    {
        return Ok(address);
    }
    if let Some(address) = from_k0s(settings).await {
        return Ok(address);
    }
    let route = route_to(observer.cluster().server()).await;
    let node = match settings.role.has_kubelet() {
        true => {
            Reach::Own
                .get(observer, Role::Worker, &settings.kubelet_name)
                .await?
        }
        false => None,
    };
    let ip = node
        .as_ref()
        .and_then(internal_ip)
        .or(route.map(|(ip, _)| ip));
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
    let config = Object(
        service::k0s_status(&settings.status_socket)
            .await
            .ok()?
            .cluster_config,
    );
    let port = config
        .number("/spec/api/port")
        .and_then(|it| it.try_into().ok());
    Some((config.text("/spec/api/address").parse().ok()?, port))
}

/// The address from which the server is reached and, if it is on this machine, its port. Nothing is sent.
async fn route_to(server: &str) -> Option<ApiAddress> {
    let url = web::url(server).ok()?;
    let host = url.host_str()?.trim_matches(['[', ']']);
    let server = lookup_host((host, url.port_or_known_default()?))
        .await
        .ok()?
        .next()?;
    let any: IpAddr = if server.is_ipv4() {
        Ipv4Addr::UNSPECIFIED.into()
    } else {
        Ipv6Addr::UNSPECIFIED.into()
    };
    let socket = UdpSocket::bind((any, 0)).await.ok()?;
    socket.connect(server).await.ok()?;
    let own = socket.local_addr().ok()?.ip();
    Some((own, (own == server.ip()).then_some(server.port())))
}
