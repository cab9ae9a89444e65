//! Computes `spec.observedConfig` from the cluster's settings.

mod capabilities;
mod layers;
#[cfg(test)]
mod tests;
mod tls;

use std::{net::IpAddr, sync::Arc};

use serde::Deserialize;
use serde_json::{Map, Value, json};
use windlass_engine::Object;

pub use self::{capabilities::Capabilities, layers::layered};
use crate::api::field;

/// The result of reading one setting: the object, its absence, or why neither is known.
pub type Source = Result<Option<Arc<Object>>, String>;

/// The objects that `spec.observedConfig` is computed from.
pub struct Sources {
    pub image: Source,
    pub network: Source,
    /// The operator's ConfigMap of builder and deployer images.
    pub images: Source,
    pub build: Source,
    pub api_server: Source,
    pub feature_gate: Source,
    /// `None` without a ClusterVersion.
    pub capabilities: Result<Option<Capabilities>, String>,
}

/// The new `spec.observedConfig`, and the errors of the sources that could not be used.
pub struct ObservedConfig {
    pub config: Object,
    /// One for each source whose keys keep their last values.
    pub errors: Vec<String>,
}

/// One value for each of a source's keys. Null leaves the key out.
type Values = Result<Vec<Value>, String>;

const BUILD_FIELDS: [&str; 7] = [
    "buildDefaults/env",
    "buildDefaults/imageLabels",
    "buildDefaults/resources",
    "buildOverrides/imageLabels",
    "buildOverrides/nodeSelector",
    "buildOverrides/tolerations",
    "buildOverrides/forcePull",
];

pub fn observe(sources: &Sources, last: &Value, operator_version: Option<&str>) -> ObservedConfig {
    let mut observed = ObservedConfig {
        config: Object(json!({})),
        errors: Vec::new(),
    };
    let mut take = |under: &str, keys: &[&str], values: Values| {
        let pointers = keys.iter().map(|key| format!("{under}/{key}"));
        let values = values.unwrap_or_else(|fault| {
            observed.errors.push(fault);
            let kept = pointers.clone().map(|it| last.pointer(&it).cloned());
            kept.map(Option::unwrap_or_default).collect()
        });
        for (pointer, value) in pointers.zip(values).filter(|it| !it.1.is_null()) {
            let path = Vec::from_iter(pointer.split('/').skip(1));
            observed.config.set(&path, value);
        }
    };
    let keys = ["internalRegistryHostname", "registryURLs"];
    take("/dockerPullSecret", &keys, of(&sources.image, registries));
    let range = or_empty(&sources.network, ingress_range);
    take("/ingress", &["ingressIPNetworkCIDR"], range);
    let keys = [
        "build/imageTemplateFormat/format",
        "deployer/imageTemplateFormat/format",
    ];
    take("", &keys, of(&sources.images, images));
    let capabilities = sources.capabilities.as_ref().map_err(String::clone);
    let builds = capabilities.clone().and_then(|it| match it {
        Some(it) if it.has("Build") => of(&sources.build, build),
        _ => Ok(Vec::new()),
    });
    take("/build", &BUILD_FIELDS, builds);
    let profile = or_empty(&sources.api_server, tls::profile);
    take("/servingInfo", &["minTLSVersion", "cipherSuites"], profile);
    let gates = of(&sources.feature_gate, |it| gates(it, operator_version));
    take("", &["featureGates"], gates);
    let controllers =
        capabilities.map(|it| Vec::from_iter(it.as_ref().map(|it| json!(it.controllers()))));
    take("", &["controllers"], controllers);
    observed.errors.dedup();
    observed
}

fn of(source: &Source, read: impl Fn(&Object) -> Values) -> Values {
    source.clone()?.as_deref().map_or(Ok(Vec::new()), read)
}

/// Reads a source that has values even when it does not exist, as an empty object.
fn or_empty(source: &Source, read: impl Fn(&Object) -> Values) -> Values {
    read(&source.clone()?.unwrap_or_default())
}

fn unless_empty(value: Value) -> Value {
    let is_empty = value == "" || value == json!([]) || value == json!({});
    if is_empty { Value::Null } else { value }
}

fn registries(image: &Object) -> Values {
    let internal: String = field(image, "/status/internalRegistryHostname")?;
    let external: Vec<String> = field(image, "/status/externalRegistryHostnames")?;
    Ok([json!(internal), json!(external)].map(unless_empty).into())
}

fn ingress_range(network: &Object) -> Values {
    let ranges: Vec<String> = field(network, "/spec/externalIP/autoAssignCIDRs")?;
    let id = network.id();
    let fault = |what: &str| Err(format!("{id}: spec.externalIP.autoAssignCIDRs {what}"));
    match &ranges[..] {
        [] => Ok(vec![json!("")]),
        [one] if is_cidr(one) => Ok(vec![json!(one)]),
        [one] => fault(&format!("has {one:?}, which is no CIDR")),
        _ => fault("has several ranges, and only one CIDR is supported"),
    }
}

fn is_cidr(text: &str) -> bool {
    let parts = text.split_once('/');
    match parts.map(|(address, bits)| (address.parse(), bits.parse::<u8>())) {
        Some((Ok(IpAddr::V4(_)), Ok(bits))) => bits <= 32,
        Some((Ok(IpAddr::V6(_)), Ok(bits))) => bits <= 128,
        _ => false,
    }
}

fn images(map: &Object) -> Values {
    let image = |pointer| unless_empty(json!(map.text(pointer)));
    let images = ["/data/builderImage", "/data/deployerImage"].map(image);
    Ok(images.into())
}

fn build(build: &Object) -> Values {
    let value = |name: &&str| {
        let pointer = format!("/spec/{name}");
        Ok(match name.rsplit('/').next() {
            // The original writes it even when it is empty, and takeover must not change the file.
            Some("resources") => json!(field::<Map<_, _>>(build, &pointer)?),
            Some("nodeSelector") => unless_empty(json!(field::<Map<_, _>>(build, &pointer)?)),
            Some("forcePull") => json!(field::<Option<bool>>(build, &pointer)?),
            _ => unless_empty(json!(field::<Vec<Map<_, _>>>(build, &pointer)?)),
        })
    };
    BUILD_FIELDS.iter().map(value).collect()
}

/// The feature gates of one version, as the FeatureGate's status lists them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Gates {
    version: String,
    enabled: Option<Vec<Gate>>,
    disabled: Option<Vec<Gate>>,
}

#[derive(Deserialize)]
struct Gate {
    name: String,
}

fn gates(feature_gate: &Object, version: Option<&str>) -> Values {
    const GATE: &str = "BuildCSIVolumes";
    let version = version.unwrap_or("0.0.1-snapshot");
    let all: Vec<Gates> = field(feature_gate, "/status/featureGates")?;
    let id = feature_gate.id();
    let ours = all.into_iter().find(|it| it.version == version);
    let ours = ours.ok_or_else(|| format!("{id} has no gates for the version {version}"))?;
    let lists = [(true, ours.enabled), (false, ours.disabled)].into_iter();
    let mut known = lists.filter(|(_, gates)| gates.iter().flatten().any(|it| it.name == GATE));
    let setting = known.next().map(|(is_on, _)| format!("{GATE}={is_on}"));
    Ok(vec![json!(Vec::from_iter(setting))])
}
