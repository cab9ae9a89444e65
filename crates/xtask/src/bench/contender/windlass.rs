//! Windlass with its defaults, and one component for each app.

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::json;

use super::{Level, Script, step, write_objects, write_yaml};

/// A line of cargo's JSON output.
#[derive(Deserialize)]
struct Message {
    executable: Option<PathBuf>,
}

/// Builds the release binary, and returns where cargo put it.
pub fn build() -> Result<PathBuf> {
    let output = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
        .args(step("build --release --package windlass --bin windlass"))
        .arg("--message-format=json-render-diagnostics")
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(output.status.success(), "cannot build windlass");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Message>();
    let binary = messages.flatten().find_map(|message| message.executable);
    binary.context("cargo named no windlass binary")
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
