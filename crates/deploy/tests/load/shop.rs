//! The example that the README runs.

use std::path::Path;

use windlass_api::Blueprint;
use windlass_blueprint::Options;
use windlass_deploy::frontend::load;

use super::folder::without_programs;

fn shop(set: &[(&str, &str)]) -> Blueprint {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/shop");
    let set = set
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_string()))
        .collect();
    let loaded = load(
        &path,
        &Options {
            set,
            ..Options::default()
        },
    )
    .unwrap();
    assert_eq!(loaded.warnings(), []);
    loaded.resolve("default", &|_| None).unwrap()
}

#[test]
fn the_shop_loads_with_no_kustomize() {
    without_programs(|| {
        let components = shop(&[]).components;
        let objects: Vec<_> = components
            .iter()
            .flat_map(|one| &one.spec.objects)
            .collect();
        for kind in [
            "Namespace",
            "CustomResourceDefinition",
            "Promotion",
            "StatefulSet",
            "Job",
            "Deployment",
        ] {
            assert!(
                objects.iter().any(|object| object.kind_parts().1 == kind),
                "{kind}"
            );
        }
        for object in objects {
            assert!(
                ["", "shop"].contains(&object.namespace()),
                "{}",
                object.id()
            );
            assert!(!object.0.to_string().contains("${"), "{}", object.id());
        }
        let hooks = components
            .iter()
            .filter_map(|one| one.spec.cleanup.as_ref());
        assert_eq!(
            hooks.map(|hook| hook.objects[0].name()).collect::<Vec<_>>(),
            ["final-backup"]
        );
    });
}

#[test]
fn a_new_version_changes_the_migration_and_the_apps() {
    let (old, new) = (
        shop(&[]).components,
        shop(&[("VERSION", "1.5.0")]).components,
    );
    let changed = old
        .iter()
        .zip(&new)
        .filter(|(old, new)| old.spec.objects != new.spec.objects);
    let names: Vec<_> = changed.map(|(one, _)| &one.name).collect();
    assert_eq!(names, ["migrations", "catalog", "checkout", "storefront"]);
}

#[test]
fn a_blueprint_survives_serialization_unless_it_has_placeholders() {
    let again = |it: &Blueprint| serde_json::from_value::<Blueprint>(serde_json::json!(it));
    let mut blueprint = shop(&[("CURRENCY", "USD")]);
    let spec = &mut blueprint.components[0].spec;
    spec.secret_values.insert("hush".to_owned());
    assert_eq!(again(&blueprint).unwrap(), blueprint);
    blueprint.placeholder = Some("<known later>");
    assert!(again(&blueprint).is_err());
}
