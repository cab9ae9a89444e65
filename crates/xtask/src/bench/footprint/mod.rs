//! The operator's memory: beside others' data, with many components, and under churn.

mod churn;
mod strangers;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use self::churn::Churn;
use super::{
    arena::{Arena, Entrant},
    contender::Contender,
    memory::{peak_mib, resident_mib},
    namespace::Namespace,
    results::median_of,
    row::Row,
    stage::{DEFAULT_CONTROLLERS, Stage},
    workload::Workload,
};

/// Each is a blueprint and its namespace.
const FEW: &str = "few";
const MANY: &str = "many";
const MOST_GROWTH: f64 = 5.0;

/// With a `duration` of zero there is no churn.
pub async fn measure(
    arena: &Arena,
    windlass: &Entrant,
    duration: Duration,
    rounds: usize,
) -> Result<Vec<Row>> {
    let mut stage = Stage::set(arena, windlass, FEW, DEFAULT_CONTROLLERS).await?;
    let rows = observe(arena, windlass, &mut stage, duration, rounds).await;
    rows.with_context(|| stage.log())
}

async fn observe(
    arena: &Arena,
    windlass: &Entrant,
    stage: &mut Stage,
    duration: Duration,
    rounds: usize,
) -> Result<Vec<Row>> {
    let client = stage.client.clone();
    let bring_up = async |name: &str, workload| {
        let dir = arena.folder(&format!("{name}-files"))?;
        let script = Contender::Windlass.prepare(workload, name, &dir)?;
        for step in script.up {
            arena.execute(windlass, &step, &dir).await?;
        }
        anyhow::Ok(())
    };
    eprintln!("Making 60 MB of Secrets and ConfigMaps");
    let prepare = async {
        strangers::make(&client, FEW).await?;
        bring_up(FEW, Workload::Chain).await
    };
    stage.restart(prepare).await?;
    let mut churn = Churn::new(&client, FEW, FEW, 10);
    for _ in 0..10 {
        churn.round().await?;
    }
    let beside_strangers = peak_mib(&stage.operator)?;

    eprintln!("Bringing up 1,000 components");
    Namespace::create(client.clone(), MANY).await?;
    bring_up(MANY, Workload::Wide1000).await?;
    let mut churn = Churn::new(&client, MANY, FEW, 1000);
    churn.repair_each().await?;
    let taking_over = peak_mib(&stage.operator)?;
    eprintln!("Taking over 1,000 components: peak {taking_over:.1} MiB");
    let mut restarted = Vec::new();
    for round in 1..=rounds {
        stage.restart(async { Ok(()) }).await?;
        churn.repair_each().await?;
        let mib = peak_mib(&stage.operator)?;
        eprintln!("Round {round}, 1,000 components: peak {mib:.1} MiB");
        restarted.push(mib);
    }

    eprintln!("Churning for {} minutes", duration.as_secs() / 60);
    let (start, mut samples) = (Instant::now(), Vec::new());
    while start.elapsed() < duration {
        churn.round().await?;
        samples.push(resident_mib(&stage.operator)?);
    }
    let mut with_many = median_of(&restarted).max(taking_over);
    if !samples.is_empty() {
        with_many = with_many.max(peak_mib(&stage.operator)?);
    }
    let mut rows = vec![
        peak(
            "Peak beside 60 MB of others' Secrets and ConfigMaps",
            beside_strangers,
            40.0,
        ),
        peak(
            "Peak with 1,000 components more, and any churn",
            with_many,
            60.0,
        ),
    ];
    rows.extend((!samples.is_empty()).then(|| growth(&samples)));
    Ok(rows)
}

fn peak(what: &'static str, mib: f64, limit: f64) -> Row {
    Row {
        what,
        measured: format!("{mib:.1} MiB"),
        target: format!("under {limit} MiB"),
        is_met: mib < limit,
    }
}

/// The first fifth is left out: the allocator is still finding its size.
fn growth(samples: &[f64]) -> Row {
    let fifth = (samples.len() / 5).max(1);
    let mean = |skip| samples.iter().skip(skip).take(fifth).sum::<f64>() / fifth as f64;
    let (early, late) = (mean(fifth), mean(samples.len().saturating_sub(fifth)));
    Row {
        what: "Under churn: the second fifth of the rounds, and the last",
        measured: format!(
            "{early:.1} and {late:.1} MiB (means; {} rounds)",
            samples.len()
        ),
        target: format!("under {MOST_GROWTH}% more"),
        is_met: late < early * (1.0 + MOST_GROWTH / 100.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warm_up_is_flat_and_a_slow_leak_is_not() {
        let warming = Vec::from_iter((0..100).map(|round| 40.0 + f64::from(round.min(20))));
        let leaking = Vec::from_iter((0..100).map(|round| 40.0 + f64::from(round) / 20.0));
        assert!(growth(&warming).is_met && !growth(&leaking).is_met);
    }
}
