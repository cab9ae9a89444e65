//! Notes in each record what the run was given.

use std::sync::Arc;

use crate::{
    api::{Assignments, Blueprint, Given, Inputs},
    event::Direction,
    store::Record,
};

/// What one run puts in the `origin.given` of its records.
pub(super) struct Stamp<'a> {
    inputs: Option<&'a Inputs>,
    assignments: Option<Arc<Assignments>>,
    direction: Direction,
}

impl<'a> Stamp<'a> {
    pub fn new(blueprint: &'a Blueprint, direction: Direction) -> Self {
        let inputs = blueprint.inputs.as_ref();
        let set = inputs.map(|it| &it.arguments.set);
        Self {
            inputs,
            assignments: set.filter(|it| !it.is_empty()).cloned().map(Arc::new),
            direction,
        }
    }

    /// A teardown leaves what `up` has noted, for it may have to be run again.
    pub fn put_on(&self, record: &mut Record) {
        let is_kept = self.direction == Direction::Down && record.is_stored();
        // People reach one cluster at different addresses, and that must not cause a write.
        let cluster = record.given().and_then(|it| it.cluster.clone());
        let (Some(inputs), Some(origin), false) = (self.inputs, &mut record.spec.origin, is_kept)
        else {
            return;
        };
        let (arguments, rendering) = (&inputs.arguments, inputs.components.get(&origin.component));
        origin.given = Some(Given {
            set: arguments.set.keys().cloned().collect(),
            set_secret: None,
            allow_unset: arguments.allow_unset,
            namespace: arguments.namespace.clone(),
            env: arguments.env.clone(),
            cluster: cluster.or_else(|| arguments.cluster.clone()),
            empty_files: rendering
                .map(|it| it.empty_files.clone())
                .unwrap_or_default(),
        });
        record.assignments.clone_from(&self.assignments);
    }
}
