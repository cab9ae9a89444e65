//! The times that were measured, their medians, and the table of them.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::Duration,
};

use super::{contender::Contender, workload::Workload};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Up,
    Unchanged,
    Down,
}

impl Phase {
    pub const ALL: [Self; 3] = [Self::Up, Self::Unchanged, Self::Down];
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Up => "`up`",
            Self::Unchanged => "unchanged `up`",
            Self::Down => "`down`",
        })
    }
}

/// One cell of the table.
pub type Measure = (Workload, Contender, Phase);

#[derive(Default)]
pub struct Results(BTreeMap<Measure, Vec<Duration>>);

impl Results {
    pub fn record(&mut self, measure: Measure, time: Duration) {
        self.0.entry(measure).or_default().push(time);
    }

    /// The median of `measure` over that of `baseline`, if both were taken.
    pub fn ratio(&self, measure: Measure, baseline: Measure) -> Option<f64> {
        Some(
            self.median(measure)?
                .div_duration_f64(self.median(baseline)?),
        )
    }

    /// Markdown, with a row for each workload and contender.
    pub fn table(&self) -> String {
        let [up, unchanged, down] = Phase::ALL;
        let mut table =
            format!("| Workload | Tool | {up} | {unchanged} | {down} |\n|---|---|--:|--:|--:|\n");
        for (workload, contender) in self.rows() {
            let cells = Phase::ALL.map(|phase| self.cell((workload, contender, phase)));
            table += &format!("| {workload} | {contender} | {} |\n", cells.join(" | "));
        }
        table
    }

    /// Who has run what, in order.
    pub fn rows(&self) -> BTreeSet<(Workload, Contender)> {
        self.0.keys().map(|key| (key.0, key.1)).collect()
    }

    fn cell(&self, measure @ (workload, contender, phase): Measure) -> String {
        let Some(time) = self.median(measure) else {
            return String::new();
        };
        let time = format!("{:.3} s", time.as_secs_f64());
        match self.ratio(measure, (workload, Contender::Floor, phase)) {
            Some(ratio) if contender != Contender::Floor => format!("{time} ({ratio:.2}×)"),
            _ => time,
        }
    }

    pub fn median(&self, measure: Measure) -> Option<Duration> {
        median(self.0.get(&measure)?)
    }
}

pub fn median(times: &[Duration]) -> Option<Duration> {
    let (lower, upper) = middle(times, Duration::cmp)?;
    Some((lower + upper) / 2)
}

/// The median of no figures is not a number, and so meets no limit.
pub fn median_of(figures: &[f64]) -> f64 {
    middle(figures, f64::total_cmp).map_or(f64::NAN, |(lower, upper)| lower.midpoint(upper))
}

/// The two values in the middle, which are the same one if their number is odd.
fn middle<T: Copy>(values: &[T], order: impl FnMut(&T, &T) -> Ordering) -> Option<(T, T)> {
    let mut sorted = values.to_vec();
    sorted.sort_by(order);
    let upper = *sorted.get(sorted.len() / 2)?;
    Some((*sorted.get((sorted.len() - 1) / 2)?, upper))
}

#[cfg(test)]
mod tests {
    use super::{Contender::*, Phase::*, Workload::*, *};

    #[test]
    fn the_median_is_the_middle_or_the_mean_of_two() {
        let of = |seconds: &[u64]| {
            let times: Vec<_> = seconds.iter().copied().map(Duration::from_secs).collect();
            median(&times).map(|time| time.as_secs())
        };
        assert_eq!(of(&[]), None);
        assert_eq!(of(&[7]), Some(7));
        assert_eq!(of(&[90, 1, 2]), Some(2));
        assert_eq!(of(&[4, 90, 1, 2]), Some(3));
    }

    #[test]
    fn the_table_has_medians_and_ratios_to_the_same_workloads_floor() {
        let mut results = Results::default();
        for (measure, millis) in [
            ((Wide, Helm, Up), 4000),
            ((Chain, Windlass, Up), 9000),
            ((Chain, Windlass, Up), 750),
            ((Chain, Windlass, Up), 700),
            ((Chain, Windlass, Unchanged), 50),
            ((Chain, Floor, Up), 500),
            ((Chain, Floor, Unchanged), 100),
        ] {
            results.record(measure, Duration::from_millis(millis));
        }
        let expected = "\
| Workload | Tool | `up` | unchanged `up` | `down` |
|---|---|--:|--:|--:|
| chain | floor | 0.500 s | 0.100 s |  |
| chain | Windlass | 0.750 s (1.50×) | 0.050 s (0.50×) |  |
| wide | Helm | 4.000 s |  |  |
";
        assert_eq!(results.table(), expected);
    }
}
