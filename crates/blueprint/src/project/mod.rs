//! Windsor projects: values and facets, composed into one blueprint.

mod blocks;
mod combine;
mod facets;
mod model;
mod nodes;
mod schema;
mod scope;
mod template;
mod testing;
mod tree;
mod values;

pub use testing::{Outcome, run_tests};

use self::{model::Blueprint, scope::World, template::Template};
use crate::diagnostic::Report;

/// The blueprint of a context: its template's, with the facets that `values` call for.
fn compose(
    template: &Template,
    values: &values::Values,
    world: &World<'_>,
    report: &mut Report,
) -> Option<Blueprint> {
    let settled = facets::settle(template, values, world, report)?;
    let (scope, errors) = (world.scope(&settled.names), report.error_count());
    let mut blueprint = combine::facets(&template.blueprint, &settled.active, &scope, report);
    if report.error_count() > errors {
        return None;
    }
    nodes::link(&mut blueprint);
    nodes::check(&blueprint, &settled.excluded, report);
    Some(blueprint)
}
