//! A load that keeps going does without the Kustomizations that are broken, and no others.

use crate::repository::*;

const SHOP: &str = "kustomization-shop-shop";
const ACCOUNT: &str = "serviceAccountName: deployer";

/// The team `shop` has these manifests, in a source of its own. The team `bank` is built after it.
fn fleet_with(manifests: &str) -> Repository {
    let own = "sourceRef: {kind: GitRepository, name: shop}";
    let shop = kustomization_of("shop/shop", &[ACCOUNT, own])
        + &source(
            "GitRepository",
            "shop/shop",
            &["url: https://git.example/shop"],
        );
    let mut repository = Repository::of(&[
        ("cluster/a.yaml", &shop),
        ("cluster/b.yaml", &kustomization("bank/bank", &[ACCOUNT])),
        ("bank/a.yaml", &config_map("bank/vault", "")),
        ("../shop/a.yaml", manifests),
    ])
    .with_cluster(Vec::new());
    repository.options.keeps_going = true;
    repository
}

#[test]
fn a_teams_mistake_holds_only_its_own_subtree() {
    let child = |fields: &[&str]| {
        let own = [
            "path: ./absent",
            "sourceRef: {kind: GitRepository, name: shop}",
        ];
        kustomization_of("shop/child", &[fields, &own[..]].concat())
    };
    let in_cycle = release("shop/a", &["dependsOn: [{name: b}]"])
        + &release("shop/b", &["dependsOn: [{name: a}]"]);
    for (manifests, component, words) in [
        ("kind: [".to_owned(), SHOP, "shop/a.yaml"),
        (
            kustomization("escape", &[]),
            SHOP,
            "must be in the namespace shop",
        ),
        (config_map("bank/vault", "a: b"), SHOP, "outside its team"),
        (in_cycle, SHOP, "form a cycle"),
        (child(&[]), "kustomization-shop-child", "absent"),
        (
            child(&["kubeConfig: {a: b}"]),
            "kustomization-shop-child",
            "kubeConfig",
        ),
    ] {
        let outcome = fleet_with(&manifests).load();
        let [failed] = &outcome.blueprint.failed[..] else {
            panic!("{words}: {:?}", outcome.blueprint.failed);
        };
        assert_eq!(failed.component, component);
        assert!(failed.message.contains(words), "{}", failed.message);
        assert!(!outcome.names().contains(&component));
        assert_eq!(outcome.objects(), ["vault"]);
        let sources = &outcome.blueprint.sources;
        assert!(sources[component].starts_with("GitRepository shop/shop at "));
        assert!(!sources.contains_key("kustomization-bank-bank"));
    }
}

#[test]
fn a_dependent_of_a_failed_kustomization_still_waits_for_it() {
    let repository = fleet_with("kind: [");
    let after = "dependsOn: [{name: shop, namespace: shop}]";
    repository.write(
        "cluster/b.yaml",
        &kustomization("bank/bank", &[ACCOUNT, after]),
    );
    assert_eq!(
        repository.load().spec("-bank").depends_on,
        [format!("fleet.{SHOP}")]
    );
}

#[test]
fn a_mistake_in_the_path_itself_fails_the_load() {
    let repository = fleet_with(&config_map("shop/a", ""));
    repository.write("cluster/c.yaml", "kind: [");
    repository.assert_refused(&["cluster/c.yaml"]);
}
