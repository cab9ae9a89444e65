//! Each fault, at each write, of `up`, `down` and every controller. All must end as an undisturbed run does.
//!
//! `WINDLASS_TORTURE` chooses the trials: `all`, `FAULT` or `FAULT:N`. Without it a sample runs,
//! which `WINDLASS_SEED` varies.

mod fault;
mod finds;
mod planted;
mod scenario;
mod scenarios;
mod state;
mod trial;

use std::{
    env,
    io::{self, Write},
    panic::{AssertUnwindSafe, catch_unwind},
    thread,
};

use parking_lot::Mutex;

use self::{
    fault::{FAULTS, Fault},
    scenario::Scenario,
    trial::{Outcome, Trial},
};

const SAMPLE: usize = 3;

#[derive(Default)]
struct Tally {
    runs: usize,
    /// How often a fault struck. A run has three phases.
    strikes: usize,
    failures: Vec<String>,
}

/// Which write a fault meets.
#[derive(Clone, Copy)]
enum At {
    Each,
    Exactly(usize),
    /// Or the last before it, for a run may write less than the undisturbed one.
    Near(usize),
}

type Choice = (Fault, At);

fn choices(undisturbed: &Outcome) -> Vec<Choice> {
    let Ok(wanted) = env::var("WINDLASS_TORTURE") else {
        let seed: u64 = env::var("WINDLASS_SEED").map_or(1, |it| it.parse().unwrap());
        let salt: u64 = undisturbed.name.bytes().map(u64::from).sum();
        let mut random = fastrand::Rng::with_seed(seed + salt);
        let mut faults = FAULTS.map(|it| (it, undisturbed.chances_for(it))).to_vec();
        faults.retain(|it| it.1 > 0);
        random.shuffle(&mut faults);
        let sample = faults.into_iter().take(SAMPLE);
        return sample
            .map(|(fault, most)| (fault, At::Near(random.usize(1..=most))))
            .collect();
    };
    let (name, nth) = wanted.split_once(':').unwrap_or((&wanted, ""));
    let mut faults = FAULTS.to_vec();
    faults.retain(|it| name == "all" || name == format!("{it:?}"));
    assert!(!faults.is_empty(), "{name} is none of {FAULTS:?}");
    faults.retain(|it| undisturbed.chances_for(*it) > 0);
    faults
        .into_iter()
        .map(|it| (it, nth.parse().map_or(At::Each, At::Exactly)))
        .collect()
}

fn torture<S: Scenario>() {
    let undisturbed = Trial::new(S::new(), None).run(None).unwrap();
    let (open, tally) = (Mutex::new(choices(&undisturbed)), Mutex::<Tally>::default());
    let has_choices = !open.lock().is_empty();
    // Says whether the fault struck.
    let try_one = |fault, nth| {
        let run = || Trial::new(S::new(), Some((fault, nth))).run(Some(&undisturbed));
        let outcome = catch_unwind(AssertUnwindSafe(run)).unwrap_or(Err("a panic".to_owned()));
        let strikes = outcome.as_ref().map_or(0, |it| it.strikes);
        let mut tally = tally.lock();
        tally.runs += usize::from(strikes > 0 || outcome.is_err());
        tally.strikes += strikes;
        let failure = outcome.err().map(|why| format!("{fault:?}:{nth}: {why}"));
        if let Some(failure) = failure {
            announce(&format!("{}: {failure}", S::NAME));
            tally.failures.push(failure);
        }
        strikes > 0
    };
    let next = || open.lock().pop();
    let lane = || {
        while let Some((fault, at)) = next() {
            let is_last =
                |nth: &usize| !try_one(fault, *nth) && *nth >= undisturbed.chances_for(fault);
            match at {
                At::Each => drop((1..).find(is_last)),
                At::Exactly(nth) => drop(try_one(fault, nth)),
                At::Near(nth) => drop((1..=nth).rev().find(|nth| try_one(fault, *nth))),
            }
        }
    };
    thread::scope(|scope| (0..S::LANES).for_each(|_| drop(scope.spawn(lane))));
    let Tally {
        runs,
        strikes,
        failures,
    } = tally.into_inner();
    let (name, failed) = (undisturbed.name, failures.len());
    announce(&format!(
        "{name}: {runs} runs, {strikes} faults, {failed} failed"
    ));
    assert!(runs > 0 || !has_choices, "{name}: no fault struck");
    assert!(failures.is_empty(), "{name}:\n{}", failures.join("\n"));
}

/// Prints past the capture, which shows only the output of a test that has failed.
fn announce(line: &str) {
    writeln!(io::stdout().lock(), "{line}").unwrap();
}
