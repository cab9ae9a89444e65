//! Tells of transitions: by an Event, and through the providers that the spec and the files name.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use jiff::Timestamp;
use windlass_component::run::Blocker;
use windlass_engine::{
    Object, ObjectId,
    controller::{Regarding, Severity},
    object::{entries, text},
    system::{REVISION_ANNOTATION, SYSTEM_NAMESPACE},
    watch::Observer,
};
use windlass_notify::{Routes, SecretData, Settings, State, Subject, Transition};

use super::{
    Shared,
    secrets::data_if_readable,
    verdict::{Reason, Verdict},
};
use crate::api::{Notification, SyncStatus, short};

/// What [`Routes`] are made from.
type RouteInputs = (
    Vec<Notification>,
    Vec<Object>,
    BTreeMap<ObjectId, SecretData>,
);

/// Remembers what was last said of one Sync, so that only a change is told.
pub struct Announcer {
    shared: Arc<Shared>,
    sync: Regarding,
    routes: Routes,
    route_inputs: RouteInputs,
    route_warnings: Vec<String>,
    warned: BTreeSet<String>,
    /// The last reason that was announced, and its revision.
    last: (String, String),
    /// By record, the last state and its revision.
    components: HashMap<String, (State, String)>,
}

impl Announcer {
    /// What `stored` says has been announced, by this process or by an earlier one.
    pub fn new(shared: &Arc<Shared>, sync: &Object, stored: &SyncStatus) -> Self {
        let regarding = Regarding::object(sync);
        (shared.services.regarding.lock()).insert(regarding.name.clone(), regarding.clone());
        Self {
            shared: shared.clone(),
            sync: regarding,
            routes: Routes::default(),
            route_inputs: RouteInputs::default(),
            route_warnings: Vec::new(),
            warned: BTreeSet::new(),
            last: (headline(stored), stored.fetched_revision.clone()),
            components: HashMap::new(),
        }
    }

    /// Reads the providers' Secrets. Their warnings and the `others` each get an Event when they first appear.
    pub async fn configure(
        &mut self,
        observer: &Observer,
        notifications: &[Notification],
        flux_settings: &[Object],
        others: Vec<String>,
    ) {
        let settings = Settings::new(
            &self.sync.name,
            notifications,
            SYSTEM_NAMESPACE,
            flux_settings,
        );
        let mut secrets = BTreeMap::new();
        for id in settings.secrets() {
            if let Some(data) = data_if_readable(observer, &id).await {
                secrets.insert(id, data);
            }
        }
        let inputs = (notifications.to_vec(), flux_settings.to_vec(), secrets);
        if inputs != self.route_inputs {
            (self.routes, self.route_warnings) = settings.routes(&inputs.2);
            self.route_inputs = inputs;
        }
        let warnings = BTreeSet::from_iter(self.route_warnings.iter().cloned().chain(others));
        for warning in warnings.difference(&self.warned) {
            self.record(Severity::Warning, "InvalidSetting", warning);
        }
        self.warned = warnings;
    }

    /// Announces the state of the Sync if it is new. Work on a revision that has had its outcome is not.
    pub fn sync(&mut self, status: &SyncStatus, verdict: &Verdict) {
        let (reason, revision) = (headline(status), status.fetched_revision.as_str());
        let is_same_revision = self.last.1 == revision;
        let is_working = reason == Reason::Progressing.name();
        if is_same_revision && (self.last.0 == reason || is_working) {
            return;
        }
        let (was, earlier) =
            std::mem::replace(&mut self.last, (reason.clone(), revision.to_owned()));
        let is_open = |it: Reason| it.name() == was;
        if !is_same_revision
            && (is_open(Reason::Progressing) || is_open(Reason::ApprovalRequired))
            && !earlier.is_empty()
        {
            let message = format!("{} has replaced {}", short(revision), short(&earlier));
            self.notify_of_sync(State::Superseded, "Superseded", &message, &earlier);
        }
        let is_held = reason == Reason::ApprovalRequired.name();
        let severity = match is_held || verdict.reason.is_failure() {
            true => Severity::Warning,
            false => Severity::Normal,
        };
        self.record(severity, &reason, &verdict.message);
        let (state, revision) = match verdict.reason {
            Reason::Suspended => return,
            // These are no fault of the last commit, whose status must not turn red.
            Reason::FetchFailed | Reason::InvalidSpec | Reason::Down => (State::Failed, ""),
            _ if is_held => (State::Held, revision),
            Reason::Ready => (State::Ready, revision),
            Reason::Progressing => (State::Progressing, revision),
            _ => (State::Failed, revision),
        };
        self.notify_of_sync(state, &reason, &verdict.message, revision);
    }

    /// Tells Flux's Alerts of each Kustomization and HelmRelease that has become ready or has failed.
    ///
    /// With `is_silent` it only takes note, for states that an earlier process has announced.
    pub fn components(
        &mut self,
        revision: &str,
        components: &BTreeMap<String, Option<Blocker>>,
        flux_objects: &BTreeMap<String, Object>,
        is_silent: bool,
    ) {
        if !components.is_empty() {
            self.components
                .retain(|name, _| components.contains_key(name));
        }
        for (name, blocker) in components {
            let (state, reason, message) = match blocker {
                None => (State::Ready, "Ready", "it is ready"),
                Some(it) if it.is_failure => {
                    (State::Failed, it.reason.as_str(), it.message.as_str())
                }
                Some(_) => (State::Progressing, "", ""),
            };
            let object = flux_objects.get(name);
            // The files of a team have a revision of their own.
            let own = object.and_then(|it| it.annotation(REVISION_ANNOTATION));
            let revision = own.unwrap_or(revision);
            let (was, at) = self
                .components
                .get(name)
                .map(|it| (it.0, it.1.as_str()))
                .unzip();
            if was == Some(state) || (state == State::Progressing && at == Some(revision)) {
                continue;
            }
            self.components
                .insert(name.clone(), (state, revision.to_owned()));
            // The Sync's own Event names only the first.
            if reason == Reason::BuildFailed.name() && !is_silent {
                self.record(
                    Severity::Warning,
                    "ComponentNotBuilt",
                    &format!("{name}: {message}"),
                );
            }
            let subject = object.map(subject_of);
            // The Sync's own transitions stand for Flux's root.
            let subject = subject.filter(|_| state != State::Progressing && !is_silent);
            if let Some(subject) = subject.filter(|it| !is_root(it)) {
                self.notify((subject, Vec::new()), state, reason, message, revision);
            }
        }
    }

    fn record(&self, severity: Severity, reason: &str, note: &str) {
        tracing::info!(sync = self.sync.name, reason, "{note}");
        (self.shared.harness.recorder).record(self.sync.clone(), severity, reason, note);
    }

    fn notify_of_sync(&self, state: State, reason: &str, message: &str, revision: &str) {
        let subjects = (Subject::sync(&self.sync.name), Subject::flux_roots());
        self.notify(subjects, state, reason, message, revision);
    }

    fn notify(
        &self,
        (subject, aliases): (Subject, Vec<Subject>),
        state: State,
        reason: &str,
        message: &str,
        revision: &str,
    ) {
        let transition = Transition {
            subject,
            aliases,
            state,
            reason: reason.to_owned(),
            message: message.to_owned(),
            revision: revision.to_owned(),
            time: Timestamp::now(),
        };
        self.shared
            .services
            .notifier
            .notify(&self.routes, &transition);
    }
}

impl Drop for Announcer {
    fn drop(&mut self) {
        let mut all = self.shared.services.regarding.lock();
        all.retain(|_, it| it.uid != self.sync.uid);
    }
}

/// The reason of `Ready`, except that held deletions are told without waiting for the rest of their commit.
fn headline(status: &SyncStatus) -> String {
    let reason = status.ready().map_or("", |it| it.reason.as_str());
    match reason == Reason::Progressing.name() && status.held.is_some() {
        true => Reason::ApprovalRequired.name(),
        false => reason.to_owned(),
    }
}

fn subject_of(object: &Object) -> Subject {
    let mut subject = Subject::flux(object.kind_parts().1, object.namespace(), object.name());
    let labels = entries(&object.0["metadata"]["labels"]);
    subject.labels = labels
        .map(|(key, value)| (key.clone(), text(value).to_owned()))
        .collect();
    subject
}

fn is_root(subject: &Subject) -> bool {
    let unlabelled = Subject::flux(&subject.kind, &subject.namespace, &subject.name);
    Subject::flux_roots().contains(&unlabelled)
}
