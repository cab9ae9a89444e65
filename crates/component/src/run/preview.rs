//! Goes through `up` with dry runs in place of writes.

use std::collections::{HashMap, HashSet};

use futures::future::{join_all, try_join_all};
use windlass_api::{Blueprint, Component, names};
use windlass_engine::{Object, watch::Observer};

use super::{
    Run, UpOptions,
    charts::Previewed,
    frozen::FrozenRecords,
    intent::{Intent, UpRequest},
    prune_refusal,
    pruning::{self, DeleteForecast},
    spared::Spared,
    unselected,
    up::{check_records, warm_up, warn_of_stored},
};
use crate::{
    Error, Result,
    compose::Composed,
    context::Context,
    delete::{DeletePlan, TeardownOrder},
    event::Direction,
    flux,
    plan::{
        Change, ComponentEffect, ComponentPreview, Preview, Verb, dry_run::DryRun,
        predictions::Predictions, removals, restarts::Restarts, secrets::Secrets, settings,
    },
    reconcile::object_set,
    store::{Record, Store},
};

/// The dry run of each declared component, or the reason why its record is invalid.
type DryRuns = HashMap<String, Result<DryRun, String>>;

/// The dry run of `up`, which tries the components in the order of their dependencies.
struct Planner<'a> {
    context: &'a Context,
    observer: Observer,
    options: UpOptions,
    composed: Composed,
    /// The records as they are stored, by name. A declared one that has a hook has its payload open.
    stored: HashMap<String, Record>,
    predictions: Predictions,
    /// Whether undeclared components may go.
    is_whole: bool,
    frozen: FrozenRecords,
    spared: Spared,
    /// The charts whose inputs have changed.
    charts: HashMap<String, Previewed>,
}

impl Run {
    /// What [`Self::up_only`] would do. From here on, the cluster takes no write from this process.
    pub async fn preview_up(
        &self,
        blueprint: &Blueprint,
        only: &[String],
        options: UpOptions,
    ) -> Result<Preview> {
        self.cluster.fence().close();
        let context = self.context(Some(&blueprint.name));
        flux::check_served(&context.target, blueprint).await?;
        let (observer, store) = (warm_up(&context, blueprint).await?, &context.store);
        let name = &blueprint.name;
        let (mut stored, all, saved) = futures::try_join!(
            store.list(Some(name)),
            store.list_for_index(""),
            store.history(name)
        )?;
        let changes_driver = check_records(blueprint, &stored, options)?;
        super::given::check(&context, blueprint, only, &stored).await?;
        stored.retain(|it| !it.is_terminating());
        warn_of_stored(&context, blueprint, &stored);
        let request = UpRequest {
            run: self,
            blueprint,
            only,
            options,
        };
        let intent = Intent::of(
            request,
            &context,
            &observer,
            &mut stored,
            &saved.unwrap_or_default(),
        )
        .await?;
        let Intent {
            mut composed,
            left_out,
            frozen,
            spared,
            charts,
            kept,
            ..
        } = intent;
        let charts = match charts {
            Some(charts) => charts.preview(&context, &observer, &mut composed).await,
            None => HashMap::new(),
        };
        // The Secrets of the components that are left out can have the same values.
        let mut declared = composed.declared.clone();
        let others = blueprint
            .components
            .iter()
            .filter(|it| left_out.contains(&names::record(name, &it.name)));
        declared.extend(others.map(|it| Record::new(Component::new(&it.name, it.spec.clone()))));
        let secrets = Secrets::of(&context, &observer, &declared, &stored).await?;
        let left_out = stored.iter().filter(|it| left_out.contains(it.name()));
        unselected::check_up(store, &composed, &Vec::from_iter(left_out.cloned())).await?;
        for warning in &composed.warnings {
            context.reporter.warn(warning);
        }
        store.assume(composed.owners(&all));
        let refusal =
            match prune_refusal::check(&context, blueprint, &stored, &composed, options).await {
                _ if changes_driver => None,
                Err(error @ Error::NeedsPrune { .. }) => Some(error.to_string()),
                checked => checked.map(|()| None)?,
            };
        open_hooks(store, &composed, &mut stored).await?;
        let objects = composed.declared.iter().flat_map(Record::objects);
        let planner = Planner {
            predictions: Predictions::new(objects, blueprint.placeholder, secrets),
            stored: HashMap::from_iter(stored.into_iter().map(|it| (it.name().to_owned(), it))),
            context: &context,
            is_whole: only.is_empty(),
            observer,
            options,
            composed,
            frozen,
            spared,
            charts,
        };
        let mut preview = planner.run(&blueprint.name).await?;
        preview.kept.extend(kept);
        Ok(Preview { refusal, ..preview })
    }
}

/// Opens the payloads of the stored records whose hooks are compared with the declared ones.
async fn open_hooks(store: &Store, composed: &Composed, stored: &mut [Record]) -> Result<()> {
    let declared: HashSet<&str> = composed.declared.iter().map(Record::name).collect();
    let mut reads = Vec::new();
    for record in stored {
        if record.has_hook() && declared.contains(record.name()) {
            reads.push(store.open_payload(record));
        }
    }
    for read in join_all(reads).await {
        // `up` writes a new payload in place of one that is lost.
        if let Err(error @ Error::Cluster(_)) = read {
            return Err(error);
        }
    }
    Ok(())
}

impl Planner<'_> {
    async fn run(&self, blueprint: &str) -> Result<Preview> {
        let (context, observer, predictions) = (self.context, &self.observer, &self.predictions);
        let (declared, undeclared) = (&self.composed.declared, &self.composed.undeclared);
        let records = Vec::from_iter(self.composed.records());
        let order = TeardownOrder::of(&records, &[], &context.reporter);
        let by_name: HashMap<&str, &Record> = records.iter().map(|it| (it.name(), *it)).collect();
        let sorted = |records: &[Record]| {
            let names = order.upwards(records.iter().map(|it| by_name[it.name()].name()));
            Vec::from_iter(names.into_iter().map(|it| by_name[it]))
        };
        let (upwards, mut preview) = (sorted(declared), Preview::empty(blueprint, Direction::Up));
        let mut dry_runs = self.try_writes(&upwards).await?;
        let deletes = self.try_deletes(&dry_runs).await?;
        let deleted = removals::note(&deletes, predictions, &mut preview);

        let tried = Vec::from_iter(dry_runs.values().flatten());
        DryRun::read_ahead(&tried, context, observer, predictions).await;
        let mut restarts = Restarts::default();
        for record in &upwards {
            let name = record.name();
            let mut one = match dry_runs.remove(name) {
                Some(Ok(dry_run)) => {
                    let concluded = dry_run.conclude(
                        context,
                        observer,
                        predictions,
                        &mut restarts,
                        &mut preview,
                    );
                    let mut changes = concluded.await?;
                    changes.extend(removals::changes(&deletes, name, Verb::Prune));
                    self.declared(record, changes)
                }
                None => self.undecided(name),
                refused => ComponentPreview::new(
                    name,
                    ComponentEffect::Refused,
                    refused.and_then(Result::err),
                ),
            };
            if let Some(Previewed::Rendered(hooks)) = self.charts.get(name) {
                one.note = one.note.or(hooks.clone());
            }
            predictions.secrets.mask(&mut one);
            preview.components.push(one);
        }
        for record in sorted(undeclared).into_iter().rev() {
            preview.components.push(self.undeclared(record, &deletes));
        }
        let ids = HashSet::from_iter(declared.iter().flat_map(Record::objects).map(Object::id));
        let deleted = deleted.iter().map(|it| it.id()).collect();
        let looked = restarts.add_outside_run(observer, predictions, &ids, &deleted);
        looked.await?;
        preview.restarts = restarts.into_list();
        Ok(preview)
    }

    /// Whether the run writes its objects, and it is known which those are.
    fn is_tried(&self, record: &Record) -> bool {
        !self.frozen.0.contains_key(record.name()) && !record.spec.awaits_render()
    }

    /// The preview of any other.
    fn undecided(&self, name: &str) -> ComponentPreview {
        let (effect, note) = match (self.frozen.0.get(name), self.charts.get(name)) {
            (Some((frozen, _)), _) if frozen.is_failure => {
                (ComponentEffect::Refused, frozen.message.clone())
            }
            (Some((frozen, _)), _) => (ComponentEffect::Kept, frozen.message.clone()),
            (_, Some(Previewed::Failed(why))) => (ComponentEffect::Refused, why.clone()),
            (_, previewed) => {
                let effect = if self.stored.contains_key(name) {
                    ComponentEffect::Changed
                } else {
                    ComponentEffect::New
                };
                let why = match previewed {
                    Some(Previewed::Unknown(why)) => format!(": {why}"),
                    _ => String::new(),
                };
                (
                    effect,
                    format!("its objects are unknown until its chart is rendered{why}"),
                )
            }
        };
        ComponentPreview::new(name, effect, Some(note))
    }

    /// Level by level, for a component's variables and kinds may come from those before it.
    async fn try_writes(&self, upwards: &[&Record]) -> Result<DryRuns> {
        let (context, observer, predictions) = (self.context, &self.observer, &self.predictions);
        let (mut dry_runs, mut rest) = (DryRuns::new(), upwards);
        while !rest.is_empty() {
            let mut level = HashSet::new();
            for record in rest {
                if record.edges().any(|(_, to)| level.contains(to)) {
                    break;
                }
                level.insert(record.name());
            }
            let now;
            (now, rest) = rest.split_at(level.len());
            let tries = now
                .iter()
                .filter(|it| self.is_tried(it))
                .map(async |record| {
                    let dry_run = match object_set(record, self.options.consent()) {
                        Ok(set) => {
                            Ok(
                                DryRun::of(set, context, observer, &record.spec, predictions)
                                    .await?,
                            )
                        }
                        Err(error) => Err(error.to_string()),
                    };
                    Ok::<_, Error>((record.name().to_owned(), dry_run))
                });
            dry_runs.extend(try_join_all(tries).await?);
        }
        Ok(dry_runs)
    }

    async fn try_deletes(&self, dry_runs: &DryRuns) -> Result<DeletePlan> {
        let plan = DeleteForecast {
            spared: &self.spared,
            composed: &self.composed,
            owners: self.context.store.owners().await?,
            options: self.options,
            is_whole: self.is_whole,
        };
        let uids = |record: &Record| {
            let set = dry_runs.get(record.name()).into_iter().flatten();
            set.flat_map(DryRun::uids).collect()
        };
        plan.plan(self.context, &self.observer, uids).await
    }

    fn declared(&self, record: &Record, changes: Vec<Change>) -> ComponentPreview {
        let mut one = ComponentPreview::new(record.name(), ComponentEffect::New, None);
        if let Some(stored) = self.stored.get(record.name()) {
            one.settings = settings::changes(stored, record);
            one.effect = match changes.is_empty() && one.settings.is_empty() {
                true => ComponentEffect::Unchanged,
                false => ComponentEffect::Changed,
            };
        }
        if changes.iter().any(|it| it.action == Verb::Refuse) {
            one.effect = ComponentEffect::Refused;
        }
        ComponentPreview { changes, ..one }
    }

    fn undeclared(&self, record: &Record, deletes: &DeletePlan) -> ComponentPreview {
        if !self.is_whole || !pruning::goes(record, self.options, &self.spared) {
            let why = pruning::why_kept(record, self.options.prune && self.is_whole, &self.spared);
            return ComponentPreview::new(record.name(), ComponentEffect::Kept, Some(why));
        }
        removals::component(deletes, record.name(), Verb::Prune)
    }
}
