//! What the Stacks cost, beside what they may.

use std::{
    collections::BTreeMap,
    fmt,
    time::{Duration, Instant},
};

use windlass_fake_aws::Call;

use super::{BURST, PACE, RATE, SETTLED_TIME};
use crate::bench::row::{self, Row};

const WINDOW: Duration = Duration::from_secs(300);
/// One to create it, one to see that it is complete, and one to list its resources.
const FEWEST_CALLS: usize = 3;

pub struct Figures {
    pub count: usize,
    /// From the operator's start until the last Stack was Ready.
    pub time: Duration,
    /// The calls in that time.
    pub rising: Vec<Call>,
    /// The calls after it.
    pub settled: Vec<Call>,
    pub kubernetes_writes: u64,
}

fn is_throttled(call: &Call) -> bool {
    call.error.as_deref() == Some("Throttling")
}

/// The least time in which the throttle admits that many calls.
fn floor(calls: usize) -> f64 {
    (calls as f64 - f64::from(BURST)) / f64::from(RATE)
}

impl Figures {
    pub fn meet_targets(&self) -> bool {
        self.rows().iter().all(|row| row.is_met)
    }

    fn rows(&self) -> [Row; 3] {
        let at_most = |what, measured: u64, most: u64| Row {
            what,
            measured: measured.to_string(),
            target: format!("at most {most}"),
            is_met: measured <= most,
        };
        let writes = self.settled.iter().filter(|it| it.is_write()).count();
        [
            at_most("Writes to AWS", writes as u64, 0),
            at_most(
                "Writes to Kubernetes, other than the Lease's",
                self.kubernetes_writes,
                0,
            ),
            at_most(
                "Reads of one stack in any 5 minutes",
                self.most_reads() as u64,
                1,
            ),
        ]
    }

    /// The read that found a stack complete counts too, or one poll alone could never come too soon.
    fn most_reads(&self) -> usize {
        let mut reads = BTreeMap::<&str, Vec<Instant>>::new();
        let is_look = |call: &&Call| call.action == "DescribeStacks" && call.error.is_none();
        for call in self.rising.iter().filter(is_look) {
            reads.insert(&call.stack, vec![call.time]);
        }
        for call in (self.settled.iter()).filter(|it| !it.is_write() && !is_throttled(it)) {
            reads.entry(&call.stack).or_default().push(call.time);
        }
        let from = |times: &[Instant]| times.partition_point(|it| *it - times[0] < WINDOW);
        let windows =
            (reads.values()).flat_map(|times| (0..times.len()).map(|n| from(&times[n..])));
        windows.max().unwrap_or(0)
    }

    fn write_time(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_admitted = |call: &&Call| call.service == "cloudformation" && !is_throttled(call);
        let admitted = self.rising.iter().filter(is_admitted).count();
        let (count, time) = (self.count, self.time.as_secs_f64());
        writeln!(
            f,
            "{count} Stacks were Ready in {time:.1} s, with AWS admitting {RATE} calls a second.\n"
        )?;
        writeln!(
            f,
            "| Floor that the throttle sets for | Calls | Floor | Time to floor |\n|---|--:|--:|--:|"
        )?;
        for (what, calls) in [
            ("The calls that were admitted", admitted),
            ("The fewest that would do", count * FEWEST_CALLS),
        ] {
            let floor = floor(calls).max(PACE.as_secs_f64());
            writeln!(
                f,
                "| {what} | {calls} | {floor:.1} s | {:.2}× |",
                time / floor
            )?;
        }
        Ok(())
    }

    fn write_calls(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut by_action = BTreeMap::<&str, Vec<&Call>>::new();
        for call in &self.rising {
            by_action.entry(&call.action).or_default().push(call);
        }
        writeln!(
            f,
            "| Until Ready | Admitted | For each stack | Throttled |\n|---|--:|--:|--:|"
        )?;
        let all = ("All", Vec::from_iter(&self.rising));
        for (action, calls) in by_action.into_iter().chain([all]) {
            let throttled = calls.iter().filter(|it| is_throttled(it)).count();
            let admitted = calls.len() - throttled;
            let each = admitted as f64 / self.count as f64;
            writeln!(f, "| {action} | {admitted} | {each:.2} | {throttled} |")?;
        }
        Ok(())
    }
}

/// Markdown tables.
impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_time(f)?;
        writeln!(f)?;
        self.write_calls(f)?;
        writeln!(f)?;
        let title = format!("Settled, over {} s", SETTLED_TIME.as_secs());
        row::write_table(f, &title, &self.rows())?;
        let throttled = self.settled.iter().filter(|it| is_throttled(it)).count();
        let calls = self.settled.len();
        writeln!(
            f,
            "\nIn that time AWS got {calls} calls, and throttled {throttled}."
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_target_can_be_missed_alone() {
        let start = Instant::now();
        let call = |&(action, stack, second): &(&str, &str, u64)| Call {
            action: action.into(),
            stack: stack.into(),
            service: "cloudformation".into(),
            region: String::new(),
            access_key: String::new(),
            fields: BTreeMap::new(),
            time: start + Duration::from_secs(second),
            error: None,
        };
        let look = |stack, second| ("DescribeStacks", stack, second);
        let are_met = |settled: &[_], kubernetes_writes| {
            let figures = Figures {
                count: 2,
                time: PACE,
                rising: [look("a", 0), look("a", 10), look("b", 20)]
                    .iter()
                    .map(call)
                    .collect(),
                settled: settled.iter().map(call).collect(),
                kubernetes_writes,
            };
            let is_missed = figures.to_string().contains("missed");
            assert_eq!(is_missed, !figures.meet_targets());
            !is_missed
        };
        assert!(are_met(&[look("a", 310), look("b", 320)], 0));
        assert!(!are_met(&[look("a", 309)], 0));
        assert!(!are_met(
            &[look("a", 310), ("ListStackResources", "a", 311)],
            0
        ));
        assert!(!are_met(&[("UpdateStack", "a", 400)], 0));
        assert!(!are_met(&[], 1));
    }
}
