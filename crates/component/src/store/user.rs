//! The objects that keep others in use.

use windlass_engine::{Object, ObjectId, kinds};

/// An object that names another, and how to notice that it may no longer do so.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct User {
    pub id: ObjectId,
    /// The object itself or, if it is only declared, its Component.
    pub source: ObjectId,
    /// The source's [`Self::version_of`] when it was read.
    pub version: String,
}

impl User {
    /// It changes with all that bears on what an object uses, and not with the rest of its status.
    pub fn version_of(live: &Object) -> String {
        let spec = live.generation().map(|it| it.to_string());
        let spec = spec.as_deref().unwrap_or(live.resource_version());
        let has_ended = live.is_terminating() || kinds::has_finished(live);
        Self::version(live.uid(), spec, has_ended)
    }

    pub fn version(uid: &str, spec: &str, has_ended: bool) -> String {
        format!("{uid}/{spec}/{has_ended}")
    }
}
