//! The rules by which one team's Components bear on another's. A team is named by the namespace of its accounts.

/// Whether a Component of the team `other` can hold up one of the team `own` that has not named it.
///
/// A team must not be able to hold up another team, or the revoking of its own rights.
pub(crate) fn may_delay(other: Option<&str>, own: Option<&str>) -> bool {
    other.is_none() || other == own
}

/// Whether an object of this namespace may pass between Components of these teams.
pub(crate) fn may_pass(namespace: &str, from: Option<&str>, to: Option<&str>) -> bool {
    to == Some(namespace) || may_delay(to, from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_team_bears_only_on_itself_and_gets_only_what_is_in_its_namespace() {
        let (a, b) = (Some("a"), Some("b"));
        for (own, other, delays, gets_from_a, gets_from_b) in [
            (None, None, true, true, true),
            (a, None, true, true, true),
            (a, a, true, true, true),
            (None, a, false, true, false),
            (b, a, false, true, false),
        ] {
            let gets = |namespace| may_pass(namespace, own, other);
            assert_eq!(
                (may_delay(other, own), gets("a"), gets("b")),
                (delays, gets_from_a, gets_from_b),
                "{other:?} beside {own:?}"
            );
        }
    }
}
