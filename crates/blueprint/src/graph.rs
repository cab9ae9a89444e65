//! Checks the declared dependencies.

use std::collections::HashMap;

use crate::{
    diagnostic::{Place, Report},
    document::Entry,
    suggest,
    yaml::Node,
};

/// The index of a dependency, and where it is named.
type Edge<'a> = (usize, &'a Place);

/// A component cannot start before another has made the source of its variables.
pub struct Supply<'a> {
    pub consumer: &'a str,
    pub supplier: &'a str,
    pub place: &'a Place,
}

pub fn check(entries: &[Entry], supplies: &[Supply<'_>], report: &mut Report) {
    let mut by_name: HashMap<&str, usize> = HashMap::new();
    for (index, entry) in entries.iter().enumerate() {
        let first = *by_name.entry(&entry.name).or_insert(index);
        if first != index {
            let first = entries[first].place("name");
            let message = format!(
                "the component {} is declared twice: here and at {first}",
                entry.name
            );
            report.error(entry.place("name"), message);
        }
    }
    let mut edges: Vec<Vec<Edge<'_>>> = entries
        .iter()
        .map(|entry| {
            let names = entry.depends_on.iter().filter(|_| entry.is_enabled());
            names
                .filter_map(|name| {
                    Some((target(entry, name, entries, &by_name, report)?, &name.place))
                })
                .collect()
        })
        .collect();
    let (errors, names) = (
        report.error_count(),
        Vec::from_iter(entries.iter().map(|it| &*it.name)),
    );
    report_cycles(&names, &edges, "dependencies", report);
    if report.error_count() == errors {
        for supply in supplies {
            edges[by_name[supply.consumer]].push((by_name[supply.supplier], supply.place));
        }
        report_cycles(&names, &edges, "dependencies and substituteFrom", report);
    }
}

fn target(
    entry: &Entry,
    name: &Node,
    entries: &[Entry],
    by_name: &HashMap<&str, usize>,
    report: &mut Report,
) -> Option<usize> {
    let problem = match by_name
        .get(name.text())
        .map(|index| (*index, &entries[*index]))
    {
        None => {
            let hint = suggest::hint(name.text(), by_name.keys().copied(), report);
            format!("is not a component of this blueprint{hint}")
        }
        Some((_, target)) if !target.is_enabled() => {
            format!("is disabled at {}", target.place("enabled"))
        }
        Some((_, target)) if target.is_destroy_only() && !entry.is_destroy_only() => {
            "is destroyOnly, and so never comes up".to_owned()
        }
        Some((index, _)) => return Some(index),
    };
    report.refuse(
        &name.place,
        format!("{} depends on {}, which {problem}", entry.name, name.text()),
    )
}

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    Pending,
    /// On the path, at this position.
    Open(usize),
    Done,
}

/// A depth-first search on a stack of its own, since a chain may be as long as the blueprint.
pub fn report_cycles(names: &[&str], edges: &[Vec<Edge<'_>>], what: &str, report: &mut Report) {
    let mut visits = vec![Visit::Pending; names.len()];
    for start in 0..names.len() {
        let mut path = Vec::new();
        if visits[start] == Visit::Pending {
            visits[start] = Visit::Open(0);
            path.push((start, edges[start].iter()));
        }
        while let Some((current, rest)) = path.last_mut() {
            match rest
                .next()
                .map(|(next, place)| (*next, visits[*next], place))
            {
                None => {
                    visits[*current] = Visit::Done;
                    path.pop();
                }
                Some((next, Visit::Pending, _)) => {
                    visits[next] = Visit::Open(path.len());
                    path.push((next, edges[next].iter()));
                }
                Some((next, Visit::Open(position), place)) => {
                    // Leaving the cycle behind keeps every component to one message.
                    let mut cycle = String::new();
                    for (member, _) in path.drain(position..) {
                        visits[member] = Visit::Done;
                        cycle.extend([names[member], " → "]);
                    }
                    report.error(
                        place,
                        format!("{what} form a cycle: {cycle}{}", names[next]),
                    );
                }
                Some((_, Visit::Done, _)) => {}
            }
        }
    }
}
