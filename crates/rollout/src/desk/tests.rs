use futures::FutureExt;

use super::*;

fn wish(because: &str) -> Stance {
    Stance::Wish(Wish {
        patch: json!({}),
        because: because.into(),
        witnesses: Vec::new(),
    })
}

fn entry(stance: Stance, quiet: Duration) -> Option<Entry> {
    Some(Entry {
        stance,
        generation: None,
        quiet,
    })
}

#[test]
fn a_wish_waits_as_long_as_the_most_patient_of_those_with_an_interest() {
    let (mut file, start) = (File::default(), Instant::now());
    let at = |millis| start + Duration::from_millis(millis);
    file.put(2, entry(Stance::Interest, PATIENT), at(0));
    assert_eq!(file.take(None, at(0)), Err(Turn::Wait));
    file.put(1, entry(wish("a"), QUIET), at(0));
    assert_eq!(file.take(None, at(500)), Err(Turn::At(at(1000))));
    file.put(2, entry(wish("b"), PATIENT), at(530));
    assert_eq!(file.take(None, at(1000)), Err(Turn::At(at(1530))));
    assert_eq!(file.take(None, at(1530)).map(|it| it.len()), Ok(2));
}

#[test]
fn wishes_that_come_together_are_taken_together_and_once() {
    let (mut file, start) = (File::default(), Instant::now());
    let at = |millis| start + Duration::from_millis(millis);
    file.put(1, entry(wish("a"), QUIET), at(0));
    assert_eq!(file.take(None, at(50)), Err(Turn::At(at(100))));
    file.put(2, entry(wish("b"), QUIET), at(60));
    file.put(1, entry(wish("a"), QUIET), at(90));
    assert_eq!(file.take(None, at(100)), Err(Turn::At(at(160))));
    assert_eq!(file.take(None, at(160)).map(|it| it.len()), Ok(2));
    assert!(file.take(None, at(161)).is_err());
}

#[test]
fn wishes_that_never_stop_do_not_starve_a_workload() {
    let (mut file, start) = (File::default(), Instant::now());
    let taken = (0..30).position(|step| {
        let now = start + QUIET / 2 * step;
        file.put(1, entry(wish(&step.to_string()), QUIET), now);
        file.take(None, now).is_ok()
    });
    assert_eq!(taken, Some(20));
}

#[test]
fn a_hold_keeps_others_wishes_until_it_is_lifted() {
    let workload = Object(json!({"metadata": {"namespace": "a", "uid": "u"}}));
    let (desk, signal) = (Desk::default(), Signal::default());
    let (mut wisher, mut holder) = (
        desk.petitioner(&signal),
        desk.petitioner(&Signal::default()),
    );
    wisher.post([(&workload, wish("a"))]);
    holder.post([(&workload, Stance::Hold("why".into()))]);
    let (holds, _elsewhere, later) = (desk.hold("a"), desk.hold("b"), Instant::now() + LONGEST);
    for (hold, turn) in [
        (Box::new(holds) as Box<dyn Send>, Turn::Wait),
        (Box::new(holder), Turn::Held("why".into())),
    ] {
        assert_eq!(wisher.take(&workload, later), Err(turn));
        drop(hold);
        assert!(signal.raised().now_or_never().is_some());
    }
    assert!(wisher.take(&workload, later).is_ok());
}
