//! kapp with one app, change rules between the levels, no throttling, and polls 50 ms apart.
//!
//! Change rules order only the objects that kapp itself deletes. It waits for pods before it
//! exits, but not before it goes on to the next level.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::Result;
use serde_json::{Value, json};

use super::{Level, Script, step, write_objects};

const COMMON: &str = "--app bench --yes --apply-check-interval 50ms --wait-check-interval 50ms \
    --apply-concurrency 8 --wait-concurrency 8 --kube-api-qps 1000 --kube-api-burst 1000";

pub fn find() -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|dir| dir.join("kapp"))
        .find(|path| path.is_file())
}

pub fn prepare(levels: &[Level], dir: &Path) -> Result<Script> {
    let mut objects = Vec::new();
    let mut previous = None;
    for level in levels {
        for mut object in level.objects() {
            object.manifest["metadata"]["annotations"] = ordering(level, previous);
            objects.push(object);
        }
        previous = Some(level);
    }
    write_objects(&dir.join("apps.yaml"), &objects)?;
    Ok(Script {
        up: vec![step(&format!("deploy -f apps.yaml {COMMON}"))],
        down: vec![step(&format!("delete {COMMON}"))],
    })
}

fn ordering(level: &Level, previous: Option<&Level>) -> Value {
    let mut annotations = json!({"kapp.k14s.io/change-group": level.name});
    if let Some(Level { name, .. }) = previous {
        annotations["kapp.k14s.io/change-rule.up"] =
            json!(format!("upsert after upserting {name}"));
        annotations["kapp.k14s.io/change-rule.down"] =
            json!(format!("delete before deleting {name}"));
    }
    annotations
}
