//! Any other kind: by its conditions, what it reads, what it depends on and what it owns.

use serde_json::Value;
use windlass_engine::{
    Object, ObjectId,
    order::{backing, mentions},
    watch::owners,
};

use super::{
    Finding,
    inquiry::{FEW, Inquiry, and, for_kubectl},
};

impl Inquiry<'_> {
    pub(super) async fn other(&self, object: &Object) -> Option<Finding> {
        let mut says = self.unready(object).await?;
        let domain = backing::of(object);
        let mut needs = domain.map_or_else(|| mentions(object), |it| it.reads(object));
        needs.extend(
            object
                .list("/spec/dependsOn")
                .iter()
                .filter_map(|it| self.referred(object, it)),
        );
        let sources = [
            &object.0["spec"]["sourceRef"],
            &object.0["spec"]["chart"]["spec"]["sourceRef"],
            &object.0["spec"]["issuerRef"],
        ];
        needs.extend(
            sources
                .into_iter()
                .filter_map(|it| self.referred(object, it)),
        );
        let mut causes = Vec::new();
        for id in &needs {
            causes.extend(self.required(id).await);
        }
        if causes.is_empty() {
            causes = self.mentioned(&says, object.namespace()).await;
        }
        if causes.is_empty() && domain.is_none() {
            causes = self.owned(object).await;
            says = and(says, self.last_warning(object).await);
        }
        causes.truncate(FEW);
        let help = domain.and_then(|it| it.remedy(object));
        let help = help.unwrap_or_else(|| {
            format!(
                "see `kubectl describe {}`, and its controller's log",
                for_kubectl(object)
            )
        });
        Some(Finding::of(object, says).because(causes).helped_by(help))
    }

    /// A reference as Flux and cert-manager write them. Without a kind, it is to the object's own.
    fn referred(&self, object: &Object, reference: &Value) -> Option<ObjectId> {
        let resource = match reference["kind"].as_str() {
            Some(kind) => self.catalog.named(kind).into_iter().next()?,
            None => self
                .catalog
                .preferred(&object.kind())
                .filter(|_| object.list("/spec/dependsOn").contains(reference))?,
        };
        let namespace = reference["namespace"]
            .as_str()
            .unwrap_or(object.namespace());
        Some(ObjectId::new(
            resource.kind.clone(),
            resource.scope(namespace),
            reference["name"].as_str()?,
        ))
    }

    async fn owned(&self, object: &Object) -> Vec<Finding> {
        let mut owned = Vec::new();
        for child in self
            .around(&object.id())
            .await
            .iter()
            .filter(|it| owners(it).any(|it| it == object.uid()))
            .take(50)
        {
            owned.extend(self.get(&child.id()).await.flatten());
        }
        self.troubles(&owned, FEW).await
    }
}
