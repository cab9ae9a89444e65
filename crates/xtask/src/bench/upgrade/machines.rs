//! Real agents for the simulated nodes and for as many controllers, around a binary that is a script.

use std::{fs, net::Ipv4Addr, process::Stdio, time::Duration};

use anyhow::{Context, Result};
use k8s_openapi::{api::coordination::v1::Lease, jiff::Timestamp};
use kube::{Api, Client, api::Patch};
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
    process::Child,
    task::JoinSet,
    time::sleep,
};
use windlass_engine::digest::sha256_hex;

use crate::bench::{
    arena::{Arena, Entrant},
    contender::step,
    stage::Stage,
};

/// Of each role.
pub const MACHINES: usize = 3;
pub const VERSION: &str = "v1.34.2";
/// A restarted kubelet renews its Lease at once, and a simulated one only every 10 s.
const HEARTBEAT: Duration = Duration::from_millis(250);

pub struct Machines {
    /// Of the binary.
    pub url: String,
    pub sha256: String,
    agents: Vec<Child>,
    _tasks: JoinSet<Result<()>>,
}

fn script() -> String {
    format!("#!/bin/sh\necho {VERSION}\n")
}

fn node(number: usize) -> String {
    format!("sandbox-{number}")
}

impl Machines {
    pub async fn start(arena: &Arena, windlass: &Entrant, stage: &Stage) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}/node", listener.local_addr()?);
        let mut tasks = JoinSet::new();
        tasks.spawn(serve(listener));
        tasks.spawn(renew_leases(stage.client.clone()));
        let server = arena.plane().server_url();
        let controller = format!(
            "--role controller --api-address {}",
            server.trim_start_matches("https://")
        );
        let mut agents = Vec::new();
        for number in 1..=MACHINES {
            for (name, role) in [
                (node(number), "--role worker"),
                (format!("controller-{number}"), &controller),
            ] {
                let dir = arena.folder(&name)?;
                fs::write(dir.join("node"), script())?;
                let mut agent = arena.command(windlass, &dir);
                agent
                    .args(step(&format!("agent --node-name {name} {role}")))
                    .args(step("--state-dir state --restart-command /bin/true"))
                    .arg(format!("--running-version-command=/bin/echo {VERSION}"))
                    .arg("--binary")
                    .arg(dir.join("node"))
                    .stderr(Stdio::null());
                agents.push(agent.spawn().context("cannot start an agent")?);
            }
        }
        Ok(Self {
            url,
            sha256: sha256_hex(script().as_bytes()),
            agents,
            _tasks: tasks,
        })
    }

    pub fn most_resident_mib(&self) -> Result<f64> {
        let mut each = self.agents.iter().map(crate::bench::memory::resident_mib);
        each.try_fold(0.0, |most, one| Ok(one?.max(most)))
    }
}

async fn serve(listener: TcpListener) -> Result<()> {
    let body = script();
    let head = format!(
        "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}",
        body.len()
    );
    loop {
        let mut stream = listener.accept().await?.0;
        let mut request = BufReader::new(&mut stream).lines();
        while request.next_line().await?.is_some_and(|it| !it.is_empty()) {}
        (stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes())).await?;
    }
}

async fn renew_leases(client: Client) -> Result<()> {
    let leases = Api::<Lease>::namespaced(client, "kube-node-lease");
    loop {
        for name in (1..=MACHINES).map(node) {
            let renewal = json!({"spec": {"renewTime": format!("{:.6}", Timestamp::now())}});
            (leases.patch(&name, &Default::default(), &Patch::Merge(renewal))).await?;
        }
        sleep(HEARTBEAT).await;
    }
}
