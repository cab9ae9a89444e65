//! An operator with some controllers and their CRDs, and a namespace to work in.

use std::{
    fs,
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, Client};
use tokio::process::{Child, Command};

use super::{
    arena::{Arena, Entrant},
    contender::step,
    namespace::Namespace,
};

pub const DEFAULT_CONTROLLERS: &str = "component,stack,rollout,authproxy,autopilot";

pub struct Stage {
    pub client: Client,
    pub dir: PathBuf,
    pub operator: Child,
    command: Command,
}

impl Stage {
    pub async fn set(
        arena: &Arena,
        windlass: &Entrant,
        name: &str,
        controllers: &str,
    ) -> Result<Self> {
        let (client, dir) = (arena.plane().client()?, arena.folder(name)?);
        let print = step(&format!("crds --controllers {controllers}"));
        let crds = arena.execute(windlass, &print, &dir).await?;
        for crd in serde_saphyr::from_multiple::<CustomResourceDefinition>(&crds)? {
            (Api::all(client.clone()).create(&Default::default(), &crd)).await?;
        }
        Namespace::create(client.clone(), name).await?;
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let mut operator = arena.command(windlass, &dir);
        operator
            .args(["operator", "--controllers", controllers])
            .args(step(
                "--metrics-bind-address 0 --health-probe-bind-address 0",
            ))
            .arg(format!("--webhook-bind-address={address}"))
            .arg(format!("--webhook-url=https://{address}"))
            .envs(
                ["IMAGE", "ROUTE_CONTROLLER_MANAGER_IMAGE"]
                    .map(|it| (it, "registry.invalid/app:1")),
            )
            .stdout(Stdio::null())
            .stderr(fs::File::create(dir.join("operator.log"))?);
        Ok(Self {
            client,
            dir,
            operator: operator.spawn().context("cannot start the operator")?,
            command: operator,
        })
    }

    /// Takes effect at the next restart.
    pub fn use_kubeconfig(&mut self, kubeconfig: &Path) {
        self.command.env("KUBECONFIG", kubeconfig);
    }

    /// Ends the operator, awaits `meanwhile`, and starts a new one.
    pub async fn restart(&mut self, meanwhile: impl Future<Output = Result<()>>) -> Result<()> {
        self.operator.kill().await?;
        meanwhile.await?;
        self.operator = self.command.spawn().context("cannot start the operator")?;
        Ok(())
    }

    pub fn log(&self) -> String {
        let log = fs::read_to_string(self.dir.join("operator.log"));
        format!("the operator logged:\n{}", log.unwrap_or_default())
    }
}
