//! Works out what an object should be after an apply: what is declared, and what others have added.
//!
//! It differs from the server's merge in that a field which we declared earlier, and no longer do, goes whoever holds it.

use serde_json::{Map, Value};

use super::{
    AppliedFields, FieldPath,
    lists::ItemKey,
    owners::{Field, Owners},
};
use crate::{Object, kinds, schema::packing};

/// The inputs of a merge.
#[derive(Clone, Copy)]
pub(super) struct Merge<'a> {
    pub declared: &'a Object,
    pub live: &'a Object,
    pub history: &'a AppliedFields,
    /// Nothing is taken from others here.
    pub exempt: &'a [FieldPath],
}

/// The ways in which a merge departs from keeping all that others have added.
#[derive(Clone, Default)]
pub(super) struct Adjustments {
    /// Some of [`Merged::additions`] and [`Merged::parts`].
    pub left_out: Vec<Field>,
    /// Values for some of [`Merged::dropped`].
    pub pinned: Vec<(Field, Value)>,
}

/// The result of a merge.
#[derive(Default)]
pub(super) struct Merged {
    pub object: Object,
    /// What was never declared and may be left out: defaults, and others' fields.
    pub additions: Vec<Field>,
    /// What is inside the additions and may be left out by itself. It is empty unless something is left out.
    pub parts: Vec<Field>,
    /// What was declared and no longer is.
    pub dropped: Vec<Field>,
    /// What an apply would get wrong: those of `dropped` that another manager holds, and the maps and lists that it would make null.
    pub held: Vec<Field>,
    /// The keys of a Secret that were dropped, and stay because a program has put its own value there.
    pub spared: Vec<Field>,
    /// The declared texts that differ from the live ones.
    pub changed: Vec<Field>,
}

/// What stays of an undeclared value once our own parts are out of it.
struct Rest {
    value: Option<Value>,
    had_ours: bool,
    has_theirs: bool,
}

struct Walk<'a> {
    merge: Merge<'a>,
    adjustments: &'a Adjustments,
    found: Merged,
}

impl Merge<'_> {
    pub fn run(self, adjustments: &Adjustments) -> Merged {
        let mut walk = Walk {
            merge: self,
            adjustments,
            found: Merged::default(),
        };
        let (owners, root) = (Owners::of(self.live), Field::default());
        walk.found.object = Object(walk.both(&self.live.0, &self.declared.0, &owners, &root));
        walk.found
    }
}

impl Walk<'_> {
    fn both(&mut self, live: &Value, declared: &Value, owners: &Owners<'_>, at: &Field) -> Value {
        let is_atomic = owners.are_any() && !owners.own_parts() && !at.is_under("metadata");
        let merged = match (live, declared) {
            (Value::Object(live), Value::Object(declared)) if !is_atomic || at.keys.is_empty() => {
                Value::Object(self.maps(live, declared, owners, at))
            }
            (Value::Array(live), Value::Array(wanted)) => match ItemKey::of(live, owners) {
                Some(key) => Value::Array(self.lists(live, wanted, &key, owners, at)),
                None => declared.clone(),
            },
            _ => {
                let is_text = |it: &Value| it.is_string() && !packing::is_packed(it);
                if is_text(live) && is_text(declared) && live != declared {
                    self.found.changed.push(at.clone());
                }
                declared.clone()
            }
        };
        // The server's merge makes null of what it has emptied, and only a custom resource keeps that.
        if is_empty(&merged)
            && !is_empty(live)
            && owners.own_parts()
            && !at.is_under("metadata")
            && !kinds::is_built_in(self.merge.live.kind_parts().0)
        {
            self.found.held.push(at.clone());
        }
        merged
    }

    fn maps(
        &mut self,
        live: &Map<String, Value>,
        declared: &Map<String, Value>,
        owners: &Owners<'_>,
        at: &Field,
    ) -> Map<String, Value> {
        let new = declared.iter().filter(|it| !live.contains_key(it.0));
        let mut merged = Map::from_iter(new.map(|(name, it)| (name.clone(), it.clone())));
        for (name, value) in live {
            let field = at.member(name);
            let owners = owners.below(field.last_key());
            let value = match declared.get(name) {
                _ if field.is_under("status") || field.steps == ["metadata", "managedFields"] => {
                    None
                }
                None => self.undeclared(value, &owners, &field),
                // To an apply, null clears a single value, and leaves others' parts of a map or list.
                Some(Value::Null) => (self.undeclared(value, &owners, &field))
                    .filter(|it| it.is_object() || it.is_array())
                    .or(Some(Value::Null)),
                Some(declared) => Some(self.both(value, declared, &owners, &field)),
            };
            merged.extend(value.map(|it| (name.clone(), it)));
        }
        merged
    }

    fn lists(
        &mut self,
        live: &[Value],
        declared: &[Value],
        key: &ItemKey,
        owners: &Owners<'_>,
        at: &Field,
    ) -> Vec<Value> {
        let (mut merged, mut theirs) = (declared.to_vec(), Vec::new());
        let pairs = live.iter().zip(key.pair(live, declared, owners));
        for (position, (item, counterpart)) in pairs.enumerate() {
            let field = at.item(key.key(item), position);
            let owners = owners.below(field.last_key());
            match counterpart {
                Some(it) => merged[it] = self.both(item, &declared[it], &owners, &field),
                None => theirs.extend(self.undeclared(item, &owners, &field).zip(Some(position))),
            }
        }
        // The order of init containers and of variables matters.
        for (item, position) in theirs {
            merged.insert(position.min(merged.len()), item);
        }
        merged
    }

    fn is_exempt(&self, field: &Field) -> bool {
        let section = field.steps.get(1).filter(|_| field.is_under("metadata"));
        section.is_some_and(|it| it != "labels" && it != "annotations")
            || field.is_covered_by(self.merge.exempt)
    }

    fn undeclared(&mut self, value: &Value, owners: &Owners<'_>, field: &Field) -> Option<Value> {
        let rest = self.rest(value, owners, field).value?;
        let is_pinned = self.adjustments.pinned.iter().any(|it| it.0 == *field);
        // What others have put in a Secret may be the only copy of it.
        let must_stay = field.is_under("metadata") || self.merge.live.is(&kinds::SECRET);
        if !must_stay && !self.is_exempt(field) && !is_pinned {
            self.found.additions.push(field.clone());
        }
        match self.adjustments.left_out.is_empty() {
            true => Some(rest),
            false => self.trimmed(rest, owners, field),
        }
    }

    /// An addition, or a part of one, without what is left out.
    fn trimmed(&mut self, value: Value, owners: &Owners<'_>, field: &Field) -> Option<Value> {
        let mut part = |value: Value, part: Field, is_key: bool| {
            if !is_key && !self.is_exempt(&part) {
                self.found.parts.push(part.clone());
            }
            self.trimmed(value, &owners.below(part.last_key()), &part)
        };
        let value = match value {
            Value::Object(map) => {
                let member = |(name, it): (String, Value)| {
                    let is_key =
                        name == "name" || field.last_key().contains(&format!("\"{name}\":"));
                    let value = part(it, field.member(&name), is_key)?;
                    Some((name, value))
                };
                Value::Object(map.into_iter().filter_map(member).collect())
            }
            Value::Array(items) => match ItemKey::of(&items, owners) {
                Some(key) => {
                    let item = |(at, it): (usize, Value)| {
                        let field = field.item(key.key(&it), at);
                        part(it, field, false)
                    };
                    Value::Array(items.into_iter().enumerate().filter_map(item).collect())
                }
                None => Value::Array(items),
            },
            single => single,
        };
        (!self.adjustments.left_out.contains(field)).then_some(value)
    }

    fn rest(&mut self, value: &Value, owners: &Owners<'_>, field: &Field) -> Rest {
        // An edit may have put a map in the place of our single value.
        let is_whole = field.is_item()
            || !owners.own_parts()
            || (owners.ours.is_none() && self.merge.history.contains(&field.keys));
        if is_whole && self.is_dropped(owners, field) {
            let pinned = self.adjustments.pinned.iter().find(|it| it.0 == *field);
            return Rest {
                value: pinned.map(|it| it.1.clone()),
                had_ours: true,
                has_theirs: pinned.is_some(),
            };
        }
        let (mut had_ours, mut has_theirs) = (false, is_whole && !owners.others.is_empty());
        let mut part = |value: &Value, field: Field| {
            let rest = self.rest(value, &owners.below(field.last_key()), &field);
            (had_ours, has_theirs) = (had_ours || rest.had_ours, has_theirs || rest.has_theirs);
            rest.value
        };
        let value = match value {
            Value::Object(map) if !field.is_item() => {
                let member =
                    |(name, it): (&String, _)| Some((name.clone(), part(it, field.member(name))?));
                Value::Object(map.iter().filter_map(member).collect())
            }
            Value::Array(items) if let Some(key) = ItemKey::of(items, owners) => {
                let item = |(at, it)| part(it, field.item(key.key(it), at));
                Value::Array(items.iter().enumerate().filter_map(item).collect())
            }
            _ => value.clone(),
        };
        Rest {
            // The defaults inside a map of ours go with it. A label or finalizer that has no manager is no default.
            value: (has_theirs || !had_ours || field.is_under("metadata")).then_some(value),
            had_ours,
            has_theirs,
        }
    }

    fn is_dropped(&mut self, owners: &Owners<'_>, field: &Field) -> bool {
        let (is_ours, is_theirs) = (owners.ours.is_some(), !owners.others.is_empty());
        if self.is_exempt(field) {
            return is_ours && !is_theirs;
        }
        let (history, keys) = (self.merge.history, &field.keys);
        if !is_ours && !history.contains(keys) && !history.contains_empty_map(keys) {
            return false;
        }
        // It may be the only copy of a password that has been rotated.
        if !is_ours && self.merge.live.is(&kinds::SECRET) && owners.include_a_program() {
            self.found.spared.push(field.clone());
            return false;
        }
        self.found.dropped.push(field.clone());
        if is_theirs || !is_ours {
            self.found.held.push(field.clone());
        }
        true
    }
}

fn is_empty(value: &Value) -> bool {
    value.as_object().is_some_and(Map::is_empty) || value.as_array().is_some_and(Vec::is_empty)
}

#[cfg(test)]
mod tests;
