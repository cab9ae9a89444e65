//! The objects of one kind, kept current by a watch.

use std::{collections::HashMap, fmt::Debug, pin::pin, time::Duration};

use anyhow::{Context, Result};
use futures::TryStreamExt;
use kube::{
    Api, Resource, ResourceExt,
    runtime::watcher::{self, Event},
};
use serde::de::DeserializeOwned;
use tokio::{sync::watch, task::JoinHandle, time::timeout};

const DEADLINE: Duration = Duration::from_secs(120);

type ByName<K> = HashMap<String, K>;

pub struct Mirror<K> {
    /// `None` until the first list has arrived.
    objects: watch::Receiver<Option<ByName<K>>>,
    task: JoinHandle<Result<()>>,
}

impl<K: Resource + Clone + DeserializeOwned + Debug + Send + Sync + 'static> Mirror<K> {
    /// Lists and then watches, in the background.
    pub fn start(api: Api<K>) -> Self {
        let (sender, objects) = watch::channel(None);
        let task = tokio::spawn(Self::follow(api, sender));
        Self { objects, task }
    }

    /// Returns as soon as `holds` does. Any failure of the watch but its expiry is an error.
    pub async fn until(&mut self, holds: impl Fn(&ByName<K>) -> bool) -> Result<()> {
        let holds = |objects: &Option<_>| objects.as_ref().is_some_and(&holds);
        if self.objects.wait_for(holds).await.is_ok() {
            return Ok(());
        }
        (&mut self.task).await?.context("a watch failed")
    }

    async fn follow(api: Api<K>, sender: watch::Sender<Option<ByName<K>>>) -> Result<()> {
        let mut events = pin!(watcher::watcher(api, watcher::Config::default()));
        let mut listed = ByName::new();
        loop {
            let event = match events.try_next().await {
                // The server's cache of a new kind can begin after our list. The watcher lists again.
                Err(watcher::Error::WatchError(status)) if status.code == 410 => continue,
                event => event?.context("the watch ended")?,
            };
            sender.send_modify(|objects| match (event, objects) {
                (Event::InitApply(object), _) => drop(listed.insert(object.name_any(), object)),
                (Event::InitDone, objects) => *objects = Some(std::mem::take(&mut listed)),
                (Event::Apply(object), Some(all)) => drop(all.insert(object.name_any(), object)),
                (Event::Delete(object), Some(all)) => drop(all.remove(&object.name_any())),
                (Event::Init, _) | (_, None) => {}
            });
        }
    }
}

impl<K> Drop for Mirror<K> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Puts a deadline on a wait.
pub async fn within(what: &str, wait: impl Future<Output = Result<()>>) -> Result<()> {
    let outcome = timeout(DEADLINE, wait).await;
    outcome.with_context(|| format!("waited in vain for {what}"))?
}
