//! Decides whose webhook pods go to, in a cluster that has or had the Cloud SQL Proxy Operator.
//!
//! A pod that went through both could get two proxies, and one that went through neither gets none.

use std::convert::Infallible;

use tokio::{sync::watch, time::sleep};
use windlass_engine::{
    Cluster, Object, ObjectId, Resource, Result, backoff::SHORT, cluster::Query,
    controller::Predecessor, kinds, watch::Observer,
};

use super::registration::{MUTATING, VALIDATING};

const PREFIX: &str = "cloud-sql-proxy-operator-";
const ADOPT: &str = "windlass.dev/adopt";
const REPOINTED: &str = "windlass.dev/repointed";
/// With one of these, cert-manager would put its own CA back.
const CA_INJECTION: [&str; 3] = [
    "cert-manager.io/inject-ca-from",
    "cert-manager.io/inject-ca-from-secret",
    "cert-manager.io/inject-apiserver-ca",
];

/// Whether the original holds its Lease, or is meant to run. None before the first answer.
pub(super) type Leased = watch::Receiver<Option<Result<bool>>>;

#[expect(clippy::disallowed_methods, reason = "it only mirrors two watches")]
pub(super) async fn follow_lease(
    cluster: &Cluster,
    leased: watch::Sender<Option<Result<bool>>>,
) -> Infallible {
    let original = Predecessor::new(cluster, "", crate::ORIGINAL_LEASE);
    let observer = Observer::new(cluster);
    loop {
        let is_leased = original.is_present().await;
        let is_present = is_deployed(&observer)
            .await
            .and_then(|it| Ok(it | is_leased.clone()?));
        leased.send_replace(Some(is_present));
        let lease_changes = async {
            match is_leased {
                Ok(true) => original.until_absent().await,
                Ok(false) => original.until_present().await,
                Err(_) => sleep(SHORT).await,
            }
        };
        tokio::select! {
            () = lease_changes => {}
            () = observer.changed(None) => {}
        }
    }
}

/// Whether Google's operator is meant to run. Its Lease lapses while it restarts, so the Lease alone cannot tell.
async fn is_deployed(observer: &Observer) -> Result<bool> {
    let id = ObjectId::new(kinds::DEPLOYMENT, "", format!("{PREFIX}controller-manager"));
    let query = Query::one(&Resource::built_in(kinds::DEPLOYMENT), &id);
    let mut named = observer.view(&query).await?.all().into_iter();
    Ok(named.any(|it| it.number("/spec/replicas") != Some(0)))
}

pub(super) fn pod_configuration() -> ObjectId {
    let name = format!("{PREFIX}mutating-core-webhook-configuration");
    ObjectId::new(MUTATING, "", name)
}

/// These refuse every write of an AuthProxyWorkload once the original has stopped.
pub(super) fn failing_configurations() -> [ObjectId; 2] {
    [(MUTATING, "mutating"), (VALIDATING, "validating")]
        .map(|(kind, it)| ObjectId::new(kind, "", format!("{PREFIX}{it}-webhook-configuration")))
}

/// The operator whose webhook admits pods: the original, or Windlass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum WebhookOwner {
    /// The original is at work.
    Theirs,
    /// Its pod webhook is to be repointed, once Windlass can be reached.
    Due,
    Ours,
}

impl WebhookOwner {
    /// `theirs` is the original's pod configuration, and `takes_pods` whether Windlass's own has a pod entry.
    pub fn of(theirs: Option<&Object>, is_leased: bool, takes_pods: bool) -> Self {
        match theirs {
            Some(theirs) if is_repointed(theirs) => Self::Ours,
            Some(theirs) if theirs.annotation(ADOPT) == Some("true") || !is_leased => Self::Due,
            None if takes_pods || !is_leased => Self::Ours,
            _ => Self::Theirs,
        }
    }
}

pub(super) fn is_repointed(theirs: &Object) -> bool {
    theirs.annotation(REPOINTED) == Some("true")
}

pub(super) fn mark_repointed(theirs: &mut Object) {
    theirs.set_annotation(REPOINTED, "true");
    for key in CA_INJECTION {
        theirs.remove(&["metadata", "annotations", key]);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{WebhookOwner::*, *};

    #[test]
    fn a_working_original_is_left_alone_unless_the_user_says_otherwise() {
        let marked = |key: &str| Object(json!({"metadata": {"annotations": {key: "true"}}}));
        let (plain, adopted, repointed) = (marked("other"), marked(ADOPT), marked(REPOINTED));
        for (theirs, is_leased, takes_pods, owner) in [
            (None, false, false, Ours),
            (None, true, false, Theirs),
            (None, true, true, Ours),
            (Some(&plain), true, false, Theirs),
            (Some(&plain), true, true, Theirs),
            (Some(&plain), false, false, Due),
            (Some(&adopted), true, false, Due),
            (Some(&repointed), true, false, Ours),
        ] {
            assert_eq!(WebhookOwner::of(theirs, is_leased, takes_pods), owner);
        }
    }
}
