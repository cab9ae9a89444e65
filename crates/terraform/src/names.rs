//! Checks that ids and paths are plain relative paths, because they become folders and parts of arguments.

use crate::Problem;

/// Refuses what is not a plain relative path.
pub fn path(what: &'static str, text: &str) -> Result<(), Problem> {
    refuse(what, text, invalid_reason(text))
}

/// Refuses what is not the name of one folder.
pub fn folder(what: &'static str, text: &str) -> Result<(), Problem> {
    let slash = text.contains('/').then_some("has a slash");
    refuse(what, text, slash.or(invalid_reason(text)))
}

/// Refuses a prefix that leaves its folder. It may be empty, or have slashes at its ends.
pub fn prefix(what: &'static str, text: &str) -> Result<(), Problem> {
    refuse(what, text, parts(text).find_map(invalid_reason))
}

/// The folders that a prefix adds.
pub fn parts(prefix: &str) -> impl Iterator<Item = &str> {
    prefix.split('/').filter(|it| !matches!(*it, "" | "."))
}

fn refuse(what: &'static str, text: &str, reason: Option<&'static str>) -> Result<(), Problem> {
    let text = text.to_owned();
    reason.map_or(Ok(()), |reason| {
        Err(Problem::BadName { what, text, reason })
    })
}

fn invalid_reason(text: &str) -> Option<&'static str> {
    if text.is_empty() {
        Some("is empty")
    } else if text.starts_with('-') {
        Some("starts with a dash")
    } else if text.starts_with('/') || text.split('/').any(|part| part == "..") {
        Some("leaves its folder")
    } else if text.split('/').any(|part| matches!(part, "" | ".")) {
        // Two spellings of one folder would be mistaken for two states.
        Some("has an empty part or a lone dot")
    } else if text.contains(|it: char| it.is_control() || matches!(it, '\\' | '=')) {
        Some("has a backslash, an equals sign or a control character")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_relative_paths_pass() {
        for good in ["a", "cluster/aws-eks", "a.b/c_d", "a b", "a/-b", "é"] {
            assert_eq!(invalid_reason(good), None, "{good}");
        }
        for bad in [
            "", "-x", "/a", "..", "a/../b", "a//b", "a/", "./a", "a\\b", "a=b", "a\nb",
        ] {
            assert!(invalid_reason(bad).is_some(), "{bad}");
        }
        assert!(folder("context", "a/b").is_err());
        for (text, is_good) in [("", true), ("/a/b/", true), (".", true), ("a/../", false)] {
            assert_eq!(prefix("prefix", text).is_ok(), is_good, "{text}");
        }
    }
}
