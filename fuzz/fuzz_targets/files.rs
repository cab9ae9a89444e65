//! Any bytes, as a manifest, a blueprint and a values file: objects or a diagnostic, and no panic.

#![no_main]

use std::{fs, sync::LazyLock};

use libfuzzer_sys::fuzz_target;
use tempfile::TempDir;
use windlass_blueprint::Options;
use windlass_deploy::frontend::load;

const BLUEPRINT: &str = "apiVersion: blueprints.windsorcli.dev/v1alpha1\nkind: Blueprint\n";

static HOME: LazyLock<TempDir> = LazyLock::new(|| {
    let home = TempDir::new().unwrap();
    for folder in ["plain/kustomize/a", "project/contexts/local"] {
        fs::create_dir_all(home.path().join(folder)).unwrap();
    }
    fs::write(
        home.path().join("project/windsor.yaml"),
        "version: v1alpha1",
    )
    .unwrap();
    fs::write(
        home.path().join("project/contexts/local/blueprint.yaml"),
        BLUEPRINT,
    )
    .unwrap();
    home
});

fuzz_target!(|bytes: &[u8]| {
    let options = Options {
        set: vec![("A".to_owned(), "a".to_owned())],
        ..Options::default()
    };
    // `load` fetches no source, but it would ask a vault.
    if String::from_utf8_lossy(bytes).contains("onepassword") {
        return;
    }
    for (file, root) in [
        ("a.yaml", "a.yaml"),
        ("plain/blueprint.yaml", "plain"),
        ("project/contexts/local/values.yaml", "project"),
    ] {
        fs::write(HOME.path().join(file), bytes).unwrap();
        match load(&HOME.path().join(root), &options) {
            Ok(loaded) => drop(loaded.resolve("default", &|_| None)),
            Err(mistakes) => assert!(!mistakes.to_string().is_empty()),
        }
    }
});
