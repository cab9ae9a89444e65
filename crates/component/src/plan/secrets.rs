//! Keeps the values of Secrets out of a preview, wherever a user has put them.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use futures::future::try_join_all;
use parking_lot::Mutex;
use serde_json::Value;
use windlass_api::{
    SourceKind,
    secret_values::{PublicWords, SecretValues},
    template::is_template,
};
use windlass_engine::{Object, ObjectId, Resource, kinds, secret::HIDDEN, watch::Observer};

use super::{ComponentPreview, FieldChange};
use crate::{Result, context::Context, store::Record};

/// The secret values of a blueprint, old and new, which a preview must hide.
#[derive(Default)]
pub(crate) struct Secrets {
    known: Mutex<Known>,
    public: PublicWords,
    /// Objects that may hold a value that their variables' Secret no longer has.
    filled: HashSet<ObjectId>,
    /// The objects of charts that may have put a secret value anywhere.
    sensitive: HashSet<ObjectId>,
}

/// The secret texts so far, and their index unless one was added since it was made.
#[derive(Default)]
struct Known {
    spellings: BTreeSet<String>,
    index: Option<Arc<SecretValues>>,
}

impl Secrets {
    /// Those of the whole blueprint, as its files and the cluster have them.
    pub async fn of(
        context: &Context,
        observer: &Observer,
        declared: &[Record],
        stored: &[Record],
    ) -> Result<Self> {
        let objects = || declared.iter().flat_map(Record::objects_and_hook);
        let mut secrets = Self {
            sensitive: declared.iter().flat_map(sensitive).collect(),
            filled: declared.iter().chain(stored).flat_map(filled).collect(),
            public: PublicWords::of(objects()),
            ..Self::default()
        };
        objects().for_each(|it| secrets.learn(it));
        for record in declared {
            secrets.add(record.spec.secret_values.clone());
        }
        // An old value may have been only a part of what its Secret has.
        let mut hiding = Vec::from_iter(stored.iter().filter(|it| it.hides_objects()).cloned());
        let store = &context.store;
        let reads = Vec::from_iter(
            hiding
                .iter_mut()
                .map(|it| store.open_payload_unless_lost(it)),
        );
        try_join_all(reads).await?;
        for record in hiding {
            secrets.sensitive.extend(sensitive(&record));
            secrets.add(record.spec.secret_values);
        }
        let mut tracked = stored.iter().flat_map(Record::tracked);
        if tracked.any(|it| it.id.kind == kinds::SECRET) {
            let query = context.labelled(&Resource::built_in(kinds::SECRET));
            let live = observer.view(&query).await?.all();
            live.iter().for_each(|it| secrets.learn(it));
        }
        Ok(secrets)
    }

    pub fn learn(&self, object: &Object) {
        self.add(self.public.secrets_of(object));
    }

    fn add(&self, spellings: impl IntoIterator<Item = String>) {
        let mut known = self.known.lock();
        for spelling in spellings {
            if known.spellings.insert(spelling) {
                known.index = None;
            }
        }
    }

    fn values(&self) -> Arc<SecretValues> {
        let Known { spellings, index } = &mut *self.known.lock();
        let make = || Arc::new(spellings.iter().cloned().collect());
        index.get_or_insert_with(make).clone()
    }

    /// The text without any of them.
    pub fn hidden(&self, text: &str) -> String {
        self.values().hidden(text)
    }

    pub fn mask(&self, one: &mut ComponentPreview) {
        let values = self.values();
        let clean = |text: &str| values.hidden(text);
        one.settings.iter_mut().for_each(|it| it.clean(&clean));
        for change in &mut one.changes {
            for field in &mut change.fields {
                field.clean(&clean);
                if self.sensitive.contains(&change.object.0) {
                    let both = field.before.iter_mut().chain(&mut field.after);
                    both.for_each(|it| *it = HIDDEN.into());
                }
                if self.filled.contains(&change.object.0) || becomes_secret(field) {
                    field.before.iter_mut().for_each(|it| *it = HIDDEN.into());
                }
            }
            let texts = change.reason.iter_mut().chain(&mut change.unknown);
            texts.for_each(|it| *it = clean(it));
        }
    }
}

/// What stood where a secret is going to stand is likely to be its predecessor.
fn becomes_secret(field: &FieldChange) -> bool {
    let hides = |it: &Option<Value>| it.iter().any(|it| it.to_string().contains(HIDDEN));
    hides(&field.after) && !hides(&field.before)
}

/// Its objects that a Secret's variables may have gone into. Any that is in the payload counts.
fn filled(record: &Record) -> HashSet<ObjectId> {
    let mut sources = record.spec.variables.iter().flat_map(|it| &it.from);
    if !sources.any(|it| it.kind == SourceKind::Secret) {
        return HashSet::new();
    }
    let mut ids = record.declared();
    for plain in record.objects().iter().filter(|it| !is_template(it)) {
        ids.remove(&plain.id());
    }
    ids
}

fn sensitive(record: &Record) -> HashSet<ObjectId> {
    match record
        .spec
        .rendered
        .as_ref()
        .is_some_and(|it| it.is_sensitive)
    {
        true => record.declared(),
        false => HashSet::new(),
    }
}
