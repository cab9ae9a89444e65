//! Whatever happens, and wherever the controller is killed, the order holds and the run ends.

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

const NAMES: [&str; 8] = ["c1", "c2", "c3", "w1", "w2", "w3", "w4", "w5"];

#[derive(Clone, Debug)]
enum Event {
    /// The controller is killed after so many signals.
    Pass(usize),
    Step(usize, Step),
    Ready(usize, bool),
    Probe(Probe),
    Pause(bool),
}

fn event() -> impl Strategy<Value = Event> {
    let step = prop_oneof![
        5 => Just(Step::Restart),
        40 => Just(Step::Completed),
        1 => Just(Step::Failed),
    ];
    let probe = prop_oneof![
        4 => Just(Probe::Passed),
        1 => Just(Probe::Unknown),
        1 => Just(Probe::Failed("no".into())),
    ];
    prop_oneof![
        6 => (0..4_usize).prop_map(Event::Pass),
        6 => (0..NAMES.len(), step).prop_map(|(at, step)| Event::Step(at, step)),
        1 => (0..NAMES.len(), any::<bool>()).prop_map(|(at, it)| Event::Ready(at, it)),
        1 => probe.prop_map(Event::Probe),
        1 => prop::bool::weighted(0.2).prop_map(Event::Pause),
    ]
}

impl World {
    fn in_flight(&self) -> Vec<&'static str> {
        let is_in_flight = |name: &&str| self.signal(name).is_some_and(|it| it.is_in_flight());
        NAMES.into_iter().filter(is_in_flight).collect()
    }

    fn count(&self, prefix: char, step: Step) -> usize {
        let named = NAMES.into_iter().filter(|it| it.starts_with(prefix));
        named
            .filter(|it| self.signal(it).and_then(|it| it.step()) == Some(step))
            .count()
    }

    fn has_failure(&self) -> bool {
        self.count('c', Step::Failed) + self.count('w', Step::Failed) > 0
    }

    fn checked_pass(&mut self, writes: usize, concurrent: usize, sent: &mut Vec<String>) {
        for name in self.pass_until_killed(writes).split_whitespace() {
            assert!(!sent.iter().any(|it| it == name), "{name} twice");
            assert!(!self.has_failure(), "{name} after a failure");
            assert!(!Options::of(Some(&self.plan)).is_paused);
            if name.starts_with('c') || sent.len() == 3 {
                assert_eq!(self.probe, Probe::Passed, "{name}");
            }
            if name.starts_with('w') {
                assert_eq!(self.count('c', Step::Completed), 3);
                assert!(self.fleet().get(Role::Worker, name).unwrap().is_ready());
            }
            sent.push(name.to_owned());
        }
        let in_flight = self.in_flight();
        let has_controller = in_flight.iter().any(|it| it.starts_with('c'));
        assert!(in_flight.len() <= if has_controller { 1 } else { concurrent });
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_order_holds_and_the_run_ends(concurrent in 1..4_usize, events in prop::collection::vec(event(), 0..80)) {
        let (mut world, mut sent) = (World::new(&NAMES.join(" "), &[update_all(concurrent)]), Vec::new());
        for event in events {
            world.wait(1);
            match event {
                Event::Pass(writes) => world.checked_pass(writes, concurrent, &mut sent),
                Event::Step(at, step) => {
                    if let Some(name) = world.in_flight().iter().cycle().nth(at) {
                        world.step(name, step, "");
                    }
                }
                Event::Ready(at, is_ready) => world.set_ready(NAMES[at], is_ready),
                Event::Probe(probe) => world.probe = probe,
                Event::Pause(is_paused) => world.option("pause", &is_paused.to_string()),
            }
        }

        world.probe = Probe::Passed;
        world.option("pause", "false");
        NAMES.iter().for_each(|name| world.set_ready(name, true));
        for _ in 0..=NAMES.len() {
            world.in_flight().iter().for_each(|name| world.finish(name));
            world.checked_pass(usize::MAX, concurrent, &mut sent);
        }
        match world.has_failure() {
            true => prop_assert_eq!(world.summary().0, State::ApplyFailed),
            false => prop_assert_eq!((world.summary().0, sent.len()), (State::Completed, NAMES.len())),
        }
        let settled = world.decide();
        prop_assert_eq!((&settled.status, settled.wake_at), (world.status(), None));
    }
}
