//! Stores a blueprint's records, and brings each component up as soon as its dependencies are.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use futures::future::try_join_all;
use tokio::task::JoinSet;
use windlass_engine::{Object, backoff::patiently, lease::Lock, watch::Observer};

use super::{
    Run, Stop,
    board::{Board, Milestone, Turn},
    compose::{Composed, check_namespace, check_origin, compose},
    order::TeardownOrder,
    session::{Session, persistently},
    undeclared::{self, goes},
    worker::{Worker, blocked_by, waiting_for},
};
use crate::{
    Error, Result,
    api::Blueprint,
    clear::Policy,
    context::Context,
    event::{Direction, Event, State},
    names::{self, DOWN_ANNOTATION},
    progress::{Phase, Progress, Reason},
    reconciler::Reconciler,
    store::Record,
};

/// What `up` may do besides applying.
#[derive(Clone, Copy, Debug, Default)]
pub struct UpOptions {
    /// Tear down the components that the files no longer declare, and let a pruned Namespace or CRD take along all that it holds.
    pub prune: bool,
    /// Take over objects that another tool or blueprint owns, and records made from other files.
    pub adopt: bool,
}

impl UpOptions {
    pub(super) fn policy(self) -> Policy {
        Policy {
            take_foreign: self.prune,
            ..Policy::default()
        }
    }
}

impl Run {
    /// Applies a blueprint, and waits until it is ready.
    pub async fn up(
        &self,
        blueprint: Blueprint,
        options: UpOptions,
        stop: impl Future<Output = Stop>,
    ) -> Result<()> {
        let context = Arc::new(Context::new(
            &self.cluster,
            &self.reporter,
            Some(&blueprint.name),
        ));
        self.in_session(stop, async |session| {
            up(session, &context, &blueprint, options).await
        })
        .await
    }
}

async fn up(
    session: &Session<'_>,
    context: &Arc<Context>,
    blueprint: &Blueprint,
    options: UpOptions,
) -> Result<()> {
    let store = &context.store;
    let _watches = warm_up(context, blueprint).await?;
    let lease = names::lease(Some(&blueprint.name), "");
    let (lock, ()) = futures::try_join!(session.acquire(store, &lease), store.install())?;
    let (composed, secrets) =
        persistently(async || store_records(context, lock, blueprint, options).await).await?;
    composed
        .warnings
        .iter()
        .for_each(|warning| context.reporter.warn(warning));
    let changed_secrets = composed
        .declared
        .iter()
        .chain(&composed.undeclared)
        .any(Record::has_blobs)
        || !secrets.is_empty();
    let records = converge(context, &session.board, &blueprint.name, composed, options).await;
    if changed_secrets {
        let secrets = store.secrets_of_blueprint(&blueprint.name).await?;
        store.collect_garbage(&secrets, &records).await?;
    }
    session.board.outcome()
}

/// Starts the watches now, and keeps them from ending between one component and the next.
async fn warm_up(context: &Context, blueprint: &Blueprint) -> Result<Observer> {
    let (observer, catalog) = (
        Observer::new(&context.cluster),
        patiently(|| context.cluster.catalog()).await?,
    );
    let applied = blueprint
        .components
        .iter()
        .filter(|it| !it.spec.is_destroy_only());
    let kinds: HashSet<_> = applied
        .flat_map(|it| &it.spec.objects)
        .map(|it| (it.kind(), it.version()))
        .collect();
    for resource in kinds
        .iter()
        .filter_map(|(kind, version)| catalog.exact(kind, version))
    {
        observer.prefetch(&context.labelled(resource));
    }
    Ok(observer)
}

/// Gives the records as stored, and the Secrets that the blueprint had before.
async fn store_records(
    context: &Context,
    lock: &Lock,
    blueprint: &Blueprint,
    options: UpOptions,
) -> Result<(Composed, Vec<Object>)> {
    let store = &context.store;
    let (stored, secrets) = futures::try_join!(
        store.list(Some(&blueprint.name)),
        store.secrets_of_blueprint(&blueprint.name)
    )?;
    if !options.adopt {
        check_origin(blueprint, &stored)?;
    }
    if !options.prune {
        check_namespace(blueprint, &stored)?;
    }
    let (ending, stored): (Vec<Record>, Vec<Record>) =
        stored.into_iter().partition(Record::is_terminating);
    if let Some(record) = ending.iter().find(|record| !record.is_orphan()) {
        return Err(Error::BeingDeleted(record.name().to_owned()));
    }
    try_join_all(ending.iter().map(|record| store.release(record))).await?;
    for lost in stored.iter().filter_map(|record| record.lost.as_ref()) {
        context.reporter.warn(format!(
            "{lost}; objects that it no longer declares are not pruned"
        ));
    }
    let mut composed = compose(blueprint, stored, Direction::Up);
    let whole = composed
        .undeclared
        .iter_mut()
        .filter(|record| record.lost.is_none());
    store
        .save_all(composed.declared.iter_mut().chain(whole), &secrets)
        .await?;
    lock.annotate(DOWN_ANNOTATION, None).await?;
    Ok((composed, secrets))
}

/// Runs every component to its end, and gives the records that remain.
async fn converge(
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
    let mut deletes_after = announce(context, blueprint, &declared, &undeclared, options);
    let names: Vec<String> = declared
        .iter()
        .map(|record| record.name().to_owned())
        .collect();
    let mut tasks = JoinSet::new();
    for record in declared {
        let prune_after = deletes_after.remove(record.name()).unwrap_or_default();
        tasks.spawn(bring_up(
            Worker::new(context, board),
            record,
            prune_after,
            options,
        ));
    }
    let rest = undeclared::settle(context, board, undeclared, &names, &deletes_after, options);
    let (done, rest) = futures::join!(tasks.join_all(), rest);
    done.into_iter()
        .map(|(record, _watches)| record)
        .chain(rest)
        .collect()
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
    let prunes = declared
        .iter()
        .filter(|record| record.retired().iter().any(|entry| entry.heir.is_none()));
    let deleting = prunes.chain(undeclared.iter().filter(|record| goes(record, options)));
    order.dependents_among(&deleting.map(Record::name).collect())
}

async fn bring_up(
    mut worker: Worker,
    record: Record,
    prune_after: Vec<String>,
    options: UpOptions,
) -> (Record, Observer) {
    let (mut record, progress) = match Reconciler::new(record, options.adopt, options.policy()) {
        Ok(mut reconciler) => {
            let progress = reconcile(&mut worker, &mut reconciler, &prune_after).await;
            (reconciler.record, progress.unwrap_or_else(|ended| ended))
        }
        Err(invalid) => *invalid,
    };
    worker
        .board
        .settle(record.name(), Milestone::Available, false);
    worker
        .board
        .settle(record.name(), Milestone::Cleared, progress.is_done());
    worker.conclude(&mut record, &progress).await;
    (record, worker.observer)
}

async fn reconcile(
    worker: &mut Worker,
    reconciler: &mut Reconciler,
    prune_after: &[String],
) -> Result<Progress, Progress> {
    let (name, dependencies) = (
        reconciler.record.name().to_owned(),
        Vec::from_iter(reconciler.record.spec.dependencies().cloned()),
    );
    worker
        .await_turn(&mut reconciler.record, &dependencies, Milestone::Available)
        .await?;
    worker.board.show(&name, State::Working, "applying");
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
            .pass(&worker.context, &worker.observer, hold)
            .await;
        if progress.is_done() {
            worker.board.show(&name, State::Ready, &progress.message);
        }
        if reconciler.is_available {
            worker.board.settle(&name, Milestone::Available, true);
        }
        if progress.phase != Phase::Working || (is_for_ever && reconciler.is_available) {
            return Ok(progress);
        }
        worker.pause(&mut reconciler.record, &progress).await?;
    }
}
