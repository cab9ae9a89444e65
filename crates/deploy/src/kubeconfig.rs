//! Finds the cluster's address and credentials, as kubectl does.

use std::{
    env,
    ffi::OsString,
    io,
    path::{Path, PathBuf},
};

use kube::{
    Config,
    config::{Kubeconfig, KubeconfigError},
};
use windlass_engine::cluster::config_for;

use crate::{Failure, Result};

pub const TRY_SANDBOX: &str = "for a local cluster, add --sandbox";

/// From `file`, else from `KUBECONFIG`, else from `~/.kube/config`, else from the pod that this runs in.
pub fn config(file: Option<&Path>, context: Option<String>) -> Result<Config> {
    let kubeconfig = read(file)?;
    if file.is_none() && context.is_none() && kubeconfig.contexts.is_empty() {
        return Config::incluster().map_err(|_| none_in(&searched()));
    }
    select(&kubeconfig, context)
}

/// All that `file` holds, else all that the files of `KUBECONFIG` or `~/.kube/config` do.
pub fn read(file: Option<&Path>) -> Result<Kubeconfig> {
    match file {
        Some(file) => Kubeconfig::read_from(file).map_err(|error| unusable(file, error)),
        None => merge(&searched()),
    }
}

fn searched() -> Vec<PathBuf> {
    candidates(env::var_os("KUBECONFIG"), env::home_dir())
}

fn candidates(list: Option<OsString>, home: Option<PathBuf>) -> Vec<PathBuf> {
    match list.filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list)
            .filter(|path| !path.as_os_str().is_empty())
            .collect(),
        None => Vec::from_iter(home.map(|home| home.join(".kube/config"))),
    }
}

/// The first file that sets something wins. Unlike kube, kubectl passes over a missing file.
fn merge(paths: &[PathBuf]) -> Result<Kubeconfig> {
    let mut merged = Kubeconfig::default();
    for path in paths {
        let mut next = match Kubeconfig::read_from(path) {
            Err(KubeconfigError::ReadConfig(cause, _))
                if cause.kind() == io::ErrorKind::NotFound =>
            {
                continue;
            }
            read => read.map_err(|error| unusable(path, error))?,
        };
        next.current_context.take_if(|name| name.is_empty());
        merged = merged.merge(next).map_err(|error| unusable(path, error))?;
    }
    Ok(merged)
}

fn select(kubeconfig: &Kubeconfig, context: Option<String>) -> Result<Config> {
    let names: Vec<_> = kubeconfig.contexts.iter().map(|one| &*one.name).collect();
    let choices = match names.as_slice() {
        [] => format!("it has none; {TRY_SANDBOX}"),
        names => format!("--context can name {}", names.join(", ")),
    };
    let mistake = |lack: &str| Failure::Usage(format!("the kubeconfig has no {lack}; {choices}"));
    let name = context.or(kubeconfig.current_context.clone());
    let name = (name.filter(|it| !it.is_empty())).ok_or_else(|| mistake("current context"))?;
    let context = kubeconfig.contexts.iter().find(|it| it.name == name);
    let context = context.and_then(|it| it.context.as_ref());
    let context = context.ok_or_else(|| mistake(&format!("context {name:?}")))?;
    let mut clusters = kubeconfig.clusters.iter();
    let cluster = clusters.find(|it| it.name == context.cluster);
    let cluster = cluster.and_then(|it| it.cluster.as_ref());
    let cluster = cluster.ok_or_else(|| mistake(&format!("cluster {:?}", context.cluster)))?;
    let mut users = kubeconfig.auth_infos.iter();
    let user = users.find(|it| Some(&it.name) == context.user.as_ref());
    let user = user.and_then(|it| it.auth_info.clone()).unwrap_or_default();
    config_for(cluster, user, context.namespace.as_deref())
        .map_err(|cause| Failure::Usage(format!("cannot use the kubeconfig: {cause}")))
}

fn unusable(path: &Path, error: KubeconfigError) -> Failure {
    let cause = match error {
        KubeconfigError::ReadConfig(cause, _) => cause.to_string(),
        // The parser's own message quotes the file, credentials included.
        KubeconfigError::Parse(cause) => match cause.location() {
            Some(place) => format!("it is malformed at line {}", place.line()),
            None => "it is malformed".to_owned(),
        },
        other => other.to_string(),
    };
    let path = path.display();
    Failure::Usage(format!("cannot read the kubeconfig {path}: {cause}"))
}

fn none_in(searched: &[PathBuf]) -> Failure {
    let paths: Vec<_> = searched.iter().map(|path| path.to_string_lossy()).collect();
    let places = match paths.as_slice() {
        [] => "KUBECONFIG".to_owned(),
        paths => paths.join(" or "),
    };
    Failure::failed(format!(
        "no kubeconfig with a cluster at {places}; {TRY_SANDBOX}"
    ))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use serde_json::json;
    use tempfile::TempDir;

    use super::*;

    fn write(dir: &TempDir, name: &str, current: &str) -> PathBuf {
        let server = format!("https://{name}.invalid");
        let kubeconfig = json!({
            "current-context": current,
            "clusters": [{"name": name, "cluster": {"server": server}}],
            "contexts": [{"name": name, "context": {"cluster": name, "namespace": name}}],
        });
        let path = dir.path().join(name);
        fs::write(&path, kubeconfig.to_string()).unwrap();
        path
    }

    #[test]
    fn the_variable_is_a_list_and_an_empty_one_is_unset() {
        let of = |list: &str| candidates(Some(list.into()), Some("/home/ada".into()));
        assert_eq!(of("a::b"), [Path::new("a"), Path::new("b")]);
        assert_eq!(of(""), [Path::new("/home/ada/.kube/config")]);
    }

    #[test]
    fn files_merge_as_in_kubectl() {
        let dir = TempDir::new().unwrap();
        let paths = [
            dir.path().join("missing"),
            write(&dir, "a", ""),
            write(&dir, "b", "b"),
            write(&dir, "c", "c"),
        ];
        for (context, namespace) in [(None, "b"), (Some("a".into()), "a")] {
            let config = select(&merge(&paths).unwrap(), context).unwrap();
            assert_eq!(config.default_namespace, namespace);
        }
        let unknown = select(&merge(&paths).unwrap(), Some("d".into()));
        assert_eq!(
            unknown.unwrap_err().to_string(),
            "the kubeconfig has no context \"d\"; --context can name a, b, c"
        );
    }

    #[test]
    fn a_malformed_file_is_not_quoted() {
        let dir = TempDir::new().unwrap();
        let path = dir.path().join("config");
        fs::write(&path, "kind: Config\nusers: hunter2\n").unwrap();
        let message = merge(&[path]).unwrap_err().to_string();
        assert!(
            message.ends_with("config: it is malformed at line 2"),
            "{message}"
        );
    }
}
