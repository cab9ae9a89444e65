//! Stores a blueprint's records, and brings each component up as soon as its dependencies are.

use std::{collections::HashSet, sync::Arc};

use futures::future::try_join_all;
use tokio::time::Instant;
use windlass_api::{
    Blueprint, ManagementState,
    names::{self, DOWN_ANNOTATION},
};
use windlass_engine::{Object, backoff::with_retries, lease::Lock, watch::Observer};

use super::{
    Run, Stop,
    charts::ChartRun,
    converge::{Work, converge},
    critical,
    history::{self, RevisionCause, RevisionLog},
    intent::{Intent, UpRequest},
    last::delete_last,
    prune_refusal,
    pruning::goes,
    session::{Session, restore_mark},
    synced, unselected,
};
use crate::{
    Error, Result,
    apply::Consent,
    compose::{carry_over, check_namespace, check_origin, compose, terraform_beyond},
    context::Context,
    delete::Policy,
    event::{Direction, Event, Reporter},
    flux,
    progress::some_of,
    store::{History, Hold, Record, RevisionOutcome, Store},
};

/// The flags of `up`, which allow more than applying.
#[derive(Clone, Copy, Debug, Default)]
pub struct UpOptions {
    /// Consent to all that the files no longer declare: components, data, what a Namespace or CRD holds, and most of a blueprint.
    pub prune: bool,
    /// Take over objects that another tool or blueprint owns, and records made from other files.
    pub adopt: bool,
    /// Also prune the Namespaces, CRDs, claims, volumes and Secrets that existed before Windlass took them over.
    pub delete_adopted: bool,
    /// The caller had no way to look for the states of Terraform components that only the records name.
    pub is_terraform_unchecked: bool,
    /// Render every chart, although its inputs are those of its last render.
    pub force_render: bool,
    /// Apply inputs that a rollback has left.
    pub retry: bool,
    /// The blueprint is an earlier revision, whose plan has been agreed to. The components that it lacks are taken down.
    pub is_rollback: bool,
}

impl UpOptions {
    pub(super) fn consent(self) -> Consent {
        Consent {
            adopt: self.adopt,
            rerun: true,
            prune: self.prune,
        }
    }

    pub(super) fn policy(self) -> Policy {
        Policy {
            prune: self.prune,
            delete_adopted: self.delete_adopted,
            is_command: true,
            // A hook could delete the data that is spared.
            skip_hooks: self.is_rollback && !self.prune,
            spares_data: self.is_rollback && !self.prune,
            ..Policy::default()
        }
    }
}

impl Run {
    /// Fails if [`Self::up`] would refuse the blueprint for its origin, its driver or what it deletes. It writes nothing.
    pub async fn admit(&self, blueprint: &Blueprint, options: UpOptions) -> Result<()> {
        let context = Context::new(&self.cluster, &Reporter::new(drop), Some(&blueprint.name));
        let stored = context.store.list(Some(&blueprint.name)).await?;
        synced::refuse_up(&context.system, &stored).await?;
        let changes_driver = check_records(blueprint, &stored, options)?;
        super::given::check(&context, blueprint, &[], &stored).await?;
        if changes_driver {
            return Ok(());
        }
        let mut blueprint = blueprint.clone();
        flux::leave_releases(&context.target, &mut blueprint).await?;
        carry_over(&context.store, &mut blueprint, &stored).await?;
        let mut releases = blueprint.components.iter().flat_map(|it| &it.spec.release);
        // Any object may be moving into a chart that has never been rendered.
        if releases.any(|it| it.current.is_none()) {
            return Ok(());
        }
        let composed = compose(&blueprint, stored.clone(), Direction::Up);
        prune_refusal::check(&context, &blueprint, &stored, &composed, options).await
    }

    /// Turns each release that a running Flux has back into Flux's objects, unless `adopt`. It writes nothing.
    pub async fn leave_to_flux(&self, blueprint: &mut Blueprint, adopt: bool) -> Result<()> {
        let left = match adopt {
            true => Vec::new(),
            false => flux::leave_releases(&self.cluster, blueprint).await?,
        };
        if !left.is_empty() {
            let left = some_of(left, 3);
            (self.reporter).warn(format!(
                "Flux goes on running {left}; `up --adopt` takes over from it"
            ));
        }
        Ok(())
    }

    /// Applies a blueprint, and waits until it is ready.
    pub async fn up(
        &self,
        blueprint: Blueprint,
        options: UpOptions,
        stop: impl Future<Output = Stop>,
    ) -> Result<()> {
        self.up_only(blueprint, &[], options, stop).await
    }

    /// The same for the components that `only` names and for what they need, or with no name for all.
    pub async fn up_only(
        &self,
        blueprint: Blueprint,
        only: &[String],
        options: UpOptions,
        stop: impl Future<Output = Stop>,
    ) -> Result<()> {
        let context = self.context(Some(&blueprint.name));
        let request = UpRequest {
            run: self,
            blueprint: &blueprint,
            only,
            options,
        };
        let work = async |session: &Session<'_>| {
            flux::check_served(&context.target, &blueprint).await?;
            let _watches = warm_up(&context, &blueprint).await?;
            let (store, lease) = (&context.store, names::lease(Some(&blueprint.name), ""));
            let read = async |_: &_| Found::read(store, &blueprint.name).await;
            let acquire = session.acquire_reading(store, &lease, read);
            let ((), (lock, found)) = futures::try_join!(store.install(), acquire)?;
            up_with_lease(session, &context, (lock, found), request, None).await
        };
        self.in_session(stop, work).await
    }
}

/// The facts that make a run a rollback.
pub(super) struct RollbackStep {
    pub to: u32,
    /// The latest revision is a rollback to the same one.
    pub is_resumed: bool,
    pub hold: Hold,
}

/// All that the cluster stores of a blueprint.
pub(super) struct Found {
    records: Vec<Record>,
    secrets: Vec<Object>,
    history: Option<History>,
}

impl Found {
    async fn read(store: &Store, name: &str) -> Result<Self> {
        // Most blueprints need the key, and would each wait for it later.
        let key = async {
            let _met_again_later = store.key_for(false).await;
            Ok(())
        };
        let (records, secrets, history, ()) = futures::try_join!(
            store.list(Some(name)),
            store.secrets_of_blueprint(name),
            store.history(name),
            key
        )?;
        Ok(Self {
            records,
            secrets,
            history,
        })
    }
}

/// The state of a run that has stored its records.
struct Stored {
    work: Work,
    /// The Secrets that the blueprint had before.
    secrets: Vec<Object>,
    /// The records that `--only` leaves out.
    unselected: Vec<Record>,
    pending_render: Option<String>,
}

pub(super) async fn up_with_lease(
    session: &Session<'_>,
    context: &Arc<Context>,
    (lock, mut found): (&Lock, Option<Found>),
    request: UpRequest<'_>,
    rollback: Option<&RollbackStep>,
) -> Result<()> {
    let (store, name, options) = (&context.store, &request.blueprint.name, request.options);
    let observer = Observer::new(&context.target);
    let mut began_after = None;
    let step = async || {
        let found = match found.take() {
            Some(found) => found,
            None => Found::read(store, name).await?,
        };
        store_records(
            context,
            &observer,
            lock,
            found,
            request,
            rollback,
            &mut began_after,
        )
        .await
    };
    let Stored {
        mut work,
        mut secrets,
        mut unselected,
        pending_render,
    } = session.persist(step).await?;
    let (composed, log) = (&mut work.composed, work.log.clone());
    for warning in &composed.warnings {
        context.reporter.warn(warning);
    }
    let is_unmanaged = |it: &&Record| {
        it.spec.management_state == Some(ManagementState::Unmanaged) && !it.spec.is_suspended()
    };
    for record in composed.declared.iter().filter(is_unmanaged) {
        let name = record.name();
        (context.reporter).warn(format!(
            "{name} is Unmanaged: it is applied now, and no operator will heal it"
        ));
    }
    // What replaces an object may be in a component that `--only` leaves out.
    let is_unready = |it: &&Record| it.was_unavailable() && !it.declared().is_empty();
    let unready = unselected
        .iter()
        .find(is_unready)
        .map(|it| it.name().to_owned());
    if !request.only.is_empty() {
        unselected.append(&mut composed.undeclared);
    }
    session.resume_at_end(
        composed
            .undeclared
            .iter()
            .filter(|it| goes(it, options, &work.spared)),
    );
    let had_blobs = composed.records().any(Record::has_blobs);
    let began = Instant::now();
    let mut converged = converge(context, &session.board, name, work, options).await;
    let edges = converged.edges();
    converged.failed = converged.failed.or(unready.clone());
    converged.pending_render = pending_render;
    let (ended, plan) = converged.prune(context, &session.board, options).await;
    let outcome = match session.board.outcome() {
        // What a run acts with goes after its last other write.
        Err(_) if ended.is_over && !ended.last.is_empty() => RevisionOutcome::Ready,
        Ok(()) if unready.is_none() => RevisionOutcome::Ready,
        _ => RevisionOutcome::Failed,
    };
    let mut records = ended.remaining;
    records.append(&mut unselected);
    let list = async {
        if had_blobs || records.iter().any(Record::has_blobs) {
            secrets = store.secrets_of_blueprint(name).await?;
        }
        Ok(())
    };
    let end = session.persist(async || log.end(store, outcome).await);
    let (history, listed): (_, Result<()>) = futures::join!(end, list);
    let history = listed.and(history)?;
    history.spare(name, &mut secrets);
    store.collect_garbage(&secrets, &records).await?;
    if let Some(plan) = plan.filter(|_| ended.is_over) {
        delete_last(session, context, &plan, ended.last).await?;
    }
    session.board.outcome()?;
    let mut ready = session.board.ready_since();
    ready.retain(|name, _| edges.contains_key(name));
    if let Some(path) = critical::path(began, &ready, &edges) {
        context.reporter.emit(path);
    }
    Ok(())
}

/// Starts the watches now, and keeps them from ending between one component and the next.
pub(super) async fn warm_up(context: &Context, blueprint: &Blueprint) -> Result<Observer> {
    let observer = Observer::new(&context.target);
    let catalog = with_retries(|| context.target.catalog()).await?;
    let specs = blueprint.components.iter().map(|it| &it.spec);
    let applied = specs.filter(|it| !it.is_destroy_only());
    let objects = applied.flat_map(|it| &it.objects);
    for (kind, version) in HashSet::<_>::from_iter(objects.map(|it| (it.kind(), it.version()))) {
        if let Some(resource) = catalog.exact(&kind, version) {
            observer.prefetch(&context.labelled(resource));
        }
    }
    Ok(observer)
}

/// Refuses files that do not fit the records. Otherwise says whether they change the driver.
pub(super) fn check_records(
    blueprint: &Blueprint,
    stored: &[Record],
    options: UpOptions,
) -> Result<bool> {
    if !options.adopt {
        check_origin(blueprint, stored)?;
        let dropped = terraform_beyond(&blueprint.terraform, stored);
        if let Some(ids) = dropped.filter(|_| options.is_terraform_unchecked) {
            return Err(Error::OtherTerraform(ids));
        }
    }
    let changes_driver = flux::check_driver(blueprint, stored, options.adopt)?;
    if !options.prune {
        check_namespace(blueprint, stored)?;
    }
    let is_being_deleted = |it: &&Record| it.is_terminating() && !it.is_orphan();
    if let Some(record) = stored.iter().find(is_being_deleted) {
        return Err(Error::BeingDeleted(record.name().to_owned()));
    }
    Ok(changes_driver)
}

pub(super) fn warn_of_stored(context: &Context, blueprint: &Blueprint, stored: &[Record]) {
    for lost in stored.iter().filter_map(|record| record.lost.as_ref()) {
        context.reporter.warn(format!(
            "{lost}; objects that it no longer declares are not pruned"
        ));
    }
    if let Some(ids) = terraform_beyond(&blueprint.terraform, stored) {
        context.reporter.warn(format!(
            "the resources of Terraform components that are no longer declared remain: {ids}"
        ));
    }
}

/// It is repeated after a passing failure. `began_after` is the latest revision that the first attempt found.
async fn store_records(
    context: &Context,
    observer: &Observer,
    lock: &Lock,
    found: Found,
    request: UpRequest<'_>,
    rollback: Option<&RollbackStep>,
    began_after: &mut Option<u32>,
) -> Result<Stored> {
    let UpRequest {
        run,
        blueprint,
        only,
        options,
    } = request;
    let (store, name) = (&context.store, &blueprint.name);
    let (stored, secrets, saved) = (found.records, found.secrets, found.history);
    restore_mark(lock, stored.iter()).await?;
    if rollback.is_none() {
        synced::refuse_up(&context.system, &stored).await?;
    }
    let changes_driver = check_records(blueprint, &stored, options)?;
    super::given::check(context, blueprint, only, &stored).await?;
    if !only.is_empty() {
        // It would hold for the whole blueprint.
        flux::check_driver(blueprint, &stored, false)?;
    }
    let (ending, mut stored): (Vec<Record>, Vec<Record>) =
        stored.into_iter().partition(Record::is_terminating);
    warn_of_stored(context, blueprint, &stored);
    let of_flux = stored.iter().filter(|it| it.is_flux());
    let of_flux = of_flux.map(|it| it.name().to_owned()).collect();
    let history = history::complete(store, saved.clone(), &stored).await?;
    let mut intent = Intent::of(request, context, observer, &mut stored, &history).await?;
    // Flux's own objects all go then, and none that they applied.
    if !changes_driver {
        intent
            .check_losses(request, context, observer, &stored)
            .await?;
    }
    let mut unselected = Vec::from_iter(
        stored
            .iter()
            .filter(|it| intent.left_out.contains(it.name()))
            .cloned(),
    );
    unselected::check_up(store, &intent.composed, &unselected).await?;
    intent.takeover.stop(context).await?;
    let charts = (intent.charts).map(|it| {
        Arc::new(ChartRun::new(
            context,
            it,
            blueprint,
            stored.clone(),
            &intent.composed,
        ))
    });
    let latest = history.revisions.last().map_or(0, |it| it.number);
    let has_begun = latest > *began_after.get_or_insert(latest);
    let is_new_rollback = !has_begun && rollback.is_some_and(|it| !it.is_resumed);
    let cause = RevisionCause {
        user: run
            .identity
            .split(" pid ")
            .next()
            .unwrap_or_default()
            .to_owned(),
        commit: blueprint.inputs.as_ref().and_then(|it| it.commit.clone()),
        rollback_to: rollback.map(|it| it.to),
        adopts: options.adopt,
        is_forced: is_new_rollback || (options.force_render && charts.is_some()),
    };
    let is_news = |it: &&RollbackStep| {
        is_new_rollback || intent.inputs != history.inputs && !intent.holds.contains(&it.hold)
    };
    let hold = rollback.filter(is_news).map(|it| it.hold.clone());
    intent.holds.extend(hold);
    let log = RevisionLog::new(name, cause, saved, history, stored);
    let log = Arc::new(if has_begun { log.continuing() } else { log });
    log.begin(store, intent.inputs, intent.holds).await?;
    try_join_all(ending.iter().map(|record| store.release(record))).await?;
    if changes_driver {
        flux::withdraw(context, blueprint).await?;
    }
    let mut composed = intent.composed;
    // What a record has forgotten for Flux's sake must leave its status first, or the operator would prune it.
    let all = composed.declared.iter_mut().chain(&mut composed.undeclared);
    let all = all.filter(|it| it.is_stored() && it.lost.is_none());
    try_join_all(all.map(|it| store.save_status(it))).await?;
    let whole = composed
        .undeclared
        .iter_mut()
        .filter(|it| it.lost.is_none());
    store
        .save_all(composed.declared.iter_mut().chain(whole), &secrets)
        .await?;
    // A teardown that was killed has left them suspended.
    flux::resume_all(&context.target, &of_flux).await?;
    let all = composed.declared.iter_mut().chain(&mut composed.undeclared);
    for record in all.chain(&mut unselected) {
        store.mark_down(record, false).await?;
    }
    lock.annotate(DOWN_ANNOTATION, None).await?;
    if rollback.is_none() {
        flux::request_fetch(context, observer, blueprint).await?;
    }
    (intent.kept.into_iter()).for_each(|it| context.reporter.emit(Event::Kept(it)));
    let frozen = intent
        .frozen
        .0
        .into_iter()
        .map(|(name, it)| (name, it.0))
        .collect();
    Ok(Stored {
        work: Work {
            composed,
            frozen,
            spared: intent.spared,
            charts,
            log,
        },
        secrets,
        unselected,
        pending_render: intent.pending_render,
    })
}
