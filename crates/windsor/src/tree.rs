//! Conversions between YAML nodes and the values of expressions, and helpers for nested maps of values.

use std::sync::Arc;

use windlass_api::template::plain_scalar;
use windlass_blueprint::{
    Place,
    yaml::{Dialect, Kind, Node, Style},
};
use windlass_expr::{Data, Map, Origin, Value};

pub fn written_at(value: impl Into<Value>, place: &Place) -> Value {
    let Place { file, line, column } = place.clone();
    value.into().written_at(Origin { file, line, column })
}

pub fn place(value: &Value) -> Place {
    match value.origin().cloned() {
        Some(Origin { file, line, column }) => Place { file, line, column },
        None => Place::whole("--set"),
    }
}

/// Its place, or `around` if it was not written in a file.
pub fn place_or(value: &Value, around: &Place) -> Place {
    value
        .origin()
        .map_or_else(|| around.clone(), |_| place(value))
}

/// Its place, or that of the first thing in it.
pub fn first_place(value: &Value) -> Option<Place> {
    let own = value.origin().map(|_| place(value));
    own.or_else(|| value.as_map()?.values().find_map(first_place))
}

/// Converts a node, with Windsor's types: `yes` and `on` are strings, and so is a date.
pub fn value(node: &Node) -> Value {
    let value: Value = match &node.kind {
        Kind::Scalar(text, Style::Plain) => match plain_scalar(text) {
            Some(typed) if !typed.is_boolean() || text.len() >= "true".len() => (&typed).into(),
            _ => text.clone().into(),
        },
        Kind::Scalar(text, _) => text.clone().into(),
        Kind::List(items) => items.iter().map(value).collect(),
        Kind::Map(_) => entries(node, value).into(),
    };
    written_at(value, &node.place)
}

/// Converts a node, with Helm's types: `yes` and `on` are booleans.
pub fn chart_value(node: &Node) -> Value {
    let value: Value = match &node.kind {
        Kind::Scalar(..) => (&node.value(Dialect::Helm)).into(),
        Kind::List(items) => items.iter().map(chart_value).collect(),
        Kind::Map(_) => entries(node, chart_value).into(),
    };
    written_at(value, &node.place)
}

/// A scalar as it was written, so that `1.10` stays `1.10`.
pub fn text(node: &Node) -> Value {
    written_at(node.text(), &node.place)
}

/// Converts a node, and keeps every scalar in it as it was written.
pub fn texts(node: &Node) -> Value {
    match &node.kind {
        Kind::Scalar(..) if node.is_null() => value(node),
        Kind::Scalar(..) => text(node),
        Kind::List(items) => written_at(Value::from_iter(items.iter().map(texts)), &node.place),
        Kind::Map(_) => written_at(entries(node, texts), &node.place),
    }
}

/// Converts a value back to a node. A part that was not written in a file takes the place of what is `around` it.
pub fn node(value: &Value, around: &Place) -> Node {
    let place = place_or(value, around);
    let kind = match value.data() {
        Data::List(items) => Kind::List(items.iter().map(|it| node(it, &place)).collect()),
        Data::Map(entries) => {
            let entry = |(key, it): (&Arc<str>, &Value)| {
                let it = node(it, &place);
                (node(&key.clone().into(), &it.place), it)
            };
            Kind::Map(entries.iter().map(entry).collect())
        }
        Data::Text(text) if text.contains('\n') => {
            Kind::Scalar(value.printed().into(), Style::Literal)
        }
        Data::Text(_) => Kind::Scalar(value.printed().into(), Style::Quoted),
        _ => Kind::Scalar(value.printed().into(), Style::Plain),
    };
    Node { place, kind }
}

pub fn map<const N: usize>(entries: [(&str, Value); N]) -> Map {
    entries.map(|(key, it)| (key.into(), it)).into()
}

pub fn entries(node: &Node, read: impl Fn(&Node) -> Value) -> Map {
    let entry = |(key, it): &(Node, Node)| (key.text().into(), read(it));
    node.entries().iter().map(entry).collect()
}

/// A map with the same keys, and with what `change` makes of each entry.
pub fn map_values(map: &Map, mut change: impl FnMut(&str, &Value) -> Value) -> Map {
    Map::from_iter(map.iter().map(|(key, it)| (key.clone(), change(key, it))))
}

/// A copy of the value's entries, or an empty map if it is missing or not a map.
pub fn map_or_empty(value: Option<&Value>) -> Map {
    value.and_then(Value::as_map).cloned().unwrap_or_default()
}

/// `result`, with the origin of `written`.
pub fn in_place_of(result: impl Into<Value>, written: &Value) -> Value {
    match written.origin() {
        Some(origin) => result.into().written_at(origin.clone()),
        None => result.into(),
    }
}

pub fn at<'a>(map: &'a Map, path: &str) -> Option<&'a Value> {
    let mut keys = path.split('.');
    let first = map.get(keys.next()?)?;
    keys.try_fold(first, |value, key| value.as_map()?.get(key))
}

/// Sets the value at a dotted path. Maps are made on the way, in place of whatever else is there.
pub fn set(map: &mut Map, path: &str, value: Value) {
    let mut keys = path.rsplit('.').map(Arc::<str>::from);
    let leaf = Map::from_iter(keys.next().zip(Some(value)));
    let nested = keys.fold(leaf, |inner, key| [(key, inner.into())].into());
    overlay(map, &nested);
}

pub fn is_empty(value: &Value) -> bool {
    value.as_text() == Some("")
        || value.as_list().is_some_and(<[_]>::is_empty)
        || value.as_map().is_some_and(Map::is_empty)
}

/// Lays `over` on `base`. Maps are merged, and any other value replaces.
pub fn overlaid(base: &Map, over: &Map) -> Map {
    merged(base, over, false)
}

/// Like [`overlaid`], but an empty string, list or map replaces nothing but null.
pub fn overlaid_unless_empty(base: &Map, over: &Map) -> Map {
    merged(base, over, true)
}

/// Like [`overlaid`], without a copy of `base`.
pub fn overlay(base: &mut Map, over: &Map) {
    merge(base, over, false);
}

/// Like [`overlaid_unless_empty`], without a copy of `base`.
pub fn overlay_unless_empty(base: &mut Map, over: &Map) {
    merge(base, over, true);
}

fn merged(base: &Map, over: &Map, skips_empty: bool) -> Map {
    let mut all = base.clone();
    merge(&mut all, over, skips_empty);
    all
}

fn merge(base: &mut Map, over: &Map, skips_empty: bool) {
    for (key, new) in over {
        let old = base.get(key).filter(|it| !it.is_null());
        let value = match old.and_then(Value::as_map).zip(new.as_map()) {
            Some((old, entries)) => in_place_of(merged(old, entries, skips_empty), new),
            None if skips_empty && is_empty(new) && old.is_some_and(|it| !is_empty(it)) => continue,
            None => new.clone(),
        };
        base.insert(key.clone(), value);
    }
}

/// `base` without the values at the paths that `listed` has.
pub fn without(base: &Map, listed: &Map) -> Map {
    let mut rest = base.clone();
    for (key, it) in listed {
        let own = rest.remove(key).unwrap_or_default();
        if let Some((entries, inner)) = own.as_map().zip(it.as_map()) {
            rest.insert(key.clone(), in_place_of(without(entries, inner), &own));
        }
    }
    rest
}

/// The value without its empty strings, which stand for what is not set.
pub fn without_blanks(value: &Value) -> Value {
    let is_set = |it: &Value| it.as_text() != Some("");
    match (value.as_list(), value.as_map()) {
        (Some(items), _) => in_place_of(
            Value::from_iter(items.iter().filter(|it| is_set(it)).map(without_blanks)),
            value,
        ),
        (_, Some(entries)) => in_place_of(entries_without_blanks(entries), value),
        _ => value.clone(),
    }
}

pub fn entries_without_blanks(entries: &Map) -> Map {
    let kept = entries
        .iter()
        .filter(|(key, it)| !key.is_empty() && it.as_text() != Some(""));
    kept.map(|(key, it)| (key.clone(), without_blanks(it)))
        .collect()
}
