//! One object of a store, as a tree or as text.

use std::sync::{Arc, Weak};

use super::owners;
use crate::{Object, Packed};

/// One cached object. The fields that the store needs are kept beside it, so that the store never has to parse it.
pub(super) struct Entry {
    pub uid: Box<str>,
    pub version: Box<str>,
    pub generation: Option<i64>,
    pub owners: Box<[Box<str>]>,
    /// The store's revision when this came.
    pub revision: u64,
    body: Body,
}

enum Body {
    Open(Arc<Object>),
    /// Readers share one tree for as long as any of them holds it.
    Packed(Packed, Weak<Object>),
}

impl Entry {
    pub fn new(object: Arc<Object>, revision: u64, packs: bool) -> Self {
        Self {
            uid: object.uid().into(),
            version: object.resource_version().into(),
            generation: object.generation(),
            owners: owners(&object).map(Box::from).collect(),
            revision,
            body: match packs {
                true => Body::Packed(Packed::of(&object), Arc::downgrade(&object)),
                false => Body::Open(object),
            },
        }
    }

    pub fn open(&mut self) -> Arc<Object> {
        match &mut self.body {
            Body::Open(object) => object.clone(),
            Body::Packed(packed, shared) => shared.upgrade().unwrap_or_else(|| {
                let object = Arc::new(packed.open());
                *shared = Arc::downgrade(&object);
                object
            }),
        }
    }

    pub fn keep_open(&mut self) -> Arc<Object> {
        let object = self.open();
        self.body = Body::Open(object.clone());
        object
    }
}
