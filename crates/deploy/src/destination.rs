//! The name, context and address of the cluster that a run works on, read from the kubeconfig.

use std::fmt;

use serde::Serialize;

use crate::{ClusterTarget, Event, Workflow, kubeconfig};

/// The cluster of a run, and the context that leads to it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Destination {
    /// The cluster's name.
    pub cluster: String,
    /// The context's name.
    pub context: String,
    /// The cluster's address. Unknown for a sandbox, which may not have started yet.
    pub server: Option<String>,
}

impl Destination {
    /// `None` if the kubeconfig is unusable. Connecting then says why.
    fn of(target: &ClusterTarget) -> Option<Self> {
        if target.sandbox {
            return Some(Self::named(windlass_sandbox::CONTEXT));
        }
        let all = kubeconfig::read(target.kubeconfig.as_deref()).ok()?;
        if all.contexts.is_empty() {
            return std::env::var_os("KUBERNETES_SERVICE_HOST").map(|_| Self::named("in-cluster"));
        }
        let context = target.context.clone().or(all.current_context)?;
        let chosen = all.contexts.into_iter().find(|it| it.name == context)?;
        let cluster = chosen.context?.cluster;
        let known = all.clusters.into_iter().find(|it| it.name == cluster)?;
        Some(Self {
            cluster,
            context,
            server: known.cluster?.server.as_deref().map(without_login),
        })
    }

    fn named(name: &str) -> Self {
        Self {
            cluster: name.to_owned(),
            context: name.to_owned(),
            server: None,
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cluster {}", self.cluster)?;
        if let Some(server) = &self.server {
            write!(f, " at {server}")?;
        }
        write!(f, " (context {})", self.context)
    }
}

/// Reports which cluster the target names. It asks the cluster nothing.
pub fn announce(target: &ClusterTarget, workflow: &Workflow) {
    if let Some(destination) = Destination::of(target) {
        workflow.emit(Event::Destination(destination));
    }
}

/// A server's address without the user and password that it may hold.
pub fn without_login(server: &str) -> String {
    match server.split_once("://") {
        Some((scheme, rest)) => format!("{scheme}://{}", rest.rsplit('@').next().unwrap_or(rest)),
        None => server.to_owned(),
    }
}
