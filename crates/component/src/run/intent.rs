//! Works out, without a write, which records an `up` stores and which it leaves alone. Its preview does the same.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

use windlass_api::Blueprint;
use windlass_engine::watch::Observer;

use super::{
    Run, UpOptions,
    charts::Charts,
    frozen::FrozenRecords,
    history::{InputDigests, digest},
    prune_refusal,
    pruning::goes,
    selection::narrow_upwards,
    spared::Spared,
};
use crate::{
    Error, Result,
    compose::{Composed, carry_over, compose},
    context::Context,
    event::{Direction, Remark},
    flux::FluxTakeover,
    store::{History, Hold, Record},
};

/// The arguments of one `up`.
#[derive(Clone, Copy)]
pub(super) struct UpRequest<'a> {
    pub run: &'a Run,
    pub blueprint: &'a Blueprint,
    pub only: &'a [String],
    pub options: UpOptions,
}

/// The records that an `up` is going to store.
pub(super) struct Intent {
    /// Those that `--only` selects.
    pub composed: Composed,
    /// The names of the others.
    pub left_out: HashSet<String>,
    /// One of the others whose chart is yet to be rendered.
    pub pending_render: Option<String>,
    pub frozen: FrozenRecords,
    pub spared: Spared,
    pub charts: Option<Charts>,
    /// The render key of each chart. It is empty where that is not known yet.
    pub keys: HashMap<String, String>,
    /// What [`History::inputs`] is to be.
    pub inputs: InputDigests,
    /// The holds that still apply.
    pub holds: Vec<Hold>,
    pub takeover: FluxTakeover,
    /// What the takeover leaves in the cluster without a component.
    pub kept: Vec<Remark>,
}

impl Intent {
    /// `stored` has no record that is being deleted, and loses those of Flux's objects that are taken over.
    pub async fn of(
        request: UpRequest<'_>,
        context: &Context,
        observer: &Observer,
        stored: &mut [Record],
        history: &History,
    ) -> Result<Self> {
        let UpRequest {
            run,
            blueprint,
            only,
            options,
        } = request;
        let mut takeover = FluxTakeover::find(&context.target, blueprint).await?;
        takeover.check(options.adopt && only.is_empty())?;
        let charts = Charts::of(context, run.renderer.clone(), blueprint, stored, options).await?;
        (charts.iter()).for_each(|it| takeover.add_releases(it.replaced.objects()));
        let kept = takeover.leave_out(blueprint, stored);
        let (mut files, mut keys) = (Cow::Borrowed(blueprint), HashMap::new());
        if let Some(charts) = &charts {
            carry_over(&context.store, files.to_mut(), stored).await?;
            keys = charts
                .mark_pending(context, observer, files.to_mut())
                .await?;
        }
        let mut composed = compose(&files, stored.to_vec(), Direction::Up);
        let of_record = |it: &Record| {
            (
                it.name().to_owned(),
                digest(&it.spec, keys.get(it.name()).map(String::as_str)),
            )
        };
        let declared = InputDigests::from_iter(composed.declared.iter().map(of_record));
        let holds = holds(request, history, &declared)?;
        let held = if options.is_rollback { &[] } else { &holds[..] };
        let mut frozen =
            FrozenRecords::find(&context.store, &composed, stored, &declared, held).await?;
        let is_suspended =
            |name: &str| (stored.iter()).any(|it| it.name() == name && it.spec.is_suspended());
        let mut behind = frozen
            .0
            .iter()
            .filter(|it| it.1.0.is_failure && is_suspended(it.0));
        if let Some((name, _)) = behind.next().filter(|_| options.is_rollback) {
            return Err(Error::Refused(format!(
                "{name} is suspended, and the rollback would change it; run `windlass resume`, and then `rollback` again"
            )));
        }
        let mut spared = Spared::by_ancestors(&composed);
        if !frozen.0.is_empty() {
            // Only a render can tell which of the dropped objects are moving into a chart.
            if let Some(charts) = charts
                .as_ref()
                .filter(|_| frozen.may_get_dropped(&composed))
            {
                charts.preview(context, observer, &mut composed).await;
            }
            (frozen.postpone_moves(
                &context.store,
                &composed,
                stored,
                files.to_mut(),
                &mut spared,
            ))
            .await?;
            frozen.put_in(files.to_mut());
            composed = compose(&files, stored.to_vec(), Direction::Up);
            frozen.keep_provenance(&mut composed);
        }
        let pending = composed
            .declared
            .iter()
            .filter(|it| it.spec.awaits_render());
        let mut pending = Vec::from_iter(pending.map(|it| it.name().to_owned()));
        let left_out = narrow_upwards(&mut composed, only);
        pending.retain(|it| left_out.contains(it));
        (charts.iter()).try_for_each(|it| it.replaced.check_selected(&left_out))?;
        takeover
            .note_completions(&context.target, &mut composed.declared)
            .await?;
        let mut inputs = history.inputs.clone();
        if only.is_empty() {
            let staying = composed
                .undeclared
                .iter()
                .filter(|it| !goes(it, options, &spared));
            inputs =
                InputDigests::from_iter(staying.map(|it| (it.name().to_owned(), String::new())));
        }
        for (name, digest) in declared.into_iter().filter(|it| !left_out.contains(&it.0)) {
            let before = history
                .inputs
                .get(&name)
                .filter(|_| frozen.0.contains_key(&name));
            inputs.insert(name, before.cloned().unwrap_or(digest));
        }
        Ok(Self {
            composed,
            left_out,
            pending_render: pending.pop(),
            frozen,
            spared,
            charts,
            keys,
            inputs,
            holds,
            takeover,
            kept,
        })
    }

    /// See [`prune_refusal::check`]. An object that seems to be dropped may only be moving into a chart.
    pub async fn check_losses(
        &self,
        request: UpRequest<'_>,
        context: &Context,
        observer: &Observer,
        stored: &[Record],
    ) -> Result<()> {
        let UpRequest {
            blueprint, options, ..
        } = request;
        match (
            prune_refusal::check(context, blueprint, stored, &self.composed, options).await,
            &self.charts,
        ) {
            (Err(Error::NeedsPrune { .. }), Some(charts)) => {
                let mut composed = self.composed.clone();
                charts.preview(context, observer, &mut composed).await;
                prune_refusal::check(context, blueprint, stored, &composed, options).await
            }
            (checked, _) => checked,
        }
    }
}

/// The holds whose inputs the files still have. One of the whole blueprint refuses the run.
fn holds(request: UpRequest<'_>, history: &History, declared: &InputDigests) -> Result<Vec<Hold>> {
    let mut holds = history.holds.clone();
    if request.options.is_rollback {
        return Ok(holds);
    }
    holds.retain(|hold| {
        let are_in = |inputs: &InputDigests| {
            hold.inputs
                .iter()
                .all(|(name, it)| inputs.get(name) == Some(it))
        };
        let is_all = !hold.is_whole || hold.inputs.len() == declared.len();
        let is_deployed = are_in(&history.inputs)
            && history.inputs.values().filter(|it| !it.is_empty()).count() == declared.len();
        !request.options.retry && are_in(declared) && is_all && !is_deployed
    });
    match holds.iter().find(|it| it.is_whole) {
        Some(hold) => Err(Error::RolledBack {
            blueprint: request.blueprint.name.clone(),
            from: hold.from,
        }),
        None => Ok(holds),
    }
}
