//! Diagnoses a Component that waits for another, for its objects, or for a hook of its chart.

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
        // Hooks come first, since the objects that the message names may only be waiting for them.
        let mut causes = self.unfinished_hooks(record).await;
        if causes.is_empty() && status.state != State::Waiting {
            causes = self.mentioned(&status.message, "").await;
        }
        if causes.is_empty() {
            for dependency in &status.depends_on {
                causes.extend(self.diagnose_id(&id(dependency)).await);
                if causes.len() >= MOST_CAUSES {
                    causes.truncate(MOST_CAUSES);
                    break;
                }
            }
        }
        let finding = Finding::of(record, &status.message).because(causes);
        Some(finding.helped_by(help(record)))
    }
}

fn help(record: &Object) -> &'static str {
    match record.condition("Ready").map_or("", |it| it.reason()) {
        _ if record.0["spec"]["suspend"] == true => {
            "it is suspended; run `windlass resume`, or take `suspend` out of its HelmRelease"
        }
        "RolledBack" => {
            "mend the chart or its values and run `windlass up`, or try the same ones again with `windlass up --retry`"
        }
        "RenderPending" | "RenderFailed" => {
            "mend what this names, if anything, and run `windlass up`; the operator renders no chart"
        }
        "HookFailed" if record.0["spec"]["release"].is_object() => {
            "run the command again to repeat the hook; one with the delete policy `hook-failed` is gone, and its log with it"
        }
        _ => {
            "mend what this names, if anything, and run `windlass up`; only a running operator goes on by itself"
        }
    }
}
