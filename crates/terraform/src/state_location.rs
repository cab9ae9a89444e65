//! Decides whether the local or the remote copy of a state is the current one.

use std::cmp::Ordering;

use crate::{StateLocation, state::State};

/// The location of the current state, or `None` if only a person can tell. If we copied the local file from the
/// backend, `copied` is the backend's revision at that time.
pub fn current(
    local: Option<&State>,
    copied: Option<&str>,
    remote: Option<&State>,
) -> Option<StateLocation> {
    let Some(local) = local else {
        return Some(StateLocation::Remote);
    };
    let blank = State::default();
    let remote = remote.unwrap_or(&blank);
    if local.has_content_of(remote) {
        return Some(StateLocation::Remote);
    }
    let age = match copied {
        Some(revision) if revision == remote.revision() => Ordering::Greater,
        // Both may have changed since the copy was made, and then their serials cannot be compared.
        Some(_) => by_content(local, remote),
        None => compare(local, remote),
    };
    match age {
        Ordering::Greater => Some(StateLocation::Local),
        Ordering::Less => Some(StateLocation::Remote),
        Ordering::Equal => None,
    }
}

/// Orders two states so that the greater one is the one to use.
pub fn compare(a: &State, b: &State) -> Ordering {
    if a.lineage == b.lineage && a.serial != b.serial {
        a.serial.cmp(&b.serial)
    } else {
        by_content(a, b)
    }
}

fn by_content(a: &State, b: &State) -> Ordering {
    let weight = |it: &State| (it.has_resources(), it.has_resources() || !it.is_blank());
    weight(a).cmp(&weight(b))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{StateLocation::*, *};

    /// From a lineage, a serial and the names of resources.
    fn state(text: &str) -> Option<State> {
        let mut words = text.split_whitespace();
        let (lineage, serial) = (words.next()?, words.next()?.parse::<u64>().unwrap());
        let resources: Vec<_> = words
            .map(|name| json!({"name": name, "instances": [{}]}))
            .collect();
        let state =
            json!({"version": 4, "lineage": lineage, "serial": serial, "resources": resources});
        State::parse(state.to_string().into()).unwrap()
    }

    #[test]
    fn the_newer_state_is_current_and_a_conflict_is_left_open() {
        for (why, local, copied, remote, expected) in [
            ("nothing yet", "", None, "", Some(Remote)),
            ("migrated", "", None, "r 1 a", Some(Remote)),
            ("bootstrapped", "l 2 a", None, "", Some(Local)),
            ("a placeholder", "l 2 a", None, "r 0", Some(Local)),
            ("pushed, not removed", "l 2 a", None, "r 1 a", Some(Remote)),
            ("copy cut short", "", Some("r 1"), "r 1 a", Some(Remote)),
            (
                "half destroyed",
                "l 1 a",
                Some("r 5"),
                "r 5 a b",
                Some(Local),
            ),
            ("destroyed", "l 1", Some("r 5"), "r 5 a", Some(Local)),
            ("destroyed by Windsor", "r 6", None, "r 5 a", Some(Local)),
            (
                "made again elsewhere",
                "l 9",
                Some("r 5"),
                "s 1 a",
                Some(Remote),
            ),
            ("a leftover", "r 2 a", None, "r 7 a b", Some(Remote)),
            ("destroyed elsewhere", "r 2 a", None, "r 7", Some(Remote)),
            ("both moved on", "r 9 a", Some("r 5"), "r 6 b", None),
            ("strangers", "l 9 a", None, "r 1 b", None),
        ] {
            let found = current(state(local).as_ref(), copied, state(remote).as_ref());
            assert_eq!(found, expected, "{why}");
        }
    }
}
