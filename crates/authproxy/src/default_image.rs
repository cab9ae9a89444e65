//! The image of the proxies that name none. It is stored, so that a new binary rolls nothing.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    sync::Arc,
    time::Duration,
};

use serde_json::{Value, json};
use tokio::time::Instant;
use windlass_engine::{
    Cluster, Error, GroupKind, Object, ObjectId, Resource, Result,
    backoff::Backoff,
    cluster::{Patch, Query},
    controller::{Harness, Next, Reconcile, run},
    kinds,
    system::{FORMAT_ANNOTATION, SYSTEM_NAMESPACE},
    watch::Observer,
};

use crate::{DEFAULT_IMAGE, creation::create, workloads};

const FORMAT: &str = "1";
/// Annotation with the image that was recorded at first. It goes with the first change.
const FIRST_IMAGE: &str = "windlass.dev/first-image";
const STAMP_PREFIX: &str = "cloudsql.cloud.google.com/";

/// The default proxy image, as it is stored in a ConfigMap.
#[derive(Clone, Debug, PartialEq)]
pub struct DefaultImage {
    pub image: String,
    /// Whether a user has changed it since it was first recorded.
    pub is_chosen: bool,
}

fn id() -> ObjectId {
    ObjectId::new(kinds::CONFIG_MAP, SYSTEM_NAMESPACE, "authproxy")
}

fn config_maps() -> Resource {
    Resource::built_in(kinds::CONFIG_MAP)
}

async fn stored(observer: &Observer) -> Result<Option<Arc<Object>>> {
    observer.one(&config_maps(), &id()).await
}

/// None until it has been recorded.
pub async fn read(observer: &Observer) -> Result<Option<DefaultImage>> {
    let record = stored(observer).await?;
    Ok(record.as_deref().and_then(DefaultImage::of))
}

impl DefaultImage {
    fn of(record: &Object) -> Option<Self> {
        let image = record.text("/data/image").trim();
        (!image.is_empty()).then(|| Self {
            image: image.to_owned(),
            is_chosen: record.annotation(FIRST_IMAGE) != Some(image),
        })
    }

    fn record(&self) -> Object {
        let mut record = Object(json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"namespace": SYSTEM_NAMESPACE, "name": id().name},
            "data": {"image": self.image},
        }));
        record.set_annotation(FORMAT_ANNOTATION, FORMAT);
        if !self.is_chosen {
            record.set_annotation(FIRST_IMAGE, &self.image);
        }
        record
    }
}

/// Creates the ConfigMap while there is none. As the leader, also makes it follow `flag`.
pub async fn keep(flag: Option<&str>, harness: &Harness) -> Infallible {
    run(DefaultImageReconciler {
        flag,
        harness,
        observer: Observer::new(&harness.cluster),
        is_leading: false,
        last: None,
    })
    .await
}

/// Reconciles the ConfigMap that stores the default image.
struct DefaultImageReconciler<'a> {
    flag: Option<&'a str>,
    harness: &'a Harness,
    observer: Observer,
    /// Whether this process led when the pass began.
    is_leading: bool,
    /// The last known default, from which a deleted ConfigMap is made again.
    last: Option<DefaultImage>,
}

impl Reconcile for DefaultImageReconciler<'_> {
    type Error = Error;

    fn observer(&self) -> &Observer {
        &self.observer
    }

    async fn reconcile(&mut self) -> Result<Next> {
        self.is_leading = self.harness.leadership.is_leading();
        let (cluster, record) = (self.observer.cluster(), stored(&self.observer).await?);
        let known = record.as_deref().and_then(DefaultImage::of);
        let mut wanted = match known.or(self.last.take()) {
            Some(known) => known,
            None => first(self.flag, cluster).await?,
        };
        self.last = Some(wanted.clone());
        let Some(record) = record else {
            create(&self.observer, wanted.record()).await?;
            return Ok(Next::Wait(None));
        };
        if let Some(image) = self.flag.filter(|it| *it != wanted.image) {
            (wanted.image, wanted.is_chosen) = (image.to_owned(), true);
        }
        let first = (!wanted.is_chosen).then_some(wanted.image.as_str());
        let holds = record.text("/data/image").trim() == wanted.image
            && record.annotation(FIRST_IMAGE) == first;
        if !holds && self.is_leading {
            let change = json!({
                "metadata": {"annotations": {FIRST_IMAGE: first}},
                "data": {"image": wanted.image},
            });
            let patch = Patch::unchanged(&record, change);
            cluster.patch(&config_maps(), &record, patch).await?;
        }
        Ok(Next::Wait(None))
    }

    fn report(&mut self, error: &Error) {
        tracing::warn!(%error, "cannot record the default proxy image");
    }

    fn retry_at(&self, _: &Error, backoff: &mut Backoff) -> Instant {
        backoff.failed(Duration::from_secs(60))
    }

    async fn woken(&self) {
        match self.is_leading {
            true => self.harness.leadership.lost().await,
            false => self.harness.leadership.won().await,
        }
    }
}

async fn first(flag: Option<&str>, cluster: &Cluster) -> Result<DefaultImage> {
    let image = match flag {
        Some(image) => image.to_owned(),
        None => in_use(cluster).await?.unwrap_or(DEFAULT_IMAGE.to_owned()),
    };
    Ok(DefaultImage {
        image,
        is_chosen: false,
    })
}

/// What an earlier operator gave to running pods or, if there are none, wrote in templates.
async fn in_use(cluster: &Cluster) -> Result<Option<String>> {
    let query = Query::all(&crate::resource()).metadata();
    let proxies = cluster.list(&query).await?;
    let namespaces = BTreeSet::from_iter(proxies.iter().map(Object::namespace));
    let list = async |kinds: &[GroupKind]| -> Result<Vec<Object>> {
        let mut objects = Vec::new();
        for namespace in &namespaces {
            for kind in kinds {
                objects.extend(cluster.list(&workloads::query(kind, namespace)).await?);
            }
        }
        Ok(objects)
    };
    let mut pods = list(&[kinds::POD]).await?;
    pods.retain(|pod| !matches!(pod.text("/status/phase"), "Succeeded" | "Failed"));
    if let Some(image) = commonest(pods.iter().map(|pod| &pod.0)) {
        return Ok(Some(image));
    }
    let owners = list(&[kinds::DEPLOYMENT, kinds::STATEFUL_SET, kinds::DAEMON_SET]).await?;
    Ok(commonest(owners.iter().map(|it| &it.0["spec"]["template"])))
}

fn commonest<'a>(pods: impl Iterator<Item = &'a Value>) -> Option<String> {
    let annotations = pods.filter_map(|pod| pod["metadata"]["annotations"].as_object());
    let stamps = annotations.flatten();
    let stamps = stamps.filter(|(key, _)| key.starts_with(STAMP_PREFIX));
    let mut counts = BTreeMap::<&str, usize>::new();
    for (_, image) in stamps.filter_map(|(_, stamp)| stamp.as_str()?.split_once(',')) {
        *counts.entry(image).or_default() += 1;
    }
    counts.remove("");
    let (image, _) = counts.into_iter().max_by_key(|(_, count)| *count)?;
    Some(image.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_stamps_with_an_image_count() {
        let pod = |key: &str, stamp| json!({"metadata": {"annotations": {key: stamp}}});
        let key = "cloudsql.cloud.google.com/db";
        let stamps = ["1,z", "1,a", "2,a", "1,", "2,", "3,", "bad"];
        let mut pods = Vec::from(stamps.map(|it| pod(key, it)));
        pods.extend(["1,z"; 3].map(|it| pod("other.test/db", it)));
        assert_eq!(commonest(pods.iter()).unwrap(), "a");
        assert_eq!(commonest(pods[3..].iter()), None);
    }

    #[test]
    fn an_edit_is_a_choice() {
        let first = DefaultImage {
            image: "a".to_owned(),
            is_chosen: false,
        };
        let mut record = first.record();
        assert_eq!(DefaultImage::of(&record), Some(first));
        record.set(&["data", "image"], "b");
        assert!(DefaultImage::of(&record).unwrap().is_chosen);
    }
}
