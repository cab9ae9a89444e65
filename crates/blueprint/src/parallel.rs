//! Spreads independent jobs over the machine's cores.

use std::{
    num::NonZero,
    panic,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use crate::diagnostic::Report;

/// The results of `work`, in the order of `jobs`.
pub fn map<J: Sync, T: Send>(
    jobs: &[J],
    report: &mut Report,
    work: impl Fn(&J, &mut Report) -> T + Sync,
) -> Vec<T> {
    if jobs.len() < 2 {
        return jobs.iter().map(|job| work(job, report)).collect();
    }
    let next = AtomicUsize::new(0);
    let worker = || {
        let (mut done, mut report) = (Vec::new(), Report::default());
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            match jobs.get(index) {
                Some(job) => done.push((index, work(job, &mut report))),
                None => return (done, report),
            }
        }
    };
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let mut results = Vec::with_capacity(jobs.len());
    thread::scope(|scope| {
        // This thread works too, so a machine that refuses more threads is only slower.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, worker).ok();
        let others: Vec<_> = (1..cores.min(jobs.len())).filter_map(spawn).collect();
        let own = worker();
        let joined = others.into_iter().map(|other| other.join());
        for outcome in joined.chain([Ok(own)]) {
            let (done, found) = outcome.unwrap_or_else(|cause| panic::resume_unwind(cause));
            results.extend(done);
            report.absorb(found);
        }
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
