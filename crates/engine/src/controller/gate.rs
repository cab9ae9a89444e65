//! Waits, with no deadline, for the API server and for CRDs.

use std::{convert::Infallible, fmt};

use tokio::sync::watch;

use crate::{Cluster, Error, Object, ObjectId, cluster::Query, kinds, watch::Observer};

/// A reason why a [`Gate`] is shut.
#[derive(Clone, Debug, PartialEq)]
pub enum Missing {
    /// The API server cannot be watched, for this reason.
    Server(String),
    /// The server does not let this user list and watch CRDs, in these words.
    Permission(String),
    /// There is no CRD of this name.
    Crd(&'static str),
    /// The CRD exists, and its kind is not served yet.
    Unestablished(&'static str),
    /// The CRD is being deleted.
    Terminating(&'static str),
}

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Server(cause) => write!(f, "waiting for the API server: {cause}"),
            Self::Permission(refusal) => write!(
                f,
                "the API server forbids listing and watching CRDs: {refusal}"
            ),
            Self::Crd(name) => write!(f, "the CRD {name} is missing"),
            Self::Unestablished(name) => write!(f, "the CRD {name} is not established"),
            Self::Terminating(name) => write!(f, "the CRD {name} is being deleted"),
        }
    }
}

impl Missing {
    fn from_error(error: &Error) -> Self {
        match error {
            Error::Refused(status) if status.code == 403 => {
                Self::Permission(format!("403 Forbidden: {error}"))
            }
            _ => Self::Server(error.to_string()),
        }
    }

    fn from_crd(name: &'static str, crd: Option<&Object>) -> Option<Self> {
        let Some(crd) = crd else {
            return Some(Self::Crd(name));
        };
        if crd.is_terminating() {
            return Some(Self::Terminating(name));
        }
        (!kinds::is_established(crd)).then_some(Self::Unestablished(name))
    }
}

/// A start condition that is open while some CRDs are all established. The gates of one cluster share one watch.
#[derive(Clone)]
pub struct Gate {
    cluster: Cluster,
    crds: &'static [&'static str],
    missing: watch::Sender<Vec<Missing>>,
}

impl Gate {
    /// A gate that is shut until [`Self::follow`] finds otherwise.
    pub fn new(cluster: &Cluster, crds: &'static [&'static str]) -> Self {
        let silent = Missing::Server(format!("{} has not answered yet", cluster.server()));
        Self {
            cluster: cluster.clone(),
            crds,
            missing: watch::Sender::new(vec![silent]),
        }
    }

    /// What keeps it shut right now.
    pub fn missing(&self) -> Vec<Missing> {
        self.missing.borrow().clone()
    }

    /// Waits until nothing is missing.
    pub async fn opened(&self) {
        // The channel cannot close while `self` is one of its senders.
        let _ = self.missing.subscribe().wait_for(Vec::is_empty).await;
    }

    /// Keeps the gate current, and logs each change. The watch mends itself after any break.
    #[expect(clippy::disallowed_methods, reason = "it only mirrors a watch")]
    pub async fn follow(&self) -> Infallible {
        let observer = Observer::new(&self.cluster);
        loop {
            let missing = self.find_missing(&observer).await;
            if missing != self.missing() {
                self.announce(missing);
            }
            observer.changed(None).await;
        }
    }

    async fn find_missing(&self, observer: &Observer) -> Vec<Missing> {
        let view = match observer.view(&Query::crd_conditions()).await {
            Ok(view) => view,
            Err(error) => return vec![Missing::from_error(&error)],
        };
        let judge = |name: &&'static str| {
            let crd = view.get(&ObjectId::new(kinds::CRD, "", *name));
            Missing::from_crd(name, crd.as_deref())
        };
        self.crds.iter().filter_map(judge).collect()
    }

    fn announce(&self, missing: Vec<Missing>) {
        for reason in &missing {
            tracing::warn!(%reason, "not ready");
        }
        if missing.is_empty() {
            // Discovery may date from before the CRDs.
            self.cluster.forget_kinds();
            tracing::info!(crds = self.crds.join(","), "CRDs established");
        }
        self.missing.send_replace(missing);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_crd_counts_only_while_it_is_established_and_staying() {
        let crd = |status| {
            Object(json!({"status": {"conditions": [{"type": "Established", "status": status}]}}))
        };
        let judge = |crd: &Object| Missing::from_crd("a", Some(crd));
        assert_eq!(Missing::from_crd("a", None), Some(Missing::Crd("a")));
        assert_eq!(judge(&Object(json!({}))), Some(Missing::Unestablished("a")));
        assert_eq!(judge(&crd("False")), Some(Missing::Unestablished("a")));
        let mut established = crd("True");
        assert_eq!(judge(&established), None);
        established.set(&["metadata", "deletionTimestamp"], "2026-01-01T00:00:00Z");
        assert_eq!(judge(&established), Some(Missing::Terminating("a")));
    }

    #[test]
    fn a_refusal_is_told_from_an_outage() {
        let said = |code: u16| {
            let status = serde_json::from_value(json!({"code": code, "message": "no"})).unwrap();
            Missing::from_error(&Error::Refused(Box::new(status))).to_string()
        };
        assert!(said(403).ends_with("watching CRDs: 403 Forbidden: no"));
        assert_eq!(said(503), "waiting for the API server: no");
    }
}
