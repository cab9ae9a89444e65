//! The manual's commands work as they are written, and its links lead somewhere.

use std::{
    collections::HashSet,
    env, fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::{harness::*, sandbox::User};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// The program is built and tested already, so only `cargo run` has anything to do.
const CARGO: &str = r#"#!/bin/sh
case "$1 $2" in
"run --") shift 2 && exec windlass "$@" ;;
"test --workspace" | "install --locked") ;;
*) echo "the manual uses an unknown command: cargo $*" >&2 && exit 1 ;;
esac
"#;

/// What a Markdown file holds for these tests.
#[derive(Default)]
struct Page {
    /// Its `sh` blocks, in order.
    script: String,
    links: Vec<String>,
    anchors: HashSet<String>,
}

impl Page {
    fn read(path: &Path) -> Self {
        let (text, mut page) = (fs::read_to_string(path).unwrap(), Self::default());
        let mut words = String::new();
        let mut is_shell = false;
        for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string())
                }
                Event::Start(Tag::CodeBlock(kind)) => {
                    is_shell = kind == CodeBlockKind::Fenced("sh".into());
                    words.clear();
                }
                Event::Start(Tag::Heading { .. }) => words.clear(),
                Event::Text(text) | Event::Code(text) => words += &text,
                Event::End(TagEnd::CodeBlock) if is_shell => page.script += &words,
                Event::End(TagEnd::Heading(_)) => drop(page.anchors.insert(anchor(&words))),
                _ => {}
            }
        }
        page
    }
}

/// As GitHub makes it.
fn anchor(heading: &str) -> String {
    let kept = |it: &char| it.is_alphanumeric() || " -_".contains(*it);
    String::from_iter(heading.to_lowercase().chars().filter(kept)).replace(' ', "-")
}

fn pages_under(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).unwrap().map(|it| it.unwrap().path());
    let found = entries.flat_map(|path| match path.file_name().unwrap().to_str().unwrap() {
        name if name.starts_with('.') || name == "target" => Vec::new(),
        _ if path.is_dir() => pages_under(&path),
        name => Vec::from_iter(name.ends_with(".md").then(|| path.clone())),
    });
    found.collect()
}

/// Runs a page's commands in one shell, as a user who has no cluster.
fn follow(page: &str) -> Run {
    let user = User::new();
    let (bin, work) = (user.home.path().join("bin"), user.home.path().join("work"));
    for dir in [&bin, &work] {
        fs::create_dir(dir).unwrap();
    }
    symlink(PROGRAM, bin.join("windlass")).unwrap();
    fs::write(bin.join("cargo"), CARGO).unwrap();
    fs::set_permissions(bin.join("cargo"), fs::Permissions::from_mode(0o755)).unwrap();
    symlink(Path::new(ROOT).join("examples"), work.join("examples")).unwrap();
    let path = format!("{}:{}", bin.display(), env::var("PATH").unwrap());
    let script = Page::read(&Path::new(ROOT).join(page)).script;
    let mut shell = user.command("bash");
    shell.current_dir(work).env("PATH", path);
    let mut run = Run::start(shell.args(["-euc", &script]));
    run.succeeds();
    run
}

#[test]
fn the_readme_brings_the_shop_up() {
    assert!(follow("README.md").all_output().contains("shop is up"));
}

#[test]
fn the_quickstart_runs_to_its_end() {
    let printed = follow("docs/quickstart.md").all_output();
    for outcome in [" is up", " is down"] {
        assert!(printed.contains(outcome), "it never said `{outcome}`");
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let (pages, mut broken) = (pages_under(Path::new(ROOT)), Vec::new());
    assert!(pages.iter().any(|it| it.ends_with("docs/quickstart.md")));
    for path in pages {
        for link in Page::read(&path)
            .links
            .iter()
            .filter(|it| !it.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => path.clone(),
                file => path.with_file_name(file),
            };
            let has_heading = || Page::read(&target).anchors.contains(heading);
            if !(target.exists() && (heading.is_empty() || has_heading())) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
