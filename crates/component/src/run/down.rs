//! Says what a teardown would take, asks, and takes it down.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::{FutureExt, future::try_join_all};
use tokio::time::Instant;
use windlass_api::{
    Arguments,
    names::{self, DOWN_ANNOTATION},
};
use windlass_engine::{
    Object, Resource,
    backoff::with_retries,
    kinds,
    lease::{Lock, Vacancy},
    watch::Observer,
};

use super::{
    Run, Stop, Target,
    board::Board,
    delete_task::{self, DeleteTask, Ended, NOT_ITS_TURN},
    last::delete_last,
    plan::{PreparedDown, STAYS},
    read_ahead,
    scope::DownScope,
    session::{Session, restore_mark},
    synced, unselected,
};
use crate::{
    Error, Result,
    compose::terraform_beyond,
    context::Context,
    delete::ActivePlan,
    event::{Direction, Event, State, TeardownPlan},
    flux,
    plan::Preview,
    store::{Owner, Record},
};

/// The kinds that were discovered on connecting will do for a first plan, unless the run has had to wait since.
const JUST_NOW: Duration = Duration::from_millis(250);

/// The flags of `down`, which allow what it would not do by default.
#[derive(Clone, Copy, Debug, Default)]
pub struct DownOptions<'a> {
    /// Go on although the records were made from other files.
    pub adopt: bool,
    /// Delete the Namespaces, CRDs, claims, volumes and Secrets that existed before Windlass took them over.
    pub delete_adopted: bool,
    /// Delete the claims that StatefulSets generated in namespaces that stay.
    pub delete_volumes: bool,
    /// Run no hook.
    pub skip_hooks: bool,
    /// The flags of a run that reads no files. It is refused if they contradict what `up` was given.
    pub flags: Option<&'a Arguments>,
}

/// One run of `down`, or of its preview.
struct Down<'a> {
    context: Arc<Context>,
    /// Keeps the watches of the plan running for the components.
    observer: Observer,
    target: Target,
    only: &'a [String],
    name: String,
    options: DownOptions<'a>,
}

impl Run {
    /// Reports a [`TeardownPlan`], awaits `confirm`, and tears down. With nothing to delete it does not ask.
    ///
    /// Unless `confirm` is ready at its first poll, the plan is made again, and must not have grown.
    pub async fn down(
        &self,
        target: Target,
        options: DownOptions<'_>,
        confirm: impl AsyncFnOnce(&TeardownPlan) -> bool,
        stop: impl Future<Output = Stop>,
    ) -> Result<()> {
        self.down_only(target, &[], options, confirm, stop).await
    }

    /// The same for the components that `only` names and for what needs them, or with no name for all.
    pub async fn down_only(
        &self,
        target: Target,
        only: &[String],
        options: DownOptions<'_>,
        confirm: impl AsyncFnOnce(&TeardownPlan) -> bool,
        stop: impl Future<Output = Stop>,
    ) -> Result<()> {
        let down = Down::new(self, target, only, options);
        self.in_session(stop, async |session| down.run(session, confirm).await)
            .await
    }

    /// What [`Self::down_only`] would do. From here on, the cluster takes no write from this process.
    pub async fn preview_down(
        &self,
        target: Target,
        only: &[String],
        options: DownOptions<'_>,
    ) -> Result<Preview> {
        self.cluster.fence().close();
        let down = Down::new(self, target, only, options);
        let leases = Resource::built_in(kinds::LEASE);
        let lease = names::lease(down.target.blueprint(), &down.name);
        let lease = self
            .cluster
            .get(&leases, self.cluster.system_namespace(), &lease)
            .await?;
        let has_begun = lease.is_some_and(|it| it.annotation(DOWN_ANNOTATION).is_some());
        Ok(down
            .prepare(has_begun, Instant::now() - JUST_NOW)
            .await?
            .1
            .preview())
    }
}

impl<'a> Down<'a> {
    fn new(run: &Run, target: Target, only: &'a [String], options: DownOptions<'a>) -> Self {
        let target = match target {
            Target::Blueprint(name) => Target::Blueprint(names::blueprint(&name)),
            other => other,
        };
        Self {
            context: run.context(target.blueprint()),
            observer: Observer::new(&run.cluster),
            name: target.name().to_owned(),
            target,
            only,
            options,
        }
    }

    async fn run(
        &self,
        session: &Session<'_>,
        confirm: impl AsyncFnOnce(&TeardownPlan) -> bool,
    ) -> Result<()> {
        let (store, reporter) = (&self.context.store, &self.context.reporter);
        let Some((lease, is_shared)) = self.lease(session).await? else {
            reporter.emit(Event::Plan(TeardownPlan {
                blueprint: self.name.clone(),
                ..TeardownPlan::default()
            }));
            return Ok(());
        };
        // Discovery and the listing below began that long before the plan.
        let since = Instant::now() - JUST_NOW - self.context.system.round_trip() * 2;
        let read = async |vacancy: &Vacancy| {
            let prepare = self.prepare(vacancy.has(DOWN_ANNOTATION), since);
            let whole = self.target.blueprint().filter(|_| self.only.is_empty());
            let warm_up = read_ahead::for_plan(&self.context, &self.observer, whole, since);
            let (_listing, prepared) = futures::join!(warm_up, prepare);
            prepared
        };
        let (lock, prepared) = session.acquire_reading(store, &lease, read).await?;
        let has_begun = lock.annotations().await.contains_key(DOWN_ANNOTATION);
        let prepare = async |max_age| {
            let step = async || self.prepare(has_begun, Instant::now() - max_age).await;
            session.persist(step).await
        };
        let (mut scope, mut prepared) = match prepared {
            Some(prepared) => prepared,
            None => prepare(JUST_NOW).await?,
        };
        session.resume_at_end(scope.present());
        restore_mark(lock, scope.present()).await?;
        if let Target::Blueprint(_) = self.target
            && self.only.is_empty()
            && let Some(ids) = terraform_beyond(&[], scope.present())
        {
            reporter.warn(format!(
                "Terraform's resources remain, as only `down PATH` can destroy them: {ids}"
            ));
        }
        let shown = prepared.plan.clone();
        reporter.emit(Event::Plan(shown.clone()));
        if !shown.components.is_empty() {
            prepared.deletes.watch_descendants(&self.observer).await?;
            let mut answer = pin!(confirm(&shown));
            let at_once = answer.as_mut().now_or_never();
            let is_confirmed = match at_once {
                Some(it) => it,
                None => answer.await,
            };
            if !is_confirmed {
                return Err(Error::Declined);
            }
            // Much can change while a person thinks.
            if at_once.is_none() {
                (scope, prepared) = prepare(Duration::ZERO).await?;
                session.resume_at_end(scope.present());
                if let Some(more) = prepared.plan.beyond(&shown) {
                    return Err(Error::NotConfirmed(more));
                }
                prepared.deletes.watch_descendants(&self.observer).await?;
            }
        }
        let plan = ActivePlan::new(prepared.deletes, reporter);
        if !shown.components.is_empty() {
            self.commit(session, lock, &mut scope, &plan).await?;
        }
        let lone = scope
            .present()
            .next()
            .filter(|_| !scope.is_blueprint)
            .map(|it| it.owner.clone());
        let has_unselected = !scope.unselected.is_empty();
        self.announce(&session.board, &prepared.plan);
        // Neither this run nor an operator before it can then have added a Secret since they were listed.
        let is_plain = |it: &Record| !it.has_blobs() && !it.has_hook() && it.set_secret().is_none();
        let is_whole = scope.is_blueprint
            && self.only.is_empty()
            && scope.staying.is_empty()
            && scope.orphans.is_empty();
        let mut known =
            (is_whole && scope.present().all(is_plain)).then(|| std::mem::take(&mut scope.secrets));
        let collect = async {
            if let Some(secrets) = &mut known
                && store.collect_garbage(secrets, &[]).await.is_ok()
            {
                secrets.clear();
            }
        };
        let ended = self
            .tear_down(&session.board, scope, &plan, collect)
            .await?;
        let remaining = match has_unselected {
            true => store.list(Some(&self.name)).await?,
            false => ended.remaining,
        };
        (plan.kept()).for_each(|remark| reporter.emit(Event::Kept(remark)));
        let secrets = match known.filter(|_| remaining.is_empty() && ended.last.is_empty()) {
            Some(known) => known,
            None => {
                self.garbage(lone.as_ref(), &remaining, ended.is_over)
                    .await?
            }
        };
        store.collect_garbage(&secrets, &remaining).await?;
        if remaining.is_empty() && !is_shared {
            session.delete_lease_at_end();
        }
        if ended.is_over {
            delete_last(session, &self.context, &plan, ended.last).await?;
        }
        session.board.outcome()
    }

    /// The Secrets that may be of no more use. The history stays for as long as the blueprint is meant to be up.
    async fn garbage(
        &self,
        lone: Option<&Owner>,
        remaining: &[Record],
        is_over: bool,
    ) -> Result<Vec<Object>> {
        let store = &self.context.store;
        if let Target::Component(name) = &self.target {
            return match lone.filter(|_| remaining.is_empty()) {
                Some(owner) => store.garbage_after(owner).await,
                None => store.secrets_of_record(name).await,
            };
        }
        let mut secrets = store.secrets_of_blueprint(&self.name).await?;
        let is_down = remaining.is_empty() || (is_over && self.only.is_empty());
        if !is_down {
            let history = store.history(&self.name).await?;
            history.unwrap_or_default().spare(&self.name, &mut secrets);
        }
        Ok(secrets)
    }

    /// The name of the Lease, and whether it guards other Components too. `None` if there is no trace of the target.
    async fn lease(&self, session: &Session<'_>) -> Result<Option<(String, bool)>> {
        let lease = match &self.target {
            Target::Component(name) => match self.context.store.get(name).await? {
                Some(record) => {
                    let blueprint = record.owner.blueprint.as_deref();
                    return Ok(Some((names::lease(blueprint, name), blueprint.is_some())));
                }
                None => names::lease(None, name),
            },
            _ => names::lease(Some(&self.name), ""),
        };
        let leases = Resource::built_in(kinds::LEASE);
        let early = self.context.system.early();
        let get_lease = || early.get(&leases, early.system_namespace(), &lease);
        let exists = self.target.is_recorded() || with_retries(get_lease).await?.is_some() || {
            let scope = session.persist(async || self.gather(false).await).await?;
            scope.0.present().next().is_some()
        };
        Ok(exists.then_some((lease, false)))
    }

    /// The records that the teardown is about, and the cluster's others.
    async fn gather(&self, has_begun: bool) -> Result<(DownScope, Vec<Record>)> {
        let (context, store) = (&self.context, &self.context.store);
        let (stored, others) = match self.target.blueprint() {
            Some(name) => store.list_with_others(name).await?,
            None => {
                let (record, all) =
                    futures::try_join!(store.get(&self.name), store.list_for_index(""))?;
                (Vec::from_iter(record), all)
            }
        };
        // Those that `--only` leaves out keep what they have.
        let unselected = stored.iter().filter(|_| !self.only.is_empty()).cloned();
        let others = others.into_iter().chain(unselected).collect();
        let scope = DownScope::gather(
            context,
            &self.observer,
            &self.target,
            self.options,
            has_begun,
            stored,
        );
        Ok((scope.await?, others))
    }

    async fn prepare(&self, has_begun: bool, since: Instant) -> Result<(DownScope, PreparedDown)> {
        let (context, observer) = (&self.context, &self.observer);
        let secrets = async {
            match self.target.blueprint() {
                Some(name) => context.store.secrets_of_blueprint(name).await,
                None => Ok(Vec::new()),
            }
        };
        let ((mut scope, all), secrets) = futures::try_join!(self.gather(has_begun), secrets)?;
        scope.secrets = secrets;
        if !self.only.is_empty() {
            for name in scope.narrow(self.only) {
                let warning = format!("{} has no component {name}", self.name);
                context.reporter.warn(warning);
            }
            unselected::check_down(&context.store, &scope).await?;
        }
        if !self.options.skip_hooks {
            scope.open_hooks(context).await?;
        }
        let owners = scope.owners(&all);
        let prepared =
            PreparedDown::new(context, observer, &mut scope, owners, self.options, since).await?;
        Ok((scope, prepared))
    }

    /// Stores all that a later run would need, before the first delete.
    async fn commit(
        &self,
        session: &Session<'_>,
        lock: &Lock,
        scope: &mut DownScope,
        plan: &ActivePlan,
    ) -> Result<()> {
        let store = &self.context.store;
        // After a teardown of only some components, a Sync stores them again.
        let is_whole = scope.is_blueprint && self.only.is_empty();
        let sync = synced::name_in(scope.present())
            .filter(|_| is_whole)
            .map(str::to_owned);
        let stop_sync = async || synced::mark_down(&self.context.system, sync.as_deref()).await;
        session.persist(stop_sync).await?;
        if scope.is_from_files {
            if scope.present().any(|record| !record.is_stored()) {
                store.install().await?;
            }
            let records = scope.going.iter_mut().chain(&mut scope.staying);
            store.save_all(records, &scope.secrets).await?;
        }
        // The mark would keep the operator from healing those that stay up.
        if is_whole {
            let is_marked = scope.present().any(Record::is_marked_down);
            let last = plan.schedule.sequence.last().filter(|_| !is_marked);
            let is_last = |it: &&mut Record| last.is_some_and(|last| last == it.name());
            let mut last = scope.going.iter_mut().find(is_last);
            let mark_record = session.persist(async || match &mut last {
                Some(last) => store.mark_down(last, true).await,
                None => Ok(()),
            });
            let mark_lease = async { Ok(lock.annotate(DOWN_ANNOTATION, Some("true")).await?) };
            futures::try_join!(mark_lease, mark_record)?;
        } else {
            // A record that is being deleted could not stay for the objects that are kept.
            let whole = (scope.going.iter_mut()).filter(|it| !plan.keeps_record(it.name()));
            try_join_all(whole.map(|it| store.begin_deletion(it))).await?;
        }
        let suspend = async || flux::suspend_all(&self.context.target, &scope.going).await;
        session.persist(suspend).await?;
        let hand_over = async || plan.hand_over(&self.context, &self.observer).await;
        session.persist(hand_over).await
    }

    async fn tear_down(
        &self,
        board: &Arc<Board>,
        scope: DownScope,
        plan: &Arc<ActivePlan>,
        at_last: impl Future<Output = ()>,
    ) -> Result<Ended> {
        let task = |record| DeleteTask::new(&self.context, board, plan, record, None);
        let mut ended =
            delete_task::run_all(scope.going.into_iter().map(task).collect(), plan, at_last).await;
        ended.remaining.extend(scope.staying);
        ended.remaining.extend(scope.orphans);
        if !ended.is_over {
            board.give_up("the teardown stopped before its turn");
            return Ok(ended);
        }
        // Until now, their records were what kept a Namespace from taking their objects along.
        for record in Vec::from_iter(ended.remaining.extract_if(.., |it| it.is_orphan())) {
            self.context.store.release(&record).await?;
            let message = "its record is gone and its objects stay, for it is an orphan";
            board.show(record.name(), State::Kept, message);
        }
        Ok(ended)
    }

    fn announce(&self, board: &Board, plan: &TeardownPlan) {
        let going = plan.components.iter().map(|it| &it.component);
        self.context.reporter.emit(Event::Started {
            blueprint: self.name.clone(),
            direction: Direction::Down,
            components: going.clone().chain(&plan.staying).cloned().collect(),
        });
        going.for_each(|name| board.show(name, State::Waiting, NOT_ITS_TURN));
        plan.staying
            .iter()
            .for_each(|name| board.show(name, State::Kept, STAYS));
    }
}
