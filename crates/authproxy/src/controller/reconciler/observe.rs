//! Reads all that the plan of a namespace depends on.

use std::sync::Arc;

use jiff::Timestamp;
use windlass_engine::{Object, ObjectId, Resource, Result, kinds, watch::View};

use super::{NamespaceReconciler, PassResult};
use crate::{
    CRDS, Defaults, Proxy, UNSERVED_NAMESPACES,
    api::FORMAT,
    controller::writer::{ProxyWriter, has_finalizer, status_of},
    default_image,
    inject::FIRST_WITH_NATIVE_SIDECARS,
    plan::DeclaredProxy,
    workloads::{KINDS, query},
};

/// The AuthProxyWorkloads, workloads and defaults that one pass has read.
pub(super) struct Snapshot {
    pub declared: Vec<DeclaredProxy>,
    pub objects: Vec<Arc<Object>>,
    pub defaults: Defaults,
    pub is_image_chosen: bool,
    /// Nothing is rolled in it, and nothing is waited for.
    pub is_namespace_terminating: bool,
}

impl NamespaceReconciler {
    /// `None` until the default image is stored.
    pub(super) async fn observe(
        &mut self,
        stored: Vec<Arc<Object>>,
        view: &View,
        result: &mut PassResult,
    ) -> Result<Option<Snapshot>> {
        let queries = KINDS.map(|kind| query(&kind, &self.namespace));
        queries.iter().for_each(|it| self.observer.prefetch(it));
        let is_any_terminating = stored.iter().any(|it| it.is_terminating());
        let declared = self.declared(stored, view, result).await?;
        let Some(default) = default_image::read(&self.observer).await? else {
            return Ok(None);
        };
        let mut objects = Vec::new();
        for query in &queries {
            objects.extend(self.observer.view(query).await?.all());
        }
        let native_sidecars = match self.native_sidecars {
            Some(known) => known,
            None => self.observer.cluster().version().await? >= FIRST_WITH_NATIVE_SIDECARS,
        };
        self.native_sidecars = Some(native_sidecars);
        Ok(Some(Snapshot {
            declared,
            objects,
            defaults: Defaults {
                image: default.image,
                native_sidecars,
            },
            is_image_chosen: default.is_chosen,
            is_namespace_terminating: is_any_terminating && self.is_namespace_terminating().await?,
        }))
    }

    /// Those that can be served. The others are reported, or let go.
    async fn declared(
        &mut self,
        stored: Vec<Arc<Object>>,
        view: &View,
        result: &mut PassResult,
    ) -> Result<Vec<DeclaredProxy>> {
        let is_newly_deleted = |it: &Arc<Object>| {
            it.is_terminating()
                && has_finalizer(it)
                && it.number("/status/observedGeneration") != it.generation()
        };
        let is_crd_deleted = stored.iter().any(is_newly_deleted) && self.is_crd_deleted().await?;
        let mut known = std::mem::take(&mut self.proxies);
        let (mut declared, now) = (Vec::new(), Timestamp::now());
        for object in stored {
            let mut writer = ProxyWriter::new(&self.shared.harness, view, object.clone());
            if object.is_terminating() && (is_crd_deleted || !has_finalizer(&object)) {
                result.note(writer.release(&[]).await.map(|()| None));
                continue;
            }
            let same = (known.remove(object.uid())).filter(|it| Arc::ptr_eq(&it.object, &object));
            match same.map_or_else(|| Proxy::read(object.clone()).map(Arc::new), Ok) {
                // A later Windlass is serving it.
                _ if object.number("/status/format") > Some(FORMAT.into()) => {}
                Ok(_) if UNSERVED_NAMESPACES.contains(&object.namespace()) => {
                    let problem = format!("pods in {} never get a proxy", self.namespace);
                    result.note(writer.reject(&problem).await.map(|()| None));
                }
                Ok(proxy) => {
                    self.proxies.insert(object.uid().to_owned(), proxy.clone());
                    let status = status_of(&object, now);
                    declared.push(DeclaredProxy { proxy, status });
                }
                Err(problem) => drop(result.note(writer.reject(&problem).await.map(|()| None))),
            }
        }
        self.written_at
            .retain(|uid, _| self.proxies.contains_key(uid));
        Ok(declared)
    }

    /// Removing the CRD must not take the proxies out of running pods.
    async fn is_crd_deleted(&self) -> Result<bool> {
        let crds = Resource::built_in(kinds::CRD);
        let crd = self.observer.cluster().get(&crds, "", CRDS[0]).await?;
        Ok(crd.is_none_or(|it| it.is_terminating()))
    }

    async fn is_namespace_terminating(&self) -> Result<bool> {
        let id = ObjectId::new(kinds::NAMESPACE, "", &self.namespace);
        let namespaces = Resource::built_in(kinds::NAMESPACE);
        let namespace = self.observer.one(&namespaces, &id).await?;
        Ok(namespace.is_none_or(|it| it.is_terminating()))
    }
}
