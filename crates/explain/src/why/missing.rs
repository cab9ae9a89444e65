//! An object that does not exist, and what should have made it.

use windlass_component::components;
use windlass_engine::{GroupKind, Object, ObjectId, kinds, order::backing};

use super::{Finding, inquiry::Inquiry};

/// Kinds that make a Secret, and the field that names it if their own name does not.
const SECRET_MAKERS: [(GroupKind, &str); 3] = [
    (
        GroupKind::known("cert-manager.io", "Certificate"),
        "/spec/secretName",
    ),
    (
        GroupKind::known("external-secrets.io", "ExternalSecret"),
        "/spec/target/name",
    ),
    (
        GroupKind::known("bitnami.com", "SealedSecret"),
        "/spec/template/metadata/name",
    ),
];

impl Inquiry<'_> {
    pub(super) async fn missing(&self, id: &ObjectId) -> Finding {
        let finding = Finding::new(id.clone(), "it does not exist");
        let Some(maker) = self.maker(id).await else {
            let namespace = ObjectId::new(kinds::NAMESPACE, "", &id.namespace);
            let cause = if id.namespace.is_empty() {
                None
            } else {
                self.required(&namespace).await
            };
            return finding
                .because(cause)
                .helped_by("create it, or correct its name where it is used");
        };
        let finding = Finding {
            says: format!("it does not exist, and {} should make it", maker.id()),
            ..finding
        };
        finding
            .because(self.trouble(&maker).await)
            .helped_by(format!(
                "see that {} is applied, and that its controller runs",
                maker.id()
            ))
    }

    async fn maker(&self, id: &ObjectId) -> Option<Object> {
        if id.kind == kinds::SECRET || id.kind == kinds::CONFIG_MAP {
            for resource in self
                .catalog
                .stored()
                .filter(|it| backing::of_kind(it.kind.parts()).is_some())
            {
                let all = self.list(&resource.kind, &id.namespace).await;
                if let Some(writer) = all.iter().find(|it| backing::outputs(it).contains(id)) {
                    return Some(writer.clone());
                }
            }
        }
        for (kind, field) in SECRET_MAKERS.iter().filter(|_| id.kind == kinds::SECRET) {
            let makes_it = |it: &&Object| {
                Some(it.text(field))
                    .filter(|it| !it.is_empty())
                    .unwrap_or(it.name())
                    == id.name
            };
            if let Some(maker) = self.list(kind, &id.namespace).await.iter().find(makes_it) {
                return Some(maker.clone());
            }
        }
        let stored = String::from(id.clone());
        let declares = |record: &&Object| {
            record
                .list("/spec/inventory")
                .iter()
                .any(|it| it["id"] == stored && it["inPayload"] == true)
                || record
                    .list("/spec/objects")
                    .iter()
                    .any(|it| Object(it.clone()).id() == *id)
        };
        self.list(&components().kind, "")
            .await
            .iter()
            .find(declares)
            .cloned()
    }
}
