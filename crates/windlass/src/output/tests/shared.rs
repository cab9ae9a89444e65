//! What all three printers must do.

use serde_json::json;
use windlass_component::event::{PlannedComponent, TeardownPlan};
use windlass_deploy::Failure;

use super::*;

/// Plays a script to each printer, and checks each one's screen.
fn for_each_printer(script: impl Fn(&mut Fixture), check: impl Fn(&[String])) {
    let json = Fixture::json(Format::JsonEvents);
    for mut fixture in [Fixture::live(|| (24, 80)), Fixture::plain(), json] {
        script(&mut fixture);
        check(&fixture.screen());
    }
}

#[track_caller]
fn line_with(screen: &[String], words: &[&str]) -> usize {
    let has_all = |line: &String| words.iter().all(|word| line.contains(word));
    let found = screen.iter().position(has_all);
    found.unwrap_or_else(|| panic!("no line has {words:?}: {screen:#?}"))
}

fn plan(text: &str) -> TeardownPlan {
    TeardownPlan {
        blueprint: text.into(),
        components: vec![PlannedComponent {
            component: text.into(),
            objects: 2,
            hook: true,
        }],
        staying: vec![format!("staying-{text}")],
        volumes: vec![remark("lost", text)],
        external: vec![remark("destroyed", text)],
        foreign: vec![remark("foreign", text)],
        kept: vec![remark("spared", text)],
        blind_spots: vec![format!("unlisted-{text}")],
    }
}

#[test]
fn a_long_wait_is_explained_while_it_lasts() {
    let script = |fixture: &mut Fixture| {
        fixture.start(Direction::Up, &["shop.db"]);
        fixture.set("shop.db", State::Working, "applying");
        fixture.pass(TICK);
        fixture.set("shop.db", State::Working, "0 of 1 pods");
        fixture.pass(Duration::from_secs(5));
    };
    for_each_printer(script, |screen| {
        line_with(screen, &["shop.db", "working", "0 of 1 pods"]);
    });
}

#[test]
fn a_failure_is_printed_in_full() {
    let cause = "the Job has failed, ".repeat(20) + "and this is why";
    let script = |fixture: &mut Fixture| {
        fixture.start(Direction::Up, &["shop.db", "shop.app"]);
        fixture.set("shop.db", State::Failed, &cause);
        fixture.set("shop.app", State::Blocked, "needs shop.db");
        fixture.pass(TICK);
        fixture.send(Message::Finished(Err(Failure::failed("shop is not up"))));
    };
    for_each_printer(script, |screen| {
        let failure = line_with(screen, &["shop.db", "failed", &cause]);
        line_with(screen, &["shop.app", "blocked", "needs shop.db"]);
        assert!(failure < line_with(screen, &["error", "shop is not up"]));
        assert!(!screen.iter().any(|line| line.contains("shop is up")));
    });
}

#[test]
fn what_is_said_during_a_run_stays_on_the_screen() {
    let script = |fixture: &mut Fixture| {
        fixture.event(Event::LeaseHeld {
            holder: "ada@laptop".into(),
        });
        fixture.start(Direction::Up, &["shop.db"]);
        fixture.pass(TICK);
        fixture.event(Event::Warning {
            message: "an edge is dropped".into(),
        });
        fixture.pass(TICK);
        fixture.wrote("shop.db", Action::Repaired, "edited");
        fixture.set("shop.db", State::Ready, "");
        fixture.pass(TICK);
        fixture.send(Message::Finished(Ok(())));
    };
    for_each_printer(script, |screen| {
        line_with(screen, &["ada@laptop"]);
        line_with(screen, &["warning", "an edge is dropped"]);
        line_with(screen, &["repaired", "edited"]);
        line_with(screen, &["shop.db", "ready"]);
    });
}

#[test]
fn the_question_names_the_cluster_and_the_context() {
    let script = |fixture: &mut Fixture| {
        fixture.send(Message::Destination(windlass_deploy::Destination {
            cluster: "east".into(),
            context: "admin".into(),
            server: None,
        }));
        fixture.send(Message::Question(plan("shop")));
        fixture.pass(TICK);
    };
    for_each_printer(script, |screen| {
        let question = "Take down shop in the cluster east (context admin)? [y/N] ";
        assert_eq!(screen.last().unwrap(), question);
    });
}

#[test]
fn the_whole_plan_comes_before_the_question() {
    let script = |fixture: &mut Fixture| {
        fixture.event(Event::Plan(plan("shop")));
        fixture.send(Message::Question(plan("shop")));
        fixture.pass(TICK);
    };
    for_each_printer(script, |screen| {
        assert_eq!(screen.last().unwrap(), "Take down shop? [y/N] ");
        for words in [
            "2 objects",
            "shop/lost",
            "shop/destroyed",
            "shop/foreign",
            "shop/spared",
        ] {
            line_with(screen, &[words]);
        }
        line_with(screen, &["Component staying-shop"]);
        line_with(screen, &["  unlisted-shop"]);
    });
}

#[test]
fn what_was_kept_is_listed_even_after_a_failure() {
    let script = |fixture: &mut Fixture| {
        fixture.start(Direction::Down, &["shop.db"]);
        fixture.event(Event::Kept(remark("data-0", "its namespace stays")));
        fixture.send(Message::Finished(Err(Failure::Interrupted)));
    };
    for_each_printer(script, |screen| {
        line_with(screen, &["data-0", "its namespace stays"]);
    });
}

/// The screen itself refuses a control that the live printer does not use.
#[test]
fn foreign_text_can_neither_steer_nor_forge() {
    const ODD: &str = "a\x1b[2J\x1b]0;t\x07\u{9b}\u{7f}\u{202e}\u{2028}\rFORGED\nFORGED";
    let script = |fixture: &mut Fixture| {
        fixture.event(Event::LeaseHeld { holder: ODD.into() });
        fixture.event(Event::Plan(plan(ODD)));
        fixture.send(Message::Question(plan(ODD)));
        fixture.send(Message::Note(ODD.into()));
        fixture.start(Direction::Down, &[ODD]);
        fixture.set(ODD, State::Working, ODD);
        fixture.pass(TICK);
        fixture.wrote(ODD, Action::Adopted, ODD);
        fixture.event(Event::Warning {
            message: ODD.into(),
        });
        fixture.event(Event::Kept(remark(ODD, ODD)));
        fixture.set(ODD, State::Failed, ODD);
        let answer = Printable::new(vec![ODD.into()], "status", &[json!({"message": ODD})]);
        fixture.send(Message::Result(answer));
        fixture.send(Message::Finished(Err(Failure::failed(ODD))));
    };
    for_each_printer(script, |screen| {
        line_with(screen, &["error", "nFORGED"]);
        for line in screen {
            assert!(!line.starts_with("FORGED"), "{line}");
            assert!(!line.contains(['\u{202e}', '\u{2028}']), "{line}");
        }
    });
}
