//! Derives the `secret_suffix` of a component's state in the `kubernetes` backend.
//!
//! Terraform 1.6 and later read a number at the end of a Secret's name as the index of a chunk of the state, and so
//! cannot use Windsor's suffix for an id such as `nodes-2`. OpenTofu and earlier versions can.

/// The suffix is also the value of a label.
const MAX_LENGTH: usize = 63;

/// The suffix that Windsor derives.
pub fn windsor(prefix: &str, id: &str) -> String {
    let lower = format!("{prefix}-{id}").to_lowercase();
    let words = lower.split(|it: char| !it.is_ascii_alphanumeric());
    let mut suffix = Vec::from_iter(words.filter(|it| !it.is_empty())).join("-");
    suffix.truncate(MAX_LENGTH);
    suffix.trim_end_matches('-').to_owned()
}

/// The form of Windsor's suffix that every program accepts. Windsor's never has a dot, so a changed suffix cannot be
/// that of another component.
pub fn portable(suffix: &str) -> String {
    let is_number = |text: &str| text.parse::<i64>().is_ok();
    match suffix.rsplit_once('-') {
        Some((head, last)) if is_number(last) => format!("{head}.{last}"),
        None if is_number(suffix) => format!("{suffix}.state"),
        _ => suffix.to_owned(),
    }
}

/// Whether the program says in this error that it cannot use a suffix that ends in a number. Terraform 1.6 to 1.9
/// crash, and later versions refuse it.
pub fn is_refusal(error: &str) -> bool {
    error.contains("index out of range")
        || (error.contains("secret_suffix") && error.contains("number"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_suffix_that_ends_in_a_number_changes() {
        let (long, cut) = ("a".repeat(60), "a".repeat(62));
        for (id, expected) in [
            ("nodes", "nodes"),
            ("nodes2", "nodes2"),
            ("nodes-2a", "nodes-2a"),
            ("nodes-2", "nodes.2"),
            ("Pool/1/nodes_02", "pool-1-nodes.02"),
            ("2", "2.state"),
        ] {
            assert_eq!(portable(&windsor("", id)), expected);
        }
        assert_eq!(portable(&windsor(&long, "12a")), format!("{long}.12"));
        assert_eq!(portable(&windsor(&cut, "b")), cut);
    }

    #[test]
    fn another_failure_is_no_refusal() {
        for (error, expected) in [
            ("secret_suffix must not end with '-<number>'", true),
            ("runtime error: index out of range [2] with length 1", true),
            ("The attribute \"secret_suffix\" is required", false),
            ("connection refused", false),
        ] {
            assert_eq!(is_refusal(error), expected, "{error}");
        }
    }
}
