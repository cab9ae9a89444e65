//! What becomes of a Node's mark and cordon once their signal has ended, however it did.

use jiff::Timestamp;
use tokio::time::Instant;
use windlass_engine::{Error, Result, backoff::instant_of};

use super::{CordonReconciler, Orders, lack_of_health, mark::Mark};
use crate::{
    machine::{Machine, Role},
    signal::Step,
};

#[derive(Debug, PartialEq)]
enum Fate {
    /// Its signal is in flight, and is given up on at that time.
    Keep(Option<Timestamp>),
    Unmark,
    Lift,
    /// Once the node is healthy after the restart at that time.
    LiftWhenHealthy(Timestamp),
}

/// `bearer` is the machine whose signal the mark was made for.
fn fate(
    mark: &Mark,
    node: &Machine,
    bearer: Option<&Machine>,
    orders: &Orders,
    now: Timestamp,
) -> Fate {
    let signal = bearer.and_then(Machine::sound_signal);
    if let Some(signal) = signal.filter(|it| it.is_in_flight() && !it.order.is_bundle) {
        let due = Some(orders.options.abandoned(signal)).filter(|_| orders.is_gone_or_going());
        if due.is_none_or(|due| now < due) {
            return Fate::Keep(due);
        }
    }
    // Whoever completed it has lifted the cordon, so this is a later one.
    let was_lifted =
        signal.is_some_and(|it| it.key() == mark.signal && it.step() == Some(Step::Completed));
    match bearer.and_then(Machine::restarted) {
        _ if !mark.is_ours || !node.is_cordoned() || was_lifted => Fate::Unmark,
        Some(restarted) if !orders.is_gone_or_going() => Fate::LiftWhenHealthy(restarted),
        _ => Fate::Lift,
    }
}

impl CordonReconciler {
    pub(super) async fn sweep(&self, node: &Machine, orders: &Orders) -> Result<Option<Instant>> {
        let Some(mark) = Mark::of(&node.object) else {
            return Ok(None);
        };
        let bearer = match &mark.control_node {
            None => Some(node.clone()),
            Some(name) => match self.get(Role::Controller, name).await {
                Err(Error::NotServed { .. }) => None,
                found => found?,
            },
        };
        let lifts = match fate(&mark, node, bearer.as_ref(), orders, Timestamp::now()) {
            Fate::Keep(until) => return Ok(until.map(instant_of)),
            Fate::Unmark => false,
            Fate::Lift => true,
            Fate::LiftWhenHealthy(since) => {
                match lack_of_health(&self.observer, node, since).await? {
                    Some(_) => return Ok(None),
                    None => true,
                }
            }
        };
        self.patch(node, Mark::remove(lifts)).await?;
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
            (true, Step::Restart, None, true, late, Fate::Keep(None)),
            (
                true,
                Step::Restart,
                None,
                false,
                soon,
                Fate::Keep(Some(due)),
            ),
            (true, Step::Restart, None, false, late, Fate::Lift),
            (true, Step::Failed, None, true, soon, Fate::Lift),
            (
                true,
                Step::Failed,
                Some(start),
                true,
                soon,
                Fate::LiftWhenHealthy(start),
            ),
            (true, Step::Failed, Some(start), false, soon, Fate::Lift),
            (true, Step::Completed, Some(start), true, soon, Fate::Unmark),
            (false, Step::Failed, None, false, soon, Fate::Unmark),
        ] {
            let node = node(step, restarted);
            let mut mark = Mark::claim(&node, &node, &sent);
            (mark.is_ours, mark.control_node) = (is_ours, None);
            let plan = has_plan.then(|| Arc::new(Object(json!({}))));
            let orders = Orders {
                plan,
                options: Options::of(None),
            };
            assert_eq!(
                fate(&mark, &node, Some(&node), &orders, now),
                expected,
                "{step} {has_plan}"
            );
        }
    }
}
