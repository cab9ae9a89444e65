//! The variables and socket volumes that every container of the pod gets.

use serde_json::{Map, Value, json};

use super::{Conflict, LISTS, edit::upsert, ports::Ports, sidecar::Generated};
use crate::names;

const QUIT_URLS: &str = "CSQL_PROXY_QUIT_URLS";

/// An environment variable, and the AuthProxyWorkload that sets it.
struct Variable<'a> {
    name: String,
    value: String,
    proxy: &'a str,
}

/// A directory of Unix sockets, and the volume that is mounted there.
struct Socket {
    volume: String,
    directory: String,
}

/// The variables and volumes that the proxies of one pod add to all its containers.
#[derive(Default)]
pub(super) struct SharedEnv<'a> {
    variables: Vec<Variable<'a>>,
    /// Those of the proxies' own containers, which a shared one would overwrite.
    private: Vec<Variable<'a>>,
    quit_urls: Vec<String>,
    sockets: Vec<Socket>,
}

impl<'a> SharedEnv<'a> {
    pub(super) fn add(
        &mut self,
        proxy: &'a str,
        it: &Generated,
        ports: &Ports,
        private: Vec<(String, String)>,
    ) {
        let of_proxy = |(name, value)| Variable { name, value, proxy };
        self.private.extend(private.into_iter().map(of_proxy));
        (self.quit_urls).push(format!("http://localhost:{}/quitquitquit", ports.admin));
        for (instance, port) in it.instances.iter().zip(&ports.instances) {
            let path = &instance.unix_socket_path;
            let port = port.map(|it| it.to_string()).unwrap_or_default();
            let all = [
                (&instance.host_env_name, "127.0.0.1"),
                (&instance.port_env_name, &port),
                (&instance.unix_socket_path_env_name, path),
            ];
            let named = all.into_iter().filter(|(name, _)| !name.is_empty());
            let named = named.map(|(name, value)| (name.clone(), value.to_owned()));
            self.variables.extend(named.map(of_proxy));
            if !instance.is_tcp() {
                self.add_socket(proxy, &instance.connection_string, directory(path));
            }
        }
    }

    fn add_socket(&mut self, proxy: &str, connection: &str, directory: String) {
        if self.sockets.iter().any(|it| it.directory == directory) {
            return;
        }
        let mut volume = names::volume(proxy, connection);
        // One instance may have sockets in two directories.
        if self.sockets.iter().any(|it| it.volume == volume) {
            volume = names::volume(proxy, &format!("{connection}-{}", self.sockets.len()));
        }
        self.sockets.push(Socket { volume, directory });
    }

    /// Fails if some container would get two values for one name.
    pub(super) fn check(&self) -> Result<(), Conflict> {
        for (index, it) in self.variables.iter().enumerate() {
            let Variable { name, value, proxy } = it;
            if name == QUIT_URLS {
                return Err(Conflict::variable(format!(
                    "AuthProxyWorkload {proxy} sets {name}, which is reserved; choose another name"
                )));
            }
            let mut others = self.variables[..index].iter().chain(&self.private);
            if let Some(other) = others.find(|it| it.name == *name && it.value != *value) {
                return Err(Conflict::variable(format!(
                    "variable {name} is set to {:?} by AuthProxyWorkload {} and to {value:?} by AuthProxyWorkload {proxy}; rename one of them",
                    other.value, other.proxy
                )));
            }
        }
        Ok(())
    }

    fn give_to_container(&self, container: &mut Map<String, Value>) {
        for it in &self.variables {
            upsert(container, "env", variable(&it.name, &it.value));
        }
        let urls = variable(QUIT_URLS, &self.quit_urls.join(" "));
        upsert(container, "env", urls);
        for it in &self.sockets {
            let mount = json!({"name": it.volume, "mountPath": it.directory});
            upsert(container, "volumeMounts", mount);
        }
    }

    pub(super) fn give_to_pod(&self, spec: &mut Map<String, Value>) {
        for list in LISTS {
            let containers = spec.get_mut(list).and_then(Value::as_array_mut);
            let containers = containers.into_iter().flatten();
            for container in containers.filter_map(Value::as_object_mut) {
                self.give_to_container(container);
            }
        }
        for it in &self.sockets {
            upsert(spec, "volumes", json!({"name": it.volume, "emptyDir": {}}));
        }
    }
}

/// An entry of `env`, as the API server would store it.
pub(super) fn variable(name: &str, value: &str) -> Value {
    match value {
        "" => json!({"name": name}),
        _ => json!({"name": name, "value": value}),
    }
}

/// Go's `path.Dir`, for an absolute path.
fn directory(path: &str) -> String {
    let (parent, _) = path.rsplit_once('/').unwrap_or_default();
    let mut parts = Vec::new();
    for part in parent.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    format!("/{}", parts.join("/"))
}
