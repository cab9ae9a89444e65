//! Diagnoses any other kind: by its conditions, what it reads, what it depends on and what it owns.

use serde_json::Value;
use windlass_engine::{
    Object, ObjectId,
    order::{backing, mentions},
};

use super::{
    Finding,
    walk::{MOST_CAUSES, Walk, for_kubectl, with_detail},
};

impl Walk<'_> {
    pub(super) async fn other(&self, object: &Object) -> Option<Finding> {
        let mut says = self.unready(object).await?;
        let domain = backing::of(object);
        let mut needs = domain.map_or_else(|| mentions(object), |it| it.reads(object));
        let spec = &object.0["spec"];
        let sources = [
            &spec["sourceRef"],
            &spec["chart"]["spec"]["sourceRef"],
            &spec["issuerRef"],
        ];
        let references = object.list("/spec/dependsOn").iter().chain(sources);
        needs.extend(references.filter_map(|it| self.referred(object, it)));
        let mut causes = Vec::new();
        for id in &needs {
            causes.extend(self.diagnose_id(id).await);
        }
        if causes.is_empty() {
            causes = self.mentioned(&says, object.namespace()).await;
        }
        if causes.is_empty() && domain.is_none() {
            causes = self.owned(object).await;
            says = with_detail(says, &self.last_warning(object).await);
        }
        causes.truncate(MOST_CAUSES);
        let help = domain.and_then(|it| it.remedy(object));
        let help = help.unwrap_or_else(|| {
            let name = for_kubectl(object);
            format!("see `kubectl describe {name}`, and its controller's log")
        });
        Some(Finding::of(object, says).because(causes).helped_by(help))
    }

    /// A reference as Flux and cert-manager write them. Without a kind, it is to the object's own.
    fn referred(&self, object: &Object, reference: &Value) -> Option<ObjectId> {
        let resource = match reference["kind"].as_str() {
            Some(kind) => self.catalog.named(kind).into_iter().next()?,
            None if !object.list("/spec/dependsOn").contains(reference) => return None,
            None => self.catalog.preferred(&object.kind())?,
        };
        let namespace = reference["namespace"].as_str();
        let namespace = resource.scope(namespace.unwrap_or(object.namespace()));
        let name = reference["name"].as_str()?;
        Some(ObjectId::new(resource.kind.clone(), namespace, name))
    }

    async fn owned(&self, object: &Object) -> Vec<Finding> {
        let mut owned = Vec::new();
        for child in self.owned_by(object).await.iter().take(50) {
            owned.extend(self.get(&child.id()).await.flatten());
        }
        self.diagnose_first(&owned, MOST_CAUSES).await
    }
}
