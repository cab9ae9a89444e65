//! Keeps the values of Secrets out of a preview, wherever a user has put them.

use std::collections::{BTreeSet, HashSet};

use base64::{Engine, engine::general_purpose::STANDARD};
use parking_lot::Mutex;
use windlass_engine::{
    Object, ObjectId, Resource, kinds,
    secret::{HIDDEN, decode, normalize},
    watch::Observer,
};

use super::ComponentPreview;
use crate::{Result, api::SourceKind, context::Context, store::Record, template::is_template};

/// A shorter value of a Secret is mostly an ordinary word, such as a user's name.
const TELLING: usize = 8;

#[derive(Default)]
pub(crate) struct Secrets {
    spellings: Mutex<BTreeSet<String>>,
    /// Objects that may hold a value that their variables' Secret no longer has.
    filled: HashSet<ObjectId>,
}

impl Secrets {
    /// Those of the whole blueprint, as its files and the cluster have them.
    pub async fn of(
        context: &Context,
        observer: &Observer,
        declared: &[Record],
        stored: &[Record],
    ) -> Result<Self> {
        let secrets = Self {
            filled: declared.iter().chain(stored).flat_map(filled).collect(),
            ..Self::default()
        };
        let objects = declared.iter().flat_map(Record::objects);
        for mut secret in objects.filter(|it| it.is(&kinds::SECRET)).cloned() {
            // One that is malformed is refused later.
            normalize(&mut secret).ok();
            secrets.learn(&secret);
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
        let data = object.0["data"].as_object();
        let data = data.filter(|_| object.is(&kinds::SECRET)).into_iter();
        for value in data.flatten().filter_map(|it| decode(it.1.as_str()?)) {
            let plain = String::from_utf8_lossy(value.trim_ascii()).into_owned();
            if plain.len() >= TELLING {
                let spellings = [STANDARD.encode(&value), plain];
                self.spellings.lock().extend(spellings);
            }
        }
    }

    pub fn mask(&self, one: &mut ComponentPreview) {
        let clean = |text: &str| self.without(text);
        one.settings.iter_mut().for_each(|it| it.clean(&clean));
        for change in &mut one.changes {
            for field in &mut change.fields {
                field.clean(&clean);
                if self.filled.contains(&change.object.0) {
                    field.before.iter_mut().for_each(|it| *it = HIDDEN.into());
                }
            }
            let texts = change.reason.iter_mut().chain(&mut change.unknown);
            texts.for_each(|it| *it = clean(it));
        }
    }

    fn without(&self, text: &str) -> String {
        // Backwards, a value comes before those that it begins with.
        let spellings = self.spellings.lock();
        let present = spellings.iter().rev().filter(|it| text.contains(*it));
        present.fold(text.to_owned(), |text, it| text.replace(it, HIDDEN))
    }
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
