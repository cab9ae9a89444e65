//! Predicts a Component's variables and its workloads' inputs, as they are once the components before it are applied.

use std::{collections::HashSet, sync::Arc};

use futures::future::join_all;
use windlass_api::{VariableSource, Variables};
use windlass_engine::{Object, ObjectId, Resource, kinds, watch::Observer};
use windlass_rollout::Source;

use super::{
    predictions::{Predicted, Predictions},
    restarts::may_change,
};
use crate::{
    Result,
    apply::{Item, ObjectSet, Values, rolling},
    context::Context,
    settled::SourceState,
};

/// The variables as they will be once the components before have been applied. Also says why they may turn out otherwise.
pub(super) async fn values(
    observer: &Observer,
    variables: Option<&Variables>,
    predictions: &Predictions,
) -> Result<(Values, Option<String>)> {
    let Some(variables) = variables else {
        return Ok(Default::default());
    };
    let (mut sources, mut uncertainty) = (Vec::new(), None);
    let mut is_changing = false;
    for id in variables.from.iter().map(VariableSource::id) {
        let predicted = predictions.of(&id);
        if let Some(Predicted::Unknown(why)) = &predicted {
            let why = may_change(&id, why);
            uncertainty = Some(format!("its variables are known only after apply: {why}"));
        }
        let resource = Resource::built_in(id.kind.clone());
        sources.push(match predicted {
            Some(Predicted::Known { before, after }) => {
                is_changing |=
                    before.as_deref().map(Values::entries) != after.as_deref().map(Values::entries);
                after
            }
            _ => observer.one(&resource, &id).await?,
        });
    }
    let sources: Vec<Option<&Object>> = sources.iter().map(Option::as_deref).collect();
    let mut values = Values::of(variables, &sources, None);
    // A dry run leaves the resource version as it was.
    values.revision.take_if(|_| is_changing);
    Ok((values, uncertainty))
}

/// Reads together the sources that [`rolls`] would read one by one. It then finds them in the cache, or reports the error.
pub(super) async fn read_ahead(
    context: &Context,
    observer: &Observer,
    sets: &[&ObjectSet],
    predictions: &Predictions,
) {
    let (mut seen, mut wanted) = (HashSet::new(), Vec::new());
    for set in sets {
        let Some(key) = &set.key else { continue };
        for item in &set.items {
            if !kinds::is_long_running(&item.source) {
                continue;
            }
            for input in item.inputs.inputs(observer).await.unwrap_or_default() {
                let is_known = matches!(predictions.of(&input.id), Some(Predicted::Known { .. }));
                if !is_known && seen.insert(input.id.clone()) {
                    wanted.push((key, input.id));
                }
            }
        }
    }
    let mut reads = Vec::new();
    for (key, id) in &wanted {
        reads.push(context.sources.read(observer, key, id, None));
    }
    join_all(reads).await;
}

/// Plans the marks for the sources as they will be. Gives each input that may change yet: whose, which and why.
pub(super) async fn rolls(
    context: &Context,
    observer: &Observer,
    set: &mut ObjectSet,
    predictions: &Predictions,
) -> Result<Vec<(usize, ObjectId, String)>> {
    let (key, items, mut uncertain) = (set.key.as_ref(), set.items.iter_mut(), Vec::new());
    let is_workload = |(_, item): &(_, &mut Item)| kinds::is_long_running(&item.source);
    for (at, item) in items.enumerate().filter(is_workload) {
        let (inputs, mut read) = (item.inputs.inputs(observer).await?, Vec::new());
        for (input, key) in inputs.iter().filter_map(|it| Some((it, key?))) {
            let predicted = predictions.of(&input.id);
            if let Some(Predicted::Unknown(why)) =
                predicted.as_ref().filter(|_| item.live.is_some())
            {
                uncertain.push((at, input.id.clone(), why.clone()));
            }
            let source = match predicted {
                Some(Predicted::Known { after, .. }) => {
                    after.map(|it| Arc::new(Source::of(key, &it)))
                }
                _ => context.sources.read(observer, key, &input.id, None).await?,
            };
            let source = source.map(|it| (it, SourceState::Settled(String::new())));
            read.push((input, rolling::reading(input, &source)));
        }
        rolling::plan_one(item, read, key, &set.rules.owner);
    }
    Ok(uncertain)
}
