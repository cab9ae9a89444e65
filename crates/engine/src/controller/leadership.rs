//! The result of leader election, and ways to run work only while this process leads.

use std::convert::Infallible;

use tokio::sync::watch;

/// A shared handle that says whether this process is the leader.
#[derive(Clone)]
pub struct Leadership(watch::Sender<LeaderState>);

#[derive(Clone, Copy, Default, PartialEq)]
struct LeaderState {
    is_leading: bool,
    /// Tells a lead that was lost and won again from one that was kept.
    term: u64,
}

impl Leadership {
    /// For a process that holds no election.
    pub fn always() -> Self {
        let leadership = Self::standing_by();
        leadership.set(true);
        leadership
    }

    pub(super) fn standing_by() -> Self {
        Self(watch::Sender::default())
    }

    /// Says whether that is a change.
    pub(super) fn set(&self, is_leading: bool) -> bool {
        self.0.send_if_modified(|state| {
            let changes = state.is_leading != is_leading;
            state.is_leading = is_leading;
            state.term += u64::from(changes);
            changes
        })
    }

    /// Whether it leads right now.
    pub fn is_leading(&self) -> bool {
        self.0.borrow().is_leading
    }

    /// Waits for the lead. Returns at once while leading.
    pub async fn won(&self) {
        self.until(|now| now.is_leading).await;
    }

    /// Waits for the present lead to end, however briefly. Returns at once while not leading.
    pub async fn lost(&self) {
        let before = *self.0.borrow();
        self.until(|now| !now.is_leading || *now != before).await;
    }

    /// Waits for the lead, and does `work` until that lead ends.
    pub async fn for_one_term<F: Future<Output = Infallible>>(&self, work: impl FnOnce() -> F) {
        self.won().await;
        tokio::select! {
            never = work() => match never {},
            () = self.lost() => {}
        }
    }

    /// Does `work` whenever this process leads. All that it knew is dropped with the lead, as another process may write.
    pub async fn while_leading<F: Future<Output = Infallible>>(
        &self,
        work: impl Fn() -> F,
    ) -> Infallible {
        loop {
            self.for_one_term(&work).await;
        }
    }

    /// Does `work` whenever this process does not lead.
    pub async fn while_standing_by<F: Future<Output = Infallible>>(
        &self,
        work: impl Fn() -> F,
    ) -> Infallible {
        loop {
            self.lost().await;
            tokio::select! {
                never = work() => match never {},
                () = self.won() => {}
            }
        }
    }

    async fn until(&self, holds: impl FnMut(&LeaderState) -> bool) {
        // The channel cannot close while `self` is one of its senders.
        let _ = self.0.subscribe().wait_for(holds).await;
    }
}

#[cfg(test)]
mod tests {
    use std::{pin::pin, sync::Arc};

    use futures::FutureExt;

    use super::*;

    #[test]
    fn each_wait_ends_only_in_its_own_state() {
        let leadership = Leadership::always();
        assert!(leadership.won().now_or_never().is_some());
        assert!(leadership.lost().now_or_never().is_none());
        leadership.set(false);
        assert!(leadership.won().now_or_never().is_none());
        assert!(leadership.lost().now_or_never().is_some());
    }

    #[test]
    fn work_is_dropped_with_the_lead_and_begins_anew_with_the_next() {
        let (leadership, state) = (Leadership::standing_by(), Arc::new(()));
        let mut leading = pin!(leadership.while_leading(|| async {
            let _held = state.clone();
            std::future::pending().await
        }));
        for is_leading in [false, true, false, true] {
            leadership.set(is_leading);
            assert!(leading.as_mut().now_or_never().is_none());
            assert_eq!(Arc::strong_count(&state), 1 + usize::from(is_leading));
        }
    }

    #[test]
    fn a_loss_is_noticed_even_if_the_lead_is_already_back() {
        let leadership = Leadership::always();
        let mut lost = pin!(leadership.lost());
        assert!(!leadership.set(true));
        assert!(lost.as_mut().now_or_never().is_none());
        assert!(leadership.set(false) && leadership.set(true));
        assert!(lost.now_or_never().is_some());
    }
}
