//! What the objects that others read will hold, once the run has got that far.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use parking_lot::Mutex;
use serde_json::Value;
use windlass_engine::{
    GroupKind, Object, ObjectId, kinds,
    secret::{HIDDEN, decode},
};

/// A shorter value of a Secret is mostly an ordinary word, such as a user's name.
const TELLING: usize = 8;

#[derive(Clone)]
pub(crate) enum Prospect {
    /// Either state is `None` if the object does not exist then.
    Known {
        before: Option<Arc<Object>>,
        after: Option<Arc<Object>>,
    },
    /// It may change, for this reason.
    Unknown(String),
}

impl Prospect {
    /// The keys of a ConfigMap or Secret whose values differ.
    pub fn changed_keys(&self) -> Vec<&str> {
        let Self::Known { before, after } = self else {
            return Vec::new();
        };
        let of = |it: &'_ Option<Arc<Object>>, section: &str, key: &str| {
            it.as_ref().map(|it| it.0[section][key].clone())
        };
        let mut changed = BTreeSet::new();
        for section in ["data", "binaryData"] {
            let maps = before
                .iter()
                .chain(after)
                .filter_map(|it| it.0[section].as_object());
            let keys = maps.flat_map(|it| it.keys()).map(String::as_str);
            changed.extend(keys.filter(|key| of(before, section, key) != of(after, section, key)));
        }
        changed.into_iter().collect()
    }
}

#[derive(Default)]
pub(crate) struct Prospects {
    /// The text that stands for a value that is not known yet.
    pub placeholder: Option<&'static str>,
    /// The Namespaces that the blueprint declares.
    pub namespaces: HashSet<String>,
    /// The kinds whose CRDs it declares.
    pub kinds: HashSet<GroupKind>,
    objects: Mutex<BTreeMap<ObjectId, Prospect>>,
    redefined: Mutex<HashSet<GroupKind>>,
    secrets: Mutex<BTreeSet<String>>,
}

impl Prospects {
    pub fn new<'a>(
        declared: impl Iterator<Item = &'a Object>,
        placeholder: Option<&'static str>,
    ) -> Self {
        let mut prospects = Self {
            placeholder,
            ..Self::default()
        };
        for object in declared {
            prospects
                .kinds
                .extend(kinds::defined_by(object).map(|it| it.0));
            prospects.namespaces.extend(
                object
                    .is(&kinds::NAMESPACE)
                    .then(|| object.name().to_owned()),
            );
        }
        prospects
    }

    pub fn of(&self, id: &ObjectId) -> Option<Prospect> {
        self.objects.lock().get(id).cloned()
    }

    pub fn all(&self) -> BTreeMap<ObjectId, Prospect> {
        self.objects.lock().clone()
    }

    pub fn note(&self, id: ObjectId, prospect: Prospect) {
        if let Prospect::Known { before, after } = &prospect {
            before
                .iter()
                .chain(after)
                .for_each(|it| self.learn_secret(it));
        }
        self.objects.lock().insert(id, prospect);
    }

    /// The server would check objects of this kind against a schema that is about to change.
    pub fn redefine(&self, kind: GroupKind) {
        self.redefined.lock().insert(kind);
    }

    pub fn is_redefined(&self, kind: &GroupKind) -> bool {
        self.redefined.lock().contains(kind)
    }

    fn learn_secret(&self, object: &Object) {
        let data = object.0["data"]
            .as_object()
            .filter(|_| object.is(&kinds::SECRET));
        let values = data
            .into_iter()
            .flat_map(|it| it.values())
            .filter_map(Value::as_str);
        for value in values.filter_map(decode).filter(|it| it.len() >= TELLING) {
            let plain = String::from_utf8_lossy(value.trim_ascii()).into_owned();
            let spellings = [STANDARD.encode(&value), plain];
            self.secrets
                .lock()
                .extend(spellings.into_iter().filter(|it| it.len() >= TELLING));
        }
    }

    /// The text without the values of the blueprint's Secrets, which a user may have put elsewhere too.
    pub fn without_secrets(&self, text: &str) -> String {
        // Backwards, a value comes before those that it begins with.
        let secrets = self.secrets.lock();
        let present = secrets.iter().rev().filter(|it| text.contains(*it));
        present.fold(text.to_owned(), |text, it| text.replace(it, HIDDEN))
    }
}
