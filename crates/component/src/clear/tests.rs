//! What goes and what stays, judged from tables.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::time::Instant;
use windlass_engine::{
    Object,
    deletion::{Scope, Survey},
};

use super::{Fates, Going, Look, Policy, fates::taker_from_flux};
use crate::{
    api::{Component, ComponentSpec, Entry},
    event::Remark,
    names::{ADOPTED_ANNOTATION, COMPONENT_LABEL},
    store::{Claims, Record},
};

const DOWN: Policy = Policy {
    readers: windlass_engine::deletion::Readers::Terminating,
    delete_adopted: false,
    delete_volumes: false,
    take_foreign: true,
};

/// An object named `apiVersion Kind [namespace/]name`, whose UID is its name.
fn object(id: &str, rest: Value) -> Object {
    let [api_version, kind, path] = id.split(' ').collect::<Vec<_>>()[..] else {
        panic!("{id}")
    };
    let (namespace, name) = path.split_once('/').unwrap_or(("", path));
    let mut object = Object(rest);
    object.set(&["apiVersion"], api_version);
    object.set(&["kind"], kind);
    object.set(&["metadata", "name"], name);
    object.set(&["metadata", "uid"], name);
    object.set_namespace(namespace);
    object
}

fn plain(id: &str) -> Object {
    object(id, json!({}))
}

fn annotated(id: &str, key: &str, value: &str) -> Object {
    object(id, json!({"metadata": {"annotations": {key: value}}}))
}

fn owned_by(mut object: Object, owner: &Object) -> Object {
    let (version, kind) = (owner.text("/apiVersion"), owner.text("/kind"));
    let reference = json!([{"apiVersion": version, "kind": kind, "uid": owner.uid()}]);
    object.set(&["metadata", "ownerReferences"], reference);
    object
}

fn crd() -> Object {
    let spec = json!({"spec": {"group": "x.dev", "names": {"kind": "Widget"}}});
    object(
        "apiextensions.k8s.io/v1 CustomResourceDefinition widgets.x.dev",
        spec,
    )
}

fn database() -> Object {
    let spec = json!({"selector": {"matchLabels": {"app": "db"}}, "volumeClaimTemplates": [{"metadata": {"name": "data"}}]});
    object("apps/v1 StatefulSet n/db", json!({"spec": spec}))
}

fn claim(name: &str, app: &str) -> Object {
    let rest = json!({"metadata": {"labels": {"app": app}}, "spec": {"storageClassName": "fast"}});
    object(&format!("v1 PersistentVolumeClaim n/{name}"), rest)
}

/// Judges the teardown of the components whose names do not start with `stays`.
fn judge(components: Vec<(&str, Vec<Object>)>, loose: Vec<Object>, policy: Policy) -> Fates {
    let record = |(name, mut objects): (&str, Vec<Object>)| {
        objects
            .iter_mut()
            .for_each(|it| it.set_label(COMPONENT_LABEL, name));
        Record::new(Component::new(
            name,
            ComponentSpec {
                objects,
                ..Default::default()
            },
        ))
    };
    let records: Vec<Record> = components.into_iter().map(record).collect();
    let going = records
        .iter()
        .filter(|it| !it.name().starts_with("stays"))
        .map(|record| Going {
            record,
            entries: record.tracked(),
            live: record.objects().iter().cloned().map(Arc::new).collect(),
            is_whole: true,
            frees_load_balancers: true,
        });
    let everything = records
        .iter()
        .flat_map(Record::objects)
        .cloned()
        .chain(loose);
    let survey = Arc::new(Survey::of(everything.collect(), Vec::new(), Instant::now()));
    Fates::judge(
        &going.collect::<Vec<_>>(),
        &Claims::of(&records),
        policy,
        Look {
            scope: Scope::Everything,
            survey,
            needed: Default::default(),
        },
    )
}

fn names(remarks: impl IntoIterator<Item = Remark>) -> Vec<String> {
    remarks.into_iter().map(|it| it.object.0.name).collect()
}

fn uids(objects: &[Arc<Object>]) -> Vec<&str> {
    objects.iter().map(|it| it.uid()).collect()
}

#[test]
fn a_namespace_stays_for_what_must_not_go_with_it() {
    let ours = || plain("v1 Namespace n");
    let adopted = || annotated("v1 Namespace n", ADOPTED_ANNOTATION, "true");
    let marked = || {
        annotated(
            "v1 ConfigMap n/marked",
            "kustomize.toolkit.fluxcd.io/prune",
            "disabled",
        )
    };
    let foreign = || plain("v1 ConfigMap n/foreign");
    let pruning = Policy::default();
    let cases = [
        (vec![ours()], vec![], vec![foreign()], DOWN, vec![]),
        (vec![adopted()], vec![], vec![], DOWN, vec!["n"]),
        (
            vec![adopted()],
            vec![],
            vec![],
            Policy {
                delete_adopted: true,
                ..DOWN
            },
            vec![],
        ),
        (
            vec![plain("v1 Namespace kube-system")],
            vec![],
            vec![],
            Policy {
                delete_adopted: true,
                ..DOWN
            },
            vec!["kube-system"],
        ),
        (vec![ours()], vec![foreign()], vec![], DOWN, vec!["n"]),
        (
            vec![ours(), marked()],
            vec![],
            vec![],
            DOWN,
            vec!["marked", "n"],
        ),
        (vec![ours()], vec![], vec![marked()], DOWN, vec!["n"]),
        (vec![ours()], vec![], vec![foreign()], pruning, vec!["n"]),
        (
            vec![ours()],
            vec![],
            vec![plain("v1 ServiceAccount n/default")],
            pruning,
            vec![],
        ),
        (
            vec![crd()],
            vec![plain("x.dev/v1 Widget other/w")],
            vec![],
            DOWN,
            vec!["widgets.x.dev"],
        ),
    ];
    for (row, (going, staying, loose, policy, kept)) in cases.into_iter().enumerate() {
        let fates = judge(vec![("a", going), ("stays", staying)], loose, policy);
        assert_eq!(names(fates.kept()), kept, "row {row}");
    }
}

#[test]
fn a_mark_on_an_owned_object_keeps_what_would_take_it_along() {
    let marked = |id: &str, owner| owned_by(annotated(id, "windlass.dev/prune", "disabled"), owner);
    let (namespace, widget) = (plain("v1 Namespace n"), plain("x.dev/v1 Widget n/w"));
    let (claim, secret) = ("v1 PersistentVolumeClaim n/data", "v1 Secret n/key");
    // The container, the owner, whether that is ours, what it owns, and what is kept.
    let cases = [
        (&namespace, &database(), false, claim, vec!["n"]),
        (&namespace, &database(), true, claim, vec!["n", "db"]),
        (&namespace, &database(), false, "v1 Pod n/db-0", vec![]),
        (&namespace, &widget, false, secret, vec!["n"]),
        (&namespace, &widget, true, secret, vec![]),
        (&crd(), &widget, false, claim, vec!["widgets.x.dev"]),
        (&crd(), &widget, false, secret, vec!["widgets.x.dev"]),
        (&crd(), &widget, true, secret, vec![]),
        (&crd(), &database(), false, claim, vec![]),
    ];
    for (row, (container, owner, is_ours, owned, mut kept)) in cases.into_iter().enumerate() {
        let (mut going, mut loose) = (vec![container.clone()], vec![marked(owned, owner)]);
        match is_ours {
            true => going.push(owner.clone()),
            false => loose.push(owner.clone()),
        }
        let mut found = names(judge(vec![("a", going)], loose, DOWN).kept());
        found.retain(|it| it != "data");
        found.sort();
        kept.sort();
        assert_eq!(found, kept, "row {row}");
    }
}

#[test]
fn what_stays_is_seen_through_a_resource_and_the_namespace_that_it_owns() {
    let tenant = plain("x.dev/v1 Widget tenant");
    let namespace = owned_by(plain("v1 Namespace n"), &tenant);
    let data = "v1 PersistentVolumeClaim n/data";
    let marked = annotated(data, "windlass.dev/prune", "disabled");
    let declared = owned_by(plain("v1 Secret m/key"), &tenant);
    // What goes, what a staying component declares, what is nobody's, and what is kept.
    let cases = [
        (crd(), vec![], vec![&tenant, &marked], vec!["widgets.x.dev"]),
        (crd(), vec![declared], vec![&tenant], vec!["widgets.x.dev"]),
        (crd(), vec![], vec![&tenant], vec![]),
        (tenant.clone(), vec![], vec![&marked], vec!["tenant"]),
    ];
    for (row, (going, staying, loose, kept)) in cases.into_iter().enumerate() {
        let loose = loose.into_iter().chain([&namespace]).cloned().collect();
        let fates = judge(vec![("a", vec![going]), ("stays", staying)], loose, DOWN);
        assert_eq!(names(fates.kept()), kept, "row {row}");
    }
}

#[test]
fn what_the_resources_of_a_crd_own_is_listed_and_left_to_the_collector() {
    let tenant = plain("x.dev/v1 Widget tenant");
    let owned = ["v1 Namespace n", "v1 PersistentVolumeClaim m/own"];
    let mut loose = Vec::from(owned.map(|it| owned_by(plain(it), &tenant)));
    loose.extend([claim("inside", "x"), tenant]);
    let class = plain("storage.k8s.io/v1 StorageClass fast");
    let fates = judge(vec![("a", vec![crd(), class])], loose, DOWN);
    assert!(fates.duties["a"].served_claims.is_empty());
    assert_eq!(names(fates.foreign), ["tenant", "n"]);
    assert_eq!(names(fates.volumes), ["own", "inside"]);
}

#[test]
fn a_kept_claim_is_listed_as_lost_once_its_namespaces_owner_is_going() {
    for (is_terminating, lost) in [(false, vec![]), (true, vec!["data-db-0"])] {
        let mut tenant = plain("x.dev/v1 Widget tenant");
        if is_terminating {
            tenant.set(&["metadata", "deletionTimestamp"], "2026-01-01T00:00:00Z");
        }
        let namespace = owned_by(plain("v1 Namespace n"), &tenant);
        let loose = vec![tenant, namespace, claim("data-db-0", "db")];
        let fates = judge(vec![("a", vec![crd(), database()])], loose, DOWN);
        assert_eq!(names(fates.kept()), ["data-db-0"]);
        assert_eq!(names(fates.volumes), lost);
    }
}

#[test]
fn a_component_takes_from_flux_only_what_it_still_declares() {
    let mut live = plain("v1 ConfigMap n/map");
    live.set_label(COMPONENT_LABEL, "a");
    for (objects, taker) in [
        (vec![live.clone()], Some("the Component a")),
        (vec![], None),
    ] {
        let spec = ComponentSpec {
            objects,
            inventory: vec![Entry::new(live.id(), "v1")],
            ..Default::default()
        };
        let claims = Claims::of([&Record::new(Component::new("a", spec))]);
        assert_eq!(taker_from_flux(&live, &claims).as_deref(), taker);
    }
}

#[test]
fn generated_claims_go_only_with_their_namespace_or_on_request() {
    let loose = || {
        vec![
            claim("data-db-0", "db"),
            claim("data-db-1", "other"),
            claim("data-db-copy", "db"),
        ]
    };
    let by_default = judge(vec![("a", vec![database()])], loose(), DOWN);
    assert_eq!(names(by_default.kept()), ["data-db-0"]);
    assert!(by_default.volumes.is_empty() && by_default.duties["a"].generated_doomed.is_empty());

    let on_request = judge(
        vec![("a", vec![database()])],
        loose(),
        Policy {
            delete_volumes: true,
            ..DOWN
        },
    );
    assert_eq!(
        uids(&on_request.duties["a"].generated_doomed),
        ["data-db-0"]
    );
    assert_eq!(names(on_request.volumes), ["data-db-0"]);

    let class = plain("storage.k8s.io/v1 StorageClass fast");
    let all = vec![
        ("a", vec![database()]),
        ("ns", vec![plain("v1 Namespace n")]),
        ("driver", vec![class]),
    ];
    let with_namespace = judge(all, loose(), DOWN);
    assert_eq!(
        uids(&with_namespace.duties["a"].generated_doomed),
        ["data-db-0"]
    );
    assert_eq!(
        uids(&with_namespace.duties["driver"].served_claims),
        ["data-db-1", "data-db-copy"]
    );
    assert_eq!(with_namespace.volumes.len(), 3);
}

#[test]
fn a_retained_volume_is_listed_as_kept_and_not_as_lost() {
    let spec =
        json!({"spec": {"persistentVolumeReclaimPolicy": "Retain", "claimRef": {"uid": "own"}}});
    let fates = judge(
        vec![("a", vec![claim("own", "x")])],
        vec![object("v1 PersistentVolume disk", spec)],
        DOWN,
    );
    assert_eq!(
        (names(fates.kept()), fates.volumes.len()),
        (vec!["disk".to_owned()], 0)
    );
}

#[test]
fn a_foreign_resource_goes_before_whatever_may_be_its_controller() {
    let rules = json!({"rules": [{"apiGroups": ["x.dev"], "verbs": ["update"]}]});
    let operator = vec![
        plain("apps/v1 Deployment n/operator"),
        object("rbac.authorization.k8s.io/v1 ClusterRole role", rules),
    ];
    let all = vec![
        ("crds", vec![crd()]),
        ("operator", operator),
        ("app", vec![plain("apps/v1 Deployment n/app")]),
    ];
    let fates = judge(all, vec![plain("x.dev/v1 Widget elsewhere/theirs")], DOWN);
    let sweeps = ["crds", "operator", "app"].map(|name| uids(&fates.duties[name].foreign));
    assert_eq!(sweeps, [vec!["theirs"], vec!["theirs"], vec![]]);
    assert_eq!(names(fates.foreign), ["theirs"]);
}

#[test]
fn an_object_that_a_staying_component_declares_too_is_kept() {
    let shared = || vec![plain("v1 ConfigMap n/shared")];
    assert_eq!(
        names(judge(vec![("a", shared()), ("stays", shared())], vec![], DOWN).kept()),
        ["shared"]
    );
    assert_eq!(
        judge(vec![("a", shared()), ("b", shared())], vec![], DOWN)
            .kept()
            .count(),
        0
    );
}
