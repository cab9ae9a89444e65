//! Allocates the ports of proxies, and finds those that are wanted twice in a pod.

use std::collections::{BTreeMap, btree_map::Entry};

use windlass_engine::{
    Object,
    object::{list, text},
};

use super::{Conflict, LISTS, sidecar::Generated};
use crate::names;

const FIRST_HEALTH: i64 = 9801;
const FIRST_ADMIN: i64 = 9091;
const FIRST_INSTANCE: i64 = 5000;

/// The ports of one proxy.
pub(super) struct Ports {
    pub health: i64,
    pub admin: i64,
    /// One for each instance; none for a socket.
    pub instances: Vec<Option<i64>>,
}

/// A listener on a port, with the name of its container or AuthProxyWorkload.
#[derive(Clone, Copy, PartialEq)]
enum PortUser<'a> {
    Container(&'a str),
    Health(&'a str),
    Admin(&'a str),
    Instance(&'a str, &'a str),
}

impl std::fmt::Display for PortUser<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Container(name) => write!(f, "container {name}"),
            Self::Health(proxy) => write!(f, "the health server of AuthProxyWorkload {proxy}"),
            Self::Admin(proxy) => write!(f, "the admin server of AuthProxyWorkload {proxy}"),
            Self::Instance(proxy, name) => {
                write!(f, "instance {name} of AuthProxyWorkload {proxy}")
            }
        }
    }
}

/// The ports of a pod that are taken, each with its listener.
pub(super) struct TakenPorts<'a>(BTreeMap<i64, PortUser<'a>>);

impl<'a> TakenPorts<'a> {
    /// Those that the pod's own containers declare.
    pub(super) fn by(pod: &'a Object) -> Self {
        let containers = LISTS.iter().flat_map(|it| list(&pod.0["spec"][it]));
        let own = containers.filter(|it| !text(&it["name"]).starts_with(names::PREFIX));
        let ports = own.flat_map(|container| {
            let user = PortUser::Container(text(&container["name"]));
            let ports = list(&container["ports"]).iter();
            ports.filter_map(move |it| Some((it["containerPort"].as_i64()?, user)))
        });
        Self(ports.collect())
    }

    /// Takes the ports that a proxy names. Do so for all proxies before any is allocated one.
    pub(super) fn reserve(&mut self, proxy: &'a str, it: &'a Generated) -> Result<(), Conflict> {
        let servers = [
            (it.health_port, PortUser::Health(proxy)),
            (it.admin_port, PortUser::Admin(proxy)),
        ];
        let instances = (it.instances.iter())
            .map(|it| (it.port, PortUser::Instance(proxy, &it.connection_string)));
        for (port, user) in servers.into_iter().chain(instances) {
            let Some(port) = port else { continue };
            let first = *self.0.entry(port.into()).or_insert(user);
            if first != user {
                return Err(Conflict::port(format!(
                    "port {port} is wanted by both {first} and {user}; give one of them another port"
                )));
            }
        }
        Ok(())
    }

    pub(super) fn allocate(
        &mut self,
        proxy: &'a str,
        it: &'a Generated,
    ) -> Result<Ports, Conflict> {
        let health = self.choose(it.health_port, FIRST_HEALTH, PortUser::Health(proxy))?;
        let admin = self.choose(it.admin_port, FIRST_ADMIN, PortUser::Admin(proxy))?;
        // As in the original, an instance that is listed again keeps its port.
        let mut earlier = BTreeMap::new();
        let mut instances = Vec::new();
        for instance in &it.instances {
            let name = instance.connection_string.as_str();
            let port = match (instance.port, earlier.get(name)) {
                _ if !instance.is_tcp() => None,
                (None, Some(port)) => Some(*port),
                (given, _) => {
                    Some(self.choose(given, FIRST_INSTANCE, PortUser::Instance(proxy, name))?)
                }
            };
            earlier.extend(port.map(|port| (name, port)));
            instances.push(port);
        }
        Ok(Ports {
            health,
            admin,
            instances,
        })
    }

    fn choose(
        &mut self,
        given: Option<i32>,
        first: i64,
        user: PortUser<'a>,
    ) -> Result<i64, Conflict> {
        if let Some(port) = given {
            return Ok(port.into());
        }
        for port in first..=u16::MAX.into() {
            if let Entry::Vacant(free) = self.0.entry(port) {
                free.insert(user);
                return Ok(port);
            }
        }
        Err(Conflict::port(format!(
            "no port from {first} up is free for {user}"
        )))
    }
}
