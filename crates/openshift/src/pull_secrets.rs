//! Decides which of the pull Secrets that were generated for the image registry may be deleted, once that is off.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use windlass_engine::{Object, object::text};

/// A younger one may be the work of a controller manager that has not heard yet.
const LEAST_AGE: SignedDuration = SignedDuration::from_mins(10);
const TOKEN: &str = "openshift.io/token-secret.name";

/// What to do with one account's generated pull Secret: keep it, decide again later, or remove it.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    Keep,
    Until(Timestamp),
    /// These Secrets go, in order, and then the account's references to the name.
    Remove(Vec<Arc<Object>>),
}

/// The name of an account's generated Secret.
pub fn name_for(account: &Object) -> Option<&str> {
    let noted = account.annotation("openshift.io/internal-registry-pull-secret-ref");
    let prefix = prefix(account.name());
    let listed = || {
        references(account)
            .map(text)
            .find(|it| it.starts_with(&prefix))
    };
    noted.filter(|it| !it.is_empty()).or_else(listed)
}

/// The names of the Secrets that an account lists.
fn references(account: &Object) -> impl Iterator<Item = &serde_json::Value> {
    let listed = account.list("/imagePullSecrets").iter();
    listed.chain(account.list("/secrets")).map(|it| &it["name"])
}

/// OpenShift cuts a long name, and tells it from others by its FNV-1a hash.
fn prefix(account: &str) -> String {
    if account.len() <= 47 {
        return format!("{account}-dockercfg-");
    }
    let step = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    let hash = account.bytes().fold(0x811c_9dc5, step);
    format!("{account:.38}-{hash:08x}-dockercfg-")
}

/// `secret` finds one in the account's namespace, and `is_used` says whether a pod there pulls with it.
pub fn decide(
    account: &Object,
    secret: impl Fn(&str) -> Option<Arc<Object>>,
    is_used: impl Fn(&str) -> bool,
    now: Timestamp,
) -> Verdict {
    let Some(name) = name_for(account) else {
        return Verdict::Keep;
    };
    let Some(pull) = secret(name) else {
        return match references(account).any(|it| it == name) {
            true => Verdict::Remove(Vec::new()),
            false => Verdict::Keep,
        };
    };
    let marks = [
        TOKEN,
        "openshift.io/internal-registry-auth-token.service-account",
    ];
    let is_generated = marks.iter().any(|it| pull.annotation(it).is_some());
    match pull.created().and_then(|it| it.checked_add(LEAST_AGE).ok()) {
        _ if !is_generated || pull.is_terminating() || is_used(name) => Verdict::Keep,
        None => Verdict::Keep,
        Some(due) if due > now => Verdict::Until(due),
        Some(_) => {
            let token = pull.annotation(TOKEN).and_then(&secret).filter(|it| {
                it.annotation("kubernetes.io/created-by")
                    == Some("openshift.io/create-dockercfg-secrets")
            });
            Verdict::Remove(token.into_iter().chain([pull]).collect())
        }
    }
}

/// Whether a pod pulls with the Secret of that name.
pub fn pulls_with(pod: &Object, name: &str) -> bool {
    let secrets = pod.list("/spec/imagePullSecrets");
    secrets.iter().any(|it| it["name"] == name)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const PULL: &str = "app-dockercfg-x";

    fn secret(name: &str, annotations: Value) -> Arc<Object> {
        let metadata = json!({"name": name, "creationTimestamp": Timestamp::UNIX_EPOCH, "annotations": annotations});
        Arc::new(Object(json!({"metadata": metadata})))
    }

    #[test]
    fn only_what_is_generated_old_and_unused_goes() {
        let account = Object(
            json!({"metadata": {"name": "app"}, "imagePullSecrets": [{"name": "own"}, {"name": PULL}]}),
        );
        let pull = secret(PULL, json!({TOKEN: "token"}));
        let token = secret(
            "token",
            json!({"kubernetes.io/created-by": "openshift.io/create-dockercfg-secrets"}),
        );
        let at = |second| Timestamp::from_second(second).unwrap();
        for (secrets, is_used, now, wanted) in [
            (
                vec![&pull, &token],
                false,
                600,
                Verdict::Remove(vec![token.clone(), pull.clone()]),
            ),
            (
                vec![&pull, &secret("token", json!({}))],
                false,
                600,
                Verdict::Remove(vec![pull.clone()]),
            ),
            (vec![&pull, &token], false, 599, Verdict::Until(at(600))),
            (vec![&pull, &token], true, 600, Verdict::Keep),
            (vec![&secret(PULL, json!({}))], false, 600, Verdict::Keep),
            (vec![], false, 0, Verdict::Remove(Vec::new())),
        ] {
            let find = |name: &str| {
                secrets
                    .iter()
                    .find(|it| it.name() == name)
                    .copied()
                    .cloned()
            };
            assert_eq!(decide(&account, find, |_| is_used, at(now)), wanted);
        }
    }

    #[test]
    fn a_long_name_is_cut_to_leave_room_for_five_more_characters() {
        assert_eq!(
            [47, 48, 200].map(|it| prefix(&"a".repeat(it)).len()),
            [58; 3]
        );
        assert_ne!(prefix(&"a".repeat(48)), prefix(&"a".repeat(49)));
    }
}
