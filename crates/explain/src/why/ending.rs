//! What keeps an object that is being deleted from going.

use std::sync::Arc;

use tokio::time::Instant;
use windlass_api::names::FINALIZER;
use windlass_engine::{
    Object, ObjectId, deletion::Scope, kinds, object::text, order::backing, watch::owners,
};

use super::{
    Finding,
    inquiry::{FEW, Inquiry, and, for_kubectl},
    storage::claims_of,
};

impl Inquiry<'_> {
    pub(super) async fn ending(&self, object: &Object) -> Finding {
        if object.is(&kinds::NAMESPACE) && !object.list("/spec/finalizers").is_empty() {
            return self.namespace(object).await;
        }
        let finalizers = Vec::from_iter(object.finalizers());
        if finalizers.is_empty() {
            let node = ObjectId::new(kinds::NODE, "", object.text("/spec/nodeName"));
            let cause = self.silent_node(&node).await;
            return Finding::of(object, "it is being deleted, and is still stopping")
                .because(cause)
                .helped_by("wait for its grace period to end");
        }
        let held = format!(
            "it is being deleted, and is held by the finalizer {}",
            finalizers.join(", ")
        );
        let unready = object
            .condition("Ready")
            .filter(|it| it.is_false() && !object.is(&kinds::POD));
        let said = match unready {
            Some(unready) => Some(unready.explanation()),
            None => self.last_warning(object).await,
        };
        let mut causes = self
            .mentioned(said.as_deref().unwrap_or_default(), object.namespace())
            .await;
        for finalizer in &finalizers {
            causes.extend(self.behind(object, finalizer).await);
        }
        causes.extend(self.guard_of(object).await);
        Finding::of(object, and(held, said))
            .because(causes)
            .helped_by(help(object, finalizers[0]))
    }

    async fn namespace(&self, namespace: &Object) -> Finding {
        // The conditions lag by seconds, so both causes are looked for directly.
        let services = self.list(&kinds::API_SERVICE, "").await;
        let dead = services
            .iter()
            .filter(|it| it.condition("Available").is_some_and(|it| it.is_false()));
        let mut causes = self.troubles(dead, FEW).await;
        let mut left = self.around(&namespace.id()).await;
        left.retain(|it| it.namespace() == namespace.name());
        let says = match (causes.is_empty(), left.len()) {
            (false, _) => {
                "it is being deleted, which cannot end while an API does not answer".to_owned()
            }
            (true, 0) => "it is being deleted, and holds nothing any more".to_owned(),
            (true, count) => format!(
                "it is being deleted, and still holds {}",
                crate::words::plural(count, "object")
            ),
        };
        causes.extend(self.lingering(left).await);
        let failure = namespace
            .condition("NamespaceDeletionContentFailure")
            .filter(|it| it.is_true());
        let failure = failure.map(|it| it.explanation());
        causes.extend(
            self.mentioned(failure.as_deref().unwrap_or_default(), namespace.name())
                .await,
        );
        Finding::of(namespace, and(says, failure))
            .because(causes)
            .helped_by("wait: Kubernetes takes 5 to 15 seconds to remove a namespace")
    }

    /// The metadata of all that an object can own or hold.
    pub(super) async fn around(&self, id: &ObjectId) -> Vec<Arc<Object>> {
        let survey = self
            .cluster
            .survey(&Scope::around([id]), Instant::now())
            .await;
        self.read(format!("the objects around {id}"), survey)
            .map_or_else(Vec::new, |it| it.objects.clone())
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
                Some(finalizer) if !live.is_terminating() => found.push(
                    Finding::of(
                        &live,
                        format!("it has the finalizer {finalizer}, and its delete has not arrived"),
                    )
                    .helped_by("ask again in a few seconds"),
                ),
                _ => found.extend(self.trouble(&live).await),
            }
            if found.len() >= FEW {
                break;
            }
        }
        found
    }

    async fn behind(&self, object: &Object, finalizer: &str) -> Vec<Finding> {
        match finalizer {
            "kubernetes.io/pvc-protection" => {
                let (pods, mut found) =
                    (self.list(&kinds::POD, object.namespace()).await, Vec::new());
                for pod in pods
                    .iter()
                    .filter(|it| claims_of(it).contains(&object.id()))
                    .take(FEW)
                {
                    found.extend(match pod.is_terminating() {
                        true => self.trouble(pod).await,
                        false => Some(
                            Finding::of(pod, "it uses the claim")
                                .helped_by("delete it, or what keeps making it"),
                        ),
                    });
                }
                found
            }
            "kubernetes.io/pv-protection" => {
                let id = ObjectId::new(
                    kinds::CLAIM,
                    object.text("/spec/claimRef/namespace"),
                    object.text("/spec/claimRef/name"),
                );
                match self.try_get(&id).await.ok().flatten() {
                    Some(claim) if claim.is_terminating() => {
                        Vec::from_iter(self.trouble(&claim).await)
                    }
                    claim => Vec::from_iter(claim.map(|it| {
                        Finding::of(&it, "it is bound to the volume")
                            .helped_by("delete it, if its data may go")
                    })),
                }
            }
            "foregroundDeletion" => {
                let mut owned = self.around(&object.id()).await;
                owned.retain(|it| owners(it).any(|it| it == object.uid()));
                self.lingering(owned).await
            }
            "customresourcecleanup.apiextensions.k8s.io" => match kinds::defined_by(object) {
                Some((kind, _)) => {
                    self.lingering(
                        self.list(&kind, "")
                            .await
                            .iter()
                            .cloned()
                            .map(Arc::new)
                            .collect(),
                    )
                    .await
                }
                None => Vec::new(),
            },
            FINALIZER => Vec::from_iter(
                self.component(object)
                    .await
                    .into_iter()
                    .flat_map(|it| it.causes),
            ),
            _ => self.controller_of(object, finalizer).await,
        }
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
            let idle = Finding::of(
                controller,
                "it seems to be the finalizer's controller, and is scaled to zero",
            );
            return vec![idle.helped_by(format!(
                "kubectl scale {} --replicas=1",
                for_kubectl(controller)
            ))];
        }
        Vec::from_iter(self.trouble(controller).await)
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
        return format!(
            "`windlass down --component {}` finishes its teardown",
            object.name()
        );
    }
    let who = manager_of(object, finalizer).map_or(String::new(), |it| format!(" ({it} set it)"));
    let controller = backing::of(object).map_or_else(
        || format!("start or mend the controller that removes {finalizer}{who}"),
        |it| it.without_controller().to_owned(),
    );
    format!(
        "{controller}; removing it with `kubectl edit {}` skips its clean-up",
        for_kubectl(object)
    )
}
