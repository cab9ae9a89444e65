//! An `up` whose deletions look like a slip is refused before any write.

use crate::harness::*;

impl Scene {
    #[track_caller]
    fn assert_refused(&self, flags: &[&str], words: &[&str]) {
        let words = [words, &["--name", "--prune"]].concat();
        let plan = self.plan(flags, 1);
        words
            .iter()
            .for_each(|it| assert!(plan.text("/refusal").contains(it), "{}", plan.0));
        self.up(flags)
            .fails()
            .blames(&words)
            .sent_no(self.any_change());
    }
}

#[test]
fn losing_most_of_a_blueprint_takes_prune() {
    let scene = Scene::new();
    let maps = ["m0", "m1", "m2", "m3", "m4", "m5"].map(|it| scene.ns.config_map(it));
    let declare = |count: usize| scene.declare(&[component("a", &Vec::from_iter(&maps[..count]))]);
    declare(6);
    scene.up(&[]).succeeds();

    declare(2);
    scene.assert_refused(&[], &["4 of its 6 objects", "m2", "m5"]);
    // Half is not over half, and two are never many.
    for count in [3, 1] {
        declare(count);
        scene.up(&[]).succeeds();
        scene.cluster.assert_gone(&[&maps[count]]);
    }
}

#[test]
fn another_project_at_the_same_path_does_not_prune_the_first() {
    let scene = Scene::new();
    let project = |name: &str| [1, 2, 3].map(|it| scene.ns.config_map(&format!("{name}{it}")));
    let (first, second) = (project("first"), project("second"));
    scene.declare(&[component("a", &first.each_ref())]);
    scene.up(&[]).succeeds();

    scene.declare(&[component("a", &second.each_ref())]);
    scene.assert_refused(&[], &["first1", "first3"]);
    scene.up(&["--prune"]).succeeds();
    scene.cluster.assert_gone(&first.each_ref());
}

#[test]
fn data_that_another_value_would_leave_behind_counts() {
    let scene = Scene::new();
    let ns = &scene.ns;
    let named = [
        ns.config_map("a-${ENV}"),
        ns.config_map("b-${ENV}"),
        ns.claim("c-${ENV}"),
    ];
    scene.declare(&[component("a", &named.each_ref())]);
    scene.up(&["--set=ENV=prod"]).succeeds();
    scene.assert_refused(&["--set=ENV=staging"], &["3 of its 3", "c-prod", "ENV"]);
}

#[test]
fn a_component_that_is_left_over_does_not_hide_that_a_namespace_is_left() {
    let scene = Scene::new();
    let named = |env: &str| Namespace(format!("{}-{env}", scene.name));
    scene.cluster.create(&named("prod").manifest());
    let one = |name: &str| component(name, &[&named("${ENV}").config_map(name)]);
    scene.declare(&[one("a"), one("dropped")]);
    scene.up(&["--set=ENV=prod"]).succeeds();
    scene.declare(&[one("a")]);
    scene.assert_refused(&["--set=ENV=staging"], &[&named("prod").0]);
}

#[test]
fn moves_and_new_hashes_are_routine_however_many() {
    let scene = Scene::new();
    let maps = |hash: &str| ["a", "b", "c"].map(|it| scene.ns.config_map(&format!("{it}-{hash}")));
    let (old, new, rest) = (
        maps("g7hc42k9mt"),
        maps("6ct58987ht"),
        scene.ns.config_map("rest"),
    );
    let with_rest =
        |maps: &[Object; 3]| component("one", &[&maps.each_ref()[..], &[&rest]].concat());
    scene.declare(&[with_rest(&old)]);
    scene.up(&[]).succeeds();

    scene.declare(&[with_rest(&new)]);
    scene.up(&[]).succeeds();
    scene.cluster.assert_gone(&old.each_ref());
    scene.declare(&[
        component("one", &[&rest]),
        component("two", &new.each_ref()),
    ]);
    scene.up(&[]).succeeds().sent_no(Request::is_delete);
}

#[test]
fn leaving_a_namespace_for_another_value_takes_prune_and_for_an_edit_does_not() {
    let scene = Scene::new();
    let named = |env: &str| Namespace(format!("{}-{env}", scene.name));
    let [prod, staging, edited] = ["prod", "staging", "edited"].map(named);
    for ns in [&prod, &staging, &edited] {
        scene.cluster.create(&ns.manifest());
    }
    scene.declare(&[component("a", &[&named("${ENV}").deployment("app")])]);
    scene.up(&["--set", "ENV=prod"]).succeeds();

    scene.assert_refused(&["--set", "ENV=staging"], &[&prod.0, "Deployment", "ENV"]);
    scene.up(&["--set", "ENV=staging", "--prune"]).succeeds();
    scene.cluster.assert_gone(&[&prod.deployment("app")]);

    let app = edited.deployment("app").labelled("env", "${ENV}");
    scene.declare(&[component("a", &[&app])]);
    scene.up(&["--set", "ENV=staging"]).succeeds();
    scene.cluster.assert_gone(&[&staging.deployment("app")]);
}
