//! Diagnoses a Component that waits for another, or for its objects.

use std::sync::Arc;

use windlass_api::names::BLUEPRINT_LABEL;
use windlass_component::{components, event::State, run};
use windlass_engine::{Object, ObjectId};

use super::{
    Finding,
    walk::{MOST_CAUSES, Walk},
};

pub(super) fn id(name: &str) -> ObjectId {
    ObjectId::new(components().kind, "", name)
}

impl Walk<'_> {
    pub(super) async fn component(&self, record: &Object) -> Option<Finding> {
        let blueprint = record.label(BLUEPRINT_LABEL).map(str::to_owned);
        let known = self.standings.lock().get(&blueprint).cloned();
        let all = match known {
            Some(all) => all,
            None => {
                let listed = run::status(self.cluster, blueprint.as_deref()).await;
                Arc::new(self.read(record.id(), listed)?)
            }
        };
        self.standings.lock().insert(blueprint, all.clone());
        let status = all
            .iter()
            .find(|it| it.component == record.name() && it.state != State::Ready)?;
        let mut causes = match status.state {
            State::Waiting => Vec::new(),
            _ => self.mentioned(&status.message, "").await,
        };
        if causes.is_empty() {
            for dependency in &status.depends_on {
                causes.extend(self.diagnose_id(&id(dependency)).await);
                causes.truncate(MOST_CAUSES);
            }
        }
        let finding = Finding::of(record, &status.message).because(causes);
        Some(finding.helped_by("mend what this names, if anything, and run `windlass up`; only a running operator goes on by itself"))
    }
}
