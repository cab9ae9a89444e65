//! Times the operator's repairs, and counts its writes when there is nothing to repair.

mod damage;
mod figures;

use std::{fs, path::Path, process::Stdio, time::Duration};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tokio::time::sleep;

use self::damage::Victim;
pub use self::figures::Figures;
use super::{
    account::Account,
    arena::{Arena, Entrant},
    contender::{step, write_yaml},
    workload::{Level, Workload},
};

/// The blueprint, its one component, and its namespace.
const NAME: &str = "healing";
const SETTLED_TIME: Duration = Duration::from_secs(60);

pub async fn measure(arena: &Arena, windlass: &Entrant, rounds: usize) -> Result<Figures> {
    let (dir, levels) = (arena.folder(NAME)?, Workload::Chain.levels());
    write_manifests(&levels, &dir.join(NAME))?;
    let up = step(&format!("up {NAME} --name {NAME} --namespace {NAME}"));
    arena.execute(windlass, &up, &dir).await?;

    let account = Account::create(arena.plane(), &dir).await?;
    let log = dir.join("operator.log");
    let mut operator = arena.command(windlass, &dir);
    operator
        .args(step(
            "operator --controllers component --metrics-bind-address 0 --health-probe-bind-address 0",
        ))
        .env("KUBECONFIG", &account.kubeconfig)
        .stdout(Stdio::null())
        .stderr(fs::File::create(&log)?);
    let _operator = operator.spawn().context("cannot start the operator")?;

    let apps = levels.into_iter().flat_map(|level| level.apps).collect();
    let victim = Victim::new(arena.plane().client()?, apps);
    let figures = observe(&victim, &account, rounds).await;
    figures.with_context(|| {
        let log = fs::read_to_string(&log).unwrap_or_default();
        format!("the operator logged:\n{log}")
    })
}

/// The chain's apps as one component, which owns its Namespace.
fn write_manifests(levels: &[Level], dir: &Path) -> Result<()> {
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAME}});
    write_yaml(&dir.join("namespace.yaml"), &namespace)?;
    for object in levels.iter().flat_map(Level::objects) {
        let file = format!("{}-{:?}.yaml", object.name, object.kind);
        write_yaml(&dir.join(file), &object.manifest)?;
    }
    Ok(())
}

async fn observe(victim: &Victim, account: &Account, rounds: usize) -> Result<Figures> {
    eprintln!("Editing and deleting objects");
    victim.await_operator().await?;
    let (edited, deleted) = (victim.edit_each().await?, victim.delete_each().await?);
    let mut rebuilt = Vec::new();
    for round in 1..=rounds {
        eprintln!("Round {round}, deleting the namespace");
        rebuilt.push(victim.delete_namespace().await?);
    }

    eprintln!("Counting writes for a minute");
    let before = account.writes().await?;
    sleep(SETTLED_TIME).await;
    let after = account.writes().await?;
    ensure!(
        before.others > 0 && after.leases > before.leases,
        "the API server has not counted the operator's repairs and renewals"
    );
    Ok(Figures {
        edited,
        deleted,
        rebuilt,
        settled_writes: after.others - before.others,
    })
}
