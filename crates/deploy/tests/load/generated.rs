//! Whatever a file holds, the loader gives a blueprint or says why not.

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use super::{
    editors::WIDGET,
    folder::{Folder, object},
};

const BLUEPRINT: &str = "substitutions: {A: a}
crds: []
kustomize:
- name: a
  dependsOn: [b]
  timeout: {duration: 5m}
  postBuild: {substituteFrom: [{kind: Secret, name: b}]}
  healthCheckExprs: [{apiVersion: v1, current: status.ok == true}]
- {name: b, path: ./b, components: [], wait: false}";
const FILES: [&str; 4] = [
    "blueprint.yaml",
    "kustomize/a/kustomization.yaml",
    "kustomize/a/a.yaml",
    "kustomize/b/b.yaml",
];
const SYNTAX: &str = "\n|\r|\n---\n|\n- |: |- |? |, |[|]|{|}|'|\"|#|&a |*a|<<: |!!binary |\t|\\|..|/|é|\u{FEFF}|null|${|${A}|${B:-|$$|%|:9|kind: List\nitems:";

/// A sound blueprint, and the content of one of its files.
fn sound(file: &str) -> (Folder, Vec<u8>) {
    let folder = Folder::blueprint(BLUEPRINT).with(&[
        (FILES[1], "kind: Kustomization\nresources:\n- a.yaml\n"),
        (
            FILES[2],
            &format!("{WIDGET}  filled: ${{A}} ${{B:1:2}} ${{B//x/y}}\n"),
        ),
        (
            FILES[3],
            &(object("Secret", "b") + "data: {B: eA==}\nstringData:\n  C: ${A^^}\n"),
        ),
    ]);
    let content = std::fs::read(folder.path(file)).unwrap();
    (folder, content)
}

fn assert_answers(folder: &Folder) {
    match folder.resolve("") {
        Ok(blueprint) => assert!(!blueprint.components.is_empty()),
        Err(errors) => assert!(!errors.is_empty(), "refused without a cause"),
    }
}

#[test]
fn the_files_are_sound_before_they_are_edited() {
    assert_eq!(sound(FILES[0]).0.names(""), ["a", "b"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, failure_persistence: None, ..Default::default() })]

    #[test]
    fn arbitrary_bytes_never_panic(file in select(&FILES[..]), bytes in vec(any::<u8>(), 0..200)) {
        let (folder, _) = sound(file);
        folder.write(file, bytes);
        assert_answers(&folder);
    }

    #[test]
    fn arbitrary_edits_never_panic(
        file in select(&FILES[..]),
        edits in vec((any::<prop::sample::Index>(), 0..6usize, select(SYNTAX.split('|').collect::<Vec<_>>())), 1..4),
    ) {
        let (folder, mut content) = sound(file);
        for (at, removed, inserted) in edits {
            let at = at.index(content.len());
            content.splice(at..content.len().min(at + removed), inserted.bytes());
        }
        folder.write(file, content);
        assert_answers(&folder);
    }
}
