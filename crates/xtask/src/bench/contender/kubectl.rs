//! kubectl as a careful script would use it: for each level, one process that writes and one
//! that waits. It keeps no record, and downloads no schema.
//!
//! On the way down it waits for pods alone: not for ReplicaSets or EndpointSlices, nor for the
//! deleted objects, which have no finalizers and so are gone when the server replies.
//!
//! `rollout status` and `wait` both ask about one object at a time, five times a second once a
//! short burst is spent, and no flag changes that. It is most of kubectl's time on a wide level.

use std::path::Path;

use anyhow::Result;

use super::{Level, Script, Step, step, write_objects};
use crate::bench::workload::LEVEL_LABEL;

pub fn prepare(levels: &[Level], dir: &Path) -> Result<Script> {
    for level in levels {
        write_objects(&dir.join(format!("{}.yaml", level.name)), &level.objects())?;
    }
    Ok(Script {
        up: levels.iter().flat_map(up).collect(),
        down: levels.iter().rev().flat_map(down).collect(),
    })
}

fn up(Level { name, .. }: &Level) -> [Step; 2] {
    [
        step(&format!(
            "apply --server-side --validate=false -f {name}.yaml"
        )),
        step(&format!(
            "rollout status deployment -l {LEVEL_LABEL}={name}"
        )),
    ]
}

fn down(level: &Level) -> Vec<Step> {
    let name = &level.name;
    let mut steps = vec![step(&format!("delete --wait=false -f {name}.yaml"))];
    if level.has_pods() {
        steps.push(step(&format!(
            "wait --for=delete pod -l {LEVEL_LABEL}={name}"
        )));
    }
    steps
}
