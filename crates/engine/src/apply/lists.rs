//! Tells which items of a live list are which of a declared one, without the kind's schema.

use serde_json::{Map, Value};

use super::owners::Owners;
use crate::object::entries;

/// How the items of a list that is merged are told apart.
pub(super) enum ItemKey {
    /// By these fields.
    Fields(Vec<String>),
    /// By their whole value.
    Value,
}

impl ItemKey {
    /// As the list's owners have it. `None` for a list that an apply replaces whole.
    pub fn of(list: &[Value], owners: &Owners<'_>) -> Option<Self> {
        match owners.keys().next().and_then(|it| it.split_once(':')) {
            Some(("k", keys)) => {
                let keys: Value = serde_json::from_str(keys).ok()?;
                Some(Self::Fields(
                    entries(&keys).map(|it| it.0.clone()).collect(),
                ))
            }
            Some(("v", _)) => Some(Self::Value),
            // A webhook's items have no owner, and nearly every merged list goes by name.
            _ => (!owners.are_any() && list.iter().all(|it| it["name"].is_string()))
                .then(|| Self::Fields(vec!["name".to_owned()])),
        }
    }

    /// The key of a live item in a field set.
    pub fn key(&self, item: &Value) -> String {
        match self {
            Self::Fields(names) => {
                let present = |name: &String| Some((name.clone(), item.get(name)?.clone()));
                let keys = Map::from_iter(names.iter().filter_map(present));
                format!("k:{}", Value::Object(keys))
            }
            Self::Value => format!("v:{item}"),
        }
    }

    /// For each live item, the position of the declared item that it is.
    pub fn pair(
        &self,
        live: &[Value],
        declared: &[Value],
        owners: &Owners<'_>,
    ) -> Vec<Option<usize>> {
        let Self::Fields(names) = self else {
            let position = |item| declared.iter().position(|it| it == item);
            return live.iter().map(position).collect();
        };
        let mut pairs = vec![None; live.len()];
        // A declared item may leave a key to its default, as a port does its protocol. Complete ones choose first.
        let lacks = |item: &Value| Vec::from_iter(names.iter().filter(|it| item[it].is_null()));
        let mut in_turn = Vec::from_iter(declared.iter().enumerate());
        in_turn.sort_by_key(|it| lacks(it.1).len());
        for (position, wanted) in in_turn {
            let fits = |item: &Value| {
                names.iter().all(|name| match &wanted[name] {
                    Value::Null if name == "protocol" => {
                        item[name].is_null() || item[name] == "TCP"
                    }
                    Value::Null => true,
                    value => *value == item[name],
                })
            };
            let was_spelt_out = |at: &usize| {
                let ours = owners.below(&self.key(&live[*at])).ours;
                let has =
                    |name: &&String| ours.is_some_and(|it| it.get(format!("f:{name}")).is_some());
                lacks(wanted).iter().any(has)
            };
            let free = (0..live.len()).filter(|at| pairs[*at].is_none() && fits(&live[*at]));
            if let Some(at) = free.min_by_key(was_spelt_out) {
                pairs[at] = Some(position);
            }
        }
        pairs
    }
}
