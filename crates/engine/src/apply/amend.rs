//! Amends a declared object that the server has refused for a reason that its author need not know of.

use serde_json::Value;

use crate::{Error, Object, kinds, object::text, schema::packing};

const SIZE: [&str; 4] = ["spec", "resources", "requests", "storage"];

/// An object to send in place of the refused one.
pub(super) struct Amended {
    pub object: Object,
    pub warning: Option<String>,
}

/// `None` if no amendment answers the error. Each one removes its own cause, so a loop over them ends.
pub(super) fn amend(declared: &Object, live: Option<&Object>, error: &Error) -> Option<Amended> {
    let mut object = declared.clone();
    let mut warning = None;
    for (field, message) in error.causes() {
        // Any other kind of write drops a null that the schema does not allow.
        if message.contains("\"null\"") {
            packing::unpack(&mut object.0);
            remove_nulls(&mut object.0, "", &without_indices(field));
            packing::pack(&mut object.0);
        }
        if let Some(live) = live.filter(|it| it.is(&kinds::CLAIM))
            && message.contains("can not be less than")
        {
            let size = live.text(&format!("/{}", SIZE.join("/")));
            object.set(&SIZE, size);
            warning = Some(format!("it stays at {size}, because a claim cannot shrink"));
        }
    }
    if error.says("duplicate entries for key") {
        let lists = Vec::from_iter(
            error
                .to_string()
                .split(": duplicate entries")
                .map(last_name),
        );
        remove_duplicates(&mut object.0, &lists);
        warning = Some("a list has the same entry twice, and the last one counts".to_owned());
    }
    (object != *declared).then_some(Amended { object, warning })
}

/// A merged list has other positions than the declared one.
fn without_indices(field: &str) -> String {
    let parts = field.split('[');
    String::from_iter(parts.map(|it| it.split_once(']').map_or(it, |it| it.1)))
}

fn remove_nulls(value: &mut Value, path: &str, refused: &str) {
    match value {
        Value::Object(map) => map.retain(|name, value| {
            let path = match path {
                "" => name.clone(),
                _ => format!("{path}.{name}"),
            };
            remove_nulls(value, &path, refused);
            !value.is_null() || path != refused
        }),
        Value::Array(items) => (items.iter_mut()).for_each(|it| remove_nulls(it, path, refused)),
        _ => {}
    }
}

fn last_name(path: &str) -> String {
    path.rsplit('.').next().unwrap_or_default().to_owned()
}

/// Of two variables with one name a container gets the last. Other items must be alike, or something would be lost.
fn remove_duplicates(value: &mut Value, lists: &[String]) {
    match value {
        Value::Object(map) => {
            for (name, value) in map {
                if let Value::Array(items) = value
                    && lists.contains(name)
                {
                    let all = std::mem::take(items);
                    let counts = |at: &usize| match name.as_str() {
                        "env" => !is_overridden(&all[*at], &all[at + 1..]),
                        _ => !all[at + 1..].contains(&all[*at]),
                    };
                    items.extend((0..all.len()).filter(counts).map(|at| all[at].clone()));
                }
                remove_duplicates(value, lists);
            }
        }
        Value::Array(items) => (items.iter_mut()).for_each(|it| remove_duplicates(it, lists)),
        _ => {}
    }
}

/// Whether a later variable has its name, and none up to that one refers to it, as `$(PATH):/bin` does.
fn is_overridden(variable: &Value, later: &[Value]) -> bool {
    let reference = format!("$({})", text(&variable["name"]));
    let refers = |it: &Value| text(&it["value"]).contains(&reference);
    let next = later.iter().position(|it| it["name"] == variable["name"]);
    next.is_some_and(|at| !later[..=at].iter().any(refers))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn amended(declared: Value, status: Value) -> Option<Value> {
        let error = Error::Refused(serde_json::from_value(status).unwrap());
        amend(&Object(declared), None, &error).map(|it| it.object.0)
    }

    #[test]
    fn only_the_null_that_was_refused_is_dropped() {
        let cause = json!({"field": "spec.all[3].a", "message": "Invalid value: \"null\": must be of type object"});
        let status = json!({"code": 422, "details": {"causes": [cause]}});
        let declared = json!({"spec": {"all": [{"a": null, "b": null}, {"a": {}}]}});
        let expected = json!({"spec": {"all": [{"b": null}, {"a": {}}]}});
        assert_eq!(amended(declared, status.clone()), Some(expected.clone()));
        assert_eq!(amended(expected, status), None);
    }

    #[test]
    fn a_duplicate_goes_only_where_nothing_is_lost() {
        let status = |list: &str| json!({"code": 500, "message": format!(".spec.{list}: duplicate entries for key [name=\"A\"]")});
        let [one, two] = ["1", "2"].map(|it| json!({"name": "A", "value": it}));
        let declared = json!({"spec": {"env": [one, two], "ports": [one, two]}});
        let expected = json!({"spec": {"env": [two], "ports": [one, two]}});
        assert_eq!(amended(declared.clone(), status("env")), Some(expected));
        assert_eq!(amended(declared, status("ports")), None);
        let extended = json!({"spec": {"env": [one, {"name": "A", "value": "$(A):2"}]}});
        assert_eq!(amended(extended, status("env")), None);
    }
}
