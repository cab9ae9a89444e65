//! Where `down`, pruning and the operator delete alike, and where they differ on purpose.

use crate::harness::*;

#[test]
fn pruning_deletes_load_balancers_first_as_down_does() {
    for drops_components in [true, false] {
        let scene = Scene::new();
        let (balancer, controller) = (
            scene.ns.load_balancer("balancer"),
            scene.ns.deployment("controller"),
        );
        let [a, b, c] = ["a", "b", "c"].map(|it| scene.ns.config_map(it));
        let staying = component("staying", &[&c]);
        scene.declare(&[
            component("ingress", &[&balancer, &a]),
            component("cloud", &[&controller, &b]),
            staying.clone(),
        ]);
        scene.up(&[]).succeeds();
        scene.cluster.hold(&balancer);
        let order = scene.witness(deleting(&controller), [&balancer]);

        let all = [
            staying,
            component("ingress", &[&a]),
            component("cloud", &[&b]),
        ];
        scene.declare(if drops_components { &all[..1] } else { &all });
        let mut up = scene.up(&["--prune"]);
        up.until_waiting_for(&["balancer", HOLD]);
        scene.cluster.release(&balancer);
        up.succeeds();
        order.assert_all_were_gone();
    }
}

#[test]
fn only_down_refuses_an_object_that_another_blueprint_declares() {
    let (scene, other) = (Operated::new(), Operated::new());
    let [of_pruning, of_component, of_operator, rest] =
        ["pruning", "component", "operator", "rest"].map(|it| scene.ns.config_map(it));
    let shared = [&of_pruning, &of_component, &of_operator];
    scene.declare(&[
        component("a", &[&of_pruning, &rest]),
        component("b", &[&of_component]),
        component("c", &[&of_operator]),
    ]);
    scene.up(&[]).succeeds();
    other.declare(&[component("rival", &shared)]);
    other.up(&[]).fails();
    let uids = || shared.map(|it| scene.cluster.get(it).uid().to_owned());
    let before = uids();

    scene
        .down(&[])
        .fails()
        .blames(&["declares", "too"])
        .sent_no(scene.any_change());
    scene.declare(&[component("a", &[&rest]), component("c", &[&of_operator])]);
    scene.up(&["--prune"]).succeeds();
    scene.cluster.delete(&scene.record("c"));
    scene.cluster.until_gone(&scene.record("c"));
    assert_eq!(uids(), before);
    for object in shared {
        assert_eq!(
            scene.cluster.get(object).owner(),
            other.record("rival").name()
        );
    }
}

#[test]
fn one_survey_serves_the_pruning_of_a_whole_chain() {
    let scene = Scene::new();
    let declare = |version: &str| {
        let link = |at: usize| {
            let [renamed, fixed] =
                [version, "fixed"].map(|it| scene.ns.config_map(&format!("{it}{at}")));
            let link = component(&format!("c{at}"), &[&renamed, &fixed]);
            (at.checked_sub(1).into_iter()).fold(link, |it, before| it.after(&format!("c{before}")))
        };
        scene.declare(&Vec::from_iter((0..4).map(link)));
    };
    declare("old");
    scene.up(&[]).succeeds();

    declare("new");
    let mut up = scene.up(&[]);
    assert_eq!(up.succeeds().sent(Request::is_delete).len(), 4);
    assert_eq!(up.sent(|it| it.path.ends_with("/limitranges")).len(), 1);
}
