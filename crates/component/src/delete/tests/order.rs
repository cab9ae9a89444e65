//! The order in which Components are torn down.

use std::{collections::HashSet, sync::mpsc};

use serde_json::json;

use super::{plain, record};
use crate::{
    delete::TeardownOrder,
    event::{Event, Reporter},
    store::Record,
    tests::{config_map, depending, stored},
};

fn order_of(records: &[Record]) -> TeardownOrder<'_> {
    TeardownOrder::of(&Vec::from_iter(records), &[], &Reporter::new(drop))
}

#[test]
fn declared_former_and_implied_edges_all_count() {
    let former = stored("a", json!({"spec": {"formerDependsOn": ["z"]}}));
    let namespace = || record("z", vec![plain("v1 Namespace n")]);
    for (a, expected) in [
        (depending("a", &[]), ["a", "z"]),
        (depending("a", &["z"]), ["z", "a"]),
        (former, ["z", "a"]),
        (record("a", vec![config_map("x")]), ["z", "a"]),
    ] {
        assert_eq!(order_of(&[a, namespace()]).upwards(["a", "z"]), expected);
    }
    let (records, applied) = ([depending("a", &[]), namespace()], config_map("x"));
    let order = TeardownOrder::of(
        &records.each_ref(),
        &[("a", &applied)],
        &Reporter::new(drop),
    );
    assert_eq!(order.upwards(["a", "z"]), ["z", "a"]);
}

#[test]
fn order_passes_through_a_component_that_stays() {
    let records = [
        depending("app", &["db"]),
        depending("db", &["base"]),
        depending("base", &[]),
    ];
    let (order, going) = (order_of(&records), HashSet::from(["app", "base"]));
    assert_eq!(order.dependents_among(&going)["base"], ["app"]);
    assert!(order.dependents_among(&going)["app"].is_empty());
    assert_eq!(order.dependencies_among(&going)["app"], ["base"]);
    let needed = order.needed_by(["db"].into(), ["app", "db", "base"]);
    assert_eq!(needed, ["db", "base"].into());
}

#[test]
fn a_cycle_is_broken_with_a_warning() {
    let (sender, received) = mpsc::channel();
    let reporter = Reporter::new(move |it| sender.send(it).unwrap());
    let records = [depending("a", &["b"]), depending("b", &["a"])];
    let order = TeardownOrder::of(&records.each_ref(), &[], &reporter);
    assert_eq!(order.upwards(["a", "b"]), ["b", "a"]);
    let message = "b and a depend on each other; a may go first".to_owned();
    assert_eq!(
        Vec::from_iter(received.try_iter()),
        [Event::Warning { message }]
    );
}
