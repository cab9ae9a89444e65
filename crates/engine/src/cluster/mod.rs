//! One connection to a cluster, with the discovery, watches and limits that its users share.

mod client;
mod confinement;
mod connections;
mod credentials;
mod discovery;
mod export;
mod fence;
mod kubeconfig;
mod limit;
mod listing;
mod proxy;
mod published;
mod read_ahead;
mod refusal;
mod request;
mod requests;
mod resource;
mod transport;
mod versions;

use std::{
    net::SocketAddr,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

pub use discovery::{Catalog, KindTraits};
pub use fence::Fence;
pub use kubeconfig::config_for;
pub use listing::Listing;
pub(crate) use requests::WATCH_SECONDS;
pub use requests::{Deleted, Patch, Precondition};
pub use resource::{Detail, Query, Resource};

use crate::{Error, Result, deletion::ScopeListings, watch::Watches};

/// A server that answers within this time is near.
pub const NEAR: Duration = Duration::from_millis(15);
/// The field manager of every write.
pub const FIELD_MANAGER: &str = "windlass";
/// The field manager of what is applied in Windsor's place, so that either tool can follow the other.
pub const WINDSOR_MANAGER: &str = "windsor-cli";

/// A client of one cluster. Clones share its connections, discovery, watches and request limit.
#[derive(Clone)]
pub struct Cluster {
    transport: transport::Transport,
    discovery: Arc<discovery::Discovery>,
    pub(crate) watches: Arc<Watches>,
    pub(crate) scope_listings: Arc<ScopeListings>,
    pub(crate) versions: Arc<versions::Versions>,
    pub(crate) is_low_memory: bool,
}

impl Cluster {
    /// Prepares a connection. Nothing is read, run or sent yet.
    pub fn new(config: kube::Config) -> Self {
        Self {
            transport: transport::Transport::new(Arc::new(client::Client::new(config))),
            discovery: Arc::default(),
            watches: Arc::default(),
            scope_listings: Arc::default(),
            versions: Arc::default(),
            is_low_memory: false,
        }
    }

    /// Reads the credentials now instead of at the first request. A plugin may wait for somebody to log in.
    pub async fn logged_in(self) -> Result<Self> {
        self.transport.client.session().await?;
        Ok(self)
    }

    /// Whether any request has had an answer, be it an error.
    pub fn has_answered(&self) -> bool {
        self.transport.client.round_trip.lock().is_some()
    }

    /// For a process that runs for long: it lists in small pages, and keeps large watches as text.
    pub fn low_memory(mut self) -> Self {
        self.is_low_memory = true;
        self
    }

    /// One particular API server of this cluster, with the same credentials and trust.
    pub async fn at(&self, address: SocketAddr) -> Result<Self> {
        let mut config = self.transport.client.config.clone();
        config.cluster_url = (format!("https://{address}").parse())
            .map_err(|_| Error::Malformed(format!("{address} cannot be part of a URL")))?;
        Self::new(config).logged_in().await
    }

    /// The server's URL.
    pub fn server(&self) -> &str {
        &self.transport.server
    }

    /// The namespace of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        &self.transport.client.config.default_namespace
    }

    /// The shortest time in which the server has answered. Zero until it has.
    pub fn round_trip(&self) -> Duration {
        self.transport.client.round_trip.lock().unwrap_or_default()
    }

    /// Whether round trips cost so much that it pays to send requests that may not be needed.
    pub fn is_distant(&self) -> bool {
        self.round_trip() > NEAR
    }

    /// Whether watches share connections. Over HTTP/1.1, each takes a socket.
    pub(crate) fn is_multiplexed(&self) -> bool {
        self.transport.client.is_http2.load(Ordering::Relaxed)
    }

    /// Whether a request would have to wait for its turn.
    pub fn is_busy(&self) -> bool {
        self.transport.limit.is_reached()
    }

    /// What stops all writes when a Lease runs out.
    pub fn fence(&self) -> &Fence {
        &self.transport.fence
    }

    /// The same cluster, on which every write and dry run impersonates a user.
    pub fn acting_as(&self, user: &str) -> Self {
        let mut cluster = self.clone();
        cluster.transport.user = Some(user.into());
        cluster
    }

    /// The same cluster, past the fence and the queue: a Lease must be renewed, and an admission answered, however busy the rest is.
    pub fn unfenced(&self) -> Self {
        let mut transport = transport::Transport::new(self.transport.client.clone());
        transport.namespace.clone_from(&self.transport.namespace);
        Self {
            transport,
            ..self.clone()
        }
    }
}
