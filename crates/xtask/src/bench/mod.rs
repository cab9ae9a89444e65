//! Times Windlass beside other tools and the floor, and holds it to its targets.

mod account;
mod arena;
mod blueprint;
mod busy;
mod case;
mod chart;
mod contender;
mod crd;
mod distance;
mod footprint;
mod growth;
mod healing;
mod memory;
mod namespace;
mod operand;
mod plan;
mod pods;
mod relay;
mod releases;
mod results;
mod row;
mod stacks;
mod stage;
mod sync;
mod targets;
mod upgrade;
mod workload;

use std::{
    env::consts::{ARCH, OS},
    fmt,
    num::NonZeroUsize,
    path::{self, PathBuf},
    slice, thread,
    time::Duration,
};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use self::{
    arena::{Arena, Entrant},
    case::Case,
    contender::Contender,
    results::Results,
    row::Row,
    targets::TARGETS,
    workload::Workload,
};

/// While a CRD is younger than this, the API server holds each create of its kind for 2 s.
const NEW_CRD_HOLD: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// `up` and `down`, beside other tools
    UpDown,
    /// The round trips of `up` and `down`, over a link of 100 ms
    Distance,
    /// The requests and bytes of `up` and `down`, beside others' CRDs and objects
    Busy,
    /// Processor time and memory, with an input and with ten times that input
    Growth,
    /// 30 Helm releases, beside Helm and helmfile
    Releases,
    /// From a commit to ready, beside Flux if its controllers are on PATH
    Sync,
    /// The operator's repairs
    Healing,
    /// CloudFormation Stacks under throttling, and once they have settled
    Stacks,
    /// The pod webhook, among 200 AuthProxyWorkloads
    Admission,
    /// A workload's patch after its ConfigMap has changed
    Reload,
    /// The pause between two nodes of an upgrade, and the agent's memory
    Upgrade,
    /// The return of an OpenShift operand's namespace
    Operand,
    /// `plan`, beside `kubectl diff`
    Plan,
    /// The operator's memory
    Footprint,
}

#[derive(Args)]
pub struct Options {
    /// The binary to time [default: a fresh release build]
    #[arg(long, value_name = "PATH")]
    windlass: Option<PathBuf>,
    /// Runs only these parts
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "up-down,distance,busy,growth,releases,sync,healing,stacks,admission,reload,upgrade,operand,plan,footprint"
    )]
    parts: Vec<Part>,
    /// Runs only these workloads of up-down
    #[arg(long, value_delimiter = ',')]
    workloads: Vec<Workload>,
    /// Runs only these cases of distance, busy and growth
    #[arg(long, value_delimiter = ',')]
    cases: Vec<Case>,
    /// Has the part growth compare the operator's memory with this many components and with 1,000
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(2000..))]
    components: Option<u16>,
    /// Draws the times of up-down and distance into this SVG file
    #[arg(long, value_name = "PATH")]
    chart: Option<PathBuf>,
    /// Runs only these contenders [default: all; kapp only if it is on PATH]
    #[arg(long, value_delimiter = ',')]
    contenders: Vec<Contender>,
    /// A folder with Flux's CRDs, for the part sync
    #[arg(long, value_name = "DIR")]
    flux_crds: Vec<PathBuf>,
    /// How many runs each median is taken from
    #[arg(long, default_value = "5")]
    rounds: NonZeroUsize,
    /// How many Stacks the part stacks makes
    #[arg(long, default_value = "200")]
    stacks: NonZeroUsize,
    /// How long the part footprint keeps the operator busy; 0 leaves that out
    #[arg(long, default_value = "10", value_parser = clap::value_parser!(u64).range(0..1000))]
    churn_minutes: u64,
}

impl Options {
    fn workloads(&self) -> Vec<Workload> {
        let all = Workload::value_variants().iter().copied();
        all.filter(|workload| self.workloads.is_empty() || self.workloads.contains(workload))
            .collect()
    }

    /// Those of a part's cases that are to run.
    fn cases(&self, of_part: &[Case]) -> Vec<Case> {
        let is_chosen = |case: &Case| match self.cases.as_slice() {
            [] => *case != Case::Components || self.components.is_some(),
            chosen => chosen.contains(case),
        };
        of_part.iter().copied().filter(is_chosen).collect()
    }

    /// Fails on options that would have no effect, before anything is measured.
    fn check(&self) -> Result<()> {
        let runs = |part: Part| self.parts.contains(&part);
        let parts = [
            (Part::Distance, Case::DISTANCE, "distance"),
            (Part::Busy, Case::BUSY, "busy"),
            (Part::Growth, Case::GROWTH, "growth"),
        ];
        for (part, cases, name) in parts {
            let is_named = self.cases.iter().any(|it| cases.contains(it));
            ensure!(
                runs(part) || !is_named,
                "--cases names a case of {name}, which --parts leaves out"
            );
        }
        ensure!(
            self.components.is_some() || !self.cases.contains(&Case::Components),
            "the case `components` needs --components"
        );
        let counts = runs(Part::Growth) && self.cases(Case::GROWTH).contains(&Case::Components);
        ensure!(
            self.components.is_none() || counts,
            "--components needs the case `components` of the part growth"
        );
        let folder = self.chart.as_ref().and_then(|it| it.parent());
        ensure!(
            folder.is_none_or(|it| it.as_os_str().is_empty() || it.is_dir()),
            "--chart names a file in a folder that does not exist"
        );
        ensure!(
            self.chart.is_none() || runs(Part::UpDown) || runs(Part::Distance),
            "--chart needs the part up-down or distance"
        );
        Ok(())
    }

    fn entrants(&self) -> Result<Vec<Entrant>> {
        let takes_part = |contender: &Contender| match self.contenders.as_slice() {
            [] => contender.is_available(),
            chosen => chosen.contains(contender),
        };
        let all = Contender::value_variants().iter().copied();
        all.filter(takes_part).map(|one| self.enter(one)).collect()
    }

    fn enter(&self, contender: Contender) -> Result<Entrant> {
        let program = match (contender, &self.windlass) {
            (Contender::Windlass, Some(binary)) => binary.clone(),
            _ => contender.program()?,
        };
        Ok(Entrant {
            contender,
            program: path::absolute(program)?,
        })
    }
}

pub async fn run(options: Options) -> Result<()> {
    options.check()?;
    let mut all_met = true;
    let (mut near, mut far) = (Results::default(), Results::default());
    for part in &options.parts {
        all_met &= match part {
            Part::UpDown => up_and_down(&options, &mut near).await?,
            Part::Distance => at_a_distance(&options, &mut far).await?,
            Part::Busy => beside_others(&options).await?,
            Part::Growth => grow(&options).await?,
            Part::Releases => {
                let rounds = options.rounds.get();
                let measure = async |arena: &_, windlass: &_| {
                    releases::measure(arena, windlass, rounds).await
                };
                tabulate(&options, "Releases", measure).await?
            }
            Part::Sync => {
                let (crds, rounds) = (&options.flux_crds, options.rounds.get());
                let measure = async |arena: &_, windlass: &_| {
                    sync::measure(arena, windlass, crds, rounds).await
                };
                tabulate(&options, "Sync", measure).await?
            }
            Part::Healing => heal(&options).await?,
            Part::Stacks => make_stacks(&options).await?,
            Part::Admission => tabulate(&options, "Admission", pods::admission::measure).await?,
            Part::Reload => tabulate(&options, "Reload", pods::reload::measure).await?,
            Part::Upgrade => tabulate(&options, "Upgrade", upgrade::measure).await?,
            Part::Operand => tabulate(&options, "Operand", operand::measure).await?,
            Part::Plan => tabulate(&options, "Plan", plan::measure).await?,
            Part::Footprint => {
                let churn = Duration::from_secs(60 * options.churn_minutes);
                let rounds = options.rounds.get();
                let measure = async |arena: &_, windlass: &_| {
                    footprint::measure(arena, windlass, churn, rounds).await
                };
                tabulate(&options, "Footprint", measure).await?
            }
        };
    }
    if let Some(path) = &options.chart {
        let links = [
            ("on loopback", &near),
            ("with a round trip of 100 ms", &far),
        ];
        chart::write(path, &links)?;
    }
    ensure!(all_met, "a target was missed");
    Ok(())
}

/// Prints the figures, and says whether they meet their targets.
async fn up_and_down(options: &Options, results: &mut Results) -> Result<bool> {
    let entrants = options.entrants()?;
    let (arena, setting) = start(&entrants).await?;
    warm_up(&arena, &entrants).await?;
    *results = measure(&arena, &entrants, options).await?;

    println!("{}", results.table());
    println!("Medians of {}, with ratios to the floor.", options.rounds);
    println!("{setting}\n");
    let verdicts = TARGETS.map(|target| target.check(results));
    for verdict in &verdicts {
        println!("- {verdict}");
    }
    Ok(!verdicts.iter().any(|verdict| verdict.is_missed()))
}

async fn at_a_distance(options: &Options, far: &mut Results) -> Result<bool> {
    let (cases, rounds) = (options.cases(Case::DISTANCE), options.rounds.get());
    if cases.is_empty() {
        return Ok(true);
    }
    let mut entrants = vec![options.enter(Contender::Windlass)?];
    let is_chosen = options.contenders.is_empty() || options.contenders.contains(&Contender::Helm);
    if is_chosen && cases.contains(&Case::Wide) {
        entrants.push(options.enter(Contender::Helm)?);
    }
    let (arena, setting) = start(&entrants).await?;
    let pair = (&entrants[0], entrants.get(1));
    let rows = distance::measure(&arena, pair, &cases, rounds, far).await?;
    Ok(report("Distance", &rows, &setting))
}

async fn beside_others(options: &Options) -> Result<bool> {
    let (cases, rounds) = (options.cases(Case::BUSY), options.rounds.get());
    if cases.is_empty() {
        return Ok(true);
    }
    let measure =
        async |arena: &_, windlass: &_| busy::measure(arena, windlass, &cases, rounds).await;
    tabulate(options, "Busy", measure).await
}

/// Each case has its own sandbox and table.
async fn grow(options: &Options) -> Result<bool> {
    let (rounds, components) = (options.rounds.get(), options.components.map(usize::from));
    let mut all_met = true;
    for case in options.cases(Case::GROWTH) {
        let measure = async |arena: &_, windlass: &_| {
            growth::measure(arena, windlass, case, rounds, components).await
        };
        all_met &= tabulate(options, "Growth", measure).await?;
    }
    Ok(all_met)
}

/// An operator would act on what the other part leaves, so it gets its own sandbox.
async fn heal(options: &Options) -> Result<bool> {
    let windlass = options.enter(Contender::Windlass)?;
    let (arena, setting) = start(slice::from_ref(&windlass)).await?;
    let figures = healing::measure(&arena, &windlass, options.rounds.get()).await?;
    println!("\n{figures}\n{setting}");
    Ok(figures.meet_targets())
}

async fn make_stacks(options: &Options) -> Result<bool> {
    let windlass = options.enter(Contender::Windlass)?;
    let (arena, setting) = start(slice::from_ref(&windlass)).await?;
    let figures = stacks::measure(&arena, &windlass, options.stacks.get()).await?;
    println!("\n{figures}\n{setting}");
    Ok(figures.meet_targets())
}

async fn tabulate(
    options: &Options,
    title: &str,
    measure: impl AsyncFnOnce(&Arena, &Entrant) -> Result<Vec<Row>>,
) -> Result<bool> {
    let windlass = options.enter(Contender::Windlass)?;
    let (arena, setting) = start(slice::from_ref(&windlass)).await?;
    let rows = measure(&arena, &windlass).await?;
    Ok(report(title, &rows, &setting))
}

/// Prints the rows, and says whether they meet their targets.
fn report(title: &str, rows: &[Row], setting: &str) -> bool {
    let table = fmt::from_fn(|f| row::write_table(f, title, rows));
    println!("\n{table}\n{setting}");
    rows.iter().all(|row| row.is_met)
}

/// A new sandbox, and a line that names the machine and the versions.
async fn start(entrants: &[Entrant]) -> Result<(Arena, String)> {
    eprintln!("Starting a sandbox");
    let arena = Arena::start().await?;
    let versions = arena.versions(entrants).await?.join(", ");
    let cores = thread::available_parallelism()?;
    Ok((arena, format!("{cores} cores, {OS} {ARCH}. {versions}.")))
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
    // The largest comes last: the server is slower for long after it.
    for workload in options.workloads() {
        let takes_part = |it: &&Entrant| workload != Workload::Wide1000 || !it.contender.is_rival();
        let entrants = Vec::from_iter(entrants.iter().filter(takes_part));
        for round in 1..=options.rounds.get() {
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
