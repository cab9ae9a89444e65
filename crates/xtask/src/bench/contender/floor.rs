//! The floor, as a process of its own. It waits only for Deployments and their pods.

use std::path::Path;

use anyhow::Result;

use super::{Level, Script, step, write};

pub fn prepare(levels: &[Level], dir: &Path) -> Result<Script> {
    let levels: Vec<_> = levels.iter().map(Level::objects).collect();
    write(&dir.join("levels.json"), &serde_json::to_string(&levels)?)?;
    Ok(Script {
        up: vec![step("floor up levels.json")],
        down: vec![step("floor down levels.json")],
    })
}
