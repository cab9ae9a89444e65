//! Diagnoses Services that have no ready pod, and the webhooks and APIServices that call them.

use serde_json::Value;
use windlass_engine::{
    GroupKind, Object, kinds,
    object::{entries, list, text},
};

use super::{
    Finding,
    walk::{Walk, for_kubectl},
};

const ADMISSION: &str = "admissionregistration.k8s.io";
const REGISTRATIONS: [GroupKind; 2] = [
    GroupKind::known(ADMISSION, "MutatingWebhookConfiguration"),
    GroupKind::known(ADMISSION, "ValidatingWebhookConfiguration"),
];

fn selects(service: &Object, metadata: &Value) -> bool {
    entries(&service.0["spec"]["selector"]).all(|(key, value)| metadata["labels"][key] == *value)
}

impl Walk<'_> {
    pub(super) async fn service(&self, service: &Object) -> Option<Finding> {
        entries(&service.0["spec"]["selector"]).next()?;
        let pods = self.list(&kinds::POD, service.namespace()).await;
        let selected = Vec::from_iter(pods.iter().filter(|it| selects(service, &it.0["metadata"])));
        let is_ready = |it: &&Object| !it.is_terminating() && it.true_condition("Ready").is_some();
        if selected.iter().any(is_ready) {
            return None;
        }
        if !selected.is_empty() {
            let causes = self.diagnose_first(selected, 1).await;
            return Some(Finding::of(service, "none of its pods is ready").because(causes));
        }
        let all = self.list(&kinds::DEPLOYMENT, service.namespace()).await;
        let behind = all
            .iter()
            .filter(|it| selects(service, &it.0["spec"]["template"]["metadata"]));
        let finding = Finding::of(service, "no pod has the labels that it selects")
            .because(self.diagnose_first(behind, 1).await);
        Some(finding.helped_by("start or scale up its workload, or correct its selector"))
    }

    async fn backend(&self, service: &Value) -> Option<Finding> {
        let (namespace, name) = (text(&service["namespace"]), service["name"].as_str()?);
        self.diagnose_named(kinds::SERVICE, namespace, name).await
    }

    pub(super) async fn api_service(&self, object: &Object) -> Option<Finding> {
        let available = object.condition("Available").filter(|it| !it.is_true())?;
        let says = format!("it is not available: {}", available.explanation());
        let cause = self.backend(&object.0["spec"]["service"]).await;
        Some(Finding {
            // Its backend is often gone on purpose, and then it is the leftover.
            help: Some(restore_or_delete(object)),
            ..Finding::of(object, says).because(cause)
        })
    }

    /// The first of the chosen webhooks that refuses all requests, as its backend is down.
    pub(super) async fn webhooks(
        &self,
        registration: &Object,
        is_chosen: impl Fn(&Value) -> bool,
    ) -> Option<Finding> {
        let hooks = registration.list("/webhooks").iter();
        for hook in hooks.filter(|it| is_chosen(it) && it["failurePolicy"] != "Ignore") {
            if let Some(cause) = self.backend(&hook["clientConfig"]["service"]).await {
                return Some(unanswered(registration, hook).because([cause]));
            }
        }
        None
    }

    /// A webhook that a refusal names. Several registrations can have one name, so its address counts too.
    pub(super) async fn named_webhook(&self, name: &str, refusal: &str) -> Option<Finding> {
        let is_addressed = |hook: &Value| {
            let (config, service) = (&hook["clientConfig"], &hook["clientConfig"]["service"]);
            let (name, namespace) = (text(&service["name"]), text(&service["namespace"]));
            let host = format!("//{name}.{namespace}.svc");
            refusal.contains(config["url"].as_str().unwrap_or(&host))
        };
        let mut found = Vec::new();
        for kind in &REGISTRATIONS {
            for registration in self.list(kind, "").await.iter() {
                let hooks = registration.list("/webhooks").iter();
                let hooks = hooks.filter(|it| it["name"] == name);
                found.extend(hooks.map(|it| (registration.clone(), it.clone())));
            }
        }
        let (registration, hook) = found.iter().min_by_key(|it| !is_addressed(&it.1))?;
        self.enter(&registration.id()).then_some(())?;
        if refusal.contains("denied the request") {
            let says = format!("its webhook {name} has denied the request");
            let finding = Finding::of(registration, says);
            return Some(finding.helped_by("change the object as the denial says"));
        }
        let cause = self.backend(&hook["clientConfig"]["service"]).await;
        Some(unanswered(registration, hook).because(cause))
    }

    /// A dead webhook for updates of its kind, which would refuse the removal of a finalizer. Selectors are not weighed.
    pub(super) async fn blocking_webhook(&self, object: &Object) -> Option<Finding> {
        let resource = self.catalog.preferred(&object.kind())?;
        let has =
            |values: &Value, wanted: &str| list(values).iter().any(|it| it == "*" || it == wanted);
        let fits = |rule: &Value| {
            has(&rule["operations"], "UPDATE")
                && has(&rule["apiGroups"], &resource.kind.group)
                && has(&rule["resources"], &resource.plural)
        };
        for kind in &REGISTRATIONS {
            for registration in self.list(kind, "").await.iter() {
                let is_chosen = |hook: &Value| list(&hook["rules"]).iter().any(fits);
                if let Some(dead) = self.webhooks(registration, is_chosen).await {
                    return Some(dead);
                }
            }
        }
        None
    }
}

fn unanswered(registration: &Object, hook: &Value) -> Finding {
    let says = format!(
        "its webhook {} does not answer, so the requests that it covers are refused",
        text(&hook["name"])
    );
    Finding::of(registration, says).helped_by(restore_or_delete(registration))
}

fn restore_or_delete(object: &Object) -> String {
    let object = for_kubectl(object);
    format!("bring its backend back, or if that is gone for good: kubectl delete {object}")
}
