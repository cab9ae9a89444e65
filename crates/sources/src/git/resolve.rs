//! Resolves a ref to a commit by asking the server.

use std::collections::BTreeMap;

use super::Git;
use crate::{Commit, Error, GitRef};

const TAGS: &str = "refs/tags/";

/// The ref's full name, and its commit.
pub fn tip(git: &Git, reference: &GitRef) -> Result<(String, Commit), Error> {
    let names = candidates(reference);
    let with_peeled = |it: &String| [it.clone(), format!("{it}^{{}}")];
    let patterns = Vec::from_iter(names.iter().flat_map(with_peeled));
    // Without one of these flags the server lists every ref, including one for each pull request.
    let arguments: &[&str] = match reference {
        GitRef::Branch(_) => &["ls-remote", "--heads"],
        GitRef::Tag(_) | GitRef::Semver(_) => &["ls-remote", "--tags"],
        _ => &["ls-remote"],
    };
    let listing = git.run(git.remote_command(arguments, &patterns))?;
    let listing = listing.map_err(|stderr| Error::unavailable(git.error_message(&stderr)))?;
    let refs = parse(&listing);
    let names = match reference {
        GitRef::Semver(range) => {
            let highest = range.highest(refs.keys().filter_map(|it| it.strip_prefix(TAGS)));
            Vec::from_iter(highest.map(|it| format!("{TAGS}{it}")))
        }
        _ => names,
    };
    let mut names = names.into_iter();
    let found = names.find_map(|it| refs.get(it.as_str()).map(|id| (it, id.clone())));
    found.ok_or_else(|| Error::NotFound(reference.to_string()))
}

/// The full names that may be meant, best first.
fn candidates(reference: &GitRef) -> Vec<String> {
    match reference {
        GitRef::Default => vec!["HEAD".to_owned()],
        GitRef::Branch(name) => vec![format!("refs/heads/{name}")],
        GitRef::Tag(name) => vec![format!("{TAGS}{name}")],
        GitRef::Name(name) => ["", "refs/", TAGS, "refs/heads/"]
            .map(|it| format!("{it}{name}"))
            .into(),
        GitRef::Semver(_) | GitRef::Commit { .. } => Vec::new(),
    }
}

fn parse(listing: &str) -> BTreeMap<&str, Commit> {
    let entries = listing.lines().filter_map(|line| {
        let (id, name) = line.split_once('\t')?;
        // An annotated tag's commit follows the tag itself, and so replaces it.
        let name = name.strip_suffix("^{}").unwrap_or(name);
        GitRef::is_name(name).then_some((name, id.parse().ok()?))
    });
    let mut refs = BTreeMap::new();
    refs.extend(entries);
    refs
}
