//! The number of requests follows the work, and not the depth of the graph or the size of the cluster.

use std::collections::BTreeMap;

use http::Method;

use crate::harness::*;

/// One component for each object, and each depends on the one before.
fn chain(objects: impl IntoIterator<Item = Object>) -> Vec<Component> {
    let link = |(index, object): (usize, Object)| {
        let link = component(&format!("link{index}"), &[&object]);
        match index {
            0 => link,
            _ => link.after(&format!("link{}", index - 1)),
        }
    };
    objects.into_iter().enumerate().map(link).collect()
}

fn config_maps(scene: &Scene, prefix: &str, count: usize) -> Vec<Object> {
    Vec::from_iter((0..count).map(|index| scene.ns.config_map(&format!("{prefix}{index}"))))
}

/// The API group of a request, and the segments of its path after the version.
fn parts(request: &Request) -> (&str, Vec<&str>) {
    match Vec::from_iter(request.path.split('/').skip(1)).as_slice() {
        ["api", _, rest @ ..] => ("", rest.to_vec()),
        ["apis", group, _, rest @ ..] => (*group, rest.to_vec()),
        _ => ("", Vec::new()),
    }
}

/// The group and resource of which a request asks for the first page of a list.
fn listed(request: &Request) -> Option<(&str, &str)> {
    let says = |word: &str| request.query.contains(word);
    let is_list = request.method == Method::GET && !says("watch=true") && !says("continue=");
    let (group, rest) = parts(request);
    match rest.as_slice() {
        [resource] | ["namespaces", _, resource] if is_list => Some((group, *resource)),
        _ => None,
    }
}

/// The requests of taking down a CRD and a chain of its resources, but for those about the Lease, which follow the clock.
fn teardown(cluster: &Cluster, length: usize) -> Vec<Request> {
    let scene = Scene::on(cluster.clone());
    let kind = scene.new_kind();
    let widgets = (0..length).map(|index| kind.resource(&scene.ns, &format!("widget{index}")));
    scene.declare(&chain([kind.crd()].into_iter().chain(widgets)));
    scene.up(&[]).succeeds();

    let mut requests = scene.down(&[]).succeeds().requests();
    scene.cluster.assert_gone(&[&kind.crd()]);
    requests.retain(|it| !it.path.contains("/leases/"));
    requests
}

#[track_caller]
fn assert_at_most(limit: usize, sent: &[String]) {
    assert!(sent.len() <= limit, "more than {limit}: {sent:#?}");
}

#[test]
fn a_teardown_surveys_the_cluster_once_and_each_further_level_costs_at_most_six_requests() {
    // Each CRD that another test makes would rightly cause another survey.
    let cluster = Cluster::private();
    let (short, long) = (teardown(&cluster, 4), teardown(&cluster, 12));
    let sent = Vec::from_iter(long.iter().map(Request::to_string));
    assert_at_most(short.len() + 8 * 6, &sent);

    let lists_of = |kind| long.iter().filter(|it| listed(it) == Some(kind)).count();
    assert_eq!(lists_of(("apps", "daemonsets")), 1);
    let mut lists =
        BTreeMap::from_iter(long.iter().filter_map(listed).map(|it| (it, lists_of(it))));
    // A busy server can seem distant, and then the records are also read ahead, and watched.
    let limit = |kind: &str| if kind == "components" { 6 } else { 4 };
    lists.retain(|kind, count| *count > limit(kind.1));
    assert!(lists.is_empty(), "listed too often: {lists:?}");
    let deletes = long
        .iter()
        .filter(|it| it.is_delete() && it.path.contains("/widgets/"));
    assert_eq!(deletes.count(), 12);
}

#[test]
fn a_chain_of_renames_does_not_repeat_discovery_or_the_list_of_components() {
    // A change to another test's Component would rightly cause another list.
    let scene = Scene::on(Cluster::private());
    let (old, new) = (config_maps(&scene, "old", 8), config_maps(&scene, "new", 8));
    scene.declare(&chain(old.clone()));
    scene.up(&[]).succeeds();

    scene.declare(&chain(new.clone()));
    let mut up = scene.up(&["--prune"]);
    up.succeeds();
    scene.cluster.assert_gone(&Vec::from_iter(&old));
    scene.cluster.assert_present(&Vec::from_iter(&new));
    let is_list = |it: &Request| listed(it) == Some(("windlass.dev", "components"));
    // Before each level's deletes, it makes sure that no other blueprint has declared the object since.
    let is_recheck = |it: &Request| it.query.contains("%21%3D");
    assert_eq!(up.sent(|it| is_list(it) && is_recheck(it)).len(), 8);
    assert_at_most(3, &up.sent(|it| is_list(it) && !is_recheck(it)));
    assert_at_most(3, &up.sent(|it| it.path == "/apis"));
}

#[test]
fn an_unchanged_up_sends_few_requests_however_many_components_there_are() {
    for length in [2, 24] {
        let scene = Scene::new();
        scene.declare(&chain(config_maps(&scene, "map", length)));
        scene.up(&[]).succeeds();
        assert_at_most(20, &scene.up(&[]).succeeds().sent(|_| true));
    }
}

#[test]
fn a_repair_at_the_root_of_a_chain_does_not_read_the_chain_again() {
    let scene = Operated::new();
    let maps = config_maps(&scene, "map", 50);
    scene.declare(&chain(maps.clone()));
    scene.up(&[]).succeeds();
    let settle = || {
        for link in ["link0", "link49"] {
            scene.cluster.until_ready(&scene.record(link));
            scene.operator.catch_up();
        }
    };
    let records = format!("/components/{}.", scene.name);
    let is_read = |it: &Request| it.method == Method::GET && it.path.contains(&records);
    settle();
    let before = scene.operator.run.sent(is_read).len();

    scene.cluster.assert_comes_back(&maps[0]);
    settle();
    assert_at_most(10, &scene.operator.run.sent(is_read)[before..]);
    // The cluster is shared, and 50 more Components would slow every later list.
    scene.down(&[]).succeeds();
}

#[test]
fn the_index_that_the_operator_keeps_between_teardowns_follows_new_and_deleted_components() {
    let scene = Operated::new();
    let [first, shared] = ["first", "shared"].map(|it| scene.ns.config_map(it));
    let make =
        |name: &str, object: &Object| scene.cluster.create(&scene.handwritten(name, &[object]));
    let tear_down = |record: &Object| {
        scene.cluster.until_ready(record);
        scene.cluster.delete(record);
        scene.cluster.until_gone(record);
    };
    let old = make("old", &shared);
    scene.cluster.until_ready(&old);
    tear_down(&make("first", &first));
    let before = scene.cluster.get(&shared);

    let heir = make("heir", &shared);
    tear_down(&old);
    assert_eq!(scene.cluster.get(&shared).uid(), before.uid());
    tear_down(&heir);
    scene.cluster.assert_gone(&[&shared]);
}
