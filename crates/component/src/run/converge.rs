//! Brings each component of a stored blueprint up, as soon as its dependencies are.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use tokio::task::JoinSet;

use super::{
    UpOptions,
    board::{Board, Milestone, Turn},
    inputs::suppliers,
    order::TeardownOrder,
    undeclared::{self, goes},
    worker::{Worker, blocked_by, waiting_for},
};
use crate::{
    apply::Writes,
    compose::Composed,
    context::Context,
    event::{Direction, Event, State},
    progress::{Phase, Progress, Reason},
    reconciler::Reconciler,
    store::Record,
};

/// One component on its way up.
struct Ascent {
    worker: Worker,
    reconciler: Reconciler,
    /// Those that apply first, for the sake of its pods' inputs.
    suppliers: Vec<String>,
    prune_after: Vec<String>,
    is_done: bool,
}

/// Runs every component to its end, and gives the records that remain.
pub(super) async fn converge(
    context: &Arc<Context>,
    board: &Arc<Board>,
    blueprint: &str,
    composed: Composed,
    options: UpOptions,
) -> Vec<Record> {
    let Composed {
        declared,
        undeclared,
        ..
    } = composed;
    let (mut deletes_after, mut suppliers) = (
        announce(context, blueprint, &declared, &undeclared, options),
        suppliers(&declared),
    );
    let names: Vec<String> = declared
        .iter()
        .map(|record| record.name().to_owned())
        .collect();
    names.iter().for_each(|name| context.settled.expect(name));
    let (mut tasks, mut records) = (JoinSet::new(), Vec::new());
    for (record, name) in declared.into_iter().zip(&names) {
        let worker = Worker::new(context, board);
        match Reconciler::new(record, options.adopt, options.policy()) {
            Ok(reconciler) => {
                let [suppliers, prune_after] = [&mut suppliers, &mut deletes_after]
                    .map(|all| all.remove(name).unwrap_or_default());
                tasks.spawn(
                    Ascent {
                        worker,
                        reconciler,
                        suppliers,
                        prune_after,
                        is_done: false,
                    }
                    .run(),
                );
            }
            Err(mut invalid) => {
                finish(&worker, &mut invalid.0, &invalid.1).await;
                records.push(invalid.0);
            }
        }
    }
    let rest = undeclared::settle(context, board, undeclared, &names, &deletes_after, options);
    let (ascents, rest) = futures::join!(tasks.join_all(), rest);
    let ascents = JoinSet::from_iter(ascents.into_iter().map(Ascent::catch_up))
        .join_all()
        .await;
    records.extend(
        ascents
            .into_iter()
            .map(|ascent| ascent.reconciler.record)
            .chain(rest),
    );
    records
}

/// Reports the start. Gives, for each component with something to delete, those that must delete first.
fn announce(
    context: &Context,
    blueprint: &str,
    declared: &[Record],
    undeclared: &[Record],
    options: UpOptions,
) -> HashMap<String, Vec<String>> {
    let order = TeardownOrder::of(
        &Vec::from_iter(declared.iter().chain(undeclared)),
        &[],
        &context.reporter,
    );
    let upwards = order.upwards(declared.iter().map(Record::name));
    let downwards = order
        .upwards(undeclared.iter().map(Record::name))
        .into_iter()
        .rev();
    context.reporter.emit(Event::Started {
        blueprint: blueprint.to_owned(),
        direction: Direction::Up,
        components: upwards
            .into_iter()
            .chain(downwards)
            .map(str::to_owned)
            .collect(),
    });
    let prunes = |record: &&Record| record.retired().iter().any(|entry| entry.heir.is_none());
    let deleting = declared.iter().filter(prunes);
    let deleting = deleting.chain(undeclared.iter().filter(|record| goes(record, options)));
    let deleting: HashSet<&str> = deleting.map(Record::name).collect();
    // A Kustomization uses a retired source or ConfigMap until its own turn is over.
    let of_flux = declared.iter().filter(|it| it.is_flux()).map(Record::name);
    let mut after = order.dependents_among(&of_flux.chain(deleting.iter().copied()).collect());
    after.retain(|name, _| deleting.contains(name.as_str()));
    after
}

async fn finish(worker: &Worker, record: &mut Record, progress: &Progress) {
    worker.board.settle(record.name(), Milestone::Applied, true);
    worker
        .board
        .settle(record.name(), Milestone::Available, false);
    worker
        .board
        .settle(record.name(), Milestone::Cleared, progress.is_done());
    worker.conclude(record, progress).await;
}

impl Ascent {
    async fn run(mut self) -> Self {
        let progress = match self.await_turn().await {
            Ok(()) => self.reconcile().await,
            Err(blocked) => blocked,
        };
        self.is_done = progress.is_done();
        finish(&self.worker, &mut self.reconciler.record, &progress).await;
        self
    }

    /// A component that finished later may have made or changed an input.
    async fn catch_up(mut self) -> Self {
        if self.is_done && self.reconciler.has_open_inputs() {
            let progress = self.reconcile().await;
            finish(&self.worker, &mut self.reconciler.record, &progress).await;
        }
        self
    }

    async fn await_turn(&mut self) -> Result<(), Progress> {
        let record = &mut self.reconciler.record;
        let dependencies = Vec::from_iter(record.spec.dependencies().cloned());
        self.worker
            .await_turn(record, &dependencies, Milestone::Available)
            .await?;
        self.worker
            .await_turn(record, &self.suppliers, Milestone::Applied)
            .await?;
        self.worker
            .board
            .show(record.name(), State::Working, "applying");
        Ok(())
    }

    async fn reconcile(&mut self) -> Progress {
        let Self {
            worker,
            reconciler,
            prune_after,
            ..
        } = self;
        let name = reconciler.record.name().to_owned();
        loop {
            let pruning = |message| {
                Some(Progress::working(
                    Reason::Pruning,
                    format!("pruning: {message}"),
                ))
            };
            let (hold, is_for_ever) =
                match worker
                    .board
                    .turn(prune_after, Milestone::Cleared, worker.observer.signal())
                {
                    Turn::Go => (None, false),
                    Turn::After(other) => (pruning(waiting_for(other, Milestone::Cleared)), false),
                    Turn::Never(other) => (pruning(blocked_by(other, Milestone::Cleared)), true),
                };
            let progress = reconciler
                .pass(&worker.context, &worker.observer, Writes::EVERYTHING, hold)
                .await;
            if progress.is_done() {
                worker.board.show(&name, State::Ready, &progress.message);
            }
            let reached = [
                (Milestone::Applied, reconciler.is_applied),
                (Milestone::Available, reconciler.is_available),
            ];
            for (milestone, _) in reached.into_iter().filter(|(_, is_reached)| *is_reached) {
                worker.board.settle(&name, milestone, true);
            }
            if progress.phase != Phase::Working || (is_for_ever && reconciler.is_available) {
                return progress;
            }
            if let Err(ended) = worker.pause(&mut reconciler.record, &progress).await {
                return ended;
            }
        }
    }
}
