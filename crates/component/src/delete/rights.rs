//! The objects without which this process could send no further request.

use std::collections::HashSet;

use k8s_openapi::api::authentication::v1::UserInfo;
use serde_json::{Value, json};
use windlass_engine::{
    Cluster, Error, GroupKind, Object, ObjectId, Resource, cluster::Query, kinds, kinds::RBAC,
    object::text,
};

use super::facts::Targets;
use crate::{Result, context::Context};

const ROLE_BINDING: GroupKind = GroupKind::known(RBAC, "RoleBinding");
const CLUSTER_ROLE_BINDING: GroupKind = GroupKind::known(RBAC, "ClusterRoleBinding");

/// Who this process is. `None` if RBAC does not apply to it, if the server does not say, or if no target could matter.
pub(super) async fn identity<'a>(
    context: &'a Context,
    ids: &[ObjectId],
) -> Result<Option<&'a UserInfo>> {
    let matters = |id: &ObjectId| {
        id.kind.group == RBAC || id.kind == kinds::SERVICE_ACCOUNT || id.kind == kinds::NAMESPACE
    };
    if !ids.iter().any(matters) {
        return Ok(None);
    }
    let asked = context.identity.get_or_try_init(|| ask(&context.system));
    Ok(asked.await?.as_ref())
}

async fn ask(cluster: &Cluster) -> Result<Option<UserInfo>> {
    let kind = GroupKind::known("authentication.k8s.io", "SelfSubjectReview");
    let review = Object(json!({"apiVersion": kind.api_version("v1"), "kind": kind.kind}));
    let reviews = Resource::cluster_scoped(kind);
    // It stores nothing in any case, and `plan` may send only dry runs.
    let Some(answer) = unless_refused(cluster.dry_run_create(&reviews, &review).await)? else {
        return Ok(None);
    };
    let user: Option<UserInfo> =
        serde_json::from_value(answer.0["status"]["userInfo"].clone()).ok();
    Ok(user.filter(|it| !is_in(it, "system:masters")))
}

fn unless_refused<T>(answer: Result<T, Error>) -> Result<Option<T>> {
    match answer {
        Err(error @ Error::Refused(_)) if !error.is_transient() => Ok(None),
        answer => Ok(Some(answer?)),
    }
}

fn is_in(user: &UserInfo, group: &str) -> bool {
    user.groups.iter().flatten().any(|it| it == group)
}

/// The same as [`among`], with the bindings of others that may refer to a target or lie in one.
pub(super) async fn of(
    cluster: &Cluster,
    user: Option<&UserInfo>,
    targets: &[Targets],
) -> Result<HashSet<ObjectId>> {
    let Some(user) = user else {
        return Ok(HashSet::new());
    };
    let live = targets.iter().flat_map(|it| &it.live);
    let bindings = |kind| Query::all(&Resource::built_in(kind));
    let queries =
        HashSet::<Query>::from_iter(live.clone().filter_map(|it| match it.kind_parts() {
            (RBAC, "ClusterRole") => Some(bindings(CLUSTER_ROLE_BINDING)),
            (RBAC, "Role") => Some(bindings(ROLE_BINDING).within(it.namespace())),
            ("", "Namespace") => Some(bindings(ROLE_BINDING).within(it.name())),
            _ => None,
        }));
    let lists = (queries.iter()).map(async |it| unless_refused(cluster.list(it).await));
    let listed = futures::future::try_join_all(Vec::from_iter(lists)).await?;
    let listed = listed.iter().flatten().flatten();
    Ok(among(user, live.map(|it| it.as_ref()).chain(listed)))
}

/// The user's account and its tokens, the bindings that name it with their roles, and the Namespaces of all these.
pub(super) fn among<'a>(
    user: &UserInfo,
    objects: impl Iterator<Item = &'a Object>,
) -> HashSet<ObjectId> {
    let name = user.username.as_deref().unwrap_or_default();
    let account = (name.strip_prefix("system:serviceaccount:"))
        .and_then(|it| it.split_once(':'))
        .map(|(namespace, name)| ObjectId::new(kinds::SERVICE_ACCOUNT, namespace, name));
    let is_account = |namespace: &str, name: &str| {
        (account.as_ref()).is_some_and(|it| it.namespace == namespace && it.name == name)
    };
    let mut ids = HashSet::from_iter(account.clone());
    for object in objects {
        let is_user = |scope: &Value| match (text(&scope["kind"]), text(&scope["name"])) {
            ("User", user) => user == name,
            // What everybody may do is not what a deployment is done with.
            ("Group", group) => group != "system:authenticated" && is_in(user, group),
            (_, name) => is_account(
                scope["namespace"].as_str().unwrap_or(object.namespace()),
                name,
            ),
        };
        let token_of = object.annotation("kubernetes.io/service-account.name");
        if token_of.is_some_and(|name| is_account(object.namespace(), name)) {
            ids.insert(object.id());
        } else if object.kind_parts().0 == RBAC && object.list("/subjects").iter().any(is_user) {
            let role = GroupKind::of(&format!("{RBAC}/v1"), object.text("/roleRef/kind"));
            let namespace = Resource::built_in(role.clone());
            let namespace = namespace.scope(object.namespace());
            let role = ObjectId::new(role, namespace, object.text("/roleRef/name"));
            ids.extend([object.id(), role]);
        }
    }
    let namespaces = ids.iter().filter(|it| !it.namespace.is_empty());
    let namespaces = namespaces.map(|it| ObjectId::new(kinds::NAMESPACE, "", &it.namespace));
    ids.extend(Vec::from_iter(namespaces));
    ids
}
