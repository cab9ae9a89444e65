//! The chain of components that decided how long `up` took.

use std::collections::HashMap;

use tokio::time::Instant;

use crate::event::{Event, PathStep};

/// `ready` says when each component became so. It goes back from the last, each time to the dependency that came last.
pub(super) fn path(
    began: Instant,
    ready: &HashMap<String, Instant>,
    dependencies: &HashMap<String, Vec<String>>,
) -> Option<Event> {
    let latest = |names: &mut dyn Iterator<Item = &String>| {
        let known = names.filter_map(|it| ready.get_key_value(it));
        known.max_by_key(|(name, at)| (**at, *name))
    };
    let before = |(name, _): &(&String, &Instant)| latest(&mut dependencies.get(*name)?.iter());
    let chain = std::iter::successors(latest(&mut ready.keys()), before);
    let chain = Vec::from_iter(chain.take(ready.len()));
    let (mut components, mut since) = (Vec::new(), began);
    for (name, at) in chain.iter().rev() {
        components.push(PathStep {
            component: (*name).clone(),
            seconds: at.duration_since(since).as_secs_f64(),
        });
        since = **at;
    }
    let seconds = chain.first()?.1.duration_since(began).as_secs_f64();
    Some(Event::CriticalPath {
        components,
        seconds,
    })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn it_follows_the_dependency_that_was_ready_last() {
        let began = Instant::now();
        let ready = [
            ("base", 1),
            ("quick", 2),
            ("slow", 5),
            ("app", 7),
            ("aside", 6),
        ];
        let ready = ready.map(|(name, at)| (name.to_owned(), began + Duration::from_secs(at)));
        let edges = [
            ("app", &["quick", "slow"][..]),
            ("slow", &["base"]),
            ("quick", &["base"]),
        ];
        let edges = edges.map(|(from, to)| {
            (
                from.to_owned(),
                Vec::from_iter(to.iter().map(|it| it.to_string())),
            )
        });
        let legs = [("base", 1.0), ("slow", 4.0), ("app", 2.0)].map(|(name, seconds)| PathStep {
            component: name.into(),
            seconds,
        });
        let wanted = Event::CriticalPath {
            components: legs.into(),
            seconds: 7.0,
        };
        assert_eq!(path(began, &ready.into(), &edges.into()), Some(wanted));
    }
}
