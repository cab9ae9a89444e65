//! The Component CRD and the system namespace, which are in no inventory.

use std::{sync::atomic::Ordering, time::Duration};

use jiff::Timestamp;
use kube::CustomResourceExt;
use windlass_api::{Component, names::REVISION_ANNOTATION};
use windlass_engine::{
    Object, Resource,
    backoff::with_retries,
    cluster::{Precondition, Query},
    kinds::{self, is_established},
    system,
    watch::Observer,
};

use super::Store;
use crate::{Error, Result};

/// Raise it with every change of the schema, or no cluster gets the change.
const REVISION: u32 = 7;
/// For this long after a CRD is established, the server delays each plain create by two seconds.
const NEW_FOR: Duration = Duration::from_secs(6);

/// The CustomResourceDefinition of `Component`.
pub fn definition() -> Object {
    let mut crd = Object(serde_json::to_value(Component::crd()).unwrap_or_default());
    crd.set_annotation(REVISION_ANNOTATION, &REVISION.to_string());
    crd
}

fn is_outdated(crd: &Object) -> bool {
    let revision = crd.annotation(REVISION_ANNOTATION);
    revision.and_then(|it| it.parse().ok()) < Some(REVISION)
}

impl Store {
    pub(super) async fn crd(&self) -> windlass_engine::Result<Option<Object>> {
        let crds = Resource::built_in(kinds::CRD);
        self.cluster.get(&crds, "", Component::crd_name()).await
    }

    /// Installs or upgrades the CRD and its admission policy, and waits until it is established.
    pub async fn install(&self) -> Result<()> {
        if self.in_secrets().is_some() {
            return Ok(());
        }
        let early = Self::new(&self.cluster.early());
        let (binding, crd) = futures::join!(early.orphan_binding(), with_retries(|| early.crd()));
        let crd = self.install_crd(crd?).await?;
        self.install_orphan_policy(binding, &crd).await?;
        self.await_established(&crd).await
    }

    /// Sends the reads of [`Self::install`].
    pub async fn read_installation(&self) {
        drop(futures::join!(self.orphan_binding(), self.crd()));
    }

    /// It never downgrades. `live` is the CRD as it was last read.
    async fn install_crd(&self, mut live: Option<Object>) -> Result<Object> {
        let crds = Resource::built_in(kinds::CRD);
        Ok(loop {
            let precondition = match &live {
                Some(going) if going.is_terminating() => {
                    self.release_records_of(going).await?;
                    live = with_retries(|| self.crd()).await?;
                    continue;
                }
                Some(live) if !is_outdated(live) => break live.clone(),
                Some(live) => Precondition::Unchanged(live),
                None => Precondition::Absent,
            };
            match with_retries(|| self.cluster.apply(&crds, definition(), precondition)).await {
                Err(error) if error.is_conflict() => live = with_retries(|| self.crd()).await?,
                applied => break applied?,
            }
        })
    }

    async fn await_established(&self, crd: &Object) -> Result<()> {
        let crds = Resource::built_in(kinds::CRD);
        if is_established(crd) {
            let is_old = (crd.created()).is_some_and(|it| it + NEW_FOR < Timestamp::now());
            self.has_old_crd.store(is_old, Ordering::Relaxed);
            return Ok(());
        }
        let observer = Observer::new(&self.cluster);
        loop {
            match observer.one(&crds, &crd.id()).await {
                Ok(Some(live)) if is_established(&live) => return Ok(()),
                Ok(Some(live)) => {
                    if let Some(names) = live.condition("NamesAccepted").filter(|it| it.is_false())
                    {
                        return Err(unusable(&names.explanation()));
                    }
                }
                Ok(None) => return Err(unusable("it was deleted")),
                Err(error) if error.is_transient() => {}
                Err(error) => return Err(error.into()),
            }
            #[expect(clippy::disallowed_methods, reason = "the wait can end in an error")]
            observer.changed(None).await;
        }
    }

    /// Releases every record of a CRD that is being deleted, and waits for its end. Their objects stay.
    async fn release_records_of(&self, crd: &Object) -> Result<()> {
        for record in self.list_for_index("").await? {
            self.release(&record).await?;
        }
        let observer = Observer::new(&self.cluster);
        let query = Query::one(&Resource::built_in(kinds::CRD), &crd.id());
        while observer.view(&query).await?.by_uid(crd.uid()).is_some() {
            #[expect(clippy::disallowed_methods, reason = "the wait can end in an error")]
            observer.changed(None).await;
        }
        Ok(())
    }

    /// Makes the system namespace, unless it exists.
    pub async fn make_namespace(&self) -> Result<()> {
        Ok(system::make_namespace(&self.cluster).await?)
    }
}

fn unusable(cause: &str) -> Error {
    Error::unreadable(format!("the CRD {}", Component::crd_name()), cause)
}

#[cfg(test)]
mod tests {
    use windlass_engine::digest::sha256_hex;

    use super::*;

    #[test]
    fn a_changed_schema_has_a_new_revision() {
        let digest = sha256_hex(definition().0["spec"].to_string().as_bytes());
        assert_eq!(
            (REVISION, &digest[..16]),
            (7, "0e0e3897ab491e74"),
            "raise REVISION, then update this pair"
        );
    }

    #[test]
    fn a_later_crd_is_never_replaced() {
        let at = |revision: &str| {
            let mut crd = definition();
            crd.set_annotation(REVISION_ANNOTATION, revision);
            is_outdated(&crd)
        };
        assert_eq!(
            [at("0"), at(&REVISION.to_string()), at("999")],
            [true, false, false]
        );
    }
}
