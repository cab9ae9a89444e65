//! The progress events of an operation, and the callbacks that receive them, give consent and ask to stop.

use std::fmt;

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};

use crate::{Cause, DestructivePlan, SecretQuery};

/// Something that happened to one component. No event holds a sensitive value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// A Terraform command has started.
    Started {
        /// The component.
        id: String,
        /// Which command it is.
        step: Step,
    },
    /// Terraform has reported on a resource, or has counted its changes.
    Progress {
        /// The component.
        id: String,
        /// One line.
        message: String,
    },
    /// Terraform has printed a warning.
    Warning {
        /// The component.
        id: String,
        /// Its summary and place.
        message: String,
    },
    /// The component's part in an apply or a destroy is over.
    Ended {
        /// The component.
        id: String,
        /// How.
        outcome: Outcome,
    },
}

/// A Terraform command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// `init`.
    Init,
    /// `state pull`.
    ReadState,
    /// `state push`, to this location.
    MoveState(StateLocation),
    /// `plan`.
    Plan,
    /// `plan`, which is saved for an apply.
    SavePlan,
    /// `apply` of the saved plan.
    Apply,
    /// `destroy`.
    Destroy,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Init => "init",
            Self::ReadState => "state pull",
            Self::MoveState(_) => "state push",
            Self::Plan | Self::SavePlan => "plan",
            Self::Apply => "apply",
            Self::Destroy => "destroy",
        })
    }
}

/// The location of a component's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateLocation {
    /// In its file on this machine.
    Local,
    /// In the configured backend; with `none`, wherever the module says.
    Remote,
}

/// The result of an operation for one component.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Its changes were applied.
    Applied,
    /// None of its resources had to change.
    Unchanged,
    /// Its plan is made.
    Planned,
    /// Its resources are gone.
    Destroyed,
    /// It had nothing to destroy.
    Empty,
    /// It stays; [`Terraform::destroy_actions`](crate::Terraform::destroy_actions) says why.
    Kept,
    /// It failed; the operation's error says why.
    Failed,
    /// It was left alone because another failed.
    Blocked {
        /// The one that failed.
        by: String,
    },
    /// The user stopped the operation before the component was done.
    Stopped,
}

/// A future that resolves when the user asks to stop.
pub(crate) type StopSignal = Shared<BoxFuture<'static, ()>>;

/// A callback that asks the user whether a destructive plan may be applied.
type Ask = dyn Fn(DestructivePlan) -> BoxFuture<'static, bool> + Send + Sync;

/// A callback that asks a cluster which of some Secrets exist.
type FindSecrets = dyn Fn(SecretQuery) -> BoxFuture<'static, Option<Vec<String>>> + Send + Sync;

/// The caller's callbacks for an operation: progress, consent and the signal to stop. It can serve several
/// operations in a row.
pub struct Callbacks {
    sink: Box<dyn Fn(Event) + Send + Sync>,
    ask: Box<Ask>,
    find_secrets: Box<FindSecrets>,
    pub(crate) stop: StopSignal,
}

impl Callbacks {
    /// Callbacks that send events to `sink` and consent to nothing. Once `stop` resolves, each running
    /// Terraform gets one SIGINT and is awaited, and no other starts.
    pub fn new(
        sink: impl Fn(Event) + Send + Sync + 'static,
        stop: impl Future<Output = ()> + Send + 'static,
    ) -> Self {
        Self {
            sink: Box::new(sink),
            ask: Box::new(|_| async { false }.boxed()),
            find_secrets: Box::new(|_| async { None::<Vec<String>> }.boxed()),
            stop: stop.boxed().shared(),
        }
    }

    /// Lets `ask` decide whether a plan that destroys resources is applied. Several components may ask at once.
    pub fn with_consent<F: Future<Output = bool> + Send + 'static>(
        self,
        ask: impl Fn(DestructivePlan) -> F + Send + Sync + 'static,
    ) -> Self {
        Self {
            ask: Box::new(move |plan| ask(plan).boxed()),
            ..self
        }
    }

    /// Lets `find` name those of some Secrets that exist, or give `None` if it cannot tell. Without an answer, a
    /// component fails if Terraform refuses to look where its state may be.
    pub fn with_secret_lookup<F: Future<Output = Option<Vec<String>>> + Send + 'static>(
        self,
        find: impl Fn(SecretQuery) -> F + Send + Sync + 'static,
    ) -> Self {
        Self {
            find_secrets: Box::new(move |query| find(query).boxed()),
            ..self
        }
    }

    /// The Secrets that are known to exist.
    pub(crate) async fn find_secrets(&self, query: SecretQuery) -> Result<Vec<String>, Cause> {
        tokio::select! {
            biased;
            () = self.stop.clone() => Err(Cause::Stopped),
            found = (self.find_secrets)(query) => Ok(found.unwrap_or_default()),
        }
    }

    pub(crate) async fn obtain_consent(&self, plan: DestructivePlan) -> Result<(), Cause> {
        tokio::select! {
            biased;
            () = self.stop.clone() => Err(Cause::Stopped),
            agrees = (self.ask)(plan.clone()) => agrees.then_some(()).ok_or(Cause::NoConsent(plan)),
        }
    }

    pub(crate) fn emit(&self, event: Event) {
        (self.sink)(event);
    }

    pub(crate) fn is_stopped(&self) -> bool {
        // If the task has used up its budget, a tokio channel reports as pending a stop that has already come.
        let stop = tokio::task::unconstrained(self.stop.clone());
        stop.now_or_never().is_some()
    }
}
