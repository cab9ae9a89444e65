//! Merges the declarations of all layers and their active facets into one blueprint.

use std::collections::HashMap;

use windlass_blueprint::Report;
use windlass_expr::Value;

use super::{
    layer::{Layer, TEMPLATE},
    layers::Layers,
    model::{Blueprint, Declarations, Facet, Guarded, Mergeable, Strategy, as_str, union},
    scope::Scope,
};

/// The declarations of a blueprint or a facet, with its ordinal and the source of entries that name none.
type Part<'a> = (i64, &'a Declarations, Option<&'a str>);

pub fn layers(
    layers: &Layers,
    active: &[(usize, &Facet)],
    scope: &Scope<'_>,
    report: &mut Report,
) -> Blueprint {
    let mut whole = Blueprint::default();
    for layer in &layers.all {
        let own = active.iter().filter(|it| it.0 == layer.depth);
        let mut result = one_layer(layer, own.map(|it| it.1), scope, report);
        let crds = match layer.name.clone().filter(|_| layer.is_remote) {
            Some(name) => whole.remote_crds.entry(name).or_default(),
            None => &mut whole.crds,
        };
        union(crds, std::mem::take(&mut result.crds));
        whole.merge(result);
    }
    for source in layers.sources.iter().filter(|it| !it.crds.is_empty()) {
        let name = &source.name;
        let is_installed = layers.all.iter().any(|it| it.name.as_ref() == Some(name));
        let crds = match source.address {
            None => &mut whole.crds,
            Some(_) if is_installed => whole.remote_crds.entry(name.clone()).or_default(),
            Some(_) => {
                let message = format!("{name} is not installed, so its crds are not applied");
                report.warn(&source.place, message);
                continue;
            }
        };
        union(crds, scope.names(&source.crds, report));
    }
    if layers.address(TEMPLATE).is_none() {
        whole
            .sources()
            .for_each(|it| drop(it.take_if(|it| as_str(it) == TEMPLATE)));
    }
    whole
}

fn one_layer<'a>(
    layer: &'a Layer,
    facets: impl Iterator<Item = &'a Facet>,
    scope: &Scope<'_>,
    report: &mut Report,
) -> Blueprint {
    let name = layer.name.as_deref();
    let base = (i64::MIN, &layer.declared, name.filter(|_| layer.is_remote));
    let mut parts = vec![base];
    parts.extend(facets.map(|it| (it.ordinal, &it.parts, name)));
    let mut blueprint = Blueprint {
        terraform: members(&parts, |it| &it.terraform, scope, report),
        kustomize: members(&parts, |it| &it.kustomize, scope, report),
        flux: members(&parts, |it| &it.flux, scope, report),
        ..Blueprint::default()
    };
    for (_, part, _) in parts {
        let maps = part.config_maps.iter();
        blueprint.merge(Blueprint {
            backend: part.backend.clone(),
            crds: scope.names(&part.crds, report),
            config_maps: maps
                .map(|(name, it)| (name.clone(), scope.variables(it, report)))
                .collect(),
            substitutions: scope.variables(&part.substitutions, report),
            messages: part.messages.clone(),
            ..Blueprint::default()
        });
    }
    blueprint
}

impl Blueprint {
    fn merge(&mut self, over: Self) {
        fn merged<T: Mergeable>(own: &mut Vec<T>, over: Vec<T>) {
            if !over.is_empty() {
                *own = joined(own.drain(..).chain(over).map(|it| (Strategy::Merge, it)));
            }
        }
        merged(&mut self.terraform, over.terraform);
        merged(&mut self.kustomize, over.kustomize);
        merged(&mut self.flux, over.flux);
        self.backend = over.backend.or(self.backend.take());
        union(&mut self.crds, over.crds);
        self.substitutions.extend(over.substitutions);
        for (name, values) in over.config_maps {
            self.config_maps.entry(name).or_default().extend(values);
        }
        union(&mut self.messages, over.messages);
    }

    fn sources(&mut self) -> impl Iterator<Item = &mut Option<Value>> {
        (self.terraform.iter_mut().map(Mergeable::source))
            .chain(self.kustomize.iter_mut().map(Mergeable::source))
            .chain(self.flux.iter_mut().map(Mergeable::source))
    }
}

fn members<T: Mergeable>(
    parts: &[Part<'_>],
    list: fn(&Declarations) -> &[Guarded<T>],
    scope: &Scope<'_>,
    report: &mut Report,
) -> Vec<T> {
    let mut entries = Vec::new();
    for (ordinal, part, source) in parts {
        for Guarded { guard, item } in list(part) {
            if scope.holds(guard.when.as_ref(), report) {
                let mut result = item.evaluated(scope, report);
                *result.source() = result.source().take().or(source.map(Value::from));
                entries.push((guard.ordinal.unwrap_or(*ordinal), guard.strategy, result));
            }
        }
    }
    entries
        .sort_by_key(|(ordinal, strategy, _)| (*strategy == Strategy::Remove, *ordinal, *strategy));
    joined(entries.into_iter().map(|it| (it.1, it.2)))
}

/// Combines the entries that share a name, in the order of their first mention.
fn joined<T: Mergeable>(entries: impl Iterator<Item = (Strategy, T)>) -> Vec<T> {
    let (mut all, mut positions) = (Vec::<T>::new(), HashMap::new());
    for (strategy, item) in entries {
        let position: Option<&usize> = positions.get(item.id());
        match (position.and_then(|at| all.get_mut(*at)), strategy) {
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
