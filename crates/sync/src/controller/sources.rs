//! The sources of one Sync: its own, and those that its files name.

use std::{path::Path, sync::Arc, time::Duration};

use tokio::sync::watch;
use windlass_engine::{Result, watch::Observer};
use windlass_sources::{Cache, Credentials, Error, Fetched, Invalid, Ref, Request, Source};

use super::{
    Shared,
    secrets::{self, data_of},
    verdict::{Reason, Verdict},
};
use crate::{
    api::{SyncSource, SyncSpec},
    poll::{Polled, Poller, Polling, Trigger},
};

/// What a load asked for, with each answer.
pub type Fetches = Vec<(Request, Result<Fetched, Error>)>;

/// The request for a Sync's own source, or why there can be none.
pub async fn request(observer: &Observer, source: &SyncSource) -> Result<Result<Request, Verdict>> {
    let request = match parse(source) {
        Ok(request) => request.with_insecure(source.insecure),
        Err(cause) => {
            return Ok(Err(Verdict::new(
                Reason::InvalidSpec,
                format!("spec.source: {cause}"),
            )));
        }
    };
    let mut credentials = Credentials::default();
    for (name, is_login) in [(&source.secret_ref, true), (&source.cert_secret_ref, false)] {
        let Some(id) = name.as_ref().map(|it| it.id()) else {
            continue;
        };
        let Some(secret) = secrets::read(observer, &id).await? else {
            return Ok(Err(Verdict::new(
                Reason::FetchFailed,
                format!("{id} does not exist"),
            )));
        };
        let read = match is_login {
            true => Credentials::from_secret_data(&data_of(&secret)),
            false => credentials.with_certificates(&data_of(&secret)),
        };
        credentials = match read {
            Ok(credentials) => credentials,
            Err(cause) => {
                return Ok(Err(Verdict::new(
                    Reason::FetchFailed,
                    format!("{id}: {cause}"),
                )));
            }
        };
    }
    Ok(Ok(request.with_credentials(credentials)))
}

fn parse(source: &SyncSource) -> Result<Request, Invalid> {
    let given = source.reference.clone().unwrap_or_default();
    let reference = Ref {
        branch: given.branch,
        tag: given.tag,
        semver: given.semver,
        name: given.name,
        commit: if given.digest.is_empty() {
            given.commit
        } else {
            given.digest
        },
    };
    let invalid = |why| Err(Invalid { part: "url", why });
    match Source::parse(&source.url, &reference, Path::new(""))? {
        Source::Git(url, _) if url.to_string().starts_with("file://") => {
            invalid("is a path or a file:// URL, which a Sync cannot use; use HTTPS or SSH")
        }
        Source::Git(url, _) if url.has_password() => {
            invalid("holds a credential, which belongs in the Secret that secretRef names")
        }
        source => Ok(Request::from(source)),
    }
}

/// The pollers of one Sync. Each repository has its own, so that one that hangs delays no other.
pub struct Sources {
    /// What they were started with.
    key: (Request, Duration, Duration),
    polling: Polling,
    own: Poller,
    named: Vec<Poller>,
    /// The answers with which `named` began.
    fetches: Fetches,
    /// The revisions of `named` that the present load knows.
    loaded: Vec<String>,
    /// It tells of the webhooks since that load began, which may be about a commit that the load has missed.
    requested: watch::Receiver<u64>,
}

impl Sources {
    pub fn start(
        shared: &Shared,
        observer: &Observer,
        trigger: &Trigger,
        request: Request,
        spec: &SyncSpec,
    ) -> Self {
        let (settings, timeout) = (shared.settings.clone(), spec.timeout());
        let polling = Polling {
            new_cache: Arc::new(move || settings.new_cache().with_deadline(timeout)),
            interval: spec.interval(),
            changed: observer.signal().clone(),
            polls: shared.services.gauges.polls.clone(),
        };
        let unknown = vec![Polled::unknown(request.clone())];
        Self {
            key: (request, spec.interval(), timeout),
            own: Poller::start(unknown, polling.clone(), trigger.subscribe()),
            polling,
            named: Vec::new(),
            fetches: Fetches::new(),
            loaded: Vec::new(),
            requested: trigger.subscribe(),
        }
    }

    pub fn follows(&self, request: &Request, spec: &SyncSpec) -> bool {
        self.key == (request.clone(), spec.interval(), spec.timeout())
    }

    pub fn new_cache(&self) -> Cache {
        (self.polling.new_cache)()
    }

    pub fn own(&self) -> Option<Polled> {
        self.own.sources().pop()
    }

    pub fn named(&self) -> Vec<Polled> {
        self.named.iter().flat_map(Poller::sources).collect()
    }

    /// Those whose last poll found no server.
    pub fn outages(&self) -> impl Iterator<Item = (Request, Error)> {
        self.named()
            .into_iter()
            .filter_map(|it| Some((it.request, it.outage?)))
    }

    fn named_revisions(&self) -> Vec<String> {
        self.named().iter().map(Polled::revision).collect()
    }

    /// Whether a source that the files name has a revision that the present load does not know.
    pub fn have_news(&self) -> bool {
        self.named_revisions() != self.loaded
    }

    /// The old pollers go on during the load, so that a fix in a team's source replaces a build that hangs.
    pub fn load_begins(&mut self) {
        self.loaded = self.named_revisions();
        self.requested.mark_unchanged();
    }

    /// Polls what a load has asked for from now on.
    pub fn follow(&mut self, fetches: &Fetches, cache: &Cache) {
        if self.fetches == *fetches {
            return;
        }
        let (before, mut all) = (self.named(), Vec::<Polled>::new());
        for (request, result) in fetches {
            let is_pinned = result.as_ref().is_ok_and(|it| it.reference.is_none());
            if !is_pinned && all.iter().all(|it| it.request != *request) {
                let earlier = before.iter().find(|it| it.request == *request);
                let mut polled = Polled::unknown(request.clone());
                polled.failure = earlier.and_then(|it| it.failure.clone());
                polled.update(result.clone(), cache);
                all.push(polled);
            }
        }
        // Charts go together, since those of one repository then share a download of its index. But a server
        // that hangs must delay no other.
        let (repositories, charts): (Vec<_>, Vec<_>) = all
            .into_iter()
            .partition(|it| it.request.source().is_some());
        let (failing, charts): (Vec<_>, Vec<_>) =
            charts.into_iter().partition(|it| it.outage.is_some());
        let alone = repositories.into_iter().chain(failing);
        let groups = alone.map(|it| vec![it]).chain([charts]);
        let start = |it| Poller::start(it, self.polling.clone(), self.requested.clone());
        let groups = Vec::from_iter(groups.filter(|it| !it.is_empty()));
        self.loaded = groups.iter().flatten().map(Polled::revision).collect();
        self.named = groups.into_iter().map(start).collect();
        self.fetches.clone_from(fetches);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_on_this_machine_or_with_a_password_is_refused() {
        for (url, is_valid) in [
            ("https://git.example/fleet", true),
            ("ssh://git@git.example/fleet", true),
            ("oci://registry.example/fleet", true),
            ("file:///srv/fleet", false),
            ("/srv/fleet", false),
            ("https://me:hunter2@git.example/fleet", false),
        ] {
            let source = SyncSource {
                url: url.to_owned(),
                ..SyncSource::default()
            };
            let found = parse(&source).map_err(|it| it.to_string());
            assert_eq!(found.is_ok(), is_valid, "{url}: {found:?}");
            assert!(!format!("{found:?}").contains("hunter2"));
        }
    }
}
