//! The admission policy that refuses `kubectl delete component --cascade=orphan`.
//!
//! The garbage collector erases every trace of that option within moments. An operator that starts later would see
//! a plain delete, and take the objects down.

use serde_json::{Value, json};
use windlass_api::names::{FINALIZER, ORPHAN_ANNOTATION, REVISION_ANNOTATION};
use windlass_engine::{
    Error, GroupKind, Object, Resource, backoff::with_retries, cluster::Precondition,
};

use super::{Store, components};
use crate::Result;

const NAME: &str = "orphan.components.windlass.dev";
const GROUP: &str = "admissionregistration.k8s.io";
const POLICY: GroupKind = GroupKind::known(GROUP, "ValidatingAdmissionPolicy");
const BINDING: GroupKind = GroupKind::known(GROUP, "ValidatingAdmissionPolicyBinding");
/// Raise it with every change of the two objects, or no cluster gets the change.
const REVISION: u32 = 1;

fn policy() -> Value {
    let resource = components();
    let asks_to_orphan = "has(request.options) && \
        ((has(request.options.propagationPolicy) && request.options.propagationPolicy == 'Orphan') || \
        (has(request.options.orphanDependents) && request.options.orphanDependents == true))";
    let is_harmless = format!(
        "!has(oldObject.metadata.finalizers) || !('{FINALIZER}' in oldObject.metadata.finalizers) || \
        (has(oldObject.spec.destroy) && !oldObject.spec.destroy) || \
        (has(oldObject.metadata.annotations) && '{ORPHAN_ANNOTATION}' in oldObject.metadata.annotations && \
        oldObject.metadata.annotations['{ORPHAN_ANNOTATION}'] != 'false')"
    );
    let message = format!(
        "'to keep its objects, run `kubectl annotate component ' + oldObject.metadata.name + \
        ' {ORPHAN_ANNOTATION}=true` and then delete it; --cascade=orphan alone would not keep them'"
    );
    json!({
        "failurePolicy": "Ignore",
        "matchConstraints": {"resourceRules": [{
            "apiGroups": [resource.kind.group],
            "apiVersions": ["*"],
            "resources": [resource.plural],
            "operations": ["DELETE"],
        }]},
        "matchConditions": [{"name": "orphan", "expression": asks_to_orphan}],
        "validations": [{"expression": is_harmless, "messageExpression": message}],
    })
}

/// The CRD owns it, so that it goes with the last trace of Windlass.
fn object(kind: &GroupKind, spec: Value, crd: &Object) -> Object {
    let owner = json!({"apiVersion": crd.api_version(), "kind": crd.kind().kind, "name": crd.name(), "uid": crd.uid()});
    let annotations = json!({REVISION_ANNOTATION: REVISION.to_string()});
    Object(json!({
        "apiVersion": kind.api_version("v1"),
        "kind": kind.kind,
        "metadata": {"name": NAME, "annotations": annotations, "ownerReferences": [owner]},
        "spec": spec,
    }))
}

fn is_current(live: &Object, crd: &Object) -> bool {
    let revision = live.annotation(REVISION_ANNOTATION);
    revision.and_then(|it| it.parse().ok()) >= Some(REVISION)
        && (live.owner_references().iter()).any(|it| it["uid"] == crd.uid())
}

impl Store {
    /// The policy's binding, which is written after the policy and so stands for both.
    pub(super) async fn orphan_binding(&self) -> Result<Option<Object>, Error> {
        let bindings = Resource::built_in(BINDING);
        with_retries(|| self.cluster.get(&bindings, "", NAME)).await
    }

    /// Installs the policy, unless `binding` shows that it is there. Somebody without the right to can still deploy.
    pub(super) async fn install_orphan_policy(
        &self,
        binding: Result<Option<Object>, Error>,
        crd: &Object,
    ) -> Result<()> {
        let install = async {
            if binding?.is_some_and(|it| is_current(&it, crd)) {
                return Ok(());
            }
            let binding = json!({"policyName": NAME, "validationActions": ["Deny"]});
            for (kind, spec) in [(POLICY, policy()), (BINDING, binding)] {
                let wanted = object(&kind, spec, crd);
                self.put_unless_current(&Resource::built_in(kind), wanted, crd)
                    .await?;
            }
            Ok(())
        };
        match install.await {
            Err(error @ Error::Refused(_)) if !error.is_transient() => {
                tracing::debug!(%error, "cannot install the policy against --cascade=orphan");
                Ok(())
            }
            installed => Ok(installed?),
        }
    }

    async fn put_unless_current(
        &self,
        resource: &Resource,
        wanted: Object,
        crd: &Object,
    ) -> Result<(), Error> {
        loop {
            let live = with_retries(|| self.cluster.get(resource, "", NAME)).await?;
            let precondition = match &live {
                Some(live) if is_current(live, crd) => return Ok(()),
                Some(live) => Precondition::Unchanged(live),
                None => Precondition::Absent,
            };
            match with_retries(|| self.cluster.apply(resource, wanted.clone(), precondition)).await
            {
                Err(error) if error.is_conflict() => {}
                applied => return applied.map(drop),
            }
        }
    }

    /// The same, for a process that does not install the CRD.
    pub async fn ensure_orphan_policy(&self) -> Result<()> {
        let (binding, crd) = futures::join!(self.orphan_binding(), with_retries(|| self.crd()));
        match crd?.filter(|it| !it.is_terminating()) {
            Some(crd) => self.install_orphan_policy(binding, &crd).await,
            None => Ok(()),
        }
    }
}
