//! Windlass with its defaults, and one component for each app.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::{Level, Script, step, write_yaml};
use crate::yaml;

/// One entry of a blueprint, and what is in its folder.
pub struct Component {
    pub name: String,
    pub depends_on: Vec<String>,
    pub objects: Vec<Value>,
}

/// Builds the release binary, and returns where cargo put it.
pub fn build() -> Result<PathBuf> {
    crate::cargo::build("release", &[])
}

pub fn prepare(name: &str, levels: &[Level], dir: &Path) -> Result<Script> {
    write_blueprint(name, &components_of(levels), dir)?;
    Ok(Script {
        up: vec![step("up .")],
        down: vec![step(&format!("down --name {name} --yes"))],
    })
}

pub fn components_of(levels: &[Level]) -> Vec<Component> {
    let mut components = Vec::new();
    let mut previous: &[String] = &[];
    for level in levels {
        components.extend(level.apps.iter().map(|app| Component {
            name: app.clone(),
            depends_on: previous.to_vec(),
            objects: Vec::from(level.objects_of(app).map(|it| it.manifest)),
        }));
        previous = &level.apps;
    }
    components
}

pub fn write_blueprint(name: &str, components: &[Component], dir: &Path) -> Result<()> {
    let mut entries = Vec::new();
    for it in components {
        write_component(it, &dir.join("kustomize").join(&it.name))?;
        entries.push(json!({"name": it.name, "path": it.name, "dependsOn": it.depends_on}));
    }
    let blueprint = json!({
        "apiVersion": "blueprints.windsorcli.dev/v1alpha1",
        "kind": "Blueprint",
        "metadata": {"name": name},
        "kustomize": entries,
    });
    write_yaml(&dir.join("blueprint.yaml"), &blueprint)
}

fn write_component(component: &Component, dir: &Path) -> Result<()> {
    let kustomization = json!({
        "apiVersion": "kustomize.config.k8s.io/v1beta1",
        "kind": "Kustomization",
        "resources": ["app.yaml"],
    });
    write_yaml(&dir.join("kustomization.yaml"), &kustomization)?;
    yaml::write(&dir.join("app.yaml"), &component.objects)
}
