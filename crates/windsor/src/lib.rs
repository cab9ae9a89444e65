//! The front end for Windsor projects: values, sources and facets, composed into one document.

mod blocks;
mod built_ins;
mod cloud;
mod combine;
mod context;
mod document;
mod facets;
mod files;
mod layer;
mod layers;
mod messages;
mod model;
mod nodes;
mod open;
mod patches;
mod reads;
mod schema;
mod scope;
mod secrets;
mod shown;
mod terraform;
mod testing;
mod tree;
mod values;
mod vaults;

use std::collections::{BTreeMap, BTreeSet};

use windlass_blueprint::{Options, Place, Report, flux, remote::Address, source::Source};
use windlass_expr::{Evaluator, Map};

pub use self::{
    context::{Context, PROJECT_FILES},
    open::{needs_composition, refuse_facets},
    testing::{Outcome, run_tests},
};
use self::{
    layers::Layers, model::Blueprint, reads::Reads, scope::World, values::Values, vaults::Vaults,
};

/// A context's files, read once, to be composed as often as Terraform gives new outputs.
pub struct Project {
    context: Context,
    /// Otherwise it is a blueprint by itself, which has no values but those of `--set`.
    is_project: bool,
    name: String,
    source: Source,
    options: Options,
    layers: Layers,
    values: Values,
    repository: Option<Address>,
    terraform_ids: Vec<String>,
    env: BTreeMap<String, String>,
    evaluator: Evaluator,
    vaults: Vaults,
    reads: Reads,
    /// Its facets and files of values that hold nothing.
    empty_files: BTreeSet<String>,
}

/// A blueprint, and what its expressions saw.
struct Composed {
    blueprint: Blueprint,
    names: Map,
}

impl Project {
    /// Where it is. A blueprint outside a project is its own root.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Whether it has a `windsor.yaml`, and so contexts.
    pub fn has_contexts(&self) -> bool {
        self.is_project
    }

    /// Where Flux's objects are.
    pub fn gitops_namespace(&self) -> String {
        let named = self.setting("gitops.namespace");
        named.unwrap_or_else(|| flux::NAMESPACE.to_owned())
    }

    /// A value that Windsor itself reads. No facet changes it. A sensitive `id` is left out, as it goes into labels.
    fn setting(&self, path: &str) -> Option<String> {
        let value = self.expanded(tree::at(&self.values.all, path)?);
        let value = value.filter(|it| !(path == "id" && it.is_secret()))?;
        Some(value.printed()).filter(|it| !it.is_empty())
    }

    /// Where the value at `path` is written, or else the project.
    fn place_of(&self, path: &str) -> Place {
        tree::at(&self.values.all, path).map_or(self.layers.place.clone(), tree::place)
    }

    fn expanded(&self, value: &windlass_expr::Value) -> Option<windlass_expr::Value> {
        let none = Map::new();
        let world = self.world(&none, false);
        let made = world.scope(&self.values.all).try_expand(value).ok()?;
        Some(made).filter(|it| !it.has_expression())
    }

    fn compose(&self, world: &World<'_>, report: &mut Report) -> Option<Composed> {
        compose(&self.layers, &self.values, world, report)
    }

    fn world<'a>(&'a self, outputs: &'a Map, has_all_outputs: bool) -> World<'a> {
        World {
            evaluator: &self.evaluator,
            source: &self.source,
            remote: &self.layers.folders,
            context: &self.context.name,
            env: &self.env,
            outputs,
            has_all_outputs,
            vaults: Some(&self.vaults).filter(|_| self.options.reads_vaults),
            masks: false,
            asked: Default::default(),
            reads: &self.reads,
        }
    }
}

/// The blueprint that `values` call for. It is whole only if nothing was reported.
fn compose(
    layers: &Layers,
    values: &Values,
    world: &World<'_>,
    report: &mut Report,
) -> Option<Composed> {
    let evaluate = |values: &Values| {
        let mut mistakes = Report::default();
        let made = facets::settle(layers, values, world, &mut mistakes).map(|settled| {
            let scope = world.scope(&settled.names);
            let blueprint = combine::layers(layers, &settled.active, &scope, &mut mistakes);
            (blueprint, settled)
        });
        (made, mistakes)
    };
    let (mut made, mut mistakes) = evaluate(values);
    // A missing value stops nothing yet, so that one run shows the other mistakes too.
    let has_all_values = made
        .as_ref()
        .is_none_or(|it| facets::check_requirements(&it.1, world, report));
    if mistakes.error_count() > 0 && has_all_values {
        let (former, mut found) = evaluate(&values.with_former_sizes());
        if let Some((_, settled)) = former.as_ref().filter(|_| found.error_count() == 0) {
            facets::check_requirements(settled, world, &mut found);
            found.warn(&layers.place, values::FORMER_SIZES);
            (made, mistakes) = (former, found);
        }
    }
    report.absorb(mistakes);
    let (mut blueprint, settled) = made?;
    nodes::link(&mut blueprint);
    nodes::check(&blueprint, &settled, report);
    Some(Composed {
        blueprint,
        names: settled.names,
    })
}
