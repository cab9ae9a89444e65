//! A team's own repository, which the administrator's names.

use serde_json::json;

use super::{kustomization, settings};
use crate::harness::*;

/// It holds the administrator's own ConfigMap.
const OWN_FILE: &str = "cluster/settings.yaml";

/// A Sync whose files give the scene's namespace to a team, as Flux's multi-tenancy example does.
struct Tenancy {
    scene: Synced,
    repository: GitRepository,
    server: GitOverHttp,
    binding: Object,
}

impl Tenancy {
    fn start() -> Self {
        let (scene, repository) = (Synced::new(), GitRepository::new());
        let (ns, server) = (&scene.ns, repository.over_http());
        let account = ns.object("v1", "ServiceAccount", "team");
        let binding = ns.object("rbac.authorization.k8s.io/v1", "RoleBinding", "team");
        let binding = binding.with(json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "name": "team", "namespace": ns.0}],
        }));
        let source = ns.object("source.toolkit.fluxcd.io/v1", "GitRepository", "team");
        let source = source
            .with_spec(json!({"url": server.url, "ref": {"branch": "main"}, "interval": "1h"}));
        let team = kustomization("team", "apps").with(json!({
            "metadata": {"namespace": ns.0},
            "spec": {"serviceAccountName": "team", "sourceRef": {"name": "team"}},
        }));
        let as_flux = json!({"serviceAccountName": "kustomize-controller"});
        let tenants = kustomization("tenants", "tenants").with_spec(as_flux);
        let fleet = &scene.repository;
        fleet.write_folder("cluster", &[&tenants]);
        fleet.write_file(OWN_FILE, &settings(&scene).0.to_string());
        fleet.write_folder("tenants", &[&account, &binding, &source, &team]);
        repository.write_folder("apps", &[&ns.config_map("app")]);
        repository.commit();
        scene.start(json!({}));
        Self {
            scene,
            repository,
            server,
            binding,
        }
    }

    /// The team commits these objects beside its ConfigMap `app`.
    fn push(&self, more: &[&Object]) {
        let app = self.scene.ns.config_map("app");
        (self.repository).write_folder("apps", &[&[&app][..], more].concat());
        self.repository.commit();
        self.scene.request_poll();
    }

    #[track_caller]
    fn until_blocked_by(&self, words: &[&str]) {
        self.scene.cluster.until(&self.scene.sync, |live| {
            let message = live.text("/status/blocker/message");
            !live.is("Ready") && words.iter().all(|it| message.contains(it))
        });
    }
}

#[test]
fn a_teams_commit_arrives_and_its_objects_go_down_before_its_rights() {
    let tenancy = Tenancy::start();
    let (scene, added) = (&tenancy.scene, tenancy.scene.ns.config_map("added"));

    tenancy.push(&[&added]);
    scene.cluster.until_present(&added);
    let live = scene.until_ready(&scene.repository.head());
    assert_eq!(live.list("/status/sources").len(), 2);

    scene.down_by_name().succeeds();
    scene.cluster.assert_gone(&[&added, &tenancy.binding]);
    scene.assert_forgotten();
}

#[test]
fn what_a_team_may_not_declare_is_refused_and_holds_only_its_own_subtree() {
    let tenancy = Tenancy::start();
    let (scene, ns) = (&tenancy.scene, &tenancy.scene.ns);
    let role = cluster_scoped("rbac.authorization.k8s.io/v1", "ClusterRole", &scene.name);
    let (other, secret) = (scene.new_namespace(), format!("hush-{}", scene.name));
    scene.cluster.create(&other.manifest());
    let theirs = other.secret("theirs", "values.yaml", &format!("colour: {secret}"));
    scene.cluster.create(&theirs);
    let shown = ns.config_map("shown").holding("{{ .Values.colour }}");
    let charts = Repository::of(&[&chart("web", &[&shown])]);
    let from = json!([{"kind": "Secret", "name": "theirs"}]);
    let release = other
        .helm_release("web")
        .with_spec(json!({"valuesFrom": from}));

    tenancy.push(&[&role]);
    tenancy.until_blocked_by(&["ClusterRole", "forbidden"]);
    tenancy.push(&[&kustomization("outside", "apps")]);
    tenancy.until_blocked_by(&["apps/objects.yaml:", "flux-system"]);
    tenancy.push(&[
        &other.chart_source("HelmRepository", charts.url()),
        &release,
    ]);
    tenancy.until_blocked_by(&["apps/objects.yaml:", &other.0]);

    let second = settings(scene).holding("second");
    (scene.repository).write_file(OWN_FILE, &second.0.to_string());
    scene.push();
    scene.cluster.until(&second, |it| it.value() == "second");
    scene.cluster.assert_present(&[&ns.config_map("app")]);
    scene.cluster.assert_gone(&[&role, &shown]);
    scene.assert_hidden(&secret);
}

#[test]
fn a_team_that_is_never_ready_delays_neither_pruning_nor_an_approval() {
    let tenancy = Tenancy::start();
    let (scene, ns) = (&tenancy.scene, &tenancy.scene.ns);
    let (account, kept) = (
        ns.object("v1", "ServiceAccount", "old"),
        ns.config_map("kept"),
    );
    let as_flux = json!({"serviceAccountName": "kustomize-controller"});
    let whole = kustomization("whole", "whole").with_spec(as_flux);
    let fleet = &scene.repository;
    fleet.write_folder("whole", &[&kept]);
    fleet.write_file("cluster/whole.yaml", &whole.0.to_string());
    fleet.write_file("cluster/account.yaml", &account.0.to_string());
    scene.deploy();
    let role = cluster_scoped("rbac.authorization.k8s.io/v1", "ClusterRole", &scene.name);
    tenancy.push(&[&role]);
    tenancy.until_blocked_by(&["ClusterRole", "forbidden"]);

    fleet.remove("cluster/whole.yaml");
    fleet.remove("cluster/account.yaml");
    let commit = scene.push();
    scene.cluster.until_gone(&account);
    (scene.cluster).until(&scene.sync, |it| it["status"]["held"]["revision"] == commit);
    scene.cluster.assert_present(&[&kept]);

    scene.run(&["approve", &scene.name, &commit]).succeeds();
    scene.cluster.until_gone(&kept);
}

#[test]
fn a_team_cannot_keep_anothers_object_by_naming_it() {
    let tenancy = Tenancy::start();
    let (scene, other) = (&tenancy.scene, tenancy.scene.new_namespace());
    scene.cluster.create(&other.manifest());
    let (named, declared) = (other.config_map("named"), other.config_map("declared"));
    let fleet = &scene.repository;
    fleet.write_file("cluster/named.yaml", &named.0.to_string());
    fleet.write_file("cluster/declared.yaml", &declared.0.to_string());
    scene.deploy();
    let user = other.deployment("user").reading(&named);
    tenancy.push(&[&user]);
    tenancy.until_blocked_by(&["forbidden"]);

    fleet.remove("cluster/named.yaml");
    scene.push();
    scene.cluster.until_gone(&named);

    // This one may be meant to move.
    tenancy.push(&[&user, &declared]);
    tenancy.until_blocked_by(&["declared", "twice"]);
    fleet.remove("cluster/declared.yaml");
    let commit = scene.push();
    (scene.cluster).until(&scene.sync, |it| it["status"]["held"]["revision"] == commit);
    scene.cluster.assert_present(&[&declared]);
    scene.run(&["approve", &scene.name, &commit]).succeeds();
    scene.cluster.until_gone(&declared);
}

#[test]
fn another_repository_for_a_team_deletes_nothing_until_that_is_approved() {
    let tenancy = Tenancy::start();
    let (scene, other) = (&tenancy.scene, GitRepository::new());
    let (app, new) = (scene.ns.config_map("app"), scene.ns.config_map("new"));
    other.write_folder("apps", &[&new]);
    other.commit();
    let (server, file) = (other.over_http(), "tenants/objects.yaml");
    let tenants = std::fs::read_to_string(scene.repository.path(file)).unwrap();

    (scene.repository).write_file(file, &tenants.replace(&tenancy.server.url, &server.url));
    scene.until_reason(&scene.push(), "ApprovalRequired");
    scene.operator.catch_up();
    scene.cluster.assert_present(&[&app, &new]);
}

#[test]
fn a_teams_server_that_hangs_delays_no_later_commit() {
    let tenancy = Tenancy::start();
    let scene = &tenancy.scene;
    (scene.cluster).patch(&scene.sync, json!({"spec": {"timeout": "1h"}}));
    scene.until_ready(&scene.repository.head());
    let gate = tenancy.server.pause();

    let count = std::cell::Cell::new(0);
    let commit_anew = || {
        let next = settings(scene).holding(&count.replace(count.get() + 1).to_string());
        (scene.repository).write_file(OWN_FILE, &next.0.to_string());
        scene.push()
    };
    let first = commit_anew();
    (scene.cluster).until(&scene.sync, |it| it["status"]["fetchedRevision"] == first);
    // Nothing tells when a fetch begins to count as slow.
    std::thread::sleep(std::time::Duration::from_secs(3));
    let second = commit_anew();
    scene
        .cluster
        .until(&settings(scene), |it| it.value() == "1");
    tenancy.until_blocked_by(&["has not answered yet"]);

    gate.open();
    scene.until_ready(&second);
}

#[test]
fn each_broken_subtree_is_reported_and_a_teams_alert_hears_of_its_own() {
    let tenancy = Tenancy::start();
    let (scene, ns, server) = (
        &tenancy.scene,
        &tenancy.scene.ns,
        super::notifications::accepting(),
    );
    let notification = |kind| ns.object("notification.toolkit.fluxcd.io/v1beta3", kind, "team");
    let provider = notification("Provider")
        .with_spec(json!({"type": "generic", "address": format!("{}/team", server.url)}));
    let alert = notification("Alert").with_spec(json!({
        "providerRef": {"name": "team"},
        "eventSources": [{"kind": "Kustomization", "name": "*"}],
    }));
    let added = ns.config_map("added");
    tenancy.push(&[&provider, &alert, &added]);
    scene.cluster.until_present(&added);

    let as_flux = json!({"serviceAccountName": "kustomize-controller"});
    let own = kustomization("a", "a").with_spec(as_flux);
    (scene.repository).write_file("cluster/a.yaml", &own.0.to_string());
    (scene.repository).write_file("a/own.yaml", "kind: [");
    tenancy.repository.write_file("apps/team.yaml", "kind: [");
    tenancy.repository.commit();
    scene.push();

    server.until(
        1,
        super::notifications::posted("/team", &["error", "apps/team.yaml:"]),
    );
    (scene.cluster).until(&scene.sync, |it| it.list("/status/unbuilt").len() == 2);
    let status = scene
        .run(&["status", "--name", &scene.name])
        .ended()
        .all_output();
    for words in [" a/own.yaml:", ", apps/team.yaml:"] {
        assert!(status.contains(words), "{status}");
    }
}
