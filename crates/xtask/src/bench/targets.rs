//! How fast Windlass must be.

use std::fmt;

use super::{
    contender::Contender::{Floor, Helm, Windlass},
    results::{
        Measure,
        Phase::{self, Down, Unchanged, Up},
        Results,
    },
    workload::Workload::{self, Chain, Wide, Wide1000},
};

pub const TARGETS: [Target; 11] = [
    Target::near_floor(Chain, Up, 1.2),
    Target::near_floor(Chain, Down, 1.2),
    Target::near_floor(Wide, Up, 1.2),
    Target::near_floor(Wide, Down, 1.2),
    Target::ahead_of_helm(Chain, Up),
    Target::ahead_of_helm(Chain, Down),
    Target::ahead_of_helm(Wide, Up),
    Target::ahead_of_helm(Wide, Down),
    Target::new(
        (Wide, Windlass, Unchanged),
        Baseline::Time((Wide, Floor, Up)),
        0.25,
    ),
    Target::new((Wide1000, Windlass, Up), Baseline::RatioOn(Wide), 1.1),
    Target::new((Wide1000, Windlass, Down), Baseline::RatioOn(Wide), 1.1),
];

/// The median of `measure` is at most `limit` times the baseline.
#[derive(Clone, Copy)]
pub struct Target {
    measure: Measure,
    baseline: Baseline,
    limit: f64,
}

#[derive(Clone, Copy)]
enum Baseline {
    Time(Measure),
    /// Ratios to the floor are compared, not times.
    RatioOn(Workload),
}

pub struct Verdict {
    target: Target,
    /// `None` if the options left one side out.
    ratio: Option<f64>,
}

impl Target {
    const fn new(measure: Measure, baseline: Baseline, limit: f64) -> Self {
        Self {
            measure,
            baseline,
            limit,
        }
    }

    const fn near_floor(workload: Workload, phase: Phase, limit: f64) -> Self {
        let floor = Baseline::Time((workload, Floor, phase));
        Self::new((workload, Windlass, phase), floor, limit)
    }

    const fn ahead_of_helm(workload: Workload, phase: Phase) -> Self {
        let helm = Baseline::Time((workload, Helm, phase));
        Self::new((workload, Windlass, phase), helm, 1.0)
    }

    pub fn check(self, results: &Results) -> Verdict {
        let (workload, contender, phase) = self.measure;
        let to_floor = |on| results.ratio((on, contender, phase), (on, Floor, phase));
        let ratio = match self.baseline {
            Baseline::Time(baseline) => results.ratio(self.measure, baseline),
            Baseline::RatioOn(other) => to_floor(workload).zip(to_floor(other)).map(|(a, b)| a / b),
        };
        Verdict {
            target: self,
            ratio,
        }
    }
}

impl Verdict {
    pub fn is_missed(&self) -> bool {
        self.ratio.is_some_and(|ratio| ratio > self.target.limit)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ((workload, contender, phase), limit) = (self.target.measure, self.target.limit);
        write!(f, "{workload}: {contender} {phase} at most {limit}× ")?;
        match self.target.baseline {
            Baseline::Time((_, rival, phase)) => write!(f, "{rival} {phase}: ")?,
            Baseline::RatioOn(other) => write!(f, "its ratio to the floor on {other}: ")?,
        }
        match self.ratio {
            None => write!(f, "not measured"),
            Some(ratio) if self.is_missed() => write!(f, "**missed** ({ratio:.2}×)"),
            Some(ratio) => write!(f, "met ({ratio:.2}×)"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::{super::contender::Contender, *};

    fn verdict(times: &[(Contender, u64)]) -> (bool, String) {
        let mut results = Results::default();
        for &(contender, millis) in times {
            let measure = (Workload::Chain, contender, Phase::Up);
            results.record(measure, Duration::from_millis(millis));
        }
        let verdict = Target::near_floor(Workload::Chain, Phase::Up, 2.0).check(&results);
        (verdict.is_missed(), verdict.to_string())
    }

    fn line(outcome: &str) -> String {
        format!("chain: Windlass `up` at most 2× floor `up`: {outcome}")
    }

    #[test]
    fn the_limit_itself_is_met() {
        let times = [(Floor, 500), (Windlass, 1000)];
        assert_eq!(verdict(&times), (false, line("met (2.00×)")));
    }

    #[test]
    fn anything_slower_is_missed() {
        let times = [(Floor, 500), (Windlass, 1005)];
        assert_eq!(verdict(&times), (true, line("**missed** (2.01×)")));
    }

    #[test]
    fn growth_is_judged_against_the_floors() {
        let mut results = Results::default();
        for (workload, floor, ours) in [(Wide, 2, 3), (Wide1000, 20, 36)] {
            results.record((workload, Floor, Up), Duration::from_secs(floor));
            results.record((workload, Windlass, Up), Duration::from_secs(ours));
        }
        let verdict = TARGETS[9].check(&results).to_string();
        assert!(
            verdict.ends_with("on wide: **missed** (1.20×)"),
            "{verdict}"
        );
    }

    #[test]
    fn a_target_needs_both_sides() {
        for alone in [Floor, Windlass] {
            assert_eq!(verdict(&[(alone, 500)]), (false, line("not measured")));
        }
    }
}
