//! Progress on its way out, and the request to stop on its way in.

use std::fmt;

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};

use crate::{Cause, DestructivePlan};

/// Something that happened to one component. No event holds a sensitive value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// A run of the program began.
    Started {
        /// The component.
        id: String,
        /// What the run is for.
        step: Step,
    },
    /// The program's word on a resource, or its count of changes.
    Progress {
        /// The component.
        id: String,
        /// One line.
        message: String,
    },
    /// A warning of the program.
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

/// One run of the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// `init`.
    Init,
    /// `state pull`.
    ReadState,
    /// `state push`, to this place.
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

/// Where a component's state is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateLocation {
    /// In its file on this machine.
    Local,
    /// In the configured backend; with `none`, wherever the module says.
    Remote,
}

/// How a component ended.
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
    /// It stays; [`Terraform::fates`](crate::Terraform::fates) says why.
    Kept,
    /// It failed; the operation's error says why.
    Failed,
    /// It was left alone because another failed.
    Blocked {
        /// The one that failed.
        by: String,
    },
    /// The user's stop came first.
    Stopped,
}

pub(crate) type StopSignal = Shared<BoxFuture<'static, ()>>;

type Ask = dyn Fn(DestructivePlan) -> BoxFuture<'static, bool> + Send + Sync;

/// The user's side of an operation. One may serve several in a row.
pub struct Observer {
    sink: Box<dyn Fn(Event) + Send + Sync>,
    ask: Box<Ask>,
    pub(crate) stop: StopSignal,
}

impl Observer {
    /// Sends events to `sink`. Once `stop` resolves, each running program gets one SIGINT and is
    /// awaited, and no other starts. It consents to nothing.
    pub fn new(
        sink: impl Fn(Event) + Send + Sync + 'static,
        stop: impl Future<Output = ()> + Send + 'static,
    ) -> Self {
        Self {
            sink: Box::new(sink),
            ask: Box::new(|_| async { false }.boxed()),
            stop: stop.boxed().shared(),
        }
    }

    /// Lets `ask` decide whether a plan that destroys resources is applied. Several components may ask at once.
    pub fn asking<F: Future<Output = bool> + Send + 'static>(
        self,
        ask: impl Fn(DestructivePlan) -> F + Send + Sync + 'static,
    ) -> Self {
        Self {
            ask: Box::new(move |plan| ask(plan).boxed()),
            ..self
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
        // Out of budget, a channel of tokio's would say "not yet" of a stop that has come.
        let stop = tokio::task::unconstrained(self.stop.clone());
        stop.now_or_never().is_some()
    }
}
