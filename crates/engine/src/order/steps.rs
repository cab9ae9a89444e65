//! An order among the objects of one component that the user states.

use std::collections::BTreeMap;

use super::{
    Order,
    stages::{CLASSES, FOUNDATIONS},
};
use crate::Object;

/// A whole number, 0 unless it is given. An object waits until all of lower steps are ready.
pub const STEP_ANNOTATION: &str = "windlass.dev/step";

/// The step of an object.
pub fn step(object: &Object) -> i64 {
    let given = object.annotation(STEP_ANNOTATION);
    given.and_then(|it| it.trim().parse().ok()).unwrap_or(0)
}

impl Order {
    /// Foundations and classes come first whatever they say. Any other need of a later step is dropped, so no cycle forms.
    pub(super) fn add_steps(&mut self, objects: &[&Object]) {
        let steps = Vec::from_iter(objects.iter().map(|it| step(it)));
        if steps.iter().all(|it| *it == 0) {
            return;
        }
        let mut by_step = BTreeMap::from_iter(steps.iter().map(|it| (*it, Vec::new())));
        let mut is_first = vec![false; objects.len()];
        for at in self.groups[FOUNDATIONS].iter().chain(&self.groups[CLASSES]) {
            is_first[*at] = true;
        }
        for at in (0..objects.len()).filter(|at| !is_first[*at]) {
            by_step.entry(steps[at]).or_default().push(at);
        }
        let mut earlier = Vec::new();
        for (step, members) in by_step {
            let mut narrowed = BTreeMap::from([FOUNDATIONS, CLASSES].map(|it| (it, it)));
            for at in &members {
                for group in &mut self.needs[*at] {
                    *group = *narrowed.entry(*group).or_insert_with(|| {
                        let mut peers = self.groups[*group].clone();
                        peers.retain(|it| steps[*it] == step);
                        self.groups.push(peers);
                        self.groups.len() - 1
                    });
                }
                self.needs[*at].extend(&earlier);
            }
            earlier.push(self.groups.len());
            self.groups.push(members);
        }
    }
}
