//! Times Windlass beside other tools and the floor, and holds it to its targets.

mod arena;
mod contender;
mod namespace;
mod results;
mod targets;
mod workload;

use std::{
    env::consts::{ARCH, OS},
    num::NonZeroUsize,
    path::{self, PathBuf},
    thread,
    time::Duration,
};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use self::{
    arena::{Arena, Entrant},
    contender::Contender,
    results::Results,
    targets::TARGETS,
    workload::Workload,
};

/// While a CRD is younger than this, the API server holds each create of its kind for 2 s.
const NEW_CRD_HOLD: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Options {
    /// The binary to time [default: a fresh release build]
    #[arg(long, value_name = "PATH")]
    windlass: Option<PathBuf>,
    /// Runs only these workloads
    #[arg(long, value_delimiter = ',')]
    workloads: Vec<Workload>,
    /// Runs only these contenders [default: all; kapp only if it is on PATH]
    #[arg(long, value_delimiter = ',')]
    contenders: Vec<Contender>,
    /// How many runs each median is taken from
    #[arg(long, default_value = "3")]
    rounds: NonZeroUsize,
}

impl Options {
    fn workloads(&self) -> Vec<Workload> {
        let all = Workload::value_variants().iter().copied();
        all.filter(|workload| self.workloads.is_empty() || self.workloads.contains(workload))
            .collect()
    }

    fn entrants(&self) -> Result<Vec<Entrant>> {
        let takes_part = |contender: &Contender| match self.contenders.as_slice() {
            [] => contender.is_available(),
            chosen => chosen.contains(contender),
        };
        let enter = |contender: Contender| {
            let program = match (contender, &self.windlass) {
                (Contender::Windlass, Some(binary)) => binary.clone(),
                _ => contender.program()?,
            };
            Ok(Entrant {
                contender,
                program: path::absolute(program)?,
            })
        };
        let all = Contender::value_variants().iter().copied();
        all.filter(takes_part).map(enter).collect()
    }
}

pub async fn run(options: Options) -> Result<()> {
    let entrants = options.entrants()?;
    eprintln!("Starting a sandbox");
    let arena = Arena::start().await?;
    let versions = arena.versions(&entrants).await?.join(", ");
    warm_up(&arena, &entrants).await?;
    let results = measure(&arena, &entrants, &options).await?;

    let cores = thread::available_parallelism()?;
    println!("{}", results.table());
    println!("Medians of {}, with ratios to the floor.", options.rounds);
    println!("{cores} cores, {OS} {ARCH}. {versions}.\n");
    let verdicts = TARGETS.map(|target| target.check(&results));
    for verdict in &verdicts {
        println!("- {verdict}");
    }
    ensure!(
        !verdicts.iter().any(|verdict| verdict.is_missed()),
        "a target was missed"
    );
    Ok(())
}

async fn warm_up(arena: &Arena, entrants: &[Entrant]) -> Result<()> {
    for entrant in entrants {
        eprintln!("Warming up {}", entrant.contender);
        arena.run(entrant, Workload::WarmUp, 0).await?;
    }
    // Windlass has just installed its CRD, and no event marks the end of the hold.
    tokio::time::sleep(NEW_CRD_HOLD).await;
    Ok(())
}

async fn measure(arena: &Arena, entrants: &[Entrant], options: &Options) -> Result<Results> {
    let mut results = Results::default();
    for round in 1..=options.rounds.get() {
        for workload in options.workloads() {
            // Each round starts one contender further on, so that none is always first.
            for entrant in entrants.iter().cycle().skip(round - 1).take(entrants.len()) {
                let mut line = format!("Round {round}, {workload}, {}:", entrant.contender);
                for (phase, time) in arena.run(entrant, workload, round).await? {
                    results.record((workload, entrant.contender, phase), time);
                    line += &format!("  {phase} {:.3} s", time.as_secs_f64());
                }
                eprintln!("{line}");
            }
        }
    }
    Ok(results)
}
