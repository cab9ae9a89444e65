//! One connection to a cluster, with the discovery, watches and limits that its users share.

mod client;
mod discovery;
mod listing;
mod requests;
mod resource;
mod transport;
mod versions;

use std::{net::SocketAddr, sync::Arc};

pub use discovery::{Catalog, KindTraits};
pub use listing::Listing;
pub(crate) use requests::WATCH_SECONDS;
pub use requests::{Deleted, Patch, Precondition};
pub use resource::{Detail, Query, Resource};
pub use transport::Fence;

use crate::{Error, Result, deletion::ScopeListings, watch::Watches};

/// The field manager of every write.
pub const FIELD_MANAGER: &str = "windlass";
/// The field manager of what is applied in Windsor's place, so that either tool can follow the other.
pub const WINDSOR_MANAGER: &str = "windsor-cli";

/// A client of one cluster. Clones share its connections, discovery, watches and request limit.
#[derive(Clone)]
pub struct Cluster {
    config: Arc<kube::Config>,
    transport: transport::Transport,
    discovery: Arc<discovery::Discovery>,
    pub(crate) watches: Arc<Watches>,
    pub(crate) scope_listings: Arc<ScopeListings>,
    pub(crate) versions: Arc<versions::Versions>,
    pub(crate) is_low_memory: bool,
}

impl Cluster {
    /// Prepares a connection. Nothing is sent yet.
    pub fn new(config: kube::Config) -> Result<Self> {
        Self::with(config, false)
    }

    /// The same for a command, which sends dozens of lists at once and would open a connection for each.
    pub fn for_command(config: kube::Config) -> Result<Self> {
        Self::with(config, true)
    }

    fn with(config: kube::Config, multiplex_lists: bool) -> Result<Self> {
        let server = config.cluster_url.to_string();
        let client = client::build(config.clone(), multiplex_lists)
            .map_err(|error| Error::Malformed(format!("cannot use the kubeconfig: {error}")))?;
        Ok(Self {
            config: Arc::new(config),
            transport: transport::Transport::new(client, server.trim_end_matches('/').into()),
            discovery: Arc::default(),
            watches: Arc::default(),
            scope_listings: Arc::default(),
            versions: Arc::default(),
            is_low_memory: false,
        })
    }

    /// For a process that runs for long: it lists in small pages, and keeps large watches as text.
    pub fn low_memory(mut self) -> Self {
        self.is_low_memory = true;
        self
    }

    /// One particular API server of this cluster, with the same credentials and trust.
    pub async fn at(&self, address: SocketAddr) -> Result<Self> {
        let mut config = kube::Config::clone(&self.config);
        config.cluster_url = (format!("https://{address}").parse())
            .map_err(|_| Error::Malformed(format!("{address} cannot be part of a URL")))?;
        // This runs the kubeconfig's credential plugin.
        let made = tokio::task::spawn_blocking(|| Self::new(config)).await;
        made.map_err(|error| Error::Unknown(error.to_string()))?
    }

    /// The server's URL.
    pub fn server(&self) -> &str {
        &self.transport.server
    }

    /// The namespace of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        self.transport.client.default_namespace()
    }

    /// Whether a request would have to wait for its turn.
    pub fn is_busy(&self) -> bool {
        self.transport.is_busy()
    }

    /// What stops all writes when a Lease runs out.
    pub fn fence(&self) -> &Fence {
        &self.transport.fence
    }

    /// The same cluster, past the fence and the queue: a Lease must be renewed, and an admission answered, however busy the rest is.
    pub fn unfenced(&self) -> Self {
        let (client, server) = (self.transport.client.clone(), self.transport.server.clone());
        Self {
            transport: transport::Transport::new(client, server),
            ..self.clone()
        }
    }
}
