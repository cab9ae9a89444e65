use futures::FutureExt;

use super::*;

fn request(because: &str) -> RolloutIntent {
    RolloutIntent::Request(RolloutRequest {
        patch: json!({}),
        because: because.into(),
        related: Vec::new(),
    })
}

fn entry(intent: RolloutIntent, quiet: Duration) -> Option<Entry> {
    Some(Entry {
        intent,
        generation: None,
        quiet,
    })
}

#[test]
fn a_request_waits_as_long_as_the_most_patient_of_those_with_an_interest() {
    let (mut pending, start) = (Pending::default(), Instant::now());
    let at = |millis| start + Duration::from_millis(millis);
    pending.put(2, entry(RolloutIntent::Interest, QUIET_FOR_CUSTOM), at(0));
    assert_eq!(pending.take(None, at(0)), Err(SendOutcome::Wait));
    pending.put(1, entry(request("a"), QUIET), at(0));
    assert_eq!(pending.take(None, at(500)), Err(SendOutcome::At(at(1000))));
    pending.put(2, entry(request("b"), QUIET_FOR_CUSTOM), at(530));
    assert_eq!(pending.take(None, at(1000)), Err(SendOutcome::At(at(1530))));
    assert_eq!(pending.take(None, at(1530)).map(|it| it.len()), Ok(2));
}

#[test]
fn requests_that_come_together_are_taken_together_and_once() {
    let (mut pending, start) = (Pending::default(), Instant::now());
    let at = |millis| start + Duration::from_millis(millis);
    pending.put(1, entry(request("a"), QUIET), at(0));
    assert_eq!(pending.take(None, at(50)), Err(SendOutcome::At(at(100))));
    pending.put(2, entry(request("b"), QUIET), at(60));
    pending.put(1, entry(request("a"), QUIET), at(90));
    assert_eq!(pending.take(None, at(100)), Err(SendOutcome::At(at(160))));
    assert_eq!(pending.take(None, at(160)).map(|it| it.len()), Ok(2));
    assert!(pending.take(None, at(161)).is_err());
}

#[test]
fn requests_that_never_stop_do_not_starve_a_workload() {
    let (mut pending, start) = (Pending::default(), Instant::now());
    let taken = (0..30).position(|step| {
        let now = start + QUIET / 2 * step;
        pending.put(1, entry(request(&step.to_string()), QUIET), now);
        pending.take(None, now).is_ok()
    });
    assert_eq!(taken, Some(20));
}

#[test]
fn a_hold_keeps_others_requests_until_it_is_lifted() {
    let workload = Object(json!({"metadata": {"namespace": "a", "uid": "u"}}));
    let (coalescer, signal) = (Coalescer::default(), Signal::default());
    let (mut requester, mut holder) = (
        coalescer.rollout_handle(&signal),
        coalescer.rollout_handle(&Signal::default()),
    );
    requester.post([(&workload, request("a"))]);
    holder.post([(&workload, RolloutIntent::Hold("why".into()))]);
    let (holds, _elsewhere, later) = (
        coalescer.hold("a"),
        coalescer.hold("b"),
        Instant::now() + LONGEST,
    );
    for (hold, turn) in [
        (Box::new(holds) as Box<dyn Send>, SendOutcome::Wait),
        (Box::new(holder), SendOutcome::Held("why".into())),
    ] {
        assert_eq!(requester.take(&workload, later), Err(turn));
        drop(hold);
        assert!(signal.raised().now_or_never().is_some());
    }
    assert!(requester.take(&workload, later).is_ok());
}
