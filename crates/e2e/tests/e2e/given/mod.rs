//! A run knows what the last one was given.

mod clusters;
mod down;
mod old_records;
mod up;

use crate::harness::*;

/// A blueprint whose backup hook names the database of `--set DATABASE`, or else `main`. Gives its data and its hook.
fn declare_backup(scene: &Scene) -> (Object, Object) {
    let data = scene.ns.config_map("data");
    let hook = scene.ns.config_map("backup").holding("${DATABASE:-main}");
    scene.declare(&[component("db", &[&data])
        .cleanup(&[&hook])
        .set("substitutions", serde_json::json!({"OTHER": "x"}))]);
    (data, hook)
}
