//! The methods by which a test makes AWS slow, or makes it fail. A name may be given before its stack exists.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{Call, FakeAws, Verdict, throttle::Throttle};

/// The delays and failures that a test has set up for one stack name.
#[derive(Clone, Default)]
pub struct Script {
    /// The start of the statuses that do not end.
    hold: Option<String>,
    pub deploy_failure: Option<ResourceFailure>,
    pub cleanup_failure: Option<ResourceFailure>,
    pub refuses_resends: bool,
}

/// A resource that fails, and what its event says.
#[derive(Clone)]
pub struct ResourceFailure {
    pub resource: String,
    pub reason: String,
}

impl Script {
    pub fn holds(&self, status: &str) -> bool {
        self.hold.as_ref().is_some_and(|it| status.starts_with(it))
    }

    /// The resource that fails a delete or a rollback, unless it is among those to pass over.
    pub fn cleanup_failure_except(&self, passed_over: &[String]) -> Option<&ResourceFailure> {
        let cleanup_failure = self.cleanup_failure.as_ref();
        cleanup_failure.filter(|it| !passed_over.contains(&it.resource))
    }
}

impl ResourceFailure {
    pub fn new(resource: &str, reason: &str) -> Self {
        Self {
            resource: resource.into(),
            reason: reason.into(),
        }
    }
}

impl FakeAws {
    fn edit_script(&self, name: &str, edit: impl FnOnce(&mut Script)) {
        self.backend.change(|state| edit(state.script(name)));
    }

    /// Keeps the stack in any `*_IN_PROGRESS` status until [`Self::release`].
    pub fn hold(&self, name: &str) {
        self.hold_at(name, "");
    }

    /// Like [`Self::hold`], but only in this status. It replaces an earlier hold.
    pub fn hold_at(&self, name: &str, status: &str) {
        self.edit_script(name, |script| script.hold = Some(status.into()));
    }

    /// Lets the stack's operation go on.
    pub fn release(&self, name: &str) {
        self.edit_script(name, |script| script.hold = None);
    }

    /// Fails each later create and update of the stack at this resource, until [`Self::mend`].
    ///
    /// The others are cancelled. `OnFailure` and `DisableRollback` decide what follows.
    pub fn spoil(&self, name: &str, resource: &str, reason: &str) {
        let failure = Some(ResourceFailure::new(resource, reason));
        self.edit_script(name, |script| script.deploy_failure = failure);
    }

    /// Fails each later delete and rollback of the stack at this resource, until [`Self::mend`].
    ///
    /// A call that retains or skips the resource gets past it, and so does a forced delete.
    pub fn jam(&self, name: &str, resource: &str, reason: &str) {
        let failure = Some(ResourceFailure::new(resource, reason));
        self.edit_script(name, |script| script.cleanup_failure = failure);
    }

    /// Ends [`Self::spoil`] and [`Self::jam`], for operations that start from now on.
    pub fn mend(&self, name: &str) {
        self.edit_script(name, |it| {
            (it.deploy_failure, it.cleanup_failure) = (None, None)
        });
    }

    /// Answers a known token with `TokenAlreadyExistsException`, in place of the first answer.
    pub fn refuse_resends(&self, name: &str) {
        self.edit_script(name, |script| script.refuses_resends = true);
    }

    /// Makes every `*_IN_PROGRESS` status last this long. At first it takes no time.
    pub fn set_pace(&self, pace: Duration) {
        self.backend.change(|state| state.pace = pace);
    }

    /// Answers `Throttling` to the CloudFormation calls beyond a token bucket of this size.
    pub fn throttle(&self, per_second: f64, burst: u32) {
        let throttle = Throttle::new(per_second, burst, Instant::now());
        self.backend.change(|state| state.throttle = Some(throttle));
    }

    /// Makes an access key valid, in that account.
    pub fn assign_key(&self, access_key: &str, account: &str) {
        let (key, account) = (access_key.into(), Some(account.into()));
        self.backend.change(|state| state.keys.insert(key, account));
    }

    /// Refuses every later call that is signed with this access key.
    pub fn revoke_key(&self, access_key: &str) {
        let key = access_key.into();
        self.backend.change(|state| state.keys.insert(key, None));
    }

    /// Asks `interceptor` about each later call. The first verdict other than `Forward` counts.
    ///
    /// An interceptor runs on a thread that may block, which delays the call or pauses it. The call then
    /// takes effect even if its sender has died meanwhile.
    pub fn intercept(&self, interceptor: impl Fn(&Call) -> Verdict + Send + Sync + 'static) {
        let interceptor = Arc::new(interceptor);
        self.backend
            .change(|state| state.interceptors.push(interceptor));
    }
}
