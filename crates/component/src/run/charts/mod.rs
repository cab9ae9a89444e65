//! Has a blueprint's charts rendered: each when its turn comes, and only if its inputs have changed.
//!
//! Until then its record keeps the objects of the last render, and is marked `pending`.

mod alone;
mod attempt;
mod claims;
mod inputs;
mod turn;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use futures::future::{join_all, try_join_all};
use parking_lot::Mutex;
use windlass_api::{
    Blueprint, Chart, ComponentSpec, ReleaseAction, Renderer, names, secret_values::SecretValues,
};
use windlass_engine::{GroupKind, Object, ObjectId, watch::Observer};

use self::claims::Claims;
pub use self::inputs::OfflineJobs;
pub(super) use self::{
    claims::resolve_overlaps,
    turn::{ChartRun, ChartTurn},
};
use super::UpOptions;
use crate::{
    Result,
    apply::access::Access,
    compose::Composed,
    context::Context,
    flux::ReplacedReleases,
    progress::{Phase, Progress},
    reconcile::release::hooks_to_run,
    store::{Owner, Record},
};

/// One chart as the files have it.
struct Declared {
    chart: Chart,
    /// Its spec before it got the stored render.
    spec: ComponentSpec,
}

/// The charts of one run, with all that their renders share.
pub(super) struct Charts {
    renderer: Option<Arc<dyn Renderer>>,
    options: UpOptions,
    /// By the names of their records.
    declared: HashMap<String, Declared>,
    /// See [`Blueprint::declared_sources`].
    sources: HashMap<ObjectId, Object>,
    scopes: HashMap<GroupKind, bool>,
    /// The values of the blueprint's own Secrets.
    secret_values: BTreeSet<String>,
    /// The same, indexed once for all renders.
    secret_index: SecretValues,
    placeholder: Option<&'static str>,
    /// `--reset-values`.
    resets_values: bool,
    /// What components had without a release and no longer declare. A chart that gives the same was installed that way.
    unreleased: HashSet<ObjectId>,
    pub replaced: ReplacedReleases,
    claims: Mutex<Claims>,
    access: Access,
}

/// The result of rendering a chart for a preview.
pub(super) enum Previewed {
    /// It is rendered. The text says which hooks run.
    Rendered(Option<String>),
    Unknown(String),
    Failed(String),
}

impl Charts {
    /// `None` if the blueprint has no chart.
    pub async fn of(
        context: &Context,
        renderer: Option<Arc<dyn Renderer>>,
        blueprint: &Blueprint,
        stored: &[Record],
        options: UpOptions,
    ) -> Result<Option<Self>> {
        let mut declared = HashMap::new();
        for declaration in &blueprint.components {
            if let Some(chart) = declaration.chart.as_deref().cloned() {
                let spec = declaration.spec.clone();
                declared.insert(
                    names::record(&blueprint.name, &declaration.name),
                    Declared { chart, spec },
                );
            }
        }
        if declared.is_empty() {
            return Ok(None);
        }
        let replaced = ReplacedReleases::find(&context.target, blueprint, options.adopt).await?;
        let is_plain = |it: &&Record| {
            it.spec
                .release
                .as_ref()
                .is_none_or(|it| it.current.is_none())
        };
        let tracked = stored.iter().filter(is_plain).flat_map(Record::tracked);
        let mut unreleased: HashSet<ObjectId> = tracked.map(|it| it.id).collect();
        for object in blueprint.components.iter().flat_map(|it| &it.spec.objects) {
            unreleased.remove(&object.id());
        }
        let sources = blueprint.declared_sources().into_iter();
        let secret_values = inputs::secret_values(blueprint);
        Ok(Some(Self {
            sources: sources.map(|(id, it)| (id, it.clone())).collect(),
            scopes: blueprint.scopes(),
            secret_index: secret_values.iter().cloned().collect(),
            secret_values,
            placeholder: blueprint.placeholder,
            resets_values: blueprint
                .inputs
                .as_ref()
                .is_some_and(|it| it.arguments.reset_values),
            claims: Mutex::default(),
            access: Access::default(),
            renderer,
            options,
            declared,
            unreleased,
            replaced,
        }))
    }

    /// Marks the charts whose inputs have changed, and gives the render key of each for which that is known yet.
    /// `blueprint` has the stored renders.
    pub async fn mark_pending(
        &self,
        context: &Context,
        observer: &Observer,
        blueprint: &mut Blueprint,
    ) -> Result<HashMap<String, String>> {
        let mut marks = Vec::new();
        for declaration in blueprint
            .components
            .iter_mut()
            .filter(|it| it.chart.is_some())
        {
            let owner = Owner {
                name: names::record(&blueprint.name, &declaration.name),
                blueprint: Some(blueprint.name.clone()),
            };
            marks.push(self.mark(context, observer, owner, &mut declaration.spec));
        }
        let keys = try_join_all(marks).await?.into_iter().collect();
        claims::resolve_overlaps(blueprint)?;
        Ok(keys)
    }

    async fn mark(
        &self,
        context: &Context,
        observer: &Observer,
        owner: Owner,
        spec: &mut ComponentSpec,
    ) -> Result<(String, String)> {
        let inputs = self.inputs(context, observer, &owner.name).await?;
        let key = inputs.map(|it| it.key).unwrap_or_default();
        let is_current = self.is_current(context, &owner, spec, &key).await?;
        let is_reverted = spec.rendered.as_ref().is_some_and(|it| it.key == key);
        if let Some(release) = &mut spec.release {
            release.pending = !is_current;
            let is_rollback =
                (release.current.as_ref()).is_some_and(|it| it.action == ReleaseAction::Rollback);
            release.failed.take_if(|_| is_rollback && is_reverted);
        }
        Ok((owner.name, key))
    }

    /// Whether these inputs are those of the stored render, or of the upgrade that was rolled back to it.
    async fn is_current(
        &self,
        context: &Context,
        owner: &Owner,
        spec: &ComponentSpec,
        key: &str,
    ) -> Result<bool> {
        if key.is_empty() || self.options.force_render {
            return Ok(false);
        }
        let failed = spec.release.as_ref().and_then(|it| it.failed.as_ref());
        match failed.filter(|_| !self.options.retry) {
            _ if spec.rendered.as_ref().is_some_and(|it| it.key == key) => Ok(true),
            Some(failed) => match context.store.read_render(owner, &failed.payload).await {
                Err(crate::Error::Unreadable { .. }) => Ok(false),
                render => Ok(render?.rendered.key == key),
            },
            None => Ok(false),
        }
    }

    /// Renders the pending charts into `composed`, and writes nothing.
    pub async fn preview(
        &self,
        context: &Context,
        observer: &Observer,
        composed: &mut Composed,
    ) -> HashMap<String, Previewed> {
        self.reset_claims(composed);
        let pending = composed
            .declared
            .iter_mut()
            .filter(|it| it.spec.awaits_render());
        let previews = Vec::from_iter(pending.map(|it| self.preview_one(context, observer, it)));
        let previews = join_all(previews).await.into_iter().collect();
        composed.relink();
        previews
    }

    async fn preview_one(
        &self,
        context: &Context,
        observer: &Observer,
        record: &mut Record,
    ) -> (String, Previewed) {
        let previewed = match self.render_into(context, observer, record).await {
            Ok(()) => Previewed::Rendered(hooks_to_run(record)),
            Err(progress) if progress.phase == Phase::Failed => Previewed::Failed(progress.message),
            Err(progress) => Previewed::Unknown(progress.message),
        };
        (record.name().to_owned(), previewed)
    }

    async fn render_into(
        &self,
        context: &Context,
        observer: &Observer,
        record: &mut Record,
    ) -> Result<(), Progress> {
        let inputs = self.inputs(context, observer, record.name()).await??;
        let attempt = self.begin(context, observer, record, inputs).await?;
        *record = self.finish(context, record, &attempt).await?;
        Ok(())
    }
}
