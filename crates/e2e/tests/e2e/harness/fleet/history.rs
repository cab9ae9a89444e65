//! Every state that the Nodes and ControlNodes went through, as the API server reported it.

use std::{collections::HashMap, pin::pin, sync::Arc};

use futures::{AsyncBufReadExt, StreamExt};
use serde_json::json;
use tokio::{task::JoinSet, time::sleep};

use super::{GROUP_VERSION, Machine};
use crate::harness::{Cluster, Object, RUNTIME, Selection, cluster::RETRY, observed::Observed};

pub struct Recorder {
    seen: Arc<Observed<Vec<Object>>>,
    _tasks: JoinSet<()>,
}

impl Recorder {
    pub(super) fn start(cluster: &Cluster) -> Self {
        let (seen, mut tasks) = (Arc::<Observed<_>>::default(), JoinSet::new());
        for (api_version, kind) in [("v1", "Node"), (GROUP_VERSION, "ControlNode")] {
            let all = Selection::all(api_version, kind, "");
            tasks.spawn_on(record(cluster.clone(), all, seen.clone()), RUNTIME.handle());
        }
        Self {
            seen,
            _tasks: tasks,
        }
    }

    /// What has happened to these machines' signals until now.
    #[track_caller]
    pub fn of(&self, machines: &[&Machine]) -> History {
        let targets = Vec::from_iter(machines.iter().map(|it| it.cluster.get(&it.target())));
        let mut states = self.seen.until("the history to catch up", |seen| {
            let has = |now: &Object| {
                (seen.iter()).any(|it| it.uid() == now.uid() && revision(it) >= revision(now))
            };
            targets.iter().all(has).then(|| seen.clone())
        });
        states.retain(|state| targets.iter().any(|target| target.uid() == state.uid()));
        states.sort_by_key(revision);
        History(states)
    }
}

async fn record(cluster: Cluster, all: Selection, seen: Arc<Observed<Vec<Object>>>) {
    loop {
        let watch =
            http::Request::get(format!("{}watch=true&resourceVersion=0", all.url)).body(Vec::new());
        if let Ok(events) = cluster.client.request_stream(watch.unwrap()).await {
            let mut events = pin!(events.lines());
            while let Some(Ok(event)) = events.next().await {
                let event = serde_json::from_str(&event).unwrap_or(json!({}));
                seen.change(|seen| seen.push(Object(event["object"].clone())));
            }
        }
        sleep(RETRY).await;
    }
}

/// One etcd numbers the writes of all kinds, so this orders them.
fn revision(object: &Object) -> u64 {
    (object.text("/metadata/resourceVersion").parse()).unwrap_or(0)
}

pub struct History(Vec<Object>);

impl History {
    /// The steps of one machine's signals, without repetitions.
    pub fn steps(&self, machine: &Machine) -> Vec<String> {
        let states = self.0.iter().filter(|state| state.name() == machine.name);
        let mut steps = Vec::from_iter(states.map(Object::step).filter(|step| !step.is_empty()));
        steps.dedup();
        steps
    }

    /// Who was in flight, by the last part of their names, after each change of that.
    pub fn flights(&self) -> Vec<Vec<String>> {
        let (mut now, mut flights) = (HashMap::new(), Vec::new());
        for state in &self.0 {
            let name = state.name().rsplit('-').next().unwrap();
            now.insert(name, state.is_in_flight());
            let flying = now.iter().filter(|(_, flying)| **flying);
            let mut flying = Vec::from_iter(flying.map(|(name, _)| name.to_string()));
            flying.sort();
            flights.push(flying);
        }
        flights.dedup();
        flights.retain(|flying| !flying.is_empty());
        flights
    }

    pub fn was_cordoned(&self, machine: &Machine) -> bool {
        (self.0.iter()).any(|state| state.name() == machine.name && state.is_cordoned())
    }

    #[track_caller]
    pub fn assert_stock_could_read_it(&self) {
        let signalled = self.0.iter().filter(|state| !state.step().is_empty());
        signalled.for_each(Object::assert_stock_can_read_its_signal);
    }
}
