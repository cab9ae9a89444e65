//! Finds the API resource, the watch and the schema for each kind of a set.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use windlass_engine::{
    Error, GroupKind, Object, Resource,
    cluster::KindTraits,
    schema::Schema,
    watch::{Observer, View},
};

use super::{Item, ObjectSet};
use crate::{Result, context::Context};

/// One kind that the cluster serves, with its watch.
pub(crate) struct Served {
    pub resource: Resource,
    /// The objects that carry our labels.
    pub view: View,
    pub traits: KindTraits,
    /// Read only if an object has a value whose type is in doubt.
    pub schema: Option<Arc<Schema>>,
}

impl Served {
    async fn look_up(
        context: &Context,
        observer: &Observer,
        resource: &Resource,
        need: SchemaNeed,
    ) -> Result<Self, Error> {
        let view = observer.view(&context.labelled(resource)).await?;
        // The schema comes first, so that the traits take no request of their own.
        let schema = match need {
            SchemaNeed::Nothing => None,
            SchemaNeed::Cached => Some(context.target.schema(resource).await?),
            SchemaNeed::Fresh => Some(context.target.fresh_schema(resource).await?),
        };
        Ok(Self {
            view,
            traits: context.target.traits(resource).await?,
            resource: resource.clone(),
            schema,
        })
    }
}

/// What an object needs of its kind's schema, the least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SchemaNeed {
    Nothing,
    Cached,
    Fresh,
}

impl SchemaNeed {
    fn of(item: &Item) -> Self {
        match &item.declared {
            // No watch tells of a CRD that somebody else has changed, but the server refuses a value of the wrong type.
            Ok(declared) if declared.needs_schema && item.is_refused() => Self::Fresh,
            Ok(declared) if declared.needs_schema => Self::Cached,
            _ => Self::Nothing,
        }
    }
}

/// The served kinds of a set, by `apiVersion` and then by kind.
pub(crate) struct Kinds(HashMap<String, HashMap<String, Result<Served, Error>>>);

impl Kinds {
    /// Uses the catalog as it is: a kind may be missing only because its CRD's turn has not come.
    pub async fn look_up(context: &Context, observer: &Observer, items: &[Item]) -> Result<Self> {
        let mut wanted: BTreeMap<(&str, &str), SchemaNeed> = BTreeMap::new();
        for item in items {
            let key = (item.source.api_version(), item.source.kind_parts().1);
            let need = wanted.entry(key).or_insert(SchemaNeed::Nothing);
            *need = SchemaNeed::of(item).max(*need);
        }
        let (catalog, mut found) = (context.target.catalog().await?, Vec::new());
        for ((api_version, kind), need) in wanted {
            let version = windlass_engine::id::split_api_version(api_version).1;
            if let Some(resource) = catalog.exact(&GroupKind::of(api_version, kind), version) {
                observer.prefetch(&context.labelled(resource));
                found.push((api_version, kind, resource, need));
            }
        }
        let mut kinds = Self(HashMap::new());
        for (api_version, kind, resource, need) in found {
            let served = Served::look_up(context, observer, resource, need).await;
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

impl ObjectSet {
    /// Prepares again each object whose values were typed by another schema than its kind has now, or by none.
    pub(super) fn apply_schemas(&mut self, kinds: &Kinds) {
        let Some(values) = &self.values else { return };
        for item in &mut self.items {
            let served = kinds.of(&item.source).and_then(|it| it.as_ref().ok());
            if let Some(schema) = served.and_then(|it| it.schema.as_ref())
                && SchemaNeed::of(item) != SchemaNeed::Nothing
                && item.schema.replace(schema.clone()).as_ref() != Some(schema)
            {
                item.prepare(&self.rules, values, self.key.as_ref());
            }
        }
    }
}
