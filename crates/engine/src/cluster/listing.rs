//! Paged list requests, repeated while the server answers from a stale cache.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use serde::{Deserialize, de::DeserializeOwned};
use tokio::time::{Instant, sleep_until};

use super::{Cluster, Detail, Query, request::Request, resource::encode};
use crate::{
    Object, Packed, Result,
    backoff::{Backoff, SHORT},
    kinds,
};

/// A server that lags catches up within this time. One that does not was restored from a backup.
const CATCH_UP: Duration = Duration::from_secs(10);
const PAGE: usize = 500;
/// Nothing tells beforehand how large the objects are, and even metadata can hold a copy of the body.
const FIRST_SMALL_PAGE: usize = 20;
const FIRST_PAGE_OF_CRDS: usize = 4;
const SMALL_PAGE_BYTES: usize = 256 << 10;

#[derive(Deserialize)]
struct Page<T> {
    metadata: ListMeta,
    items: Option<Vec<T>>,
}

/// The objects of one list. Those that are kept as text are parsed only when they are taken.
pub struct Listing {
    objects: Vec<Listed>,
    /// The resource version that it shows.
    pub(crate) version: String,
}

enum Listed {
    Open(Object),
    Packed(Packed),
}

impl Listing {
    /// The objects, in the server's order.
    pub fn into_objects(self) -> impl Iterator<Item = Object> + Send {
        self.objects.into_iter().map(|it| match it {
            Listed::Open(object) => object,
            Listed::Packed(packed) => packed.open(),
        })
    }
}

impl Cluster {
    /// Whether it saves memory at the cost of round trips, as the operator does.
    pub fn is_low_memory(&self) -> bool {
        self.is_low_memory
    }

    /// Lists from the server, not from a cache.
    pub async fn list(&self, query: &Query) -> Result<Vec<Object>> {
        Ok(self.listing(query).await?.into_objects().collect())
    }

    /// The same, for a caller that needs only one object at a time.
    pub async fn listing(&self, query: &Query) -> Result<Listing> {
        let (kind, mut backoff) = (&query.resource.kind, Backoff::default());
        let (newest, deadline) = (self.versions.newest(kind), Instant::now() + CATCH_UP);
        loop {
            let listing = self.pages(query).await?;
            // It would bring back what is gone, and hide what is new.
            if (1..newest).contains(&listing.version.parse().unwrap_or(0)) {
                if Instant::now() < deadline {
                    sleep_until(backoff.failed(SHORT)).await;
                    continue;
                }
                self.versions.forget(kind);
            }
            self.versions.saw(kind, &listing.version);
            return Ok(listing);
        }
    }

    async fn pages(&self, query: &Query) -> Result<Listing> {
        let tidy = |mut object| {
            query.tidy(&mut object);
            object
        };
        let (mut objects, mut token) = (Vec::new(), String::new());
        let mut limit = match self.is_low_memory {
            true if query.resource.kind == kinds::CRD => FIRST_PAGE_OF_CRDS,
            true => FIRST_SMALL_PAGE,
            false => PAGE,
        };
        loop {
            let metadata = if self.is_low_memory {
                let page: Page<Packed> = self.page(query, limit, &token).await?;
                let items = page.items.unwrap_or_default();
                let largest = items.iter().map(Packed::size).max().unwrap_or(0);
                limit = (SMALL_PAGE_BYTES / largest.max(1)).clamp(2, PAGE / 4);
                let packed = items.iter().map(|it| tidy(it.open()).into());
                objects.extend(packed.map(Listed::Packed));
                page.metadata
            } else {
                let page: Page<Object> = self.page(query, limit, &token).await?;
                objects.extend(page.items.into_iter().flatten().map(tidy).map(Listed::Open));
                page.metadata
            };
            token = metadata.continue_.unwrap_or_default();
            if token.is_empty() {
                let version = metadata.resource_version.unwrap_or_default();
                return Ok(Listing { objects, version });
            }
        }
    }

    async fn page<T: DeserializeOwned>(
        &self,
        query: &Query,
        limit: usize,
        token: &str,
    ) -> Result<Page<T>> {
        let mut call = Request::get(self.narrowed(query).url(&match token {
            "" => format!("limit={limit}"),
            token => format!("limit={limit}&continue={}", encode(token)),
        })?);
        if query.detail == Detail::Metadata {
            call.accept =
                "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
        }
        self.transport.send(call).await
    }
}
