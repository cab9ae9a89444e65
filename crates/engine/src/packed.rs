//! Objects stored as JSON text, which takes a tenth of the memory of a parsed tree.

use serde::Deserialize;

use crate::{Object, schema::packing};

/// An object as JSON text.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Object")]
pub struct Packed(Box<str>);

impl Packed {
    /// Packs an object.
    pub fn of(object: &Object) -> Self {
        Self(object.0.to_string().into())
    }

    /// The object again.
    pub fn open(&self) -> Object {
        // The text was printed from a tree that had been parsed, so it parses.
        serde_json::from_str(&self.0).unwrap_or_default()
    }

    /// About how many bytes the server sends for it.
    pub(crate) fn size(&self) -> usize {
        self.0.len() + packing::schema_bytes(&self.0)
    }
}

impl From<Object> for Packed {
    fn from(object: Object) -> Self {
        Self::of(&object)
    }
}
