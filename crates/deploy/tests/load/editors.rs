//! Files as editors save them give what kubectl gives.

use serde_json::json;

use super::folder::{Folder, as_kubectl_reads, config_map};

/// Scalars whose type depends on who reads them.
pub const WIDGET: &str = r#"apiVersion: x.example/v1
kind: Widget
metadata:
  name: a
  namespace: default
spec:
  words: [yes, No, on, OFF, y, n, true, False, ~, null, "yes", é, 🚀]
  numbers: [0644, 0o17, 0x1F, 1_000, +1, 1.0, 1.10, 1e3, .5, 08, 1:30, 1.2.3, 9007199254740993]
  dates: [2024-01-02, 2024-01-02T03:04:05Z, 2024-01-02 03:04:05, "2024-01-02", 2024-13-45]
  time: 2024-01-02 03:04:05.50
  tagged: [!!str 1, !!int "1", !!binary aGk=]
  escaped: "tab\t\u00e9 \
    joined"
  base: &base {a: 1, b: 2}
  merged: {<<: *base, b: 3}
  empty:
  folded: >-
    one
    two
  script: |
    one
    --- not a separator

    two
"#;

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{FEFF}{text}")
        .encode_utf16()
        .flat_map(bytes)
        .collect()
}

/// The same two objects, saved in each way.
pub fn saved_forms() -> Vec<(&'static str, Vec<u8>)> {
    let first = config_map("first, namespace: default");
    let yaml = format!("{first}---\n{WIDGET}");
    let crlf = yaml.replace('\n', "\r\n");
    let indented = |text: &str| format!("- {}\n", text.trim_end().replace('\n', "\n  "));
    let member = |name| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "default"}, "data": {"k": "a/é"}});
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [member("a"), member("b")]});
    vec![
        ("plain.yaml", yaml.clone().into()),
        ("my files/short name.yml", yaml.clone().into()),
        ("bom.yaml", format!("\u{FEFF}{yaml}").into()),
        ("crlf.yaml", crlf.clone().into()),
        ("utf16le.yaml", utf16(&crlf, u16::to_le_bytes)),
        ("utf16be.yaml", utf16(&yaml, u16::to_be_bytes)),
        ("unended.yaml", yaml.trim_end().into()),
        (
            "gaps.yaml",
            format!(
                "# top\n---\n---\n# none\n--- # first\n{first}...\n---  \n\n---\n{WIDGET}---\n"
            )
            .into(),
        ),
        (
            "list.yaml",
            format!(
                "apiVersion: v1\nkind: List\nitems:\n{}{}",
                indented(&first),
                indented(WIDGET)
            )
            .into(),
        ),
        ("list.json", list.to_string().into()),
        (
            "tabs.json",
            format!("\u{FEFF}{list:#}")
                .replace("  ", "\t")
                .replace('\n', "\r\n")
                .into(),
        ),
    ]
}

#[test]
fn every_saved_form_gives_what_kubectl_gives() {
    let stream = r#"{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "namespace": "b"}, "spec": {"k": "\ud83d\ude80\/"}}"#;
    let repeated = format!(
        "{WIDGET}  empty: again\n  on: key\n  1.0: key\n---\n{}",
        config_map("b, namespace: b")
    );
    let only_kubectl = [
        (
            "stream.json",
            format!("{stream}\n{}", stream.replace("Pod", "Service")).into(),
        ),
        ("repeated.yaml", repeated.into()),
    ];
    for (name, content) in saved_forms().into_iter().chain(only_kubectl) {
        let folder = Folder::of(&[]);
        folder.write(name, content);
        let expected = as_kubectl_reads(&folder.path(name));
        assert_eq!(expected.len(), 2, "{name}");
        assert_eq!(folder.objects(name), expected, "{name}");
        assert_eq!(folder.objects(""), expected, "{name}");
    }
}

#[test]
fn every_other_kind_of_file_may_be_saved_on_windows() {
    let patch = config_map("a") + "data:\n  k: |\n    ${WHO}\n";
    let folder = Folder::blueprint("substitutions:\n  WHO: é\nkustomize:\n- name: a").with(&[
        (
            "kustomize/a/kustomization.yaml",
            "resources:\n- a.yaml\npatches:\n- path: my patch.yaml\nconfigMapGenerator:\n- {name: b, envs: [b.env]}\n",
        ),
        ("kustomize/a/my patch.yaml", &patch),
("kustomize/a/b.env", "A=1\nB=é\n"),
    ]);
    for path in [
        "blueprint.yaml",
        "kustomize/a/kustomization.yaml",
        "kustomize/a/my patch.yaml",
        "kustomize/a/a.yaml",
        "kustomize/a/b.env",
    ] {
        let text = std::fs::read_to_string(folder.path(path)).unwrap();
        folder.write(path, utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes));
    }
    assert_eq!(folder.objects("")[0]["data"], json!({"k": "é\n"}));
    assert_eq!(folder.objects("")[1]["data"], json!({"A": "1", "B": "é"}));
}

#[test]
fn a_line_is_the_editors_line() {
    let text = (config_map("a") + "\n# note\ndata: a: b\n").replace('\n', "\r\n");
    for content in [
        format!("\u{FEFF}{text}").into(),
        utf16(&text, u16::to_be_bytes),
    ] {
        let folder = Folder::of(&[]);
        folder.write("a.yaml", content);
        folder.refuses("", &["a.yaml:6: broken YAML"]);
    }
}

#[test]
fn utf16_without_a_byte_order_mark_is_refused() {
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let folder = Folder::of(&[]);
        folder.write("a.yaml", &utf16(&config_map("a"), order)[2..]);
        folder.refuses("", &["a.yaml:1: save the file as UTF-8"]);
    }
}
