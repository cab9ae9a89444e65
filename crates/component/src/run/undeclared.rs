//! What `up` does with the components that its files no longer declare.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use windlass_engine::watch::{Observer, Signal};

use super::{
    UpOptions,
    board::{Board, Milestone, Turn},
    job::Job,
    session::persistently,
};
use crate::{
    Result,
    clear::{Departure, Fates},
    context::Context,
    event::{Direction, Event, State},
    flux,
    store::Record,
    teardown::{Goal, Teardown},
};

pub(super) fn goes(record: &Record, options: UpOptions) -> bool {
    let is_emptied =
        record.declared().is_empty() && record.tracked().iter().all(|entry| entry.heir.is_some());
    options.prune
        && (!record.spec.stays() || is_emptied)
        && !record.is_orphan()
        && record.lost.is_none()
}

pub(super) fn why_kept(prunes: bool) -> String {
    let advice = if prunes {
        "it is marked to stay"
    } else {
        "`up --prune` takes it down"
    };
    format!("it is no longer declared; {advice}")
}

/// Dropping a teardown hook from the files is not a teardown.
pub(super) fn runs_hook(record: &Record, due: &HashSet<String>) -> bool {
    due.contains(record.name()) && !record.spec.is_destroy_only() && !record.spec.stays()
}

/// With `--prune`, tears them down once all that is `declared` is ready. Gives the records that remain.
pub(super) async fn settle(
    context: &Arc<Context>,
    board: &Arc<Board>,
    records: Vec<Record>,
    declared: &[String],
    deletes_after: &HashMap<String, Vec<String>>,
    options: UpOptions,
) -> Vec<Record> {
    let (mut records, mut remaining): (Vec<Record>, Vec<Record>) =
        records.into_iter().partition(|it| goes(it, options));
    for record in &remaining {
        board.show(record.name(), State::Kept, &why_kept(options.prune));
    }
    if records.is_empty() {
        return remaining;
    }
    let observer = Observer::new(&context.cluster);
    match prepare(context, board, &observer, &mut records, declared, options).await {
        Ok((fates, hooks)) => {
            let job = |record: Record| {
                let runs_hook = runs_hook(&record, &hooks);
                Job::new(
                    context,
                    board,
                    Teardown::new(record, fates.clone(), runs_hook),
                    Direction::Up,
                )
            };
            let mut jobs = records.into_iter().map(job).collect();
            Job::all(&mut jobs, Goal::ObjectsGone, deletes_after).await;
            fates
                .kept()
                .for_each(|remark| context.reporter.emit(Event::Kept(remark)));
            remaining.extend(jobs.into_iter().filter_map(Job::remains));
        }
        Err((state, message)) => {
            for record in &records {
                board.settle(record.name(), Milestone::Cleared, false);
                board.show(record.name(), state, &message);
            }
            remaining.extend(records);
        }
    }
    remaining
}

async fn prepare(
    context: &Context,
    board: &Board,
    observer: &Observer,
    records: &mut [Record],
    declared: &[String],
    options: UpOptions,
) -> Result<(Arc<Fates>, HashSet<String>), (State, String)> {
    for record in &*records {
        board.show(
            record.name(),
            State::Waiting,
            "it goes once the declared components are ready",
        );
    }
    let signal = Signal::default();
    for name in declared.chunks(1) {
        loop {
            match board.turn(name, Milestone::Available, &signal) {
                Turn::Go => break,
                Turn::After(_) => signal.raised().await,
                Turn::Never(name) => {
                    return Err((
                        State::Blocked,
                        format!("it stays while {name} is not ready"),
                    ));
                }
            }
        }
    }
    let judge = async || {
        let claims = context.store.claims().await?;
        let needed = flux::take_stock(context, records, &claims).await?;
        let departure = Departure {
            going: records,
            staying: &[],
            claims: &claims,
        };
        departure.check_dependents()?;
        flux::suspend_all(&context.cluster, records).await?;
        departure.hand_over(context, observer).await?;
        let (going, look) = departure.look(context, observer).await?;
        let fates = Fates::judge(&going, &claims, options.policy(), look.sparing(needed));
        Ok((
            Arc::new(fates),
            departure
                .hooks_due(&going)
                .into_iter()
                .map(str::to_owned)
                .collect(),
        ))
    };
    persistently(judge)
        .await
        .map_err(|error| (State::Failed, error.to_string()))
}
