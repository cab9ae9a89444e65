//! Goes through `up` with dry runs in place of writes.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use futures::future::try_join_all;
use tokio::time::Instant;
use windlass_engine::{Object, ObjectId, watch::Observer};

use super::{
    Run, UpOptions, bystanders,
    order::TeardownOrder,
    selection::narrow_upwards,
    undeclared,
    up::{check_records, warm_up, warn_of_stored},
};
use crate::{
    Error, Result,
    api::Blueprint,
    apply::Foresight,
    clear::Departure,
    compose::{Composed, compose},
    context::Context,
    event::Direction,
    flux,
    preview::{
        ComponentPreview, Fate, Preview, Verb,
        prospects::Prospects,
        removals::{self, Doomed, Removal},
        restarts::Restarts,
        secrets::Secrets,
        settings,
    },
    prune::Pruning,
    reconciler::object_set,
    store::{Claims, Record},
};

/// The set of each declared component that makes sense, or why it makes none.
type Foreseen = HashMap<String, Result<Foresight, String>>;

struct Planner<'a> {
    context: &'a Context,
    observer: Observer,
    options: UpOptions,
    composed: Composed,
    /// The records as they are stored, by name.
    stored: HashMap<String, Record>,
    /// Those of the cluster that the run leaves alone.
    others: Vec<Record>,
    prospects: Prospects,
    /// Whether undeclared components may go.
    is_whole: bool,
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
        let context = Context::new(&self.cluster, &self.reporter, Some(&blueprint.name));
        flux::check_served(&context.cluster, blueprint).await?;
        let (observer, store) = (warm_up(&context, blueprint).await?, &context.store);
        let (mut stored, mut others) =
            futures::try_join!(store.list(Some(&blueprint.name)), store.list_for_claims(""))?;
        check_records(blueprint, &stored, options)?;
        stored.retain(|it| !it.is_terminating());
        warn_of_stored(&context, blueprint, &stored);
        let mut composed = compose(blueprint, stored.clone(), Direction::Up);
        let secrets = Secrets::of(&context, &observer, &composed.declared, &stored).await?;
        let left_out = narrow_upwards(&mut composed, only);
        let left_out = stored.iter().filter(|it| left_out.contains(it.name()));
        bystanders::check_up(store, &composed, &Vec::from_iter(left_out.cloned())).await?;
        composed
            .warnings
            .iter()
            .for_each(|it| context.reporter.warn(it));
        let records = || composed.declared.iter().chain(&composed.undeclared);
        let ours: HashSet<&str> = records().map(Record::name).collect();
        others.retain(|it| !ours.contains(it.name()));
        store.assume(Claims::of(others.iter().chain(records())));
        let planner = Planner {
            prospects: Prospects::new(
                composed.declared.iter().flat_map(Record::objects),
                blueprint.placeholder,
                secrets,
            ),
            stored: stored
                .into_iter()
                .map(|it| (it.name().to_owned(), it))
                .collect(),
            context: &context,
            is_whole: only.is_empty(),
            observer,
            options,
            composed,
            others,
        };
        planner.run(&blueprint.name).await
    }
}

impl Planner<'_> {
    async fn run(&self, blueprint: &str) -> Result<Preview> {
        let Composed {
            declared,
            undeclared,
            ..
        } = &self.composed;
        let order = TeardownOrder::of(
            &Vec::from_iter(declared.iter().chain(undeclared)),
            &[],
            &self.context.reporter,
        );
        let by_name: HashMap<&str, &Record> = declared
            .iter()
            .chain(undeclared)
            .map(|it| (it.name(), it))
            .collect();
        let sorted = |records: &[Record]| {
            let names = order.upwards(records.iter().map(|it| by_name[it.name()].name()));
            Vec::from_iter(names.into_iter().map(|it| by_name[it]))
        };
        let (upwards, mut preview) = (sorted(declared), Preview::empty(blueprint, Direction::Up));
        let mut foreseen = self.try_writes(&upwards).await?;
        let (doomed, hooks) = self.try_deletes(&foreseen, &mut preview).await?;
        removals::note_companions(&doomed, &self.prospects);

        let mut restarts = Restarts::default();
        for record in &upwards {
            let mut one = match foreseen.remove(record.name()) {
                Some(Ok(foresight)) => {
                    let changes = foresight.conclude(
                        self.context,
                        &self.observer,
                        &self.prospects,
                        &mut restarts,
                        &mut preview,
                    );
                    let changes = [
                        changes.await?,
                        removals::changes(&doomed, record.name(), Verb::Prune),
                    ]
                    .concat();
                    self.declared(record, changes).await?
                }
                refused => ComponentPreview::new(
                    record.name(),
                    Fate::Refused,
                    refused.and_then(Result::err),
                ),
            };
            self.prospects.secrets.mask(&mut one);
            preview.components.push(one);
        }
        for record in sorted(undeclared).into_iter().rev() {
            preview
                .components
                .push(self.undeclared(record, &doomed, &hooks));
        }
        let ids: HashSet<ObjectId> = declared
            .iter()
            .flat_map(Record::objects)
            .map(Object::id)
            .collect();
        let deleted = doomed.values().flatten().map(|it| it.id()).collect();
        restarts
            .look_around(&self.observer, &self.prospects, &ids, &deleted)
            .await?;
        preview.restarts = restarts.into_list();
        Ok(preview)
    }

    /// Level by level, for a component's variables and kinds may come from those before it.
    async fn try_writes(&self, upwards: &[&Record]) -> Result<Foreseen> {
        let (mut foreseen, mut rest) = (Foreseen::new(), upwards);
        while !rest.is_empty() {
            let mut level = HashSet::new();
            for record in rest {
                if record
                    .spec
                    .dependencies()
                    .any(|it| level.contains(it.as_str()))
                {
                    break;
                }
                level.insert(record.name());
            }
            let now;
            (now, rest) = rest.split_at(level.len());
            let tries = now.iter().map(async |record| {
                let foresight = match object_set(record, self.options.adopt) {
                    Ok(set) => Ok(set
                        .foresee(
                            self.context,
                            &self.observer,
                            record.spec.variables.as_ref(),
                            &self.prospects,
                        )
                        .await?),
                    Err(error) => Err(error.to_string()),
                };
                Ok::<_, Error>((record.name().to_owned(), foresight))
            });
            foreseen.extend(try_join_all(tries).await?);
        }
        Ok(foreseen)
    }

    fn goes(&self, record: &Record) -> bool {
        self.is_whole && undeclared::goes(record, self.options)
    }

    /// Gives what goes, and the components whose hook runs.
    async fn try_deletes(
        &self,
        foreseen: &Foreseen,
        preview: &mut Preview,
    ) -> Result<(Doomed, HashSet<String>)> {
        let (context, observer, since) = (self.context, &self.observer, Instant::now());
        let Composed {
            declared,
            undeclared,
            ..
        } = &self.composed;
        let claims: Arc<Claims> = context.store.claims().await?;
        // A component prunes only once the undeclared ones that needed it are gone.
        let staying = undeclared.iter().filter(|it| !self.goes(it));
        let later = Claims::of(self.others.iter().chain(declared).chain(staying));
        let mut all = Vec::new();
        for record in declared.iter().filter(|it| !it.retired().is_empty()) {
            let uids = foreseen
                .get(record.name())
                .into_iter()
                .flatten()
                .flat_map(Foresight::uids)
                .collect();
            let mut pruning = Pruning::new(self.options.policy());
            let (going, look) = pruning
                .foresee(context, observer, record, &uids, since)
                .await?;
            preview.kept.extend(pruning.held(record));
            all.push(Removal {
                going: vec![going],
                look,
                claims: &later,
            });
        }
        let mut leaving = Vec::from_iter(undeclared.iter().filter(|it| self.goes(it)).cloned());
        let mut hooks = HashSet::new();
        if !leaving.is_empty() {
            let needed = flux::take_stock(context, &mut leaving, &claims).await?;
            let departure = Departure {
                going: &leaving,
                staying: &[],
                claims: &claims,
            };
            departure.check_dependents()?;
            let (going, look) = departure.look(context, observer).await?;
            hooks.extend(departure.hooks_due(&going).into_iter().map(str::to_owned));
            all.push(Removal {
                going,
                look: look.sparing(needed),
                claims: &claims,
            });
        }
        Ok((removals::judge(all, self.options.policy(), preview), hooks))
    }

    async fn declared(
        &self,
        record: &Record,
        changes: Vec<crate::preview::Change>,
    ) -> Result<ComponentPreview> {
        let mut one = ComponentPreview::new(record.name(), Fate::New, None);
        if let Some(mut stored) = self.stored.get(record.name()).cloned() {
            // `up` writes a new payload in place of one that is lost.
            if stored.has_hook()
                && let Err(error @ Error::Cluster(_)) =
                    self.context.store.open_payload(&mut stored).await
            {
                return Err(error);
            }
            one.settings = settings::changes(&stored, record);
            one.fate = if changes.is_empty() && one.settings.is_empty() {
                Fate::Unchanged
            } else {
                Fate::Changed
            };
        }
        if changes.iter().any(|it| it.action == Verb::Refuse) {
            one.fate = Fate::Refused;
        }
        Ok(ComponentPreview { changes, ..one })
    }

    fn undeclared(
        &self,
        record: &Record,
        doomed: &Doomed,
        hooks: &HashSet<String>,
    ) -> ComponentPreview {
        if !self.goes(record) {
            let why = undeclared::why_kept(self.options.prune && self.is_whole);
            return ComponentPreview::new(record.name(), Fate::Kept, Some(why));
        }
        let note = undeclared::runs_hook(record, hooks).then(|| HOOK_RUNS.to_owned());
        ComponentPreview {
            changes: removals::changes(doomed, record.name(), Verb::Prune),
            ..ComponentPreview::new(record.name(), Fate::Removed, note)
        }
    }
}

pub(super) const HOOK_RUNS: &str = "its hook runs first";
