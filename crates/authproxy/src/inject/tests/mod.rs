mod conflicts;
mod container;
mod placement;
mod properties;
mod sharing;

use serde_json::{Value, json};
use windlass_engine::object::{list, text};

use super::*;
use crate::samples::*;

const IMAGE: &str = "proxy.example/default:2";

fn defaults(native_sidecars: bool) -> Defaults {
    let image = IMAGE.to_owned();
    Defaults {
        image,
        native_sidecars,
    }
}

fn injected_into(mut pod: Object, proxies: &[&Proxy]) -> Object {
    inject(&mut pod, proxies, &defaults(true)).unwrap();
    pod
}

fn injected(proxies: &[&Proxy]) -> Object {
    injected_into(pod(), proxies)
}

/// The container of a lone proxy.
fn sidecar(patch: Value) -> Value {
    named(&injected(&[&proxy("db", patch)]), "csql-shop-db").clone()
}

fn named<'a>(pod: &'a Object, name: &str) -> &'a Value {
    let mut all = LISTS.iter().flat_map(|it| list(&pod.0["spec"][it]));
    all.find(|it| it["name"] == name).unwrap()
}

fn names(items: &Value) -> Vec<&str> {
    list(items).iter().map(|it| text(&it["name"])).collect()
}

/// Each variable as `NAME=value`.
fn env(container: &Value) -> Vec<String> {
    let line = |it: &Value| format!("{}={}", text(&it["name"]), text(&it["value"]));
    list(&container["env"]).iter().map(line).collect()
}
