//! A blueprint of any shape for Windlass alone, with its own folder and namespace.

use std::path::PathBuf;

use anyhow::Result;
use kube::api::ApiResource;
use serde_json::{Value, json};
use tokio::process::Command;

use super::{
    arena::{Arena, Entrant},
    contender::{Component, step, write_blueprint},
    namespace::Namespace,
    workload::LEVEL_LABEL,
};
use crate::{object::Kind, process};

pub struct Blueprint<'a> {
    arena: &'a Arena,
    windlass: &'a Entrant,
    dir: PathBuf,
    /// Also the name of its namespace.
    pub name: String,
    pub namespace: Namespace,
}

impl<'a> Blueprint<'a> {
    pub async fn create(arena: &'a Arena, windlass: &'a Entrant, name: &str) -> Result<Self> {
        Ok(Self {
            arena,
            windlass,
            dir: arena.folder(name)?,
            name: name.into(),
            namespace: Namespace::create(arena.plane().client()?, name).await?,
        })
    }

    pub fn write(&self, components: &[Component]) -> Result<()> {
        write_blueprint(&self.name, components, &self.dir)
    }

    pub fn up(&self) -> Command {
        // Without the flag, a run that renames most of the objects is refused.
        self.command("up . --prune")
    }

    pub fn down(&self) -> Command {
        self.command(&format!("down --name {} --yes", self.name))
    }

    /// Writes the components, and runs an `up` that is not measured.
    pub async fn bring_up(&self, components: &[Component]) -> Result<()> {
        self.write(components)?;
        process::output(&mut self.up()).await.map(drop)
    }

    /// Runs a `down` that is not measured.
    pub async fn take_down(&self) -> Result<()> {
        process::output(&mut self.down()).await.map(drop)
    }

    pub async fn verify_config_maps(&self, wanted: usize) -> Result<()> {
        (self
            .namespace
            .verify_count(Kind::ConfigMap.resource(), wanted))
        .await
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.arena.command(self.windlass, &self.dir);
        command.args(step(line)).args(["--namespace", &self.name]);
        command
    }
}

/// One component for each list of objects, and each depends on the one before.
pub fn chain(links: impl IntoIterator<Item = Vec<Value>>) -> Vec<Component> {
    let name = |index: usize| format!("link-{index}");
    let component = |(index, objects): (usize, Vec<Value>)| Component {
        name: name(index),
        depends_on: Vec::from_iter(index.checked_sub(1).map(name)),
        objects,
    };
    links.into_iter().enumerate().map(component).collect()
}

/// A chain in which each component has `width` ConfigMaps, the first of them named for `version`.
pub fn config_map_chain(length: usize, width: usize, version: usize) -> Vec<Component> {
    let name = |link: usize, index: usize| match index {
        0 => format!("map-{link}-v{version}"),
        _ => format!("map-{link}-{index}"),
    };
    chain((0..length).map(|link| Vec::from_iter((0..width).map(|it| config_map(&name(link, it))))))
}

fn config_map(name: &str) -> Value {
    let mut map = manifest(&Kind::ConfigMap.resource(), name);
    map["data"] = json!({"GREETING": "hello"});
    map
}

/// An object with no content, and with the label by which a [`Namespace`] counts.
pub fn manifest(resource: &ApiResource, name: &str) -> Value {
    json!({
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": {"name": name, "labels": {LEVEL_LABEL: "any"}},
    })
}
