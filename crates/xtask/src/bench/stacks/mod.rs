//! Times many Stacks against a throttled AWS, and counts the operator's calls once they have settled.

mod figures;
mod fleet;

use std::{
    fs,
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;
use tokio::time::{sleep, timeout};
use windlass_engine::system::SYSTEM_NAMESPACE;
use windlass_fake_aws::FakeAws;
use windlass_sandbox::aws::Moto;

pub use self::figures::Figures;
use self::fleet::Fleet;
use super::{
    NEW_CRD_HOLD,
    account::Account,
    arena::{Arena, Entrant},
    contender::step,
};

/// The calls a second that AWS admits: half of what the operator sends by default.
const RATE: u32 = 5;
const BURST: u32 = 10;
/// How long AWS takes to create a stack.
const PACE: Duration = Duration::from_secs(5);
const READY_DEADLINE: Duration = Duration::from_secs(1800);
/// The Event that reports the last Stack follows its status.
const AFTERMATH: Duration = Duration::from_secs(2);
/// Longer than the default poll interval, so that polls fall within it.
const SETTLED_TIME: Duration = Duration::from_secs(340);
const LOG_LINES: usize = 40;

pub async fn measure(arena: &Arena, windlass: &Entrant, count: usize) -> Result<Figures> {
    let (dir, moto) = (arena.folder("stacks")?, Moto::start().await?);
    let aws = FakeAws::start(&moto.endpoint()).await?;
    aws.throttle(RATE.into(), BURST);
    aws.set_pace(PACE);

    let print = step("crds --controllers stack -o json");
    for crd in arena.execute(windlass, &print, &dir).await?.lines() {
        arena.plane().create(&serde_json::from_str(crd)?).await?;
    }
    let metadata = json!({"name": SYSTEM_NAMESPACE});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
    arena.plane().create(&namespace).await?;
    let account = Account::create(arena.plane(), &dir).await?;
    sleep(NEW_CRD_HOLD).await;
    let fleet = Fleet::create(arena.plane().client()?, count).await?;

    let log = dir.join("operator.log");
    let mut operator = arena.command(windlass, &dir);
    operator
        .args(step(
            "operator --controllers stack --metrics-bind-address 0 --health-probe-bind-address 0",
        ))
        .envs(aws.environment())
        .env("KUBECONFIG", &account.kubeconfig)
        .stdout(Stdio::null())
        .stderr(fs::File::create(&log)?);
    let mut operator = operator.spawn().context("cannot start the operator")?;
    let figures = tokio::select! {
        figures = observe(fleet, &aws, &account) => figures,
        status = operator.wait() => Err(anyhow!("the operator ended ({})", status?)),
    };
    figures.with_context(|| {
        let log = fs::read_to_string(&log).unwrap_or_default();
        let lines = Vec::from_iter(log.lines());
        let end = lines[lines.len().saturating_sub(LOG_LINES)..].join("\n");
        format!("the operator's log ends with:\n{end}")
    })
}

async fn observe(mut fleet: Fleet, aws: &FakeAws, account: &Account) -> Result<Figures> {
    eprintln!("Waiting for {} Stacks", fleet.count);
    let start = Instant::now();
    let ready = timeout(READY_DEADLINE, fleet.until_ready()).await;
    ready.context("the Stacks do not become Ready")??;
    let (time, rising) = (start.elapsed(), aws.calls());

    eprintln!("Counting calls for {} s", SETTLED_TIME.as_secs());
    sleep(AFTERMATH).await;
    let before = account.writes().await?;
    sleep(SETTLED_TIME).await;
    let after = account.writes().await?;
    ensure!(
        before.others > 0 && after.leases > before.leases,
        "the API server has not counted the operator's writes and renewals"
    );
    let settled = aws.calls().split_off(rising.len());
    ensure!(!settled.is_empty(), "the operator has stopped polling");
    let stacks = aws.stacks();
    let complete = stacks.iter().filter(|it| it.status == "CREATE_COMPLETE");
    ensure!(
        complete.count() == fleet.count && stacks.len() == fleet.count,
        "AWS does not have one complete stack for each Stack, but {} in all",
        stacks.len()
    );
    Ok(Figures {
        count: fleet.count,
        time,
        rising,
        settled,
        kubernetes_writes: after.others - before.others,
    })
}
