//! Notes which `--set` a teardown had while Terraform destroys, for the records that held the values are gone by then.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use windlass_api::Arguments;
use windlass_windsor::Project;

use crate::Failure;

const FORMAT: u32 = 1;

/// The names of the `--set` values of each blueprint whose teardown has not ended. The values stay off the disk.
#[derive(Serialize, Deserialize)]
struct Note {
    format: u32,
    set: BTreeMap<String, BTreeSet<String>>,
}

/// Refuses to go on with a teardown whose values neither the records nor the flags give.
pub fn check(project: &Project, blueprint: &str, flags: &Arguments) -> Result<(), Failure> {
    let mut names = read(&file(project))?
        .set
        .remove(blueprint)
        .unwrap_or_default();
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
pub fn note(project: &Project, blueprint: &str, names: BTreeSet<String>) -> Result<(), Failure> {
    let file = file(project);
    let mut note = read(&file)?;
    if note.set.remove(blueprint).unwrap_or_default() == names {
        return Ok(());
    }
    note.set
        .extend((!names.is_empty()).then(|| (blueprint.to_owned(), names)));
    let new = file.with_extension("new");
    fs::write(&new, serde_json::json!(note).to_string())
        .and_then(|()| fs::rename(&new, &file))
        .map_err(|error| Failure::failed(format!("cannot write {}: {error}", file.display())))
}

fn file(project: &Project) -> PathBuf {
    project.context().scratch().join("windlass-down.json")
}

fn read(file: &Path) -> Result<Note, Failure> {
    let note = match fs::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Note {
            format: FORMAT,
            set: BTreeMap::new(),
        }),
        bytes => bytes.and_then(|it| Ok(serde_json::from_slice::<Note>(&it)?)),
    };
    let cause = match note {
        Ok(note) if note.format == FORMAT => return Ok(note),
        Ok(_) => "it is from a later Windlass".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(Failure::failed(format!(
        "cannot read {}: {cause}",
        file.display()
    )))
}
