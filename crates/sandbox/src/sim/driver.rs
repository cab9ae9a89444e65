//! Watches one kind and gives each of its objects a task, so that none waits for another.

use std::{collections::HashMap, fmt::Debug, mem, pin::pin, sync::Arc, time::Duration};

use futures::{FutureExt, Stream, StreamExt, future::BoxFuture};
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, Preconditions},
    runtime::watcher::{self, Event},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use tokio::{
    sync::{Semaphore, watch},
    time::sleep,
};

/// The pause before a retry. It is short and constant, because the server is local and tests wait for us after an
/// outage.
const RETRY: Duration = Duration::from_millis(500);
const CONCURRENT_STEPS: usize = 16;

/// A future that resolves when an object needs another step although it has not changed.
pub type Wake = BoxFuture<'static, ()>;

pub fn on_change() -> Wake {
    futures::future::pending().boxed()
}

/// A typed Kubernetes object that can be watched.
pub trait Object:
    Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}
impl<K> Object for K where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}

/// A simulated controller for one kind of object.
pub trait Simulation: Send + Sync + 'static {
    type Object: Object;
    /// The state that is kept for each object between its steps.
    type State: Default + Send;

    /// Does what the object needs now. It must not wait for anything but the API server.
    fn step(
        &self,
        object: &Self::Object,
        state: &mut Self::State,
    ) -> impl Future<Output = kube::Result<Wake>> + Send;
}

pub async fn drive<S: Simulation>(client: Client, config: watcher::Config, simulation: S) {
    let shared = Arc::new((simulation, Semaphore::new(CONCURRENT_STEPS)));
    // A task ends when its sender is dropped.
    let mut tasks = HashMap::<_, watch::Sender<Arc<S::Object>>>::new();
    let mut unconfirmed = HashMap::new();
    let mut events = pin!(events::<S::Object>(client, config));
    while let Some(event) = events.next().await {
        match event {
            Event::Init => unconfirmed.extend(mem::take(&mut tasks)),
            Event::InitDone => unconfirmed.clear(),
            Event::Delete(object) => drop(tasks.remove(&object.uid())),
            Event::Apply(object) | Event::InitApply(object) => {
                let (uid, object) = (object.uid(), Arc::new(object));
                let task = match tasks.remove(&uid).or_else(|| unconfirmed.remove(&uid)) {
                    Some(task) => {
                        task.send_replace(object);
                        task
                    }
                    None => {
                        let (task, versions) = watch::channel(object);
                        tokio::spawn(reconcile_object(shared.clone(), versions));
                        task
                    }
                };
                tasks.insert(uid, task);
            }
        }
    }
}

async fn reconcile_object<S: Simulation>(
    shared: Arc<(S, Semaphore)>,
    mut versions: watch::Receiver<Arc<S::Object>>,
) {
    let (simulation, slots) = &*shared;
    let mut state = S::State::default();
    loop {
        let slot = slots.acquire().await;
        let object = versions.borrow_and_update().clone();
        let wake = match simulation.step(&object, &mut state).await {
            Ok(wake) => wake,
            // Usually the watch is about to bring a newer version, which cuts the pause short.
            Err(error) => {
                tracing::debug!(%error, name = object.name_any(), "a simulated step failed");
                sleep(RETRY).boxed()
            }
        };
        drop(slot);
        tokio::select! {
            biased;
            changed = versions.changed() => if changed.is_err() { return },
            () = wake => {}
        }
    }
}

/// The events of a kind in all namespaces, through any outage.
pub fn events<K: Object>(
    client: Client,
    config: watcher::Config,
) -> impl Stream<Item = Event<K>> + Send {
    watcher::watcher(Api::all(client), config).filter_map(|event| async {
        if let Err(error) = &event {
            tracing::debug!(%error, "a simulator's watch failed");
            sleep(RETRY).await;
        }
        event.ok()
    })
}

/// Sets the status of this very version of `object`.
pub async fn write_status<K>(
    client: &Client,
    object: &K,
    status: impl Serialize,
) -> kube::Result<()>
where
    K: Object + Resource<Scope = NamespaceResourceScope>,
{
    let patch =
        json!({"metadata": {"resourceVersion": object.resource_version()}, "status": status});
    let (name, params) = (object.name_any(), PatchParams::default());
    namespaced_api(client, object)
        .patch_status(&name, &params, &Patch::Merge(patch))
        .await
        .map(drop)
}

pub fn namespaced_api<K>(client: &Client, object: &K) -> Api<K>
where
    K: Object + Resource<Scope = NamespaceResourceScope>,
{
    Api::namespaced(
        client.clone(),
        object.meta().namespace.as_deref().unwrap_or_default(),
    )
}

/// Deletes `object` at once, and not a later one of the same name.
pub async fn delete<K: Object>(api: &Api<K>, object: &K) -> kube::Result<()> {
    let same = Preconditions {
        uid: object.uid(),
        resource_version: None,
    };
    let params = DeleteParams::default().grace_period(0).preconditions(same);
    api.delete(&object.name_any(), &params).await.map(drop)
}
