//! Keeps a Component that acts as a service account from learning of, or taking, what is not that account's.
//!
//! Reads and watches have Windlass's own identity, so the server is asked first whether the account could make them.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::Instant;
use windlass_api::ServiceAccount;
use windlass_engine::{
    Error, GroupKind, Object, ObjectId, Resource, backoff::SHORT, kinds::RBAC, object::text,
};

use crate::{
    context::Context,
    progress::{Progress, Reason},
};

const REVIEW: GroupKind = GroupKind::known("authorization.k8s.io", "SelfSubjectAccessReview");
/// How long a denial is only waited out. A parent makes its child's bindings while that child starts.
const GRACE: Duration = Duration::from_secs(6);
/// The shortest and the longest pause before a denial is checked again. Rights have no watch.
const PAUSES: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(30));

/// What the server has said that service accounts may read. An id without a name stands for all of its kind there.
#[derive(Default)]
pub(crate) struct Access(Mutex<HashMap<(String, ObjectId), Verdict>>);

/// The server's answer to one question.
#[derive(Clone, Copy)]
enum Verdict {
    Allowed,
    Denied { since: Instant, until: Instant },
}

impl Access {
    /// Fails unless the account may read the object, or with an empty name all of its kind in that namespace.
    ///
    /// A denial has the reason [`Reason::ApplyFailed`], and is the same whether or not the object exists.
    pub async fn require(
        &self,
        context: &Context,
        account: Option<&ServiceAccount>,
        resource: &Resource,
        id: &ObjectId,
    ) -> Result<(), Progress> {
        let Some(account) = account else {
            return Ok(());
        };
        let namespace = resource.scope(&id.namespace);
        let all = ObjectId::new(id.kind.clone(), namespace, "");
        let mut verdict = self.verdict(context, account, resource, all).await;
        if matches!(verdict, Ok(Verdict::Denied { .. })) && !id.name.is_empty() {
            let one = ObjectId::new(id.kind.clone(), namespace, id.name.as_str());
            verdict = self.verdict(context, account, resource, one).await;
        }
        let (name, kinds) = (account.id(), &resource.plural);
        let what = match namespace {
            "" => format!("{kinds} of the cluster"),
            _ => format!("{kinds} in the namespace {namespace}"),
        };
        match verdict {
            Ok(Verdict::Allowed) => Ok(()),
            Ok(Verdict::Denied { since, until }) => {
                let message = format!(
                    "forbidden: {name} may not get {what}; bind it to a role that allows that"
                );
                let progress = match since.elapsed() < GRACE {
                    true => Progress::working(Reason::ApplyFailed, message),
                    false => Progress::failed(Reason::ApplyFailed, message),
                };
                Err(progress.waking(until))
            }
            Err(error) if error.is_transient() => {
                Err(Progress::working(Reason::RequestFailed, error).waking(Instant::now() + SHORT))
            }
            // Somebody who only looks need not be allowed to impersonate. Any write will fail by itself.
            Err(_) if namespace == account.namespace => Ok(()),
            Err(error) => {
                let message = format!("cannot tell whether {name} may get {what}: {error}");
                Err(Progress::failed(Reason::RequestFailed, message)
                    .waking(Instant::now() + PAUSES.1))
            }
        }
    }

    async fn verdict(
        &self,
        context: &Context,
        account: &ServiceAccount,
        resource: &Resource,
        id: ObjectId,
    ) -> Result<Verdict, Error> {
        let key = (account.user(), id);
        let known = self.0.lock().get(&key).copied();
        let since = match known {
            Some(Verdict::Denied { since, until }) if until <= Instant::now() => since,
            Some(verdict) => return Ok(verdict),
            None => Instant::now(),
        };
        let verdict = match may_get(context, &key.0, resource, &key.1).await? {
            true => Verdict::Allowed,
            false => Verdict::Denied {
                since,
                until: Instant::now() + since.elapsed().clamp(PAUSES.0, PAUSES.1),
            },
        };
        self.0.lock().insert(key, verdict);
        Ok(verdict)
    }
}

async fn may_get(
    context: &Context,
    user: &str,
    resource: &Resource,
    id: &ObjectId,
) -> Result<bool, Error> {
    let review = Object(json!({
        "apiVersion": REVIEW.api_version("v1"),
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": {
            "verb": "get",
            "group": resource.kind.group,
            "resource": resource.plural,
            "namespace": id.namespace,
            "name": id.name,
        }},
    }));
    let (cluster, reviews) = (
        context.target.acting_as(user),
        Resource::cluster_scoped(REVIEW),
    );
    // It stores nothing in any case, and `plan` may send only dry runs.
    let answer = cluster.dry_run_create(&reviews, &review).await?;
    Ok(answer.0["status"]["allowed"] == true)
}

/// Whether the Component `holder` exists, and acts as no account of this one's namespace.
pub(crate) async fn is_of_another(
    context: &Context,
    account: &ServiceAccount,
    holder: &str,
) -> crate::Result<bool> {
    let record = context.store.get(holder).await?;
    Ok(record.is_some_and(|it| !is_colleague(account, it.spec.service_account.as_ref())))
}

/// Whether the account may never take an object that has the label of `holder`, whatever the run consents to.
///
/// The administrator can pass one on, by no longer declaring it. Another team cannot.
pub(super) async fn is_withheld(
    context: &Context,
    account: &ServiceAccount,
    holder: &str,
    id: &ObjectId,
) -> crate::Result<bool> {
    let Some(record) = context.store.get(holder).await? else {
        return Ok(false);
    };
    Ok(match record.spec.service_account.as_ref() {
        None => record.declared().contains(id),
        other => !is_colleague(account, other),
    })
}

fn is_colleague(account: &ServiceAccount, other: Option<&ServiceAccount>) -> bool {
    other.is_some_and(|it| it.namespace == account.namespace)
}

/// Whether the object is a RoleBinding or ClusterRoleBinding that gives the account rights.
pub(crate) fn binds(object: &Object, account: &ServiceAccount) -> bool {
    let is_account = |subject: &Value| {
        let name = text(&subject["name"]);
        match text(&subject["kind"]) {
            "User" => name == account.user(),
            "Group" => name.strip_prefix("system:serviceaccounts:") == Some(&account.namespace),
            _ => {
                let namespace = subject["namespace"].as_str().unwrap_or(object.namespace());
                name == account.name && namespace == account.namespace
            }
        }
    };
    object.kind_parts().0 == RBAC && object.list("/subjects").iter().any(is_account)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_binding_can_name_an_account_in_three_ways() {
        let account = ServiceAccount {
            namespace: "shop".to_owned(),
            name: "ci".to_owned(),
        };
        for (kind, namespace, name, expected) in [
            ("ServiceAccount", None, "ci", true),
            ("ServiceAccount", Some("shop"), "ci", true),
            ("ServiceAccount", Some("bank"), "ci", false),
            ("User", None, "system:serviceaccount:shop:ci", true),
            ("User", None, "ci", false),
            ("Group", None, "system:serviceaccounts:shop", true),
            ("Group", None, "system:serviceaccounts:bank", false),
        ] {
            let binding = Object(json!({
                "apiVersion": format!("{RBAC}/v1"),
                "kind": "RoleBinding",
                "metadata": {"namespace": "shop"},
                "subjects": [{"kind": kind, "namespace": namespace, "name": name}],
            }));
            assert_eq!(binds(&binding, &account), expected, "{kind} {name}");
        }
    }
}
