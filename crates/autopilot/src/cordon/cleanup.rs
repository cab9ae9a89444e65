//! Removes a Node's marker and cordon once their signal has ended, however it did.

use jiff::Timestamp;
use tokio::time::Instant;
use windlass_engine::{Error, Result, backoff::instant_of};

use super::{CordonReconciler, PlanContext, marker::CordonMarker, unhealthy_reason};
use crate::{
    machine::{Machine, Role},
    signal::Step,
};

/// What to do with a Node's marker and cordon.
#[derive(Debug, PartialEq)]
enum Cleanup {
    /// Its signal is in flight, and is given up on at that time.
    Keep(Option<Timestamp>),
    Unmark,
    Lift,
    /// Once the node is healthy after the restart at that time.
    LiftWhenHealthy(Timestamp),
}

/// `owner` is the machine whose signal the marker was made for.
fn decide_cleanup(
    marker: &CordonMarker,
    node: &Machine,
    owner: Option<&Machine>,
    context: &PlanContext,
    now: Timestamp,
) -> Cleanup {
    let signal = owner.and_then(Machine::valid_signal);
    if let Some(signal) = signal.filter(|it| it.is_in_flight() && !it.order.is_bundle) {
        let due = Some(context.options.abandoned(signal)).filter(|_| context.is_deleted());
        if due.is_none_or(|due| now < due) {
            return Cleanup::Keep(due);
        }
    }
    // Whoever completed it has lifted the cordon, so this is a later one.
    let was_lifted =
        signal.is_some_and(|it| it.key() == marker.signal && it.step() == Some(Step::Completed));
    match owner.and_then(Machine::restarted) {
        _ if !marker.is_ours || !node.is_cordoned() || was_lifted => Cleanup::Unmark,
        Some(restarted) if !context.is_deleted() => Cleanup::LiftWhenHealthy(restarted),
        _ => Cleanup::Lift,
    }
}

impl CordonReconciler {
    pub(super) async fn cleanup(
        &self,
        node: &Machine,
        context: &PlanContext,
    ) -> Result<Option<Instant>> {
        let Some(marker) = CordonMarker::of(&node.object) else {
            return Ok(None);
        };
        let owner = match &marker.control_node {
            None => Some(node.clone()),
            Some(name) => match self.get(Role::Controller, name).await {
                Err(Error::NotServed { .. }) => None,
                found => found?,
            },
        };
        let lifts = match decide_cleanup(&marker, node, owner.as_ref(), context, Timestamp::now()) {
            Cleanup::Keep(until) => return Ok(until.map(instant_of)),
            Cleanup::Unmark => false,
            Cleanup::Lift => true,
            Cleanup::LiftWhenHealthy(since) => {
                match unhealthy_reason(&self.observer, node, since).await? {
                    Some(_) => return Ok(None),
                    None => true,
                }
            }
        };
        self.patch(node, CordonMarker::remove(lifts)).await?;
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;
    use windlass_engine::Object;

    use super::*;
    use crate::{
        options::Options,
        signal::{Note, Order, Signal},
    };

    #[test]
    fn only_the_upgrades_own_cordon_is_lifted_and_only_once_that_is_safe() {
        let start = Timestamp::UNIX_EPOCH;
        let (soon, late) = (start, Timestamp::from_second(86_400).unwrap());
        let order = Order {
            url: "u".into(),
            version: "v".into(),
            ..Order::default()
        };
        let sent = Signal {
            plan_id: "a".into(),
            created: start.to_string(),
            command: 0,
            order,
            status: None,
        };
        let node = |step, restarted| {
            let signal = sent.at(step, start);
            let mut node = Object(signal.patch(Some(&Note::new(&signal, "", restarted))));
            node.set(&["spec", "unschedulable"], true);
            Machine::new(Arc::new(node))
        };
        let due = Options::of(None).abandoned(&sent.at(Step::Restart, start));
        for (is_ours, step, restarted, has_plan, now, expected) in [
            (true, Step::Restart, None, true, late, Cleanup::Keep(None)),
            (
                true,
                Step::Restart,
                None,
                false,
                soon,
                Cleanup::Keep(Some(due)),
            ),
            (true, Step::Restart, None, false, late, Cleanup::Lift),
            (true, Step::Failed, None, true, soon, Cleanup::Lift),
            (
                true,
                Step::Failed,
                Some(start),
                true,
                soon,
                Cleanup::LiftWhenHealthy(start),
            ),
            (true, Step::Failed, Some(start), false, soon, Cleanup::Lift),
            (
                true,
                Step::Completed,
                Some(start),
                true,
                soon,
                Cleanup::Unmark,
            ),
            (false, Step::Failed, None, false, soon, Cleanup::Unmark),
        ] {
            let node = node(step, restarted);
            let mut marker = CordonMarker::for_signal(&node, &node, &sent);
            (marker.is_ours, marker.control_node) = (is_ours, None);
            let plan = has_plan.then(|| Arc::new(Object(json!({}))));
            let context = PlanContext {
                plan,
                options: Options::of(None),
            };
            assert_eq!(
                decide_cleanup(&marker, &node, Some(&node), &context, now),
                expected,
                "{step} {has_plan}"
            );
        }
    }
}
