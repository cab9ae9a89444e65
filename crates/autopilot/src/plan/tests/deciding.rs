//! Who is signalled when, and what the Plan says meanwhile.

use super::*;

const WAITS: State = State::SchedulableWait;

#[test]
fn controllers_go_one_by_one_and_then_workers_up_to_their_limit() {
    let mut world = World::new("c1 c2 w1 w2 w3", &[update_all(2)]);
    for (signalled, finishing) in [("c1", "c1"), ("c2", "c2"), ("w1 w2", "w2"), ("w3", "w1 w3")] {
        assert_eq!((world.pass(), world.pass()), (signalled.into(), "".into()));
        world.finish(finishing);
    }
    assert_eq!(world.pass(), "");
    assert_eq!(world.summary(), (State::Completed, ""));
}

#[test]
fn the_controllers_are_asked_before_each_controller_and_the_first_worker() {
    let mut world = World::new("c1 w1 w2", &[update_all(1)]);
    for name in ["c1", "w1"] {
        world.probe = Probe::Unknown;
        assert!(world.decide().needs_probe);
        assert_eq!(
            (&*world.pass(), world.summary().0),
            ("", State::Schedulable)
        );
        world.probe = Probe::Failed("c1 is not ready".into());
        assert_eq!(world.pass(), "");
        assert_eq!(world.summary(), (WAITS, "c1 is not ready"));
        world.probe = Probe::Passed;
        assert_eq!(world.pass(), name);
        world.finish(name);
    }
    world.probe = Probe::Unknown;
    assert_eq!(world.pass(), "w2");
}

#[test]
fn each_hold_is_named_and_says_when_it_ends() {
    for (option, value, words, seconds) in [
        ("pause", "true", "paused", None),
        ("soak", "1m", "w1 soaks until", Some(61)),
        ("window", "13:00 1h UTC", "the window opens", Some(3600)),
    ] {
        let mut world = World::new("w1 w2", &[update_all(1)]);
        world.pass();
        world.finish("w1");
        world.option(option, value);
        assert_eq!(world.pass(), "");
        assert!(world.summary().1.contains(words), "{:?}", world.summary());
        let due = seconds.map(|it| world.now + Duration::from_secs(it));
        assert_eq!(world.decide().wake_at, due, "{option}");
        world.wait(seconds.unwrap_or(86_400));
        assert_eq!(world.pass(), seconds.map_or("", |_| "w2"), "{option}");
    }
}

#[test]
fn a_failure_starts_no_further_node_and_those_in_flight_are_followed() {
    let mut world = World::new("w1 w2 w3", &[update_all(2)]);
    world.pass();
    world.step("w1", Step::FailedDownload, "wrong hash");
    assert_eq!(world.pass(), "");
    world.step("w2", Step::Failed, "rolled back");
    assert_eq!((world.pass(), world.pass()), ("".into(), "".into()));
    let both = "w1 failed: wrong hash; w2 failed: rolled back";
    assert_eq!(world.summary(), (State::ApplyFailed, both));
}

#[test]
fn a_signal_that_was_recorded_and_never_sent_is_sent() {
    let mut world = World::new("c1 c2", &[update_all(1)]);
    world.pass_until_killed(0);
    assert_eq!(world.pass(), "c1");
}

#[test]
fn a_signal_that_was_sent_and_never_recorded_counts_as_in_flight() {
    let mut world = World::new("c1 c2", &[update_all(1)]);
    let (_, signal) = world.decide().signals.remove(0);
    world.store("c2", &signal, None);
    assert_eq!(world.pass(), "");
    assert_eq!(world.summary(), (WAITS, "c2 has not answered yet"));
}

#[test]
fn the_result_of_another_command_or_run_is_not_inherited() {
    let mut world = World::new("w1", &[update_all(1), update_all(1)]);
    for _ in ["first run", "second run"] {
        for _ in ["first command", "second command"] {
            assert_eq!(world.pass(), "w1");
            world.finish("w1");
        }
        world.pass();
        assert_eq!(world.summary().0, State::Completed);
        world.run = None;
        world.wait(1);
    }
}

#[test]
fn a_controller_that_another_run_left_in_flight_is_waited_for_until_it_is_overdue() {
    let mut world = World::new("c1 c2", &[update_all(1)]);
    let (_, mut signal) = world.decide().signals.remove(0);
    signal.plan_id = "earlier".into();
    world.store("c2", &signal, None);
    assert_eq!(world.pass(), "");
    assert!(world.summary().1.starts_with("c2 is still at work"));
    world.wait(30 * 60 + 1);
    assert_eq!(world.pass(), "c1");
}

#[test]
fn nothing_hangs_a_plan() {
    type Fault = fn(&mut World);
    let faults: [(Fault, State, &str); 4] = [
        (|it| it.wait(30 * 60 + 1), State::ApplyFailed, "w1 failed"),
        (
            |it| drop(it.machines.remove("w1")),
            State::IncompleteTargets,
            "w1 does not exist",
        ),
        (
            |it| drop(it.machines.remove("w2")),
            State::IncompleteTargets,
            "w2 does not exist",
        ),
        (
            |it| {
                it.option("deadline", "1m");
                it.wait(60);
            },
            State::ApplyFailed,
            "the deadline of 1m",
        ),
    ];
    for (fault, state, words) in faults {
        let mut world = World::new("w1 w2", &[update_all(1)]);
        world.pass();
        fault(&mut world);
        assert_eq!((&*world.pass(), world.summary().0), ("", state), "{words}");
        assert!(world.summary().1.contains(words), "{:?}", world.summary());
    }
}
