//! What a released Windlass stored still opens, with nothing to rewrite or restart.
//!
//! Each folder here is named after a release, and holds what that release wrote. A test replaces only what the
//! server, AWS or the clock gives anew, such as UIDs.

mod journal;
mod records;
mod stacks;

use serde_json::{Value, json};

use crate::harness::*;

/// A fixture's text, with each of `changes` made.
fn open(fixture: &str, changes: &[(String, String)]) -> Object {
    let change = |text: String, (old, new): &(String, String)| text.replace(old, new);
    serde_json::from_str(&changes.iter().fold(fixture.to_owned(), change)).unwrap()
}

/// Creates an object as it was stored, but for its status. Gives its old UID and its new one.
fn restore(cluster: &Cluster, stored: &Object) -> (String, String) {
    let unset = json!({"uid": null, "resourceVersion": null, "managedFields": null});
    let live = cluster.create(&stored.with(json!({"metadata": unset, "status": Value::Null})));
    let owners = &stored["metadata"]["managedFields"];
    cluster.patch(&live, json!({"metadata": {"managedFields": owners}}));
    (stored.uid().to_owned(), live.uid().to_owned())
}
