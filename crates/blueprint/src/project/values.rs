//! A context's values, with their defaults.

use std::env::consts::ARCH;

use windlass_expr::{Map, Value};

use super::{schema::Schema, tree};

pub struct Values {
    /// What the user has set. It beats the facets' blocks.
    pub set: Map,
    /// The same, over the defaults.
    pub all: Map,
}

impl Values {
    pub fn new(set: &Map, defaults: &Map, schema: &Schema) -> Self {
        let mut all = tree::overlaid(defaults, set);
        let platform = ["platform", "provider"]
            .into_iter()
            .find_map(|it| all.get(it)?.as_text().filter(|it| !it.is_empty()));
        let derived = [
            ("cluster.driver", platform.and_then(driver).map(Value::from)),
            ("workstation.arch", Some(architecture().into())),
            ("cluster.controlplanes.nodes", Some(Map::new().into())),
            ("cluster.workers.nodes", Some(Map::new().into())),
        ];
        for (path, value) in derived {
            if let Some(value) = value.filter(|_| tree::at(&all, path).is_none()) {
                tree::set(&mut all, path, value);
            }
        }
        Self {
            set: schema.mark_sensitive(set),
            all: schema.mark_sensitive(&all),
        }
    }
}

fn driver(platform: &str) -> Option<&'static str> {
    match platform {
        "aws" => Some("eks"),
        "azure" => Some("aks"),
        "gcp" => Some("gke"),
        "docker" | "hetzner" | "hyperv" | "incus" | "metal" | "omni" | "vsphere" => Some("talos"),
        _ => None,
    }
}

/// As Go names it.
fn architecture() -> &'static str {
    match ARCH {
        "x86_64" => "amd64",
        "aarch64" | "arm" => "arm64",
        other => other,
    }
}
