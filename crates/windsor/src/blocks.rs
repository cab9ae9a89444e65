//! Merges the facets' `config` blocks by name, and evaluates them in the order of their references.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use windlass_blueprint::Report;
use windlass_expr::{Map, Value};

use super::{
    model::{ConfigBlock, Facet, Guarded, Strategy},
    scope::{Runtime, Scope},
    tree,
};

/// The blocks whose conditions hold, as they are written. `given` is what there is without any facet.
pub fn gather(
    facets: &[(usize, &Facet)],
    scope: &Scope<'_>,
    given: &Map,
    report: &mut Report,
) -> Map {
    let mut active = Vec::new();
    for (depth, facet) in facets {
        for Guarded { guard, item } in &facet.config {
            if guard.when.is_none()
                || scope_without(item, scope, given).holds(guard.when.as_ref(), report)
            {
                let rank = (*depth, guard.ordinal.unwrap_or(facet.ordinal));
                active.push((rank, guard.strategy, item));
            }
        }
    }
    active.sort_by_key(|(rank, strategy, _)| (*rank, *strategy));
    let mut blocks = Map::new();
    for (_, strategy, ConfigBlock { name, value }) in active {
        let own = Map::from([(name.as_str().into(), value.clone())]);
        if strategy != Strategy::Merge {
            blocks.remove(name.as_str());
        }
        if strategy != Strategy::Remove {
            tree::overlay(&mut blocks, &own);
        }
    }
    blocks
}

/// The scope without what `block` writes. A condition that saw its own block's values could never converge.
pub fn scope_without<'a>(block: &'a ConfigBlock, scope: &Scope<'a>, given: &Map) -> Scope<'a> {
    let given = given.get(block.name.as_str());
    let Some(written) = block.value.as_map() else {
        return scope.with(&block.name, given.cloned());
    };
    let present = windlass_expr::Host::variable(scope, &block.name);
    let mut seen = tree::map_or_empty(present.as_ref());
    seen.retain(|key, _| !written.contains_key(key));
    let given = given.and_then(Value::as_map).into_iter().flatten();
    for (key, value) in given.filter(|it| written.contains_key(it.0)) {
        seen.insert(key.clone(), value.clone());
    }
    scope.with(&block.name, Some(seen.into()))
}

/// `given`, with the evaluated blocks laid over it.
pub fn evaluate(blocks: &Map, given: &Map, runtime: &Runtime<'_>, report: &mut Report) -> Map {
    let mut bindings = given.clone();
    for (name, written) in in_order(blocks, &runtime.scope(given), report) {
        let scope = runtime.scope(&bindings);
        let value = match written.as_map() {
            Some(entries) => {
                let result = evaluate_block(name, entries, given.get(name), &scope, report);
                tree::in_place_of(result, written)
            }
            None => scope.expand(written, report),
        };
        tree::overlay_unless_empty(&mut bindings, &[(name.clone(), value)].into());
    }
    bindings
}

fn in_order<'a>(
    blocks: &'a Map,
    scope: &Scope<'_>,
    report: &mut Report,
) -> Vec<(&'a Arc<str>, &'a Value)> {
    // For each block, how many others it still waits for, and which others read it.
    let mut waiting: BTreeMap<&Arc<str>, usize> = BTreeMap::new();
    let mut readers: BTreeMap<Arc<str>, Vec<&Arc<str>>> = BTreeMap::new();
    for (name, value) in blocks {
        let references = scope.accept(scope.evaluator().references(value), report);
        let mut needs = references.unwrap_or_default().names;
        needs.retain(|it| it != name && blocks.contains_key(it));
        waiting.insert(name, needs.len());
        for needed in needs {
            readers.entry(needed).or_default().push(name);
        }
    }
    let ready = waiting.iter().filter(|it| *it.1 == 0).map(|it| *it.0);
    let (mut ready, mut order) = (BTreeSet::from_iter(ready), Vec::new());
    while let Some(name) = ready.pop_first() {
        waiting.remove(name);
        order.extend(blocks.get_key_value(name));
        for reader in readers.remove(name).unwrap_or_default() {
            let count = waiting.entry(reader).and_modify(|it| *it -= 1).or_default();
            if *count == 0 {
                ready.insert(reader);
            }
        }
    }
    if let Some(first) = waiting.keys().next().and_then(|it| blocks.get(*it)) {
        let names = Vec::from_iter(waiting.keys().map(|it| it.to_string())).join(", ");
        let message = format!("these config blocks refer to each other in a cycle: {names}");
        report.error(&tree::place(first), message);
    }
    order
}

/// Evaluates a block until it stops changing. Under its own name it first sees the user's value, and then the results
/// of the previous pass.
fn evaluate_block(
    name: &str,
    written: &Map,
    given: Option<&Value>,
    scope: &Scope<'_>,
    report: &mut Report,
) -> Map {
    const PASSES: usize = 16;
    // A value that passes its own block to a function is evaluated where it is used, when the block is final.
    let is_lazy = |it: &Value| {
        let references = it.as_text().map(|_| scope.evaluator().references(it));
        matches!(references, Some(Ok(it)) if it.in_calls.contains(name))
    };
    let is_eager = |it: &Value| it.has_expression() && !is_lazy(it);
    let eager = Vec::from_iter(written.iter().filter(|it| is_eager(it.1)));
    let (base, mut seen) = (tree::map_or_empty(given), given.cloned());
    let mut last = None;
    for _ in 0..PASSES {
        let (scope, mut result, mut errors) = (scope.with(name, seen), written.clone(), Vec::new());
        for (key, value) in &eager {
            match scope.try_expand(value) {
                Ok(value) => drop(result.insert((*key).clone(), value)),
                Err(error) => errors.push(error),
            }
        }
        if last.as_ref() == Some(&result) {
            for error in errors {
                scope.accept::<()>(Err(error), report);
            }
            return result;
        }
        seen = Some(tree::overlaid_unless_empty(&base, &result).into());
        last = Some(result);
    }
    if let Some((_, first)) = eager.first() {
        let message = format!("the config block {name} changes each time that it is evaluated");
        report.error(&tree::place(first), message);
    }
    last.unwrap_or_default()
}
