//! Joins what a blueprint and its active facets declare.

use windlass_expr::Map;

use super::{
    model::{Blueprint, Declared, Facet, Guarded, Member, Strategy, union},
    scope::Scope,
    tree,
};
use crate::diagnostic::Report;

/// `active` is in the order of ordinals.
pub fn facets(
    base: &Declared,
    active: &[&Facet],
    scope: &Scope<'_>,
    report: &mut Report,
) -> Blueprint {
    let layers = Vec::from_iter(
        [(i64::MIN, base)]
            .into_iter()
            .chain(active.iter().map(|it| (it.ordinal, &it.parts))),
    );
    let mut blueprint = Blueprint {
        terraform: members(&layers, |it| &it.terraform, scope, report),
        kustomize: members(&layers, |it| &it.kustomize, scope, report),
        flux: members(&layers, |it| &it.flux, scope, report),
        ..Blueprint::default()
    };
    for (_, layer) in layers {
        blueprint.backend = layer.backend.clone().or(blueprint.backend);
        union(&mut blueprint.crds, scope.names(&layer.crds, report));
        blueprint
            .substitutions
            .extend(scope.variables(&layer.substitutions, report));
        union(&mut blueprint.messages, layer.messages.clone());
    }
    // An empty string is how an expression leaves something out.
    let inputs = blueprint.terraform.iter_mut().map(|it| &mut it.inputs);
    let variables = blueprint
        .kustomize
        .iter_mut()
        .map(|it| &mut it.substitutions);
    let all = inputs
        .chain(variables)
        .chain([&mut blueprint.substitutions]);
    all.for_each(|it: &mut Map| *it = tree::pruned_entries(it));
    blueprint
}

fn members<T: Member>(
    layers: &[(i64, &Declared)],
    list: fn(&Declared) -> &[Guarded<T>],
    scope: &Scope<'_>,
    report: &mut Report,
) -> Vec<T> {
    let mut entries = Vec::new();
    for (ordinal, layer) in layers {
        for Guarded { guard, item } in list(layer) {
            if scope.holds(guard.when.as_ref(), report) {
                entries.push((
                    guard.ordinal.unwrap_or(*ordinal),
                    guard.strategy,
                    item.evaluated(scope, report),
                ));
            }
        }
    }
    entries
        .sort_by_key(|(ordinal, strategy, _)| (*strategy == Strategy::Remove, *ordinal, *strategy));
    let (mut all, mut positions) = (Vec::<T>::new(), std::collections::HashMap::new());
    for (_, strategy, item) in entries {
        match (
            positions
                .get(item.id())
                .and_then(|at: &usize| all.get_mut(*at)),
            strategy,
        ) {
            (Some(own), Strategy::Merge) => own.merge(item),
            (Some(own), Strategy::Replace) => *own = item,
            (Some(own), Strategy::Remove) => own.subtract(&item),
            (None, Strategy::Remove) => {}
            (None, _) => {
                positions.insert(item.id().to_owned(), all.len());
                all.push(item);
            }
        }
    }
    all
}
