//! The round trips that a slow link adds to `up` and `down`.

use std::{
    slice,
    time::{Duration, Instant},
};

use anyhow::Result;
use tokio::process::Command;

use super::{
    arena::{Arena, Entrant},
    blueprint::{Blueprint, config_map_chain},
    case::Case,
    contender::Contender::{Helm, Windlass},
    relay::Relay,
    results::{
        Phase::{self, Down, Unchanged, Up},
        Results, median,
    },
    row::Row,
    warm_up,
    workload::Workload::{self, Chain, WarmUp, Wide},
};
use crate::process;

const ROUND_TRIP: Duration = Duration::from_millis(100);
const LIMITS: [(&str, Workload, Phase, f64); 4] = [
    ("Round trips: wide `up`", Wide, Up, 15.0),
    ("Round trips: wide, unchanged `up`", Wide, Unchanged, 7.0),
    ("Round trips: chain `up`", Chain, Up, 25.0),
    ("Round trips: chain `down`", Chain, Down, 25.0),
];

/// Records the times with the delay in `far`. Without `helm`, nothing is compared with it.
pub async fn measure(
    arena: &Arena,
    (windlass, helm): (&Entrant, Option<&Entrant>),
    cases: &[Case],
    rounds: usize,
    far: &mut Results,
) -> Result<Vec<Row>> {
    let relay = Relay::start(&arena.plane().kubeconfig_path()).await?;
    let link = Runner { arena, relay };
    warm_up(arena, slice::from_ref(windlass)).await?;
    // A tool may cache discovery for each address of a server.
    for entrant in [windlass].into_iter().chain(helm) {
        link.run(entrant, WarmUp, Duration::ZERO, 0).await?;
    }

    let (mut near, mut rows) = (Results::default(), Vec::new());
    if cases.contains(&Case::ConfigMap) {
        rows.push(link.one_config_map(windlass, rounds).await?);
    }
    let workloads = [(Case::Chain, Chain), (Case::Wide, Wide)];
    for (_, workload) in workloads.into_iter().filter(|it| cases.contains(&it.0)) {
        for round in 1..=rounds {
            for (phase, time) in link.run(windlass, workload, Duration::ZERO, round).await? {
                near.record((workload, Windlass, phase), time);
            }
            let helm = helm.filter(|_| workload == Wide);
            for entrant in [windlass].into_iter().chain(helm) {
                for (phase, time) in link.run(entrant, workload, ROUND_TRIP, round).await? {
                    far.record((workload, entrant.contender, phase), time);
                }
            }
        }
    }
    for (what, workload, phase, limit) in LIMITS {
        let measure = (workload, Windlass, phase);
        if let (Some(near), Some(far)) = (near.median(measure), far.median(measure)) {
            rows.push(round_trips(what, near, far, limit));
        }
    }
    rows.extend(against_helm(far));
    Ok(rows)
}

/// Runs contenders through the relay.
struct Runner<'a> {
    arena: &'a Arena,
    relay: Relay,
}

impl Runner<'_> {
    /// Gives the phases that went through the relay. Of a rival's, only `down` is compared and does.
    async fn run(
        &self,
        entrant: &Entrant,
        workload: Workload,
        round_trip: Duration,
        round: usize,
    ) -> Result<Vec<(Phase, Duration)>> {
        let (contender, millis) = (entrant.contender, round_trip.as_millis());
        let is_relayed = |phase: Phase| phase == Down || !contender.is_rival();
        let route = |phase: Phase, command: &mut Command| {
            if is_relayed(phase) {
                command.env("KUBECONFIG", self.relay.kubeconfig());
            }
        };
        self.relay.set_round_trip(round_trip);
        let label = format!("{millis}ms-{round}");
        let mut times = (self.arena.run_with(entrant, workload, &label, &route)).await?;
        times.retain(|it| is_relayed(it.0));
        let mut line = format!("Round {round}, {workload}, {contender}, {millis} ms:");
        for (phase, time) in &times {
            line += &format!("  {phase} {:.3} s", time.as_secs_f64());
        }
        eprintln!("{line}  ({})", self.relay.take_traffic());
        Ok(times)
    }

    async fn one_config_map(&self, windlass: &Entrant, rounds: usize) -> Result<Row> {
        let blueprint = Blueprint::create(self.arena, windlass, "one-config-map").await?;
        let (mut near, mut far) = (Vec::new(), Vec::new());
        for round in 1..=rounds {
            for (round_trip, times) in [(Duration::ZERO, &mut near), (ROUND_TRIP, &mut far)] {
                blueprint.bring_up(&config_map_chain(1, 1, 0)).await?;
                blueprint.verify_config_maps(1).await?;
                self.relay.set_round_trip(round_trip);
                let (mut down, start) = (blueprint.down(), Instant::now());
                process::output(down.env("KUBECONFIG", self.relay.kubeconfig())).await?;
                let time = start.elapsed();
                blueprint.verify_config_maps(0).await?;
                eprintln!(
                    "Round {round}, one ConfigMap, {} ms:  `down` {:.3} s  ({})",
                    round_trip.as_millis(),
                    time.as_secs_f64(),
                    self.relay.take_traffic()
                );
                times.push(time);
            }
        }
        let [near, far] = [near, far].map(|it| median(&it).unwrap_or_default());
        let what = "Round trips: `down` of one ConfigMap";
        Ok(round_trips(what, near, far, 10.0))
    }
}

fn round_trips(what: &'static str, near: Duration, far: Duration, limit: f64) -> Row {
    let added = far.saturating_sub(near).div_duration_f64(ROUND_TRIP);
    let (near, far) = (near.as_secs_f64(), far.as_secs_f64());
    Row {
        what,
        measured: format!("{added:.1} ({far:.3} s against {near:.3} s)"),
        target: format!("at most {limit}"),
        is_met: added <= limit,
    }
}

fn against_helm(far: &Results) -> Option<Row> {
    let ours = far.median((Wide, Windlass, Down))?.as_secs_f64();
    let helms = far.median((Wide, Helm, Down))?.as_secs_f64();
    Some(Row {
        what: "Wide `down` with a round trip of 100 ms, against Helm's",
        measured: format!("{ours:.3} s against {helms:.3} s"),
        target: "faster".into(),
        is_met: ours < helms,
    })
}
