//! The board, the selection of `--only` and the refusals, on records in memory.

use std::{collections::HashSet, sync::mpsc, time::Duration};

use futures::FutureExt;
use serde_json::{Value, json};
use tokio::time::Instant;
use windlass_api::{Blueprint, Driver};
use windlass_engine::watch::Signal;

use super::{
    UpOptions,
    board::{Board, Milestone, Turn},
    selection::{downwards, narrow_upwards},
    up::check_records,
};
use crate::{
    Error,
    compose::{Composed, tests::blueprint_of},
    event::{Event, PlannedComponent, Remark, Reporter, State, TeardownPlan},
    tests::{config_map, depending, stored},
};

#[test]
fn a_turn_comes_when_all_have_reached_the_milestone_and_never_once_one_has_failed() {
    let (board, signal) = (Board::new(&Reporter::new(drop)), Signal::default());
    let names = ["a".to_owned(), "b".to_owned()];
    let turn = |milestone| match board.turn(&names, milestone, &signal) {
        Turn::Go => "go".to_owned(),
        Turn::After(name) => format!("after {name}"),
        Turn::Never(name) => format!("never {name}"),
    };
    let was_woken = || signal.raised().now_or_never().is_some();
    assert_eq!(turn(Milestone::Available), "after a");
    assert!(!was_woken());
    board.settle("a", Milestone::Available, true);
    assert!(was_woken());
    assert_eq!(turn(Milestone::Available), "after b");
    board.settle("b", Milestone::Available, true);
    // The first word is final.
    board.settle("b", Milestone::Available, false);
    assert_eq!(turn(Milestone::Available), "go");
    assert_eq!(board.ready_since().len(), 2);
    board.settle("b", Milestone::Deleted, false);
    assert_eq!(turn(Milestone::Deleted), "never b");
}

#[test]
fn the_board_reports_only_news_and_blames_the_worst_state() {
    let (sender, received) = mpsc::channel();
    let board = Board::new(&Reporter::new(move |it| sender.send(it).unwrap()));
    let news = || {
        Vec::from_iter(received.try_iter().map(|event| match event {
            Event::Component {
                component,
                state,
                message,
            } => format!("{component} {state:?} {message}"),
            other => panic!("{other:?}"),
        }))
    };
    let blamed = || match board.outcome() {
        Err(Error::Failed(names)) => names.join(" "),
        other => format!("{other:?}"),
    };
    board.show("a", State::Ready, "ok");
    board.show("a", State::Ready, "ok");
    assert_eq!(news(), ["a Ready ok"]);
    assert_eq!(blamed(), "Ok(())");
    board.show("b", State::Waiting, "for c");
    assert_eq!(blamed(), "b");
    board.show("c", State::Working, "slow");
    assert_eq!((blamed(), news().len()), ("c".to_owned(), 2));
    board.time_out();
    assert_eq!(news(), ["b Blocked for c", "c Failed timed out: slow"]);
    assert_eq!(
        (blamed(), board.first_failed()),
        ("c".into(), Some("c".into()))
    );
    board.show("d", State::Waiting, "for c");
    board.give_up("stopped");
    assert_eq!(news(), ["d Waiting for c", "d Blocked stopped"]);
}

#[test]
fn interim_statuses_are_limited_in_each_second() {
    let (board, now) = (Board::new(&Reporter::new(drop)), Instant::now());
    let admitted = |at| (0..20).filter(|_| board.admits_interim_status(at)).count();
    let times = [0, 999, 1000].map(|it| now + Duration::from_millis(it));
    assert_eq!(times.map(admitted), [8, 0, 8]);
}

fn sorted(names: impl IntoIterator<Item = String>) -> String {
    let mut names = Vec::from_iter(names);
    names.sort();
    names.join(" ").replace("b.", "")
}

#[test]
fn only_selects_dependencies_and_former_owners_on_the_way_up() {
    let moved = json!([{"id": config_map("x").id(), "v": "v1", "heir": "b.web"}]);
    // The word, what is selected, and what is left out.
    for (word, selected, left_out) in [
        ("db", "db", "api old other web"),
        ("b.api", "api db", "old other web"),
        ("web", "api db old web", "other"),
        ("typo", "", "api db old other web"),
    ] {
        let old = json!({"spec": {"dependsOn": ["b.other"], "inventory": moved}});
        let mut composed = Composed {
            declared: vec![
                depending("b.db", &[]),
                depending("b.api", &["b.db"]),
                depending("b.web", &["b.api"]),
                depending("b.other", &[]),
            ],
            undeclared: vec![stored("b.old", old)],
            warnings: Vec::new(),
        };
        assert_eq!(narrow_upwards(&mut composed, &[]), HashSet::new());
        assert_eq!(
            sorted(narrow_upwards(&mut composed, &[word.into()])),
            left_out
        );
        assert_eq!(
            sorted(composed.records().map(|it| it.name().into())),
            selected
        );
    }
}

#[test]
fn only_selects_present_and_former_dependents_on_the_way_down() {
    let records = [
        depending("b.db", &[]),
        depending("b.api", &["b.db"]),
        stored("b.web", json!({"spec": {"formerDependsOn": ["b.api"]}})),
    ];
    for (word, selected) in [
        ("db", "api db web"),
        ("api", "api web"),
        ("web", "web"),
        ("typo", ""),
    ] {
        assert_eq!(
            sorted(downwards(&records.each_ref(), &[word.into()])),
            selected
        );
    }
}

#[test]
fn records_that_do_not_fit_the_files_are_refused_without_the_matching_flag() {
    let files = Blueprint {
        default_namespace: Some("n".into()),
        ..blueprint_of(Vec::new())
    };
    let with = |field: &str, value: Value| {
        let mut origin =
            json!({"component": "a", "source": "here", "namespace": "n", "driver": "Direct"});
        origin[field] = value;
        stored(
            "b.a",
            json!({"spec": {"origin": origin, "objects": [config_map("x")]}}),
        )
    };
    let deleted = |spec: Value| {
        let metadata = json!({"deletionTimestamp": "2026-01-01T00:00:00Z"});
        stored("b.a", json!({"metadata": metadata, "spec": spec}))
    };
    let verdict = |files: &Blueprint, record, adopt, prune| {
        let options = UpOptions {
            adopt,
            prune,
            is_terraform_unchecked: true,
            ..UpOptions::default()
        };
        match check_records(files, std::slice::from_ref(record), options) {
            Ok(_) => "ok".to_owned(),
            Err(error) => String::from_iter(
                format!("{error:?}")
                    .chars()
                    .take_while(|it| it.is_alphabetic()),
            ),
        }
    };
    // The record, and the outcome with no flag, with `--adopt` and with `--prune`.
    let cases = [
        (with("component", json!("a")), ["ok"; 3]),
        (
            with("source", json!("there")),
            ["OtherOrigin", "ok", "OtherOrigin"],
        ),
        (
            with("terraform", json!(["vpc"])),
            ["OtherTerraform", "ok", "OtherTerraform"],
        ),
        (
            with("namespace", json!("m")),
            ["OtherNamespace", "OtherNamespace", "ok"],
        ),
        (with("driver", json!("Operand")), ["NameTaken"; 3]),
        (deleted(json!({})), ["BeingDeleted"; 3]),
        (deleted(json!({"destroy": false})), ["ok"; 3]),
    ];
    for (record, expected) in &cases {
        let flags = [(false, false), (true, false), (false, true)];
        assert_eq!(
            &flags.map(|(adopt, prune)| verdict(&files, record, adopt, prune)),
            expected
        );
    }
    let via_flux = Blueprint {
        driver: Driver::Flux,
        ..files.clone()
    };
    assert_eq!(
        verdict(&via_flux, &cases[0].0, true, true),
        "AppliedDirectly"
    );
}

#[test]
fn a_plan_that_has_grown_since_the_question_is_not_confirmed() {
    let remarks = |name| vec![Remark::new(config_map(name).id(), "")];
    let going = |name: &str, objects| TeardownPlan {
        components: vec![PlannedComponent {
            component: name.into(),
            objects,
            hook: false,
        }],
        kept: remarks("kept"),
        ..TeardownPlan::default()
    };
    let confirmed = || going("a", 2);
    for (plan, expected) in [
        (confirmed(), None),
        (going("a", 1), None),
        (going("a", 3), Some("more of a")),
        (going("c", 0), Some("more of c")),
        (
            TeardownPlan {
                volumes: remarks("x"),
                ..confirmed()
            },
            Some("ConfigMap n/x"),
        ),
        (
            TeardownPlan {
                external: remarks("x"),
                ..confirmed()
            },
            Some("ConfigMap n/x"),
        ),
        (
            TeardownPlan {
                foreign: remarks("x"),
                ..confirmed()
            },
            Some("ConfigMap n/x"),
        ),
        (
            TeardownPlan {
                kept: Vec::new(),
                ..confirmed()
            },
            Some("ConfigMap n/kept"),
        ),
    ] {
        assert_eq!(plan.beyond(&confirmed()).as_deref(), expected);
    }
}
