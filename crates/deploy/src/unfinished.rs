//! Saves the names of a teardown's `--set` values while Terraform destroys, for the records that held them are gone by then.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use serde::{Deserialize, Serialize};
use windlass_api::Arguments;
use windlass_windsor::Project;

use crate::{
    Failure, Result,
    placement::{read_json, write_json},
};

const FORMAT: u32 = 1;

/// The names of the `--set` values of each blueprint whose teardown has not ended. The values stay off the disk.
#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    set: BTreeMap<String, BTreeSet<String>>,
}

/// Refuses to go on with a teardown whose values neither the records nor the flags give.
pub fn check(project: &Project, blueprint: &str, flags: &Arguments) -> Result<()> {
    let mut names = read(project)?.remove(blueprint).unwrap_or_default();
    names.retain(|it| !flags.set.contains_key(it) && !flags.unset.contains(it));
    if flags.are_recorded || names.is_empty() {
        return Ok(());
    }
    let flags = Vec::from_iter(names.iter().map(|it| format!("--set {it}=…"))).join(" ");
    Err(Failure::failed(format!(
        "an earlier down of {blueprint} stopped before Terraform had destroyed everything, and the records with its values are gone; pass {flags} as for up, or --unset for each to go by the files"
    )))
}

/// Notes the names before the records go. With none, it notes that the teardown is over.
pub fn record(project: &Project, blueprint: &str, names: BTreeSet<String>) -> Result<()> {
    let (format, mut set) = (FORMAT, read(project)?);
    if set.remove(blueprint).unwrap_or_default() == names {
        return Ok(());
    }
    set.extend((!names.is_empty()).then(|| (blueprint.to_owned(), names)));
    write_json(&file(project), &Stored { format, set })
}

fn file(project: &Project) -> PathBuf {
    project.context().scratch().join("windlass-down.json")
}

fn read(project: &Project) -> Result<BTreeMap<String, BTreeSet<String>>> {
    let stored = read_json(&file(project), |it: &Stored| it.format == FORMAT)?;
    Ok(stored.map(|it| it.set).unwrap_or_default())
}
