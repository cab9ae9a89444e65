//! What a Component's variables and its workloads' inputs will be, once the components before it are applied.

use std::sync::Arc;

use windlass_api::{VariableSource, Variables};
use windlass_engine::{Object, ObjectId, Resource, digest::Key, kinds, watch::Observer};
use windlass_rollout::Source;

use super::{
    prospects::{Prospect, Prospects},
    restarts::may_change,
};
use crate::{
    Result,
    apply::{Item, Values, rolling},
    context::Context,
    settled::Standing,
    store::Owner,
};

/// The variables as they will be once the components before have been applied. Also says why they may turn out otherwise.
pub(super) async fn values(
    observer: &Observer,
    variables: Option<&Variables>,
    prospects: &Prospects,
) -> Result<(Values, Option<String>)> {
    let Some(variables) = variables else {
        return Ok(Default::default());
    };
    let (mut sources, mut doubt) = (Vec::new(), None);
    let mut is_changing = false;
    for id in variables.from.iter().map(VariableSource::id) {
        let prospect = prospects.of(&id);
        if let Some(Prospect::Unknown(why)) = &prospect {
            doubt = Some(format!(
                "its variables are known only after apply: {}",
                may_change(&id, why)
            ));
        }
        sources.push(match prospect {
            Some(Prospect::Known { before, after }) => {
                is_changing |=
                    before.as_deref().map(Values::entries) != after.as_deref().map(Values::entries);
                after
            }
            _ => {
                observer
                    .one(&Resource::built_in(id.kind.clone()), &id)
                    .await?
            }
        });
    }
    let sources: Vec<Option<&Object>> = sources.iter().map(Option::as_deref).collect();
    let mut values = Values::of(variables, &sources, None);
    // A dry run leaves the resource version as it was.
    values.revision.take_if(|_| is_changing);
    Ok((values, doubt))
}

/// Plans the marks for the sources as they will be. Gives each input that may change yet: whose, which and why.
pub(super) async fn rolls(
    context: &Context,
    observer: &Observer,
    owner: &Owner,
    items: &mut [Item],
    key: Option<&Key>,
    prospects: &Prospects,
) -> Result<Vec<(usize, ObjectId, String)>> {
    let mut doubts = Vec::new();
    for (at, item) in items
        .iter_mut()
        .enumerate()
        .filter(|it| kinds::is_long_running(&it.1.source))
    {
        let (inputs, mut read) = (item.inputs.inputs(observer).await?, Vec::new());
        for (input, key) in inputs.iter().filter_map(|it| Some((it, key?))) {
            let prospect = prospects.of(&input.id);
            if let Some(Prospect::Unknown(why)) = prospect.as_ref().filter(|_| item.live.is_some())
            {
                doubts.push((at, input.id.clone(), why.clone()));
            }
            let source = match prospect {
                Some(Prospect::Known { after, .. }) => {
                    after.map(|it| Arc::new(Source::of(key, &it)))
                }
                _ => context.sources.read(observer, key, &input.id, None).await?,
            };
            read.push((
                input,
                rolling::reading(
                    input,
                    &source.map(|it| (it, Standing::Settled(String::new()))),
                ),
            ));
        }
        rolling::plan_one(item, read, key, owner);
    }
    Ok(doubts)
}
