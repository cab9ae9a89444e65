//! The tools that are compared. Each one's module writes its input and says which commands to run.
//!
//! All keep the same order: a level starts when the Deployments of the one before are available,
//! and goes when the one after it has gone. Each module says what its tool does not wait for.

mod floor;
mod helm;
mod kapp;
mod kubectl;
mod windlass;

use std::{
    fmt, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde_json::Value;

pub use self::windlass::{Component, components_of, write_blueprint};
use super::workload::{Level, Workload};
use crate::object::Object;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Contender {
    Floor,
    Windlass,
    Kubectl,
    Helm,
    Kapp,
}

/// The arguments of one process, which runs in the folder of its input.
pub type Step = Vec<String>;

/// What to run, one step after the other.
pub struct Script {
    pub up: Vec<Step>,
    pub down: Vec<Step>,
}

impl Contender {
    pub fn is_rival(self) -> bool {
        !matches!(self, Self::Floor | Self::Windlass)
    }

    /// Finds, installs or builds its program. This blocks.
    pub fn program(self) -> Result<PathBuf> {
        match self {
            Self::Floor => Ok(std::env::current_exe()?),
            Self::Windlass => windlass::build(),
            Self::Kubectl => Ok(windlass_sandbox::tools::kubectl()?),
            Self::Helm => crate::helm::install(),
            Self::Kapp => kapp::find().context("kapp is not on PATH"),
        }
    }

    /// Whether it takes part without being asked for.
    pub fn is_available(self) -> bool {
        self != Self::Kapp || kapp::find().is_some()
    }

    /// What makes it print its version on a first line. The floor has none.
    pub fn version_step(self) -> Option<Step> {
        match self {
            Self::Floor => None,
            Self::Windlass => Some(step("--version")),
            Self::Kubectl => Some(step("version --client")),
            Self::Helm => Some(step("version --short")),
            Self::Kapp => Some(step("version")),
        }
    }

    /// Writes `workload` into `dir` in the form that this tool reads.
    pub fn prepare(self, workload: Workload, namespace: &str, dir: &Path) -> Result<Script> {
        let levels: &[Level] = &workload.levels();
        let mut script = match self {
            Self::Floor => floor::prepare(levels, dir),
            Self::Windlass => windlass::prepare(&workload.to_string(), levels, dir),
            Self::Kubectl => kubectl::prepare(levels, dir),
            Self::Helm => helm::prepare(levels, dir),
            Self::Kapp => kapp::prepare(levels, dir),
        }?;
        for step in script.up.iter_mut().chain(&mut script.down) {
            step.extend(["--namespace".into(), namespace.into()]);
        }
        Ok(script)
    }
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Floor => "floor",
            Self::Windlass => "Windlass",
            Self::Kubectl => "kubectl",
            Self::Helm => "Helm",
            Self::Kapp => "kapp",
        })
    }
}

/// Splits at spaces, which no generated name has.
pub fn step(arguments: &str) -> Step {
    arguments.split_whitespace().map(Into::into).collect()
}

fn write(path: &Path, text: &str) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder
        .and_then(|()| fs::write(path, text))
        .with_context(|| format!("cannot write {}", path.display()))
}

pub fn write_yaml(path: &Path, document: &Value) -> Result<()> {
    write(path, &serde_saphyr::to_string(document)?)
}

fn write_objects(path: &Path, objects: &[Object]) -> Result<()> {
    let manifests: Vec<_> = objects.iter().map(|object| &object.manifest).collect();
    write(path, &serde_saphyr::to_string_multiple(&manifests)?)
}
