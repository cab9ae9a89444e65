//! Validates an AuthProxyWorkload before it is stored: errors refuse it, and warnings do not.

mod selector;
mod syntax;
#[cfg(test)]
mod tests;
mod warnings;

use k8s_openapi::api::core::v1::{Container, ResourceRequirements, SecurityContext};
use serde::de::DeserializeOwned;
use windlass_engine::Object;

pub use self::warnings::warnings;
use crate::{
    api::{AdminServer, ContainerSpec, Instance, ProxySpec, Verbatim},
    proxy::read_spec,
};

const SETTINGS: &str = "spec.authProxyContainer";

/// One reason to refuse an AuthProxyWorkload.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct FieldError {
    /// The path of the field, such as `spec.instances[0].port`.
    pub field: String,
    /// What is wrong with it.
    pub message: String,
}

/// Every error in an object that is created, or that replaces `old`.
///
/// An update that leaves the spec alone has none, so that a finalizer can always be removed.
pub fn errors(new: &Object, old: Option<&Object>) -> Vec<FieldError> {
    if old.is_some_and(|old| old.0["spec"] == new.0["spec"]) {
        return Vec::new();
    }
    let mut errors = FieldErrors::default();
    if !syntax::is_name(new.name()) {
        let message = "must have at most 63 letters, digits, '-', '_' or '.', as it becomes part of an annotation's key";
        errors.add("metadata.name", message);
    }
    match read_spec(new) {
        Ok(spec) => {
            errors.spec(&spec);
            if let Some(Ok(old)) = old.map(read_spec) {
                errors.change(&spec, &old);
            }
        }
        Err(error) => errors.add("spec", error),
    }
    errors.0
}

/// The errors found so far. Each method checks one part of the spec.
#[derive(Default)]
struct FieldErrors(Vec<FieldError>);

impl FieldErrors {
    fn add(&mut self, field: impl Into<String>, message: impl Into<String>) {
        let (field, message) = (field.into(), message.into());
        self.0.push(FieldError { field, message });
    }

    fn spec(&mut self, spec: &ProxySpec) {
        self.workload_selector(&spec.workload_selector);
        if spec.instances.is_empty() {
            self.add("spec.instances", "at least one instance must be declared");
        }
        for (index, instance) in spec.instances.iter().enumerate() {
            let at = format!("spec.instances[{index}]");
            self.instance(&at, instance);
            self.listener(&at, instance);
        }
        if let Some(settings) = &spec.auth_proxy_container {
            self.settings(settings);
        }
    }

    /// No message says "immutable": tools take that word as leave to delete the object and make it again.
    fn change(&mut self, new: &ProxySpec, old: &ProxySpec) {
        self.selector_change(&new.workload_selector, &old.workload_selector);
        let before = old.rollout_strategy();
        if new.rollout_strategy() != before {
            let message = format!("cannot be changed from {before:?}");
            self.add(format!("{SETTINGS}.rolloutStrategy"), message);
        }
    }

    fn instance(&mut self, at: &str, instance: &Instance) {
        let connection = &instance.connection_string;
        if !syntax::is_connection_string(connection) {
            let message =
                format!("{connection:?} is neither project:region:name nor a lower-case DNS name");
            self.add(format!("{at}.connectionString"), message);
        }
        for (field, name) in [
            ("portEnvName", &instance.port_env_name),
            ("hostEnvName", &instance.host_env_name),
            ("unixSocketPathEnvName", &instance.unix_socket_path_env_name),
        ] {
            if !name.is_empty() && !syntax::is_variable(name) {
                let message = format!(
                    "{name:?} is not a variable's name: use letters, digits, '_', '-' and '.', and start with neither a digit nor '..'"
                );
                self.add(format!("{at}.{field}"), message);
            }
        }
    }

    fn listener(&mut self, at: &str, instance: &Instance) {
        self.port(format!("{at}.port"), instance.port);
        let has_port = instance.port.is_some() || !instance.port_env_name.is_empty();
        if instance.is_tcp() {
            if !has_port {
                self.add(at, "needs one of port, portEnvName and unixSocketPath");
            }
            return;
        }
        let field = format!("{at}.unixSocketPath");
        if !instance.unix_socket_path.starts_with('/') {
            self.add(&field, "must be an absolute path");
        }
        if has_port {
            self.add(&field, "cannot be given together with port or portEnvName");
        }
    }

    fn port(&mut self, field: String, port: Option<i32>) {
        if let Some(port) = port.filter(|it| !(1..=65535).contains(it)) {
            self.add(field, format!("{port} is not between 1 and 65535"));
        }
    }

    fn settings(&mut self, it: &ContainerSpec) {
        let health = it.telemetry.as_ref().and_then(|it| it.http_port);
        self.port(format!("{SETTINGS}.telemetry.httpPort"), health);
        if let Some(server) = &it.admin_server {
            self.admin_server(server);
        }
        self.shape::<Container>("container", it.container.as_ref());
        self.shape::<ResourceRequirements>("resources", it.resources.as_ref());
        self.shape::<SecurityContext>("securityContext", it.security_context.as_ref());
    }

    fn admin_server(&mut self, server: &AdminServer) {
        let at = format!("{SETTINGS}.adminServer");
        if server.port.is_none() {
            self.add(format!("{at}.port"), "must be given");
        }
        self.port(format!("{at}.port"), server.port);
        if server.enable_apis.is_empty() {
            let message = "must list Debug, QuitQuitQuit or both";
            self.add(format!("{at}.enableAPIs"), message);
        }
        for (index, api) in server.enable_apis.iter().enumerate() {
            if api != "Debug" && api != "QuitQuitQuit" {
                let message = format!("{api:?} is neither Debug nor QuitQuitQuit");
                self.add(format!("{at}.enableAPIs[{index}]"), message);
            }
        }
    }

    /// The CRD leaves core types open, and a field of the wrong type would get every pod refused.
    fn shape<T: DeserializeOwned>(&mut self, field: &str, given: Option<&Verbatim>) {
        if let Some(Err(error)) = given.map(|it| T::deserialize(&it.0)) {
            self.add(format!("{SETTINGS}.{field}"), error.to_string());
        }
    }
}
