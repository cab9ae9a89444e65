//! One control plane, and the running and timing of contenders against it.

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use tempfile::TempDir;
use tokio::process::Command;
use windlass_sandbox::ControlPlane;

use super::{
    contender::{Contender, Step},
    namespace::Namespace,
    results::Phase,
    workload::Workload,
};
use crate::process;

const RIVAL_TRIES: usize = 8;

/// Changes the command of each step of a phase.
type Configure<'a> = &'a dyn Fn(Phase, &mut Command);

/// A contender whose program has been found.
pub struct Entrant {
    pub contender: Contender,
    pub program: PathBuf,
}

pub struct Arena {
    plane: ControlPlane,
    /// The contenders' home folder, with their caches and each run's input.
    home: TempDir,
}

impl Arena {
    pub async fn start() -> Result<Self> {
        Ok(Self {
            plane: ControlPlane::start(Default::default()).await?,
            home: TempDir::with_prefix("windlass-bench-")?,
        })
    }

    pub fn plane(&self) -> &ControlPlane {
        &self.plane
    }

    /// Makes a folder for the input of one run.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let dir = self.home.path().join(name);
        fs::create_dir(&dir)?;
        Ok(dir)
    }

    /// The version of the API server, and of each entrant that has one.
    pub async fn versions(&self, entrants: &[Entrant]) -> Result<Vec<String>> {
        let server = self.plane.client()?.apiserver_version().await?;
        let mut versions = vec![format!("Kubernetes {}", server.git_version)];
        for entrant in entrants {
            if let Some(step) = entrant.contender.version_step() {
                let output = self.execute(entrant, &step, self.home.path()).await?;
                let line = output.lines().next().unwrap_or_default();
                let version = line.split_whitespace().last().unwrap_or("unknown");
                versions.push(format!("{} {version}", entrant.contender));
            }
        }
        Ok(versions)
    }

    /// Takes `workload` through every phase in a new namespace, and returns their times.
    ///
    /// Helm's wait for a foreground deletion sometimes fails by itself, so a rival gets more tries. Ours get one.
    pub async fn run(
        &self,
        entrant: &Entrant,
        workload: Workload,
        round: usize,
    ) -> Result<Vec<(Phase, Duration)>> {
        (self.run_with(entrant, workload, &round.to_string(), &|_, _| {})).await
    }

    /// The same with changed commands. `label` tells the run from the entrant's others of `workload`.
    pub async fn run_with(
        &self,
        entrant: &Entrant,
        workload: Workload,
        label: &str,
        configure: Configure<'_>,
    ) -> Result<Vec<(Phase, Duration)>> {
        let contender = entrant.contender;
        let name = format!("{workload}-{contender}-{label}").to_lowercase();
        for attempt in (1..RIVAL_TRIES).filter(|_| contender.is_rival()) {
            match self
                .run_once(entrant, workload, format!("{name}-{attempt}"), configure)
                .await
            {
                Err(error) => eprintln!("Discarding a run of {contender}: {error:#}"),
                times => return times,
            }
        }
        self.run_once(entrant, workload, name, configure).await
    }

    async fn run_once(
        &self,
        entrant: &Entrant,
        workload: Workload,
        name: String,
        configure: Configure<'_>,
    ) -> Result<Vec<(Phase, Duration)>> {
        let contender = entrant.contender;
        let dir = self.folder(&name)?;
        let script = contender.prepare(workload, &name, &dir)?;
        let namespace = Namespace::create(self.plane.client()?, &name).await?;
        let mut times = Vec::new();
        for phase in Phase::ALL {
            let (steps, wanted) = match phase {
                Phase::Up | Phase::Unchanged => (&script.up, workload.levels()),
                Phase::Down => (&script.down, Vec::new()),
            };
            let start = Instant::now();
            for step in steps {
                let mut command = self.command(entrant, &dir);
                configure(phase, &mut command);
                process::output(command.args(step)).await?;
            }
            let time = start.elapsed();
            namespace.verify(&wanted).await.with_context(|| {
                format!("{contender} left {workload} in the wrong state after {phase}")
            })?;
            namespace.settle(&wanted).await?;
            times.push((phase, time));
        }
        Ok(times)
    }

    pub fn command(&self, entrant: &Entrant, dir: &Path) -> Command {
        self.command_of(&entrant.program, dir)
    }

    /// The same for a program that is no entrant.
    pub fn command_of(&self, program: &Path, dir: &Path) -> Command {
        let mut command = process::isolated(program, self.home.path());
        command
            .current_dir(dir)
            .env("PATH", self.plane.tools().bin_dir())
            .env("KUBECONFIG", self.plane.kubeconfig_path());
        command
    }

    /// Runs one process to its end, and returns what it printed.
    pub async fn execute(&self, entrant: &Entrant, step: &Step, dir: &Path) -> Result<String> {
        process::output(self.command(entrant, dir).args(step)).await
    }
}
