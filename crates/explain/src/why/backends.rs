//! Services with no pod, and the webhooks and APIServices that lead to them.

use serde_json::Value;
use windlass_engine::{
    GroupKind, Object, ObjectId, kinds,
    object::{list, text},
};

use super::{
    Finding,
    inquiry::{Inquiry, for_kubectl},
};

const REGISTRATIONS: [GroupKind; 2] = [
    GroupKind::known(
        "admissionregistration.k8s.io",
        "MutatingWebhookConfiguration",
    ),
    GroupKind::known(
        "admissionregistration.k8s.io",
        "ValidatingWebhookConfiguration",
    ),
];

fn selects(service: &Object, metadata: &Value) -> bool {
    let mut selector = service.0["spec"]["selector"]
        .as_object()
        .into_iter()
        .flatten();
    selector.all(|(key, value)| metadata["labels"][key] == *value)
}

impl Inquiry<'_> {
    pub(super) async fn service(&self, service: &Object) -> Option<Finding> {
        service.0["spec"]["selector"]
            .as_object()
            .filter(|it| !it.is_empty())?;
        let pods = self.list(&kinds::POD, service.namespace()).await;
        let selected = Vec::from_iter(pods.iter().filter(|it| selects(service, &it.0["metadata"])));
        if selected
            .iter()
            .any(|it| !it.is_terminating() && it.condition("Ready").is_some_and(|it| it.is_true()))
        {
            return None;
        }
        if !selected.is_empty() {
            return Some(
                Finding::of(service, "none of its pods is ready")
                    .because(self.troubles(selected, 1).await),
            );
        }
        let all = self.list(&kinds::DEPLOYMENT, service.namespace()).await;
        let behind = all
            .iter()
            .filter(|it| selects(service, &it.0["spec"]["template"]["metadata"]));
        let finding = Finding::of(service, "no pod has the labels that it selects")
            .because(self.troubles(behind, 1).await);
        Some(finding.helped_by("start or scale up its workload, or correct its selector"))
    }

    async fn backend(&self, service: &Value) -> Option<Finding> {
        let name = service["name"].as_str()?;
        self.required(&ObjectId::new(
            kinds::SERVICE,
            text(&service["namespace"]),
            name,
        ))
        .await
    }

    pub(super) async fn api_service(&self, object: &Object) -> Option<Finding> {
        let available = object.condition("Available").filter(|it| !it.is_true())?;
        let finding = Finding::of(
            object,
            format!("it is not available: {}", available.explanation()),
        );
        // Its backend is often gone on purpose, and then it is the leftover.
        let help = format!(
            "bring its backend back, or if that is gone for good: kubectl delete {}",
            for_kubectl(object)
        );
        Some(Finding {
            help: Some(help),
            ..finding.because(self.backend(&object.0["spec"]["service"]).await)
        })
    }

    /// The first of the chosen webhooks that refuses all requests, as its backend is down.
    pub(super) async fn webhooks(
        &self,
        registration: &Object,
        is_chosen: impl Fn(&Value) -> bool,
    ) -> Option<Finding> {
        for hook in registration
            .list("/webhooks")
            .iter()
            .filter(|it| is_chosen(it) && it["failurePolicy"] != "Ignore")
        {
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
            let host = format!(
                "//{}.{}.svc",
                text(&service["name"]),
                text(&service["namespace"])
            );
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
        Some(match refusal.contains("denied the request") {
            true => Finding::of(
                registration,
                format!("its webhook {name} has denied the request"),
            )
            .helped_by("change the object as the denial says"),
            false => unanswered(registration, hook)
                .because(self.backend(&hook["clientConfig"]["service"]).await),
        })
    }

    /// A dead webhook for updates of its kind, which would refuse the removal of a finalizer. Selectors are not weighed.
    pub(super) async fn guard_of(&self, object: &Object) -> Option<Finding> {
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
                if let Some(dead) = self
                    .webhooks(registration, |hook| list(&hook["rules"]).iter().any(fits))
                    .await
                {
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
    let help = format!(
        "bring its backend back, or if that is gone for good: kubectl delete {}",
        for_kubectl(registration)
    );
    Finding::of(registration, says).helped_by(help)
}
