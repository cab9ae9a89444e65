//! Chooses the cluster, from the caller's flags and from a Windsor context's own kubeconfig.

use std::{env, fs, path::PathBuf};

use windlass_sandbox::daemon;
use windlass_terraform::makes_cluster;
use windlass_windsor::Context;

use crate::{
    Connection, Failure, Result, Workflow, connection::Connecting, frontend::LoadedFiles,
    kubeconfig,
};

/// The options that choose a cluster. The default finds it as kubectl does, or else in the pod that this runs in.
#[derive(Clone, Default)]
pub struct ClusterTarget {
    /// The kubeconfig file.
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context.
    pub context: Option<String>,
    /// It is the local sandbox.
    pub sandbox: bool,
}

impl ClusterTarget {
    /// Whether it says which cluster it is, whatever the files say.
    pub(crate) fn is_chosen(&self) -> bool {
        self.sandbox || self.kubeconfig.is_some()
    }
}

/// Whether one of its Terraform components makes its cluster.
pub fn terraform_makes_cluster(loaded: &LoadedFiles) -> bool {
    let ids = &loaded.extras.terraform_ids;
    ids.iter().any(|it| makes_cluster(it))
}

/// The options for a context, if neither its files nor its Terraform can change which cluster they name.
pub fn if_certain(target: &ClusterTarget, context: &Context) -> Option<ClusterTarget> {
    let is_certain = target.is_chosen() || context.kubeconfig().exists();
    of_context(target, context, false)
        .ok()
        .filter(|_| is_certain)
}

/// The flags, else the context's own kubeconfig, else as kubectl has it.
///
/// With `makes_cluster`, Terraform was to write that kubeconfig, and `~/.kube/config` cannot stand in for it.
pub fn of_context(
    target: &ClusterTarget,
    context: &Context,
    makes_cluster: bool,
) -> Result<ClusterTarget> {
    let own = context.kubeconfig();
    if target.is_chosen() {
        return Ok(target.clone());
    }
    if own.exists() {
        return Ok(ClusterTarget {
            kubeconfig: Some(own),
            ..target.clone()
        });
    }
    let listed = env::var_os("KUBECONFIG").unwrap_or_default();
    let contexts = context.root.join("contexts");
    // Windsor's shell hook leaves it at the context that was current.
    let is_other_context = env::split_paths(&listed).any(|file| {
        let folder = file.ancestors().nth(2);
        let folder = folder.and_then(|it| fs::canonicalize(it).ok());
        file.ends_with(".kube/config")
            && folder.is_some_and(|it| it.parent() == Some(&contexts) && it != context.folder())
    });
    let why = if is_other_context {
        "KUBECONFIG names that of another context"
    } else if makes_cluster && listed.is_empty() && target.context.is_none() {
        "its cluster is one that Terraform makes"
    } else {
        return Ok(target.clone());
    };
    Err(Failure::failed(format!(
        "the context {} has no {}, and {why}; name its cluster with --kubeconfig",
        context.name,
        own.display()
    )))
}

/// `None` if the context's cluster cannot be reached: Terraform may be about to make it, or to mend it.
pub async fn connect_if_there(
    context: &Context,
    workflow: &Workflow,
) -> Result<Option<Connection>> {
    let Ok(target) = of_context(&workflow.target, context, false) else {
        return Ok(None);
    };
    match Connecting::to(target).finish(workflow).await {
        Err(Failure::Failed(_) | Failure::Usage(_)) => Ok(None),
        connection => connection.map(Some),
    }
}

/// The sandbox stands in for a cluster, but not for what Terraform has made for a real one.
pub fn refuse_real_context(context: &Context) -> Result<()> {
    let own = context.kubeconfig();
    if !own.exists() {
        return Ok(());
    }
    let config = kubeconfig::config(Some(&own), None)?;
    let server = config.cluster_url.to_string();
    match daemon::running().filter(|it| it.server_url == server.trim_end_matches('/')) {
        Some(_) => Ok(()),
        None => Err(Failure::Usage(format!(
            "the context {} has a cluster of its own, {server}, and --sandbox would still run its real Terraform",
            context.name
        ))),
    }
}
