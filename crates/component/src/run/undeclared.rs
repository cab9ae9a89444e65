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
    subject::{check_dependents, going, hand_over_all},
};
use crate::{
    Result,
    clear::Fates,
    context::Context,
    event::{Event, State},
    store::Record,
    teardown::Goal,
};

pub(super) fn goes(record: &Record, options: UpOptions) -> bool {
    options.prune && !record.spec.stays() && !record.is_orphan() && record.lost.is_none()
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
    let (records, mut remaining): (Vec<Record>, Vec<Record>) =
        records.into_iter().partition(|it| goes(it, options));
    for record in &remaining {
        let advice = if options.prune {
            "it is marked to stay"
        } else {
            "`up --prune` takes it down"
        };
        board.show(
            record.name(),
            State::Kept,
            &format!("it is no longer declared; {advice}"),
        );
    }
    if records.is_empty() {
        return remaining;
    }
    let observer = Observer::new(&context.cluster);
    match prepare(context, board, &observer, &records, declared, options).await {
        Ok(fates) => {
            // Dropping a teardown hook from the files is not a teardown.
            let job = |record: Record| (record.spec.is_destroy_only(), record);
            let jobs = records.into_iter().map(job);
            let mut jobs = jobs
                .map(|(skip_hook, record)| Job::new(context, board, record, &fates, skip_hook))
                .collect();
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
    records: &[Record],
    declared: &[String],
    options: UpOptions,
) -> Result<Arc<Fates>, (State, String)> {
    for record in records {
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
        let (records, claims) = (Vec::from_iter(records), context.store.claims().await?);
        let names: HashSet<String> = records.iter().map(|it| it.name().to_owned()).collect();
        check_dependents(&claims, &names, &names)?;
        hand_over_all(context, observer, &records, &claims, &names).await?;
        let going = going(context, observer, &records, |_| false).await?;
        Fates::find(context, &going, &claims, options.policy()).await
    };
    persistently(judge)
        .await
        .map(Arc::new)
        .map_err(|error| (State::Failed, error.to_string()))
}
