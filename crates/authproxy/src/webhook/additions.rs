//! Keeps the exemptions that others add to the webhook's entries.
//!
//! AKS adds some to every webhook of a cluster, and adds them again whenever they are removed.

use serde_json::Value;
use windlass_engine::{
    Object,
    object::{list, text},
};

use super::registration::NAMESPACE_LABEL;

/// The `wanted` entries, each with the exemptions of its namesake among the `stored` ones.
pub(super) fn keep(wanted: &[Value], stored: &[Value]) -> Vec<Value> {
    let one = |entry: &Value| match stored.iter().find(|it| it["name"] == entry["name"]) {
        Some(namesake) => merge_entry(entry, namesake),
        None => entry.clone(),
    };
    wanted.iter().map(one).collect()
}

fn merge_entry(wanted: &Value, stored: &Value) -> Value {
    let mut entry = Object(wanted.clone());
    for selector in ["namespaceSelector", "objectSelector"] {
        let own = list(&wanted[selector]["matchExpressions"]);
        let live = list(&stored[selector]["matchExpressions"]);
        if let Some(merged) = merge(own, live, is_exempting_expression) {
            entry.set(&[selector, "matchExpressions"], merged);
        }
    }
    let own = list(&wanted["matchConditions"]);
    let live = list(&stored["matchConditions"]);
    if let Some(merged) = merge(own, live, is_exempting_condition) {
        entry.set(&["matchConditions"], merged);
    }
    entry.0
}

/// The stored order stays, since it means nothing. `None` stands for an empty list, which the server leaves out.
fn merge(
    own: &[Value],
    stored: &[Value],
    is_exemption: fn(&Value, &[Value]) -> bool,
) -> Option<Vec<Value>> {
    let missing = own.iter().filter(|it| !stored.contains(it));
    let kept = (stored.iter()).filter(|it| own.contains(it) || is_exemption(it, own));
    Some(Vec::from_iter(missing.chain(kept).cloned())).filter(|it| !it.is_empty())
}

/// Whether it leaves out only what has a certain label, and nothing that the entry asks for by name.
fn is_exempting_expression(expression: &Value, own: &[Value]) -> bool {
    let key = text(&expression["key"]);
    let asking = (own.iter()).filter(|it| text(&it["key"]) == key && it["operator"] == "In");
    let mut asked_for = asking.flat_map(|it| list(&it["values"]));
    match text(&expression["operator"]) {
        "NotIn" => !asked_for.any(|it| list(&expression["values"]).contains(it)),
        // Every namespace has that label.
        "DoesNotExist" => key != NAMESPACE_LABEL && asked_for.next().is_none(),
        _ => false,
    }
}

/// CEL is not evaluated here, so only `false` is known to turn the entry off.
fn is_exempting_condition(condition: &Value, own: &[Value]) -> bool {
    own.iter().all(|it| it["name"] != condition["name"])
        && text(&condition["expression"]).trim() != "false"
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn term(key: &str, operator: &str, values: &[&str]) -> Value {
        json!({"key": key, "operator": operator, "values": values})
    }

    #[test]
    fn an_expression_stays_where_it_is_if_it_only_exempts_others() {
        let own = term(NAMESPACE_LABEL, "In", &["shop"]);
        let entries = |terms: &[&Value]| {
            vec![json!({"name": "a", "namespaceSelector": {"matchExpressions": terms}})]
        };
        let wanted = entries(&[&own]);
        for (added, stays) in [
            (term("control-plane", "NotIn", &["true"]), true),
            (term("control-plane", "DoesNotExist", &[]), true),
            (term(NAMESPACE_LABEL, "NotIn", &["kube-public"]), true),
            (term(NAMESPACE_LABEL, "NotIn", &["other", "shop"]), false),
            (term(NAMESPACE_LABEL, "DoesNotExist", &[]), false),
            (term(NAMESPACE_LABEL, "In", &["former"]), false),
            (term("opted-in", "Exists", &[]), false),
        ] {
            for stored in [entries(&[&own, &added]), entries(&[&added, &own])] {
                let expected = if stays { &stored } else { &wanted };
                assert_eq!(keep(&wanted, &stored), *expected, "{added}");
            }
        }
    }

    #[test]
    fn all_else_is_restored_around_the_exemptions() {
        let condition =
            |name: &str, expression: &str| json!({"name": name, "expression": expression});
        let exempting = json!({"matchExpressions": [term("managed", "NotIn", &["yes"])]});
        let wanted = Object(json!({
            "name": "a",
            "timeoutSeconds": 2,
            "namespaceSelector": {},
            "objectSelector": {},
            "matchConditions": [condition("own", "new")],
        }));
        let stored = json!({
            "name": "a",
            "timeoutSeconds": 30,
            "namespaceSelector": {"matchLabels": {"opted-in": "yes"}},
            "objectSelector": exempting,
            "matchConditions": [condition("own", "old"), condition("off", "false"), condition("theirs", "any")],
        });
        let mut expected = wanted.clone();
        expected.set(&["objectSelector"], exempting);
        let conditions = vec![condition("own", "new"), condition("theirs", "any")];
        expected.set(&["matchConditions"], conditions);
        let merged = keep(&[wanted.0], &[json!({"name": "former"}), stored]);
        assert_eq!(merged, [expected.0]);
    }
}
