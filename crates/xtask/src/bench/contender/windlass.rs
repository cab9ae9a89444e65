//! Windlass with its defaults, and one component for each app.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::{Level, Script, step, write_objects, write_yaml};

/// Builds the release binary, and returns where cargo put it.
pub fn build() -> Result<PathBuf> {
    crate::cargo::build("release", &[])
}

pub fn prepare(name: &str, levels: &[Level], dir: &Path) -> Result<Script> {
    let mut components = Vec::new();
    let mut previous: &[String] = &[];
    for level in levels {
        for app in &level.apps {
            write_component(level, app, &dir.join("kustomize").join(app))?;
            components.push(json!({"name": app, "path": app, "dependsOn": previous}));
        }
        previous = &level.apps;
    }
    let blueprint = json!({
        "apiVersion": "blueprints.windsorcli.dev/v1alpha1",
        "kind": "Blueprint",
        "metadata": {"name": name},
        "kustomize": components,
    });
    write_yaml(&dir.join("blueprint.yaml"), &blueprint)?;
    Ok(Script {
        up: vec![step("up .")],
        down: vec![step(&format!("down --name {name} --yes"))],
    })
}

fn write_component(level: &Level, app: &str, dir: &Path) -> Result<()> {
    let kustomization = json!({
        "apiVersion": "kustomize.config.k8s.io/v1beta1",
        "kind": "Kustomization",
        "resources": ["app.yaml"],
    });
    write_yaml(&dir.join("kustomization.yaml"), &kustomization)?;
    write_objects(&dir.join("app.yaml"), &level.objects_of(app))
}
