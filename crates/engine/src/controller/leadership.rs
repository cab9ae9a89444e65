//! Whether this process is the one that writes.

use tokio::sync::watch;

/// Whether this process leads. Clones see the same.
#[derive(Clone)]
pub struct Leadership(watch::Sender<Standing>);

#[derive(Clone, Copy, PartialEq)]
struct Standing {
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
        Self(watch::Sender::new(Standing {
            is_leading: false,
            term: 0,
        }))
    }

    /// Says whether that is a change.
    pub(super) fn set(&self, is_leading: bool) -> bool {
        self.0.send_if_modified(|standing| {
            let changes = standing.is_leading != is_leading;
            standing.is_leading = is_leading;
            standing.term += u64::from(changes);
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

    async fn until(&self, holds: impl FnMut(&Standing) -> bool) {
        // The channel cannot close while `self` is one of its senders.
        let _ = self.0.subscribe().wait_for(holds).await;
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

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
    fn a_loss_is_noticed_even_if_the_lead_is_already_back() {
        let leadership = Leadership::always();
        let mut lost = pin!(leadership.lost());
        assert!(!leadership.set(true));
        assert!(lost.as_mut().now_or_never().is_none());
        assert!(leadership.set(false) && leadership.set(true));
        assert!(lost.now_or_never().is_some());
    }
}
