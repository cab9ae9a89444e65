//! Brings an earlier revision back, by an `up` whose blueprint comes from the history instead of from files.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use futures::future::try_join_all;
use windlass_api::{
    Blueprint, ComponentSpec, Declaration, Inputs, Release, ReleaseAction, ReleaseRevision, names,
};

use super::{
    Run, Stop, UpOptions,
    charts::resolve_overlaps,
    history::{complete, opened},
    intent::UpRequest,
    selection,
    session::Session,
    suspend::deployed,
    up::{RollbackStep, up_with_lease, warm_up},
};
use crate::{
    Error, Result,
    compose::{as_declared, keep_crds},
    context::Context,
    plan::Preview,
    store::{History, Hold, Record, Render, RevisionOutcome},
};

/// The flags of `rollback`.
#[derive(Clone, Debug, Default)]
pub struct RollbackOptions {
    /// The revision. The default is the last ready one before the latest.
    pub to: Option<u32>,
    /// Only these components.
    pub only: Vec<String>,
    /// Also delete the data that the revision does not have.
    pub prune: bool,
    /// See [`UpOptions::delete_adopted`].
    pub delete_adopted: bool,
}

/// What a rollback would do.
pub struct RollbackPreview {
    /// The latest revision.
    pub from: u32,
    /// The revision that is brought back.
    pub to: u32,
    /// `None` if the latest revision is that rollback, and is ready.
    pub preview: Option<Preview>,
}

/// A revision as a blueprint.
struct Restoration {
    from: u32,
    step: RollbackStep,
    /// `None` if there is nothing to do.
    blueprint: Option<Blueprint>,
}

impl RollbackOptions {
    fn as_up(&self) -> UpOptions {
        UpOptions {
            prune: self.prune,
            delete_adopted: self.delete_adopted,
            is_rollback: true,
            ..UpOptions::default()
        }
    }
}

impl Run {
    /// What [`Self::roll_back`] would do. It writes nothing.
    pub async fn preview_rollback(
        &self,
        blueprint: &str,
        options: &RollbackOptions,
    ) -> Result<RollbackPreview> {
        let name = names::blueprint(blueprint);
        let Restoration {
            from,
            step,
            blueprint,
        } = restore(&self.context(Some(&name)), &name, options).await?;
        // A preview closes the fence of its cluster for good.
        let run = Run {
            cluster: self.cluster.unfenced(),
            reporter: self.reporter.clone(),
            identity: self.identity.clone(),
            is_dead: self.is_dead,
            renderer: None,
        };
        let preview = match blueprint {
            Some(blueprint) => Some(
                run.preview_up(&blueprint, &options.only, options.as_up())
                    .await?,
            ),
            None => None,
        };
        Ok(RollbackPreview {
            from,
            to: step.to,
            preview,
        })
    }

    /// Brings a revision back, and waits until it is ready. It refuses unless the latest revision is still `from`.
    pub async fn roll_back(
        &self,
        blueprint: &str,
        options: &RollbackOptions,
        from: u32,
        stop: impl Future<Output = Stop>,
    ) -> Result<()> {
        let name = names::blueprint(blueprint);
        let context = self.context(Some(&name));
        let work = async |session: &Session<'_>| {
            let lock = session
                .acquire(&context.store, &names::lease(Some(&name), ""))
                .await?;
            context.store.install().await?;
            let restoration = session
                .persist(async || restore(&context, &name, options).await)
                .await?;
            if restoration.from != from {
                let latest = restoration.from;
                return Err(Error::Refused(format!(
                    "{name} has got revision {latest} since the plan was made; nothing was changed, so run rollback again"
                )));
            }
            let Some(blueprint) = &restoration.blueprint else {
                return Ok(());
            };
            let _watches = warm_up(&context, blueprint).await?;
            let request = UpRequest {
                run: self,
                blueprint,
                only: &options.only,
                options: options.as_up(),
            };
            up_with_lease(
                session,
                &context,
                (lock, None),
                request,
                Some(&restoration.step),
            )
            .await
        };
        self.in_session(stop, work).await
    }
}

/// The revision to go to, and whether the latest one is a rollback to it already.
fn choose(name: &str, history: &History, options: &RollbackOptions) -> Result<(u32, bool)> {
    let refuse = |message: String| Err(Error::Refused(message));
    let Some((latest, earlier)) = history.revisions.split_last() else {
        return refuse(format!("{name} has no history"));
    };
    let last_ready = earlier
        .iter()
        .rfind(|it| it.outcome == RevisionOutcome::Ready);
    // Running it twice must not go further back, nor forward again. But a broken revision is no place to stay.
    let is_sound = |to: &u32| {
        let mut both = history
            .revisions
            .iter()
            .filter(|it| [*to, latest.number].contains(&it.number));
        both.any(|it| it.outcome == RevisionOutcome::Ready)
    };
    let again = latest.rollback_to.filter(is_sound);
    let Some(to) = options.to.or(again).or(last_ready.map(|it| it.number)) else {
        return refuse(format!(
            "{name} has no ready revision before {}; `windlass history` lists the revisions, and --to names one",
            latest.number
        ));
    };
    match () {
        () if to == latest.number => refuse(format!("revision {to} is the present one of {name}")),
        () if !history.has_snapshot(to) => refuse(format!(
            "{name} has no revision {to}; `windlass history` lists those that are kept"
        )),
        () if to < history.last_adoption && !options.prune => refuse(format!(
            "revision {} took objects over with --adopt, and going back to {to} could delete them; pass --prune to mean that",
            history.last_adoption
        )),
        () => Ok((to, latest.rollback_to == Some(to))),
    }
}

async fn restore(context: &Context, name: &str, options: &RollbackOptions) -> Result<Restoration> {
    let store = &context.store;
    let (stored, saved) = futures::try_join!(store.list(Some(name)), store.history(name))?;
    let stored = deployed(name, stored)?;
    let history = complete(store, saved, &stored).await?;
    let (to, is_again) = choose(name, &history, options)?;
    let from = history.revisions.last().map_or(0, |it| it.number);
    let snapshot = store.snapshot(name, &history, to).await?;
    let mut old = snapshot.map_or(Vec::new(), |it| it.records(name));
    let chosen = selection::named(
        &format!("revision {to} of {name}"),
        &Vec::from_iter(&old),
        &options.only,
    )?;
    old.retain(|it| chosen.contains(it.name()));
    let reads = Vec::from_iter(old.iter_mut().map(|it| store.open_payload(it)));
    let (_, mut now) = futures::try_join!(try_join_all(reads), opened(store, &stored))?;
    let is_whole = options.only.is_empty();
    let given = if is_whole { &old } else { &now };
    let Some((given, present)) = given
        .iter()
        .find(|it| it.spec.origin.is_some())
        .zip(now.iter().find_map(|it| it.spec.origin.clone()))
    else {
        return Err(Error::Refused(format!(
            "revision {to} of {name} has no component"
        )));
    };
    if !present.terraform.is_empty() {
        context
            .reporter
            .warn("a rollback leaves Terraform's resources as they are");
    }
    let mut blueprint = Blueprint {
        name: name.to_owned(),
        origin: present.source,
        default_namespace: given
            .spec
            .origin
            .as_ref()
            .and_then(|it| it.namespace.clone()),
        driver: given.driver(),
        terraform: present.terraform,
        placeholder: None,
        flux_objects: Vec::new(),
        flux_settings: Vec::new(),
        failed: Vec::new(),
        sources: Default::default(),
        inputs: Some(Inputs {
            arguments: store.arguments(given).await?,
            commit: (history.revisions.iter().find(|it| it.number == to))
                .and_then(|it| it.commit.clone()),
            ..Inputs::default()
        }),
        components: Vec::new(),
    };
    let releases = PresentReleases::of(&now);
    for mut record in old {
        record.spec = with_release_of(&record, &releases);
        blueprint.components.extend(declaration(record));
    }
    now.retain(|it| !is_whole && !chosen.contains(it.name()));
    blueprint
        .components
        .extend(now.into_iter().filter_map(declaration));
    resolve_overlaps(&mut blueprint)?;
    let is_ready = history
        .revisions
        .last()
        .is_some_and(|it| it.outcome == RevisionOutcome::Ready);
    let is_done =
        is_again && is_ready && options.to.is_none() && is_restored(&history, &blueprint, is_whole);
    Ok(Restoration {
        from,
        step: RollbackStep {
            to,
            is_resumed: is_again,
            hold: hold(&history, from, &chosen, is_whole),
        },
        blueprint: Some(blueprint).filter(|_| !is_done),
    })
}

/// Whether the latest revision has the inputs of `blueprint`.
fn is_restored(history: &History, blueprint: &Blueprint, is_whole: bool) -> bool {
    let declared = history.inputs.values().filter(|it| !it.is_empty()).count();
    (!is_whole || declared == blueprint.components.len())
        && blueprint.components.iter().all(|it| {
            let before = history
                .inputs
                .get(&names::record(&blueprint.name, &it.name));
            before.is_some_and(|before| {
                before.is_empty() || *before == super::history::digest(&it.spec, None)
            })
        })
}

fn hold(history: &History, from: u32, chosen: &HashSet<String>, is_whole: bool) -> Hold {
    let mut inputs = history.inputs.clone();
    inputs.retain(|name, digest| !digest.is_empty() && (is_whole || chosen.contains(name)));
    Hold {
        from,
        is_whole,
        inputs,
    }
}

fn declaration(record: Record) -> Option<Declaration> {
    let name = record.spec.origin.as_ref()?.component.clone();
    Some(Declaration::new(name, as_declared(record.spec)))
}

/// The releases that a blueprint has now.
#[derive(Default)]
struct PresentReleases<'a> {
    /// The records of those that are rendered, by storage namespace and release name.
    rendered: HashMap<(String, String), &'a Record>,
    by_record: HashMap<&'a str, &'a Release>,
}

impl<'a> PresentReleases<'a> {
    fn of(records: &'a [Record]) -> Self {
        let mut all = Self::default();
        for record in records {
            let Some(release) = &record.spec.release else {
                continue;
            };
            all.by_record.insert(record.name(), release);
            if release.current.is_some() {
                all.rendered.entry(Self::key(release)).or_insert(record);
            }
        }
        all
    }

    fn key(release: &Release) -> (String, String) {
        (release.storage_namespace.clone(), release.name.clone())
    }
}

/// The spec of `old`. If it is a release, it gets the number and the action that follow on its present revision.
fn with_release_of(old: &Record, now: &PresentReleases<'_>) -> ComponentSpec {
    let mut spec = old.spec.clone();
    let Some(release) = old.spec.release.as_ref() else {
        return spec;
    };
    let present = now.rendered.get(&PresentReleases::key(release)).copied();
    let mut render = Render::of(&old.spec);
    present.inspect(|it| keep_crds(&it.spec, &mut render, true));
    let latest = present.and_then(|it| it.spec.release.as_ref()?.current.clone());
    let namesake = now.by_record.get(old.name()).copied();
    let next = latest
        .iter()
        .map(|it| it.revision)
        .chain(namesake.map(Release::revision))
        .fold(release.revision(), u32::max)
        + 1;
    let is_unchanged = |it: &&Record| {
        let sorted = |objects: &[windlass_engine::Object]| {
            std::collections::BTreeMap::from_iter(objects.iter().map(|it| (it.id(), it.clone())))
        };
        it.spec
            .rendered
            .as_ref()
            .is_some_and(|it| it.key == render.rendered.key)
            && sorted(&it.spec.objects) == sorted(&render.objects)
    };
    let current = match (present.filter(is_unchanged), &release.current) {
        (Some(present), _) => {
            render = Render::of(&present.spec);
            let is_moved = present.name() != old.name() && present.is_deployed();
            latest.map(|it| ReleaseRevision {
                action: if is_moved {
                    ReleaseAction::Adopt
                } else {
                    it.action
                },
                ..it
            })
        }
        (None, current) => current.clone().map(|it| ReleaseRevision {
            revision: next,
            action: if latest.is_some() {
                ReleaseAction::Rollback
            } else {
                ReleaseAction::Install
            },
            adopts: false,
            ..it
        }),
    };
    spec.release = Some(Release {
        current,
        pending: false,
        previous: None,
        failed: None,
        ..release.clone()
    });
    (spec.objects, spec.secret_values) = (render.objects, render.secret_values);
    spec.rendered = Some(Arc::new(render.rendered));
    spec
}
