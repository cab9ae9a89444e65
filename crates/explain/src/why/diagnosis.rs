//! Explains a run that has failed or timed out, as `why` would.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::timeout;
use windlass_api::secret_values::SecretValues;
use windlass_component::event::{Event, State};
use windlass_engine::Cluster;

use super::{Explanation, add_logs, after_run};

/// It comes after the time that the user has allowed.
const WITHIN: Duration = Duration::from_secs(5);
const MOST_COMPONENTS: usize = 3;

/// The components of a run that have failed, each with its last message.
#[derive(Default)]
pub struct Diagnosis(BTreeMap<String, String>);

impl Diagnosis {
    /// Takes note of an event of the run.
    pub fn observe(&mut self, event: &Event) {
        if let Event::Component {
            component,
            state: State::Failed,
            message,
        } = event
        {
            self.0.insert(component.clone(), message.clone());
        }
    }

    /// Why the first few have failed, as far as the cluster tells in time. The run's `secrets` are hidden in logs.
    pub async fn explain(self, cluster: &Cluster, secrets: &SecretValues) -> Vec<Explanation> {
        let mut found = Vec::new();
        let explain = async {
            for (component, message) in self.0.iter().take(MOST_COMPONENTS) {
                found.extend(after_run(cluster, component, message).await.ok().flatten());
            }
        };
        // The failure is reported in any case.
        let _ = timeout(WITHIN, explain).await;
        add_logs(cluster, &mut found, secrets).await;
        found
    }
}
