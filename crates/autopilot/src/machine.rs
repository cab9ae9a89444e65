//! A Node or a ControlNode, as the target of an upgrade.

use std::{collections::BTreeMap, net::SocketAddr, sync::Arc};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use windlass_engine::{
    Object, ObjectId, Resource, Result,
    cluster::{Patch, Query},
    controller::Managed,
    kinds,
    object::text,
    watch::Observer,
};

use crate::{
    FIELD_MANAGER,
    api::{API_PORT_ANNOTATION, MODE_ANNOTATION, WITH_KUBELET, control_nodes},
    signal::{Note, Signal},
};

/// The kind of object that a machine is signalled through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// A ControlNode.
    Controller,
    /// A Node.
    Worker,
}

impl Role {
    /// Where its objects are served.
    pub fn resource(self) -> Resource {
        match self {
            Self::Controller => control_nodes(),
            Self::Worker => Resource::built_in(kinds::NODE),
        }
    }

    /// The object of that name.
    pub fn id(self, name: &str) -> ObjectId {
        ObjectId::new(self.resource().kind, "", name)
    }
}

/// The machines that a reader watches.
#[derive(Clone, Copy)]
pub enum Scope {
    /// All machines, as the leader does.
    All,
    /// Only the machine that is asked for, as an agent does.
    Own,
}

impl Scope {
    /// The watch that holds a machine. A Node's list of images is left out.
    pub fn query(self, role: Role, name: &str) -> Query {
        let query = match self {
            Self::All => Query::all(&role.resource()),
            Self::Own => Query::one(&role.resource(), &role.id(name)),
        };
        query.only(&[
            "/spec/unschedulable",
            "/status/addresses",
            "/status/conditions",
            "/status/k0sVersion",
            "/status/nodeInfo",
        ])
    }

    /// Reads one machine.
    pub async fn get(self, observer: &Observer, role: Role, name: &str) -> Result<Option<Machine>> {
        let view = observer.view(&self.query(role, name)).await?;
        Ok(view.get(&role.id(name)).map(Machine::new))
    }

    /// Merges `change` into a machine's object, if that is still as it was read.
    pub async fn patch(self, observer: &Observer, machine: &Machine, change: Value) -> Result<()> {
        let (role, object) = (machine.role(), &machine.object);
        let view = observer.view(&self.query(role, object.name())).await?;
        Managed::new(observer.cluster(), &view, object.clone())
            .written_by(FIELD_MANAGER)
            .patch(Patch::unchanged(object, change))
            .await
    }
}

/// A Node or a ControlNode, with its signal read.
#[derive(Clone, Debug)]
pub struct Machine {
    /// The object.
    pub object: Arc<Object>,
    /// Its signal, or what is wrong with that.
    pub signal: Result<Option<Signal>, String>,
}

impl Machine {
    /// Reads the signal of a Node or ControlNode.
    pub fn new(object: Arc<Object>) -> Self {
        Self {
            signal: Signal::of(&object),
            object,
        }
    }

    /// Its object's name.
    pub fn name(&self) -> &str {
        self.object.name()
    }

    /// Which kind of object it is.
    pub fn role(&self) -> Role {
        match self.object.is(&kinds::NODE) {
            true => Role::Worker,
            false => Role::Controller,
        }
    }

    /// Its signal, if that can be read.
    pub fn valid_signal(&self) -> Option<&Signal> {
        self.signal.as_ref().ok()?.as_ref()
    }

    /// Its signal, if that has yet to end.
    pub fn signal_in_flight(&self) -> Option<&Signal> {
        self.valid_signal().filter(|it| it.is_in_flight())
    }

    /// The note about its signal.
    pub fn note(&self) -> Option<Note> {
        Note::of(&self.object, self.valid_signal()?)
    }

    /// Why its present step takes time or has failed, or nothing.
    pub fn reason(&self) -> String {
        self.note().map(|it| it.reason).unwrap_or_default()
    }

    /// When it was last restarted for its signal, if a Windlass agent says so.
    pub fn restarted(&self) -> Option<Timestamp> {
        Some(self.note()?.restarted?.0)
    }

    /// The address of that type.
    pub fn address(&self, kind: &str) -> Option<&str> {
        let mut addresses = self.object.list("/status/addresses").iter();
        let found = addresses.find(|it| it["type"] == kind)?;
        Some(text(&found["address"])).filter(|it| !it.is_empty())
    }

    /// The Node to drain. A pure controller has none.
    pub fn node_name(&self) -> Option<&str> {
        match self.role() {
            Role::Worker => Some(self.name()),
            Role::Controller => (self.object.annotation(MODE_ANNOTATION) == Some(WITH_KUBELET))
                .then(|| self.address("Hostname").unwrap_or(self.name())),
        }
    }

    /// Where a controller's API server listens.
    pub fn api_address(&self, default_port: u16) -> Option<SocketAddr> {
        let ip = self.address("InternalIP")?.parse().ok()?;
        let port = self.object.annotation(API_PORT_ANNOTATION);
        let port = port.and_then(|it| it.parse().ok());
        Some(SocketAddr::new(ip, port.unwrap_or(default_port)))
    }

    /// `OS-ARCH`, if it has both labels.
    pub fn platform(&self) -> Option<String> {
        let os = self.object.label("kubernetes.io/os")?;
        Some(format!("{os}-{}", self.object.label("kubernetes.io/arch")?))
    }

    /// The version that it last reported, or nothing.
    pub fn version(&self) -> &str {
        self.object.text(match self.role() {
            Role::Controller => "/status/k0sVersion",
            Role::Worker => "/status/nodeInfo/kubeletVersion",
        })
    }

    /// Whether its Node is Ready.
    pub fn is_ready(&self) -> bool {
        let ready = self.object.condition("Ready");
        ready.is_some_and(|it| it.is_true())
    }

    /// Whether its Node is cordoned.
    pub fn is_cordoned(&self) -> bool {
        self.object.0["spec"]["unschedulable"] == true
    }
}

/// All machines, by role and name.
#[derive(Default)]
pub(crate) struct Fleet(BTreeMap<Role, BTreeMap<String, Machine>>);

impl Fleet {
    /// Reads them by the leader's watches.
    pub async fn observe(observer: &Observer) -> Result<Self> {
        let queries = [Role::Controller, Role::Worker].map(|it| Scope::All.query(it, ""));
        queries.iter().for_each(|it| observer.prefetch(it));
        let mut objects = Vec::new();
        for query in &queries {
            objects.extend(observer.view(query).await?.all());
        }
        Ok(objects.into_iter().collect())
    }

    pub fn get(&self, role: Role, name: &str) -> Option<&Machine> {
        self.0.get(&role)?.get(name)
    }

    /// Those of one role, by name.
    pub fn of(&self, role: Role) -> impl Iterator<Item = &Machine> {
        self.0.get(&role).into_iter().flat_map(BTreeMap::values)
    }

    /// Controllers, then workers.
    pub fn all(&self) -> impl Iterator<Item = &Machine> {
        self.0.values().flat_map(BTreeMap::values)
    }
}

impl FromIterator<Arc<Object>> for Fleet {
    fn from_iter<I: IntoIterator<Item = Arc<Object>>>(objects: I) -> Self {
        let mut fleet = Self::default();
        for machine in objects.into_iter().map(Machine::new) {
            let named = fleet.0.entry(machine.role()).or_default();
            named.insert(machine.name().to_owned(), machine);
        }
        fleet
    }
}
