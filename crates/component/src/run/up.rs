//! Stores a blueprint's records, and brings each component up as soon as its dependencies are.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use futures::future::try_join_all;
use tokio::time::Instant;
use windlass_api::{
    Blueprint, ManagementState,
    names::{self, DOWN_ANNOTATION},
};
use windlass_engine::{Object, backoff::with_retries, lease::Lock, watch::Observer};

use super::{
    Run, Stop,
    converge::converge,
    critical,
    last::delete_last,
    prune_refusal,
    selection::narrow_upwards,
    session::{Session, restore_mark},
    unselected,
};
use crate::{
    Error, Result,
    apply::Consent,
    compose::{Composed, check_namespace, check_origin, compose, terraform_beyond},
    context::Context,
    delete::Policy,
    event::{Direction, Reporter},
    flux,
    store::Record,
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
            ..Policy::default()
        }
    }
}

impl Run {
    /// Fails if [`Self::up`] would refuse the blueprint for its origin, its driver or what it deletes. It writes nothing.
    pub async fn admit(&self, blueprint: &Blueprint, options: UpOptions) -> Result<()> {
        let context = Context::new(&self.cluster, &Reporter::new(drop), Some(&blueprint.name));
        let stored = context.store.list(Some(&blueprint.name)).await?;
        let changes_driver = check_records(blueprint, &stored, options)?;
        super::given::check(&context, blueprint, &[], &stored).await?;
        if changes_driver {
            return Ok(());
        }
        let composed = compose(blueprint, stored.clone(), Direction::Up);
        prune_refusal::check(&context, blueprint, &stored, &composed, options).await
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
        let work =
            async |session: &Session<'_>| up(session, &context, &blueprint, only, options).await;
        self.in_session(stop, work).await
    }
}

async fn up(
    session: &Session<'_>,
    context: &Arc<Context>,
    blueprint: &Blueprint,
    only: &[String],
    options: UpOptions,
) -> Result<()> {
    let store = &context.store;
    flux::check_served(&context.target, blueprint).await?;
    let _watches = warm_up(context, blueprint).await?;
    let lease = names::lease(Some(&blueprint.name), "");
    let (lock, ()) = futures::try_join!(session.acquire(store, &lease), store.install())?;
    let step = async || store_records(context, lock, blueprint, only, options).await;
    let (mut composed, secrets, mut unselected) = session.persist(step).await?;
    for warning in &composed.warnings {
        context.reporter.warn(warning);
    }
    let is_left_alone = |it: &&Record| {
        it.spec.is_suspended() || it.spec.management_state == Some(ManagementState::Unmanaged)
    };
    for record in composed.declared.iter().filter(is_left_alone) {
        context.reporter.warn(format!(
            "{} is suspended or Unmanaged: it is applied now, and no operator will heal it",
            record.name()
        ));
    }
    let changed_secrets = composed.records().any(Record::has_blobs) || !secrets.is_empty();
    // What replaces an object may be in a component that `--only` leaves out.
    let is_unready = |it: &&Record| it.was_unavailable() && !it.declared().is_empty();
    let unready = unselected.iter().find(is_unready);
    let unready = unready.map(|it| it.name().to_owned());
    if !only.is_empty() {
        unselected.append(&mut composed.undeclared);
    }
    let dropped = composed.undeclared.iter().filter(|_| options.prune);
    session.resume_at_end(dropped);
    let mut edges = HashMap::new();
    for record in composed
        .declared
        .iter()
        .filter(|it| !it.spec.is_destroy_only())
    {
        let dependencies = record.spec.dependencies().cloned().collect();
        edges.insert(record.name().to_owned(), dependencies);
    }
    let began = Instant::now();
    let mut converged = converge(context, &session.board, &blueprint.name, composed, options).await;
    converged.failed = converged.failed.or(unready);
    let (ended, plan) = converged.prune(context, &session.board, options).await;
    let mut records = ended.remaining;
    records.append(&mut unselected);
    if changed_secrets {
        let secrets = store.secrets_of_blueprint(&blueprint.name).await?;
        store.collect_garbage(&secrets, &records).await?;
    }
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

/// Gives the records as stored, the Secrets that the blueprint had before, and the records that are left alone.
async fn store_records(
    context: &Context,
    lock: &Lock,
    blueprint: &Blueprint,
    only: &[String],
    options: UpOptions,
) -> Result<(Composed, Vec<Object>, Vec<Record>)> {
    let store = &context.store;
    let (stored, secrets) = futures::try_join!(
        store.list(Some(&blueprint.name)),
        store.secrets_of_blueprint(&blueprint.name)
    )?;
    restore_mark(lock, stored.iter()).await?;
    let changes_driver = check_records(blueprint, &stored, options)?;
    super::given::check(context, blueprint, only, &stored).await?;
    if !only.is_empty() {
        // It would hold for the whole blueprint.
        flux::check_driver(blueprint, &stored, false)?;
    }
    let (ending, stored): (Vec<Record>, Vec<Record>) =
        stored.into_iter().partition(Record::is_terminating);
    warn_of_stored(context, blueprint, &stored);
    let of_flux = stored.iter().filter(|it| it.is_flux());
    let of_flux = of_flux.map(|it| it.name().to_owned()).collect();
    let mut composed = compose(blueprint, stored.clone(), Direction::Up);
    let others = narrow_upwards(&mut composed, only);
    // Flux's own objects all go then, and none that they applied.
    if !changes_driver {
        prune_refusal::check(context, blueprint, &stored, &composed, options).await?;
    }
    let mut unselected = stored;
    unselected.retain(|it| others.contains(it.name()));
    unselected::check_up(store, &composed, &unselected).await?;
    try_join_all(ending.iter().map(|record| store.release(record))).await?;
    if changes_driver {
        flux::withdraw(context, blueprint).await?;
    }
    let whole = composed
        .undeclared
        .iter_mut()
        .filter(|it| it.lost.is_none());
    let records = composed.declared.iter_mut().chain(whole);
    store.save_all(records, &secrets).await?;
    // A teardown that was killed has left them suspended.
    flux::resume_all(&context.target, &of_flux).await?;
    let all = composed.declared.iter_mut().chain(&mut composed.undeclared);
    for record in all.chain(&mut unselected) {
        store.mark_down(record, false).await?;
    }
    lock.annotate(DOWN_ANNOTATION, None).await?;
    Ok((composed, secrets, unselected))
}
