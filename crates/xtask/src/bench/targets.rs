//! How fast Windlass must be.

use std::fmt;

use super::{
    contender::Contender::{Floor, Windlass},
    results::{Measure, Phase, Results},
    workload::Workload,
};

pub const TARGETS: [Target; 2] = [
    Target::near_floor(Workload::Chain, Phase::Up, 2.0),
    Target::near_floor(Workload::Chain, Phase::Down, 2.0),
];

/// The median of `measure` is at most `limit` times that of `baseline`.
#[derive(Clone, Copy)]
pub struct Target {
    measure: Measure,
    baseline: Measure,
    limit: f64,
}

pub struct Verdict {
    target: Target,
    /// `None` if the options left one side out.
    ratio: Option<f64>,
}

impl Target {
    const fn near_floor(workload: Workload, phase: Phase, limit: f64) -> Self {
        Self {
            measure: (workload, Windlass, phase),
            baseline: (workload, Floor, phase),
            limit,
        }
    }

    pub fn check(self, results: &Results) -> Verdict {
        Verdict {
            target: self,
            ratio: results.ratio(self.measure, self.baseline),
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
        let (workload, contender, phase) = self.target.measure;
        let (_, rival, rival_phase) = self.target.baseline;
        let limit = self.target.limit;
        write!(
            f,
            "{workload}: {contender} {phase} at most {limit}× {rival} {rival_phase}: "
        )?;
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
    fn a_target_needs_both_sides() {
        for alone in [Floor, Windlass] {
            assert_eq!(verdict(&[(alone, 500)]), (false, line("not measured")));
        }
    }
}
