//! Brings each component of a stored blueprint up, as soon as its dependencies are.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use tokio::task::JoinSet;
use windlass_engine::{ObjectId, kinds, order::Graph};
use windlass_rollout::inputs_of;

use super::{
    UpOptions,
    board::{Board, Milestone},
    pruning::{Converged, Pruner, goes, why_kept},
    worker::Worker,
};
use crate::{
    apply::Writes,
    compose::Composed,
    context::Context,
    delete::TeardownOrder,
    event::{Direction, Event, State},
    progress::{Phase, Progress},
    reconcile::{PruneTurn, Reconciler, prune::waiting_for_readiness},
    store::Record,
};

/// One component on its way up.
struct UpTask {
    worker: Worker,
    reconciler: Reconciler,
    /// Those that apply first, for the sake of its pods' inputs.
    suppliers: Vec<String>,
    /// It has objects to delete, and leaves that until all components have settled.
    prunes_later: bool,
    /// Its status, if it has got ready.
    ready: Option<Progress>,
}

/// Runs every component until it is ready or has failed. Nothing is pruned yet.
pub(super) async fn converge(
    context: &Arc<Context>,
    board: &Arc<Board>,
    blueprint: &str,
    composed: Composed,
    options: UpOptions,
) -> Converged {
    announce(context, blueprint, &composed);
    let (mut suppliers, mut converged) = (suppliers(&composed.declared), Converged::default());
    for record in composed.undeclared {
        if goes(&record, options) {
            let message = "it goes once the declared components are ready";
            board.show(record.name(), State::Waiting, message);
            converged.going.push(record);
        } else {
            board.show(record.name(), State::Kept, &why_kept(options.prune));
            converged.others.push(record);
        }
    }
    (composed.declared.iter()).for_each(|it| context.settled.expect(it.name()));
    let mut tasks = JoinSet::new();
    for record in composed.declared {
        let worker = Worker::new(context, board);
        let suppliers = suppliers.remove(record.name()).unwrap_or_default();
        match Reconciler::new(record, options.consent()) {
            Ok(reconciler) => {
                let task = UpTask {
                    prunes_later: reconciler.has_to_delete(),
                    worker,
                    reconciler,
                    suppliers,
                    ready: None,
                };
                tasks.spawn(task.run());
            }
            Err(mut invalid) => {
                finish(&worker, &mut invalid.0, &invalid.1).await;
                converged.failed = Some(invalid.0.name().to_owned());
                converged.others.push(invalid.0);
            }
        }
    }
    let finished = tasks.join_all().await.into_iter();
    let catching_up = JoinSet::from_iter(finished.map(UpTask::catch_up));
    for task in catching_up.join_all().await {
        task.settle(&mut converged);
    }
    // A component that is only blocked is not the one to look at.
    converged.failed = converged
        .failed
        .map(|it| board.first_failed().unwrap_or(it));
    converged
}

fn announce(context: &Context, blueprint: &str, composed: &Composed) {
    let (declared, undeclared) = (&composed.declared, &composed.undeclared);
    let order = TeardownOrder::of(&Vec::from_iter(composed.records()), &[], &context.reporter);
    let upwards = order.upwards(declared.iter().map(Record::name));
    let downwards = order.upwards(undeclared.iter().map(Record::name));
    let all = upwards.into_iter().chain(downwards.into_iter().rev());
    context.reporter.emit(Event::Started {
        blueprint: blueprint.to_owned(),
        direction: Direction::Up,
        components: all.map(str::to_owned).collect(),
    });
}

async fn finish(worker: &Worker, record: &mut Record, progress: &Progress) {
    let board = &worker.board;
    board.settle(record.name(), Milestone::Applied, true);
    board.settle(record.name(), Milestone::Available, false);
    worker.conclude(record, progress).await;
}

impl UpTask {
    async fn run(mut self) -> Self {
        let progress = match self.await_turn().await {
            Ok(()) => self.reconcile().await,
            Err(blocked) => blocked,
        };
        self.conclude(progress).await;
        self
    }

    /// A component that finished later may have made or changed an input.
    async fn catch_up(mut self) -> Self {
        if self.ready.is_some() && self.reconciler.has_open_inputs() {
            let progress = self.reconcile().await;
            self.conclude(progress).await;
        }
        self
    }

    async fn conclude(&mut self, progress: Progress) {
        let record = &mut self.reconciler.record;
        if progress.is_done() && self.prunes_later {
            let waiting = waiting_for_readiness("the other components");
            self.worker.show_waiting(record, &waiting).await;
        } else {
            finish(&self.worker, record, &progress).await;
        }
        self.ready = progress.is_done().then_some(progress);
    }

    fn settle(self, converged: &mut Converged) {
        let reconciler = self.reconciler;
        match self.ready {
            Some(ready) if self.prunes_later => converged.pruners.push(Pruner {
                ready,
                declared: reconciler.declared_uids(),
                unready: reconciler.unready(),
                record: reconciler.record,
            }),
            Some(_) => converged.others.push(reconciler.record),
            None => {
                converged.failed = Some(reconciler.record.name().to_owned());
                converged.others.push(reconciler.record);
            }
        }
    }

    async fn await_turn(&mut self) -> Result<(), Progress> {
        let (worker, record) = (&mut self.worker, &mut self.reconciler.record);
        let dependencies = Vec::from_iter(record.spec.dependencies().cloned());
        worker
            .await_turn(record, &dependencies, Milestone::Available)
            .await?;
        worker
            .await_turn(record, &self.suppliers, Milestone::Applied)
            .await?;
        worker.board.show(record.name(), State::Working, "applying");
        Ok(())
    }

    async fn reconcile(&mut self) -> Progress {
        let (worker, reconciler) = (&mut self.worker, &mut self.reconciler);
        let name = reconciler.record.name().to_owned();
        loop {
            let turn = match self.prunes_later {
                true => PruneTurn::Elsewhere,
                false => PruneTurn::Now { unready: None },
            };
            let progress = reconciler
                .pass(&worker.context, &worker.observer, Writes::EVERYTHING, turn)
                .await;
            if progress.is_done() && !self.prunes_later {
                worker.board.show(&name, State::Ready, &progress.message);
            }
            if reconciler.is_applied {
                worker.board.settle(&name, Milestone::Applied, true);
            }
            if reconciler.is_available {
                worker.board.settle(&name, Milestone::Available, true);
            }
            if progress.phase != Phase::Working {
                return progress;
            }
            if let Err(ended) = worker.pause(&mut reconciler.record, &progress).await {
                return ended;
            }
        }
    }
}

/// For each component that is up already, the changed ones that declare its workloads' inputs.
///
/// These are no dependencies: they delay no first start, one that fails blocks nobody, and a cycle is simply left out.
fn suppliers(records: &[Record]) -> HashMap<String, Vec<String>> {
    let changed = records.iter().filter(|record| !record.was_ready());
    let declared = changed.flat_map(Record::named_objects);
    let sources = declared.filter(|(_, it)| it.is(&kinds::CONFIG_MAP) || it.is(&kinds::SECRET));
    let holders: HashMap<ObjectId, &str> = sources.map(|(name, it)| (it.id(), name)).collect();
    let mut edges = BTreeSet::new();
    for record in records.iter().filter(|it| !it.written.inventory.is_empty()) {
        let inputs = record.objects().iter().flat_map(inputs_of);
        let holders = inputs.filter_map(|input| holders.get(&input.id).copied());
        let others = holders.filter(|holder| *holder != record.name());
        edges.extend(others.map(|holder| (record.name(), holder)));
    }
    let mut graph = Graph::default();
    graph.extend(records.iter().flat_map(Record::edges));
    for cyclic in graph.extend(edges.clone()) {
        edges.remove(&cyclic);
    }
    let mut suppliers: HashMap<String, Vec<String>> = HashMap::new();
    for (from, to) in edges {
        let names = suppliers.entry(from.to_owned()).or_default();
        names.push(to.to_owned());
    }
    suppliers
}
