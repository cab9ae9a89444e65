//! The functions for lists and maps.

use super::{ANY, Arguments, Function, rearranges, selects, size};
use crate::{
    Data, Map, Value,
    eval::key,
    operators::{member, order},
};

pub const ALL: &[Function] = &[
    selects("len", 1..=1, length),
    selects("type", 1..=1, type_name),
    selects("get", 2..=2, |it| {
        let found = member(it.value(0)?, it.value(1)?);
        Ok(found.ok().flatten().unwrap_or_default())
    }),
    selects("first", 1..=1, |it| end(it, <[_]>::first)),
    selects("last", 1..=1, |it| end(it, <[_]>::last)),
    rearranges("take", 2..=2, |it| {
        Ok(it.list(0)?.iter().take(it.count(1)?).cloned().collect())
    }),
    rearranges("keys", 1..=1, |it| {
        Ok(it.map(0)?.keys().cloned().map(Value::from).collect())
    }),
    rearranges("values", 1..=1, |it| {
        Ok(it.map(0)?.values().cloned().collect())
    }),
    rearranges("toPairs", 1..=1, to_pairs),
    rearranges("fromPairs", 1..=1, from_pairs),
    rearranges("reverse", 1..=1, |it| {
        Ok(it.list(0)?.iter().rev().cloned().collect())
    }),
    rearranges("uniq", 1..=1, unique),
    rearranges("concat", 1..=ANY, concat),
    rearranges("flatten", 1..=1, |it| Ok(leaves(it.list(0)?).into())),
    rearranges("sort", 1..=2, sort),
];

fn length(it: &mut Arguments<'_>) -> Result<Value, String> {
    let value = it.value(0)?;
    Ok(size(match value.data() {
        Data::Text(text) => it.budget.spend(value.cost).map(|()| text.chars().count())?,
        Data::List(items) => items.len(),
        Data::Map(entries) => entries.len(),
        _ => return Err(format!("{} has no length", value.kind())),
    }))
}

fn type_name(it: &mut Arguments<'_>) -> Result<Value, String> {
    Ok(Value::from(match it.value(0)?.data() {
        Data::Null => "nil",
        Data::Bool(_) => "bool",
        Data::Int(_) => "int",
        Data::Float(_) => "float",
        Data::Text(_) => "string",
        Data::List(_) => "array",
        Data::Map(_) => "map",
    }))
}

fn end(it: &Arguments<'_>, pick: fn(&[Value]) -> Option<&Value>) -> Result<Value, String> {
    let item = it.value(0)?.as_list().and_then(pick);
    Ok(item.cloned().unwrap_or_default())
}

fn to_pairs(it: &mut Arguments<'_>) -> Result<Value, String> {
    let pairs = it.map(0)?.iter();
    let pairs = pairs.map(|(key, value)| vec![key.clone().into(), value.clone()]);
    Ok(pairs.map(Value::from).collect())
}

fn from_pairs(it: &mut Arguments<'_>) -> Result<Value, String> {
    let entries = it.list(0)?.iter().map(|pair| match pair.as_list() {
        Some([name, value]) => Ok((key(name)?, value.clone())),
        _ => Err("each item must be a list of a key and a value".to_owned()),
    });
    entries.collect::<Result<Map, _>>().map(Value::from)
}

fn unique(it: &mut Arguments<'_>) -> Result<Value, String> {
    let mut kept = Vec::new();
    for item in it.list(0)? {
        it.budget
            .spend((item.cost + 1).saturating_mul(kept.len() as u64))?;
        if !kept.contains(item) {
            kept.push(item.clone());
        }
    }
    Ok(kept.into())
}

fn concat(it: &mut Arguments<'_>) -> Result<Value, String> {
    let lists = (0..it.values.len()).map(|at| it.list(at));
    Ok(lists.collect::<Result<Vec<_>, _>>()?.concat().into())
}

pub(super) fn leaves(items: &[Value]) -> Vec<Value> {
    let parts = |item: &Value| item.as_list().map_or_else(|| vec![item.clone()], leaves);
    items.iter().flat_map(parts).collect()
}

fn sort(it: &mut Arguments<'_>) -> Result<Value, String> {
    let keyed = it.list(0)?.iter().map(|item| (item.clone(), item.clone()));
    sorted(keyed.collect(), it.optional(1, Arguments::text)?)
}

/// Sorts pairs of a key and an item by key, and returns the items.
pub(super) fn sorted(
    mut keyed: Vec<(Value, Value)>,
    direction: Option<&str>,
) -> Result<Value, String> {
    // The sort needs a total order, and large integers mixed with floats do not have one.
    for (key, _) in &keyed {
        order(key, &keyed[0].0)?;
    }
    let compare = |a: &Value, b: &Value| match a.as_number().zip(b.as_number()) {
        Some((a, b)) => a.total_cmp(&b),
        None => a.as_text().cmp(&b.as_text()),
    };
    match direction.unwrap_or("asc") {
        "asc" => keyed.sort_by(|a, b| compare(&a.0, &b.0)),
        "desc" => keyed.sort_by(|a, b| compare(&b.0, &a.0)),
        _ => return Err("the order must be asc or desc".to_owned()),
    }
    Ok(keyed.into_iter().map(|(_, item)| item).collect())
}
