//! Diagnoses an object that is being deleted and does not go.

use std::sync::Arc;

use tokio::time::Instant;
use windlass_api::names::FINALIZER;
use windlass_engine::{
    Object, ObjectId, deletion::Scope, kinds, object::text, order::backing, watch::owners,
};

use super::{
    Finding,
    storage::claims_of,
    walk::{MOST_CAUSES, Walk, for_kubectl, with_detail},
};
use crate::words::plural;

impl Walk<'_> {
    pub(super) async fn terminating(&self, object: &Object) -> Finding {
        if object.is(&kinds::NAMESPACE) && !object.list("/spec/finalizers").is_empty() {
            return self.namespace(object).await;
        }
        let finalizers = Vec::from_iter(object.finalizers());
        if finalizers.is_empty() {
            let cause = self.unready_node(object).await;
            return Finding::of(object, "it is being deleted, and is still stopping")
                .because(cause)
                .helped_by("wait for its grace period to end");
        }
        let names = finalizers.join(", ");
        let held = format!("it is being deleted, and is held by the finalizer {names}");
        let said = match object.condition("Ready") {
            Some(ready) if ready.is_false() && !object.is(&kinds::POD) => ready.explanation(),
            _ => self.last_warning(object).await,
        };
        let mut causes = self.mentioned(&said, object.namespace()).await;
        for finalizer in &finalizers {
            causes.extend(self.finalizer_causes(object, finalizer).await);
        }
        causes.extend(self.blocking_webhook(object).await);
        Finding::of(object, with_detail(held, &said))
            .because(causes)
            .helped_by(help(object, finalizers[0]))
    }

    async fn namespace(&self, namespace: &Object) -> Finding {
        // The conditions lag by seconds, so both causes are looked for directly.
        let services = self.list(&kinds::API_SERVICE, "").await;
        let dead = services
            .iter()
            .filter(|it| it.condition("Available").is_some_and(|it| it.is_false()));
        let mut causes = self.diagnose_first(dead, MOST_CAUSES).await;
        let mut left = self.around(&namespace.id()).await;
        left.retain(|it| it.namespace() == namespace.name());
        let state = match (causes.is_empty(), left.len()) {
            (false, _) => "which cannot end while an API does not answer".to_owned(),
            (true, 0) => "and holds nothing any more".to_owned(),
            (true, count) => format!("and still holds {}", plural(count, "object")),
        };
        let says = format!("it is being deleted, {state}");
        causes.extend(self.lingering(left).await);
        let failure = namespace.true_condition("NamespaceDeletionContentFailure");
        let failure = failure.map(|it| it.explanation()).unwrap_or_default();
        causes.extend(self.mentioned(&failure, namespace.name()).await);
        Finding::of(namespace, with_detail(says, &failure))
            .because(causes)
            .helped_by("wait: Kubernetes takes 5 to 15 seconds to remove a namespace")
    }

    /// The metadata of all that an object can own or hold.
    pub(super) async fn around(&self, id: &ObjectId) -> Vec<Arc<Object>> {
        let scope = Scope::around([id]);
        let listing = self.cluster.list_scope(&scope, Instant::now()).await;
        self.read(format!("the objects around {id}"), listing)
            .map_or_else(Vec::new, |it| it.objects.clone())
    }

    /// The metadata of the objects that name it as an owner.
    pub(super) async fn owned_by(&self, owner: &Object) -> Vec<Arc<Object>> {
        let mut owned = self.around(&owner.id()).await;
        owned.retain(|it| owners(it).any(|it| it == owner.uid()));
        owned
    }

    /// Those that have a finalizer come first, and are explained even before their delete has arrived.
    async fn lingering(&self, mut left: Vec<Arc<Object>>) -> Vec<Finding> {
        left.retain(|it| it.is_terminating() || it.finalizers().next().is_some());
        left.sort_by_key(|it| it.finalizers().all(|it| it.starts_with("kubernetes.io/")));
        let mut found = Vec::new();
        for object in left {
            let Some(live) = self.get(&object.id()).await.flatten() else {
                continue;
            };
            match live.finalizers().next() {
                Some(finalizer) if !live.is_terminating() => {
                    let says =
                        format!("it has the finalizer {finalizer}, and its delete has not arrived");
                    found.push(Finding::of(&live, says).helped_by("ask again in a few seconds"));
                }
                _ => found.extend(self.diagnose(&live).await),
            }
            if found.len() >= MOST_CAUSES {
                break;
            }
        }
        found
    }

    /// An object that keeps another from going. If it is being deleted too, what it waits for.
    async fn holder(&self, object: &Object, says: &str, help: &str) -> Option<Finding> {
        match object.is_terminating() {
            true => self.diagnose(object).await,
            false => Some(Finding::of(object, says).helped_by(help)),
        }
    }

    async fn finalizer_causes(&self, object: &Object, finalizer: &str) -> Vec<Finding> {
        let mut found = Vec::new();
        match finalizer {
            "kubernetes.io/pvc-protection" => {
                let (pods, id) = (
                    self.list(&kinds::POD, object.namespace()).await,
                    object.id(),
                );
                let users = pods.iter().filter(|it| claims_of(it).contains(&id));
                for pod in users.take(MOST_CAUSES) {
                    let help = "delete it, or what keeps making it";
                    found.extend(self.holder(pod, "it uses the claim", help).await);
                }
            }
            "kubernetes.io/pv-protection" => {
                let claim = &object.0["spec"]["claimRef"];
                let id = ObjectId::new(
                    kinds::CLAIM,
                    text(&claim["namespace"]),
                    text(&claim["name"]),
                );
                if let Ok(Some(claim)) = self.try_get(&id).await {
                    let help = "delete it, if its data may go";
                    found.extend(self.holder(&claim, "it is bound to the volume", help).await);
                }
            }
            "foregroundDeletion" => found = self.lingering(self.owned_by(object).await).await,
            "customresourcecleanup.apiextensions.k8s.io" => {
                if let Some((kind, _)) = kinds::defined_by(object) {
                    let all = self.list(&kind, "").await;
                    let all = all.iter().cloned().map(Arc::new).collect();
                    found = self.lingering(all).await;
                }
            }
            FINALIZER => found = self.component(object).await.map_or(found, |it| it.causes),
            _ => found = self.controller_of(object, finalizer).await,
        }
        found
    }

    /// Nothing says for certain whose a finalizer is, but a controller mostly writes under its workload's name.
    async fn controller_of(&self, object: &Object, finalizer: &str) -> Vec<Finding> {
        let manager = manager_of(object, finalizer);
        let is_it = |workload: &&Object| {
            backing::of(object).is_some_and(|it| it.is_controller(workload))
                || manager.is_some_and(|it| {
                    workload.name() == it || workload.label("app.kubernetes.io/name") == Some(it)
                })
        };
        let all = self.list(&kinds::DEPLOYMENT, "").await;
        let Some(controller) = all.iter().find(is_it) else {
            return Vec::new();
        };
        if controller.number("/spec/replicas") == Some(0) {
            let says = "it seems to be the finalizer's controller, and is scaled to zero";
            let help = format!("kubectl scale {} --replicas=1", for_kubectl(controller));
            return vec![Finding::of(controller, says).helped_by(help)];
        }
        Vec::from_iter(self.diagnose(controller).await)
    }
}

fn manager_of<'a>(object: &'a Object, finalizer: &str) -> Option<&'a str> {
    let key = format!("v:{}", serde_json::Value::from(finalizer));
    let mut entries = object.managed_fields().iter();
    entries
        .find(|it| !it["fieldsV1"]["f:metadata"]["f:finalizers"][&key].is_null())
        .map(|it| text(&it["manager"]))
}

fn help(object: &Object, finalizer: &str) -> String {
    if finalizer == FINALIZER {
        let name = object.name();
        return format!("`windlass down --component {name}` finishes its teardown");
    }
    let who = manager_of(object, finalizer).map_or(String::new(), |it| format!(" ({it} set it)"));
    let controller = backing::of(object).map_or_else(
        || format!("start or mend the controller that removes {finalizer}{who}"),
        |it| it.without_controller().to_owned(),
    );
    let object = for_kubectl(object);
    format!("{controller}; removing it with `kubectl edit {object}` skips its clean-up")
}
