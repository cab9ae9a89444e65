//! Works out, without the Lease and without a write, what one round of a sync stores.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use futures::future::try_join_all;
use windlass_api::{Blueprint, ComponentSpec, names};
use windlass_engine::{Object, watch::Observer};

use super::{
    HeldDeletion, SyncOptions, SyncPhase, SyncProgress, deletions,
    failed::{self, Failures},
    renders::put_in,
};
use crate::{
    Error, Result,
    compose::Composed,
    context::Context,
    event::{Direction, Event},
    flux::FluxTakeover,
    run::{
        InputRefusal, Run, UpOptions,
        charts::Charts,
        emptied,
        frozen::Frozen,
        given,
        history::{self, InputDigests, RevisionCause},
        intent::{Intent, UpRequest},
        spared::Spared,
        synced, unfilled,
        up::{check_records, warn_of_stored},
    },
    store::{Approval, History, Record},
};

/// What the rounds before have found out.
#[derive(Default)]
pub(super) struct Round {
    /// One of them has stored the revision.
    pub has_stored: bool,
    /// The records of [`SyncPlan::agreed`] whose turn has come.
    pub due: HashSet<String>,
    /// The deletions that have just been approved.
    pub consent: Option<Vec<HeldDeletion>>,
}

/// The records and the history as one round leaves them.
pub(super) struct SyncPlan {
    pub composed: Composed,
    /// The names of the records that have to be written.
    pub changed: HashSet<String>,
    /// The records as the round found them, with their payloads shut.
    pub found: Vec<Record>,
    /// The records that are being deleted, which no other field has.
    pub ending: Vec<Record>,
    /// The history as the cluster has it.
    pub saved: Option<History>,
    /// The history to store, but for its inputs.
    pub history: History,
    pub inputs: InputDigests,
    pub cause: RevisionCause,
    pub takeover: FluxTakeover,
    pub charts: Option<Arc<Charts>>,
    /// The render key of each chart. It is empty while values are missing.
    pub keys: HashMap<String, String>,
    pub frozen: HashMap<String, Frozen>,
    pub spared: Spared,
    pub failed: Failures,
    /// The records of the sources that have a failure.
    pub deferred: HashSet<String>,
    /// The undeclared records that go once the declared ones are available: they are approved, or have nothing left.
    pub agreed: HashSet<String>,
    /// The undeclared records that this round deletes.
    pub going: HashSet<String>,
}

impl SyncPlan {
    /// Whether consent has been given for this revision.
    pub fn has_approval(&self) -> bool {
        (self.history.approval.as_ref())
            .is_some_and(|it| Some(&it.commit) == self.cause.commit.as_ref())
    }

    pub fn has_writes(&self) -> bool {
        let none = History::default();
        let saved = self.saved.as_ref().unwrap_or(&none);
        !self.changed.is_empty()
            || !self.going.is_empty()
            || self.cause.is_forced
            || self.inputs != self.history.inputs
            || saved.held != self.history.held
            || saved.sources != self.history.sources
            || saved.approval != self.history.approval
            || self.found.iter().any(Record::is_marked_down)
    }
}

/// The inputs that all rounds of one revision share.
pub(super) struct Planner<'a> {
    pub run: &'a Run,
    pub context: &'a Context,
    pub blueprint: &'a Blueprint,
    pub options: &'a SyncOptions,
    /// Watches the live ConfigMaps and Secrets that hold the charts' values.
    pub values: Observer,
}

/// The intent of a round, and which of its dropped objects need consent.
struct Checked {
    intent: Intent,
    drops_most: bool,
    /// The records whose files have lost their content.
    emptied: HashSet<String>,
}

impl Planner<'_> {
    /// `rendered` are records with new renders, and `last` is what the round before has stored.
    ///
    /// The inner error says why this revision is not to be stored at all.
    pub async fn plan(
        &self,
        round: &Round,
        rendered: &HashMap<String, Record>,
        last: Option<SyncPlan>,
    ) -> Result<Result<SyncPlan, SyncProgress>> {
        let (store, name, options) = (&self.context.store, &self.blueprint.name, self.options);
        let (listed, saved) = futures::try_join!(store.list(Some(name)), store.history(name))?;
        let is_synced = synced::name_in(&listed).is_some();
        // Otherwise `down` has marked the Sync too, and somebody has taken that mark off.
        if !is_synced && listed.iter().any(Record::is_marked_down) {
            let message =
                format!("`down` has begun on {name}; finish it, or bring it back with `up`");
            return Ok(Err(SyncProgress::stopped(SyncPhase::Down, message)));
        }
        let (ending, found): (Vec<Record>, Vec<Record>) =
            listed.into_iter().partition(Record::is_terminating);
        let mut history = history::complete(store, saved.clone(), &found).await?;
        let was_stored = round.has_stored || options.last_stored == options.revision;
        if let Some(to) = holding_rollback(&history, &options.revision, was_stored) {
            let message = format!(
                "{name} was rolled back to revision {to}, which holds until a newer commit"
            );
            return Ok(Err(SyncProgress::stopped(SyncPhase::RolledBack, message)));
        }
        history.holds.clear();
        self.check_takeover(&found, is_synced).await?;
        let before = self.opened(&found, last).await?;
        let mut failed = failed::find(self.blueprint, &before, &ending);
        let checked = loop {
            let files = failed::keep(store, self.blueprint, &before, &mut failed).await?;
            match self.check(&files, &before, rendered, &history).await {
                Ok(checked) => break checked,
                Err(error) => failed::blame(error, &files, &mut failed)?,
            }
        };
        let Checked {
            intent,
            drops_most,
            emptied,
        } = checked;
        let is_rolled_back = (history.revisions.last()).is_some_and(|it| it.rollback_to.is_some());
        let mut plan = SyncPlan {
            deferred: failed::of_failed_sources(self.blueprint, &before, &failed),
            cause: RevisionCause {
                user: format!("Sync/{}", options.name),
                commit: Some(options.revision.clone()),
                rollback_to: None,
                adopts: options.adopt && !is_synced,
                is_forced: is_rolled_back,
            },
            frozen: (intent.frozen.0.into_iter())
                .map(|(name, it)| (name, it.0))
                .collect(),
            spared: intent.spared,
            composed: intent.composed,
            inputs: intent.inputs,
            takeover: intent.takeover,
            charts: intent.charts.map(Arc::new),
            keys: intent.keys,
            changed: HashSet::new(),
            agreed: HashSet::new(),
            going: HashSet::new(),
            found,
            ending,
            saved,
            history,
            failed,
        };
        let sources = self.sources(&before);
        let is_switched = |it: &Record| self.is_switched(it, &plan.history.sources, &sources);
        let doubted = (before.iter())
            .filter(|it| drops_most || is_switched(it) || emptied.contains(it.name()));
        let doubted = Vec::from_iter(doubted.flat_map(Record::declared));
        plan.history.held.extend(doubted);
        plan.history.sources = sources;
        self.note_consent(&mut plan, round);
        deletions::decide(&mut plan, &round.due);
        self.find_changes(&mut plan, &before).await?;
        (plan.composed.warnings.iter()).for_each(|it| self.context.reporter.warn(it));
        if !round.has_stored {
            (intent.kept.into_iter()).for_each(|it| self.context.reporter.emit(Event::Kept(it)));
        }
        Ok(Ok(plan))
    }

    /// What [`History::sources`] is to be.
    fn sources(&self, before: &[Record]) -> BTreeMap<String, String> {
        let branch = self.options.branch.as_deref().unwrap_or_default();
        let declared = (self.blueprint.components.iter()).map(|it| &it.name);
        let declared = declared.chain(self.blueprint.failed.iter().map(|it| &it.component));
        let mut sources = failed::sources(self.blueprint, before);
        let named = declared
            .filter_map(|it| sources.remove_entry(&names::record(&self.blueprint.name, it)));
        BTreeMap::from_iter(
            named.map(|(name, it)| (name, if it.is_empty() { branch } else { it }.to_owned())),
        )
    }

    /// Whether its files now come from another repository, branch or folder, or go to another namespace. What those
    /// lack, no commit has deleted.
    fn is_switched(
        &self,
        record: &Record,
        was: &BTreeMap<String, String>,
        is: &BTreeMap<String, String>,
    ) -> bool {
        let differ = |(was, is): (&String, &String)| was != is;
        let (origin, name) = (record.spec.origin.as_ref(), record.name());
        let namespace = origin.and_then(|it| it.namespace.as_ref());
        origin.is_some_and(|it| it.source != self.blueprint.origin)
            || (namespace.zip(self.blueprint.default_namespace.as_ref())).is_some_and(differ)
            || was.get(name).zip(is.get(name)).is_some_and(differ)
    }

    /// A blueprint that `up` has made is taken over only as another `up` would. After that, the Sync's spec decides.
    async fn check_takeover(&self, found: &[Record], is_synced: bool) -> Result<()> {
        let (context, blueprint) = (self.context, self.blueprint);
        let options = UpOptions {
            adopt: self.options.adopt || is_synced,
            prune: is_synced,
            is_terraform_unchecked: true,
            ..UpOptions::default()
        };
        if check_records(blueprint, found, options)? {
            return Err(Error::AppliedByFlux(blueprint.name.clone()));
        }
        warn_of_stored(context, blueprint, found);
        match blueprint.inputs.as_ref().filter(|_| !options.adopt) {
            Some(inputs) => {
                let renderings = Vec::from_iter(inputs.components.values());
                let stored = Vec::from_iter(found);
                given::check_flags(&context.store, blueprint, inputs, &renderings, &stored).await
            }
            None => Ok(()),
        }
    }

    /// The records, with the payloads of the declared ones open. Those that `last` has stored are not read again.
    async fn opened(&self, found: &[Record], last: Option<SyncPlan>) -> Result<Vec<Record>> {
        let known = last.into_iter().flat_map(|it| it.composed.declared);
        let mut known: HashMap<String, Record> =
            known.map(|it| (it.name().to_owned(), it)).collect();
        let (blueprint, mut records) = (self.blueprint, found.to_vec());
        let declared =
            (blueprint.components.iter()).map(|it| names::record(&blueprint.name, &it.name));
        let (declared, mut reads) = (HashSet::<String>::from_iter(declared), Vec::new());
        // What has failed is declared as it is stored.
        let may_be_declared = |name: &str| declared.contains(name) || !blueprint.failed.is_empty();
        for record in records.iter_mut().filter(|it| may_be_declared(it.name())) {
            match known.remove(record.name()) {
                Some(known) if known.stored.spec == record.stored.spec && record.lost.is_none() => {
                    record.spec = known.spec
                }
                _ => reads.push(self.context.store.open_payload_unless_lost(record)),
            }
        }
        try_join_all(reads).await?;
        Ok(records)
    }

    /// Makes the checks of `up`. Where that would refuse a deletion, the sync holds it.
    async fn check(
        &self,
        files: &Blueprint,
        before: &[Record],
        rendered: &HashMap<String, Record>,
        history: &History,
    ) -> Result<Checked> {
        let (context, stored) = (self.context, Vec::from_iter(before));
        let mut emptied = HashSet::new();
        for refusal in emptied::find(&context.store, files, &stored, Direction::Up).await? {
            // No inventory has a hook, so its loss could not be held.
            let has_hook = |name: &String| {
                before
                    .iter()
                    .any(|it| it.name() == name && it.has_cleanup())
            };
            match refusal {
                InputRefusal::Emptied { component, .. }
                | InputRefusal::EmptyFile { component, .. }
                    if !has_hook(&component) =>
                {
                    emptied.insert(component)
                }
                refusal => return Err(refusal.into()),
            };
        }
        let is_literal = |name: &String| {
            let rendering = (files.inputs.as_ref()).and_then(|it| it.components.get(name));
            rendering.is_some_and(|it| it.is_literal)
        };
        let literal = files.components.iter().filter(|it| is_literal(&it.name));
        unfilled::check(context, literal.collect()).await?;
        let request = UpRequest {
            run: self.run,
            blueprint: files,
            only: &[],
            options: UpOptions {
                adopt: self.options.adopt,
                ..UpOptions::default()
            },
        };
        let mut stored = before.to_vec();
        stored.iter_mut().for_each(|it| put_in(it, rendered));
        let intent = Intent::of(request, context, &self.values, &mut stored, history).await?;
        let drops_most = match intent
            .check_losses(request, context, &self.values, before)
            .await
        {
            Err(Error::NeedsPrune { .. }) => true,
            checked => checked.map(|()| false)?,
        };
        Ok(Checked {
            intent,
            drops_most,
            emptied,
        })
    }

    /// One approval covers one list. Another takes another commit, or that the first is withdrawn.
    fn note_consent(&self, plan: &mut SyncPlan, round: &Round) {
        let (is_approved, has_approval) = (*self.options.approved.borrow(), plan.has_approval());
        match &round.consent {
            _ if has_approval && !is_approved => plan.history.approval = None,
            Some(listed) if is_approved && !has_approval => {
                let keys = listed
                    .iter()
                    .map(|it| (it.component.clone(), it.object.clone()));
                plan.history.approval = Some(Approval {
                    commit: self.options.revision.clone(),
                    deletions: BTreeSet::from_iter(keys),
                });
            }
            _ => {}
        }
    }

    /// Names the Sync in each record, and notes those that differ from what is stored.
    async fn find_changes(&self, plan: &mut SyncPlan, before: &[Record]) -> Result<()> {
        let assignments = (self.context.store)
            .assignments(&Vec::from_iter(before))
            .await?;
        let before: HashMap<&str, &Record> = before.iter().map(|it| (it.name(), it)).collect();
        let whole = (plan.composed.undeclared.iter_mut()).filter(|it| it.lost.is_none());
        for record in plan.composed.declared.iter_mut().chain(whole) {
            if let Some(origin) = &mut record.spec.origin {
                (origin.sync, origin.adopts) =
                    (Some(self.options.name.clone()), self.options.adopt);
            }
            let is_same = before.get(record.name()).is_some_and(|it| {
                let given = record.assignments.as_deref();
                it.lost.is_none()
                    && (given.is_none() || assignments.of(it) == given)
                    && comparable(&it.spec) == comparable(&record.spec)
            });
            plan.changed
                .extend((!is_same).then(|| record.name().to_owned()));
        }
        Ok(())
    }

    /// Whether a chart's values are no longer those of the plan.
    pub async fn has_other_values(&self, plan: &SyncPlan) -> Result<bool> {
        match &plan.charts {
            Some(charts) => Ok(charts.keys(self.context, &self.values).await? != plan.keys),
            None => Ok(false),
        }
    }
}

/// The progress of a Sync that `down` has marked.
pub(super) fn down(sync: &str) -> SyncProgress {
    let message = format!(
        "`down` has stopped this Sync; `windlass resume --name {sync}` brings its blueprint back"
    );
    SyncProgress::stopped(SyncPhase::Down, message)
}

/// The revision that a rollback has brought back, unless `commit` is newer than that rollback.
///
/// A commit that changes nothing makes no revision, so only the Sync can tell that it `was_stored`.
pub(super) fn holding_rollback(history: &History, commit: &str, was_stored: bool) -> Option<u32> {
    let to = history.revisions.last()?.rollback_to?;
    let left = (history.revisions.iter()).rfind(|it| it.rollback_to.is_none());
    (was_stored || left.is_some_and(|it| it.commit.as_deref() == Some(commit))).then_some(to)
}

/// A spec without what depends on how it is stored.
pub(super) fn comparable(spec: &ComponentSpec) -> ComponentSpec {
    let mut spec = spec.clone();
    spec.objects.sort_by_cached_key(Object::id);
    (spec.cleanup.iter_mut()).for_each(|it| it.objects.sort_by_cached_key(Object::id));
    (spec.inventory.iter_mut()).for_each(|it| it.in_payload = false);
    let given = spec.origin.iter_mut().flat_map(|it| &mut it.given);
    given.for_each(|it| it.set_secret = None);
    spec
}
