//! Which facets are active. Their conditions see what other facets' blocks write, so this is repeated until it rests.

use windlass_blueprint::Report;
use windlass_expr::{Map, Value};

use super::{
    blocks,
    layers::Layers,
    model::{Facet, word},
    scope::{Scope, World},
    tree,
    values::Values,
};

const ROUNDS: usize = 10;

pub struct Settled<'a> {
    /// What expressions see.
    pub names: Map,
    /// With the depths of their layers.
    pub active: Vec<(usize, &'a Facet)>,
    pub excluded: Vec<&'a Facet>,
}

pub fn settle<'a>(
    layers: &'a Layers,
    values: &Values,
    world: &World<'_>,
    report: &mut Report,
) -> Option<Settled<'a>> {
    let mut names = values.all.clone();
    for _ in 0..ROUNDS {
        // What is wrong in one round may be mended by the next.
        let (scope, mut mistakes) = (world.scope(&names), Report::default());
        let (active, excluded): (Vec<_>, Vec<_>) = layers
            .facets()
            .partition(|(_, it)| scope.holds(it.when.as_ref(), &mut mistakes));
        let written = blocks::gather(&active, &scope, &values.all, &mut mistakes);
        let evaluated = blocks::evaluate(&written, &values.all, world, &mut mistakes);
        let next = layers
            .schema
            .mark_sensitive(&tree::topped_up(&evaluated, &values.set));
        if next == names {
            let is_sound = mistakes.error_count() == 0;
            report.absorb(mistakes);
            return is_sound.then(|| Settled {
                names: next,
                active,
                excluded: excluded.into_iter().map(|it| it.1).collect(),
            });
        }
        names = next;
    }
    let message =
        format!("the facets' conditions and config blocks have not settled after {ROUNDS} rounds");
    report.refuse(&layers.place, message)
}

/// Says whether the active facets have every value that they require.
pub fn check_requirements(settled: &Settled<'_>, world: &World<'_>, report: &mut Report) -> bool {
    let (scope, errors) = (world.scope(&settled.names), report.error_count());
    for (_, facet) in &settled.active {
        check_facet(facet, &scope, &settled.names, report);
    }
    report.error_count() == errors
}

fn check_facet(facet: &Facet, scope: &Scope<'_>, names: &Map, report: &mut Report) {
    let mut all = Vec::from_iter(&facet.requires);
    for guard in facet.guards().filter(|it| !it.requires.is_empty()) {
        if scope.holds(guard.when.as_ref(), report) {
            all.extend(&guard.requires);
        }
    }
    let is_set = |path: &&Value| {
        tree::at(names, word(path)).is_some_and(|it| !it.is_null() && !tree::is_empty(it))
    };
    for requirement in all {
        if !scope.holds(requirement.when.as_ref(), report) {
            continue;
        }
        let message = requirement.message.as_ref().map_or("", word);
        let advice = Vec::from_iter(message.split_whitespace()).join(" ");
        let colon = if advice.is_empty() { "" } else { ": " };
        for path in requirement.paths.iter().filter(|it| !is_set(it)) {
            let (facet, value) = (&facet.name, word(path));
            let message = format!("the facet {facet} needs the value {value}{colon}{advice}");
            report.error(&tree::place(path), message);
        }
    }
}
