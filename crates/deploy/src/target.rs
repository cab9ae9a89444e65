//! Which cluster a context means.

use std::{env, fs};

use windlass_deploy::frontend::LoadedFiles;
use windlass_sandbox::daemon;
use windlass_windsor::Context;

use super::terraform::makes_cluster;
use crate::{args::Global, failure::Failure, kubeconfig};

/// Whether the command line says which cluster it is.
pub fn is_chosen(global: &Global) -> bool {
    global.sandbox || global.kubeconfig.is_some()
}

/// Whether one of its Terraform components makes its cluster.
pub fn has_maker(loaded: &LoadedFiles) -> bool {
    let mut ids = loaded
        .project()
        .into_iter()
        .flat_map(|it| it.terraform_ids());
    ids.any(makes_cluster)
}

/// The options for a context, if neither its files nor its Terraform can change which cluster they name.
pub fn if_certain(global: &Global, context: &Context) -> Option<Global> {
    let is_certain = is_chosen(global) || context.kubeconfig().exists();
    at(global, context, false).ok().filter(|_| is_certain)
}

/// The flags, else the context's own kubeconfig, else as kubectl has it.
///
/// With `makes_cluster`, Terraform was to write that kubeconfig, and `~/.kube/config` cannot stand in for it.
pub fn at(global: &Global, context: &Context, makes_cluster: bool) -> Result<Global, Failure> {
    let own = context.kubeconfig();
    if is_chosen(global) {
        return Ok(global.clone());
    }
    if own.exists() {
        return Ok(Global {
            kubeconfig: Some(own),
            ..global.clone()
        });
    }
    let listed = env::var_os("KUBECONFIG").unwrap_or_default();
    // Windsor's shell hook leaves it at the context that was current.
    let is_anothers = env::split_paths(&listed).any(|file| {
        let folder = file
            .ancestors()
            .nth(2)
            .and_then(|it| fs::canonicalize(it).ok());
        file.ends_with(".kube/config")
            && folder.is_some_and(|it| {
                it.parent() == Some(&context.root.join("contexts")) && it != context.folder()
            })
    });
    let why = match () {
        () if is_anothers => "KUBECONFIG names that of another context",
        () if makes_cluster && listed.is_empty() && global.context.is_none() => {
            "its cluster is one that Terraform makes"
        }
        () => return Ok(global.clone()),
    };
    Err(Failure::failed(format!(
        "the context {} has no {}, and {why}; name its cluster with --kubeconfig",
        context.name,
        own.display()
    )))
}

/// The sandbox stands in for a cluster, but not for what Terraform has made for a real one.
pub async fn refuse_real_context(context: &Context) -> Result<(), Failure> {
    let own = context.kubeconfig();
    if !own.exists() {
        return Ok(());
    }
    let server = kubeconfig::config(Some(&own), None)
        .await?
        .cluster_url
        .to_string();
    match daemon::running().filter(|it| it.server_url == server.trim_end_matches('/')) {
        Some(_) => Ok(()),
        None => Err(Failure::Usage(format!(
            "the context {} has a cluster of its own, {server}, and --sandbox would still run its real Terraform",
            context.name
        ))),
    }
}
