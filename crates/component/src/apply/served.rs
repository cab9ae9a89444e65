//! Finds the API resource and the watch for each kind of a set.

use std::collections::{BTreeSet, HashMap};

use windlass_engine::{
    Error, GroupKind, Object, Resource,
    cluster::KindTraits,
    watch::{Observer, View},
};

use crate::{Result, context::Context};

/// One kind that the cluster serves, with its watch.
pub(crate) struct Served {
    pub resource: Resource,
    /// The objects that carry our labels.
    pub view: View,
    pub traits: KindTraits,
}

/// The served kinds of a set, by `apiVersion` and then by kind.
pub(crate) struct Kinds(HashMap<String, HashMap<String, Result<Served, Error>>>);

impl Kinds {
    /// Uses the catalog as it is: a kind may be missing only because its CRD's turn has not come.
    pub async fn look_up(
        context: &Context,
        observer: &Observer,
        objects: impl Iterator<Item = &Object>,
    ) -> Result<Self> {
        let wanted = BTreeSet::from_iter(objects.map(|it| (it.api_version(), it.kind_parts().1)));
        let catalog = context.target.catalog().await?;
        let served = |(api_version, kind)| {
            let version = windlass_engine::id::split_api_version(api_version).1;
            let resource = catalog.exact(&GroupKind::of(api_version, kind), version)?;
            Some((api_version, kind, resource))
        };
        let found = Vec::from_iter(wanted.into_iter().filter_map(served));
        for (_, _, resource) in &found {
            observer.prefetch(&context.labelled(resource));
        }
        let mut kinds = Self(HashMap::new());
        for (api_version, kind, resource) in found {
            let served = async {
                Ok(Served {
                    view: observer.view(&context.labelled(resource)).await?,
                    traits: context.target.traits(resource).await?,
                    resource: resource.clone(),
                })
            };
            let served = served.await;
            let by_kind = kinds.0.entry(api_version.to_owned()).or_default();
            by_kind.insert(kind.to_owned(), served);
        }
        Ok(kinds)
    }

    /// `None` if the catalog lacks the object's kind.
    pub fn of(&self, object: &Object) -> Option<&Result<Served, Error>> {
        self.0.get(object.api_version())?.get(object.kind_parts().1)
    }
}
