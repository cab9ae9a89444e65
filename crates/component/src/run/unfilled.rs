//! Refuses to write a `${…}` that nothing has filled in over a live value.
//!
//! A component with no variables is left as it is, so that its scripts keep their own `${…}`.
//! What tells a script from a forgotten variable is what the live object has in that place.

use std::collections::HashSet;

use futures::future::try_join_all;
use serde_json::Value;
use windlass_api::{Declaration, policy, template::Template};
use windlass_engine::{
    Object,
    backoff::with_retries,
    kinds,
    object::list,
    secret::{decode, normalize},
    watch::Observer,
};

use super::InputRefusal;
use crate::{Result, context::Context};

/// `literal` are the components in which nothing was substituted.
pub(super) async fn check(context: &Context, literal: Vec<&Declaration>) -> Result<()> {
    let is_written = |it: &&Object| {
        !policy::skips_substitution(it) && !policy::is_ignored(it) && !policy::is_create_only(it)
    };
    let applied = literal.iter().filter(|it| !it.spec.is_destroy_only());
    let objects = applied.flat_map(|it| &it.spec.objects).filter(is_written);
    let suspects = objects.filter(|it| !it.is(&kinds::CRD) && has_variable(&readable(it)));
    let observer = Observer::new(&context.target);
    let checks = Vec::from_iter(suspects.map(|it| check_object(context, &observer, it)));
    try_join_all(checks).await.map(drop)
}

async fn check_object(context: &Context, observer: &Observer, object: &Object) -> Result<()> {
    let (cluster, id) = (&context.target, object.id());
    let catalog = with_retries(|| cluster.catalog()).await?;
    let Some(resource) = catalog.exact(&id.kind, object.version()) else {
        return Ok(());
    };
    // The run has this watch anyway. Only an object that is new, or about to be adopted, costs a request.
    let live = match observer.view(&context.labelled(resource)).await?.get(&id) {
        Some(live) => Some(Object::clone(&live)),
        None => with_retries(|| cluster.get(resource, &id.namespace, &id.name)).await?,
    };
    match live.and_then(|live| overwritten("", &readable(object), &readable(&live))) {
        Some((field, variable)) => Err(InputRefusal::Unfilled {
            variable,
            field: field.trim_start_matches('.').to_owned(),
            object: id,
        }
        .into()),
        None => Ok(()),
    }
}

/// The object, with a Secret's values out of base64.
fn readable(object: &Object) -> Value {
    let mut object = object.clone();
    if object.is(&kinds::SECRET) && normalize(&mut object).is_ok() {
        let data = object.0.get_mut("data").and_then(Value::as_object_mut);
        for value in data.into_iter().flat_map(|it| it.values_mut()) {
            let bytes = value.as_str().and_then(decode).unwrap_or_default();
            *value = String::from_utf8_lossy(&bytes).into();
        }
    }
    object.0
}

fn has_variable(value: &Value) -> bool {
    match value {
        Value::String(text) => !variables(text).is_empty(),
        Value::Array(items) => items.iter().any(has_variable),
        Value::Object(map) => map.values().any(has_variable),
        _ => false,
    }
}

/// A text that is no template could never have been filled in, so it has none.
fn variables(text: &str) -> Vec<&str> {
    let template = text.contains("${").then(|| Template::parse(text).ok());
    Vec::from_iter(template.flatten().iter().flat_map(Template::variables))
}

/// The first field in which a variable would take the place of a value, and that variable.
fn overwritten(path: &str, declared: &Value, live: &Value) -> Option<(String, String)> {
    let here = |variable: &str| (path.to_owned(), variable.to_owned());
    match (declared, live) {
        (_, Value::Null) => None,
        (Value::Object(map), _) => map
            .iter()
            .find_map(|(key, it)| overwritten(&format!("{path}.{key}"), it, &live[key])),
        (Value::Array(items), _) if items.iter().all(Value::is_string) => {
            let [new, old] = [declared, live].map(|it| list(it).iter().filter_map(Value::as_str));
            let [new, old] = [new, old].map(|it| it.flat_map(str::lines).collect());
            in_lines(new, old).map(here)
        }
        (Value::Array(items), _) => items.iter().enumerate().find_map(|(at, item)| {
            let live = match item["name"].as_str() {
                Some(name) => list(live).iter().find(|it| it["name"] == name)?,
                None => &live[at],
            };
            overwritten(&format!("{path}[{at}]"), item, live)
        }),
        (Value::String(new), Value::String(old)) if new.trim_end().contains('\n') => {
            in_lines(new.lines().collect(), old.lines().collect()).map(here)
        }
        (Value::String(_), Value::String(old)) if old.is_empty() => None,
        (Value::String(new), Value::String(old)) => new_variable(new, old).map(here),
        (Value::String(new), _) => variables(new).first().copied().map(here),
        _ => None,
    }
}

fn new_variable<'a>(new: &'a str, old: &str) -> Option<&'a str> {
    // One that had variables as text already is a script or a template of its own.
    let first = variables(new).first().copied();
    first.filter(|_| variables(old).is_empty())
}

/// A script or a command line is often edited. So there it takes a line that goes, and that is the new one filled in.
fn in_lines<'a>(new: Vec<&'a str>, old: Vec<&str>) -> Option<&'a str> {
    let (stays, was): (HashSet<&str>, HashSet<&str>) =
        (new.iter().copied().collect(), old.iter().copied().collect());
    let gone = Vec::from_iter(old.iter().filter(|it| !stays.contains(*it)));
    new.iter().filter(|it| !was.contains(*it)).find_map(|line| {
        let template = Template::parse(line).ok()?;
        let mut filled = gone.iter().filter(|it| template.could_give(it));
        filled.find_map(|it| new_variable(line, it))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_forgotten_variable_is_told_from_an_edited_script() {
        let env = |value| json!([{"name": "A", "value": "a"}, {"name": "B", "value": value}]);
        for (declared, live, is_refused) in [
            (json!("${P}"), json!("hush"), true),
            (json!("pg://${P:-x}@new"), json!("pg://hush@old"), true),
            (json!("${P}"), json!(3), true),
            (env("${P}"), json!([{"name": "B", "value": "hush"}]), true),
            (json!("a: 2\nb: ${P}\n"), json!("a: 1\nb: hush\n"), true),
            (json!(["-v", "--pw=${P}"]), json!(["--pw=hush"]), true),
            (json!("${P}"), json!("${P}"), false),
            (json!("${P}"), json!(""), false),
            (json!("echo ${A} ${B}"), json!("echo ${A}"), false),
            (json!({"new": "${P}"}), json!({"old": "hush"}), false),
            (env("${P}"), json!([{"name": "C", "value": "c"}]), false),
            (json!("set -e\ncd ${HOME}\n"), json!("set -e\nls\n"), false),
            (json!(["sh", "cd ${HOME}"]), json!(["sh", "ls"]), false),
            (json!("${AWS::Region.x"), json!("hush"), false),
        ] {
            let found = overwritten("", &declared, &live);
            assert_eq!(found.is_some(), is_refused, "{declared} over {live}");
        }
    }
}
