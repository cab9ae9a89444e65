//! File operations in which "cannot tell" is an error and only "not found" means absent.

use std::{
    fs::{self, OpenOptions},
    io::{ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use crate::Cause;

pub fn read(path: &Path) -> Result<Option<Vec<u8>>, Cause> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Cause::at(path)(error)),
    }
}

pub fn exists(path: &Path) -> Result<bool, Cause> {
    path.try_exists().map_err(Cause::at(path))
}

pub fn remove(path: &Path) -> Result<(), Cause> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(Cause::at(path)(error)),
        _ => Ok(()),
    }
}

pub fn create_dir(path: &Path) -> Result<(), Cause> {
    fs::create_dir_all(path).map_err(Cause::at(path))
}

/// Replaces the file in one step, with one that only the user can read. A link is not followed.
pub fn write(path: &Path, content: &str) -> Result<(), Cause> {
    path.parent().map(create_dir).transpose()?;
    let draft = with_suffix(path, ".draft");
    remove(&draft)?;
    OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&draft)
        .and_then(|mut file| file.write_all(content.as_bytes()))
        .and_then(|()| fs::rename(&draft, path))
        .map_err(Cause::at(path))
}

/// The names in a folder, sorted, without subfolders.
pub fn list(dir: &Path) -> Result<Vec<String>, Cause> {
    let mut names = Vec::new();
    for entry in fs::read_dir(dir).map_err(Cause::at(dir))? {
        let entry = entry.map_err(Cause::at(dir))?;
        if !entry.path().is_dir() {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    names.sort();
    Ok(names)
}

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// The way from one existing folder to a path, starting with `./` or `../`.
pub fn relative(from: &Path, to: &Path) -> Result<String, Cause> {
    let from = from.canonicalize().map_err(Cause::at(from))?;
    let pairs = from.components().zip(to.components());
    let shared = pairs.take_while(|(a, b)| a == b).count();
    let up = match from.components().count() - shared {
        0 => "./".to_owned(),
        levels => "../".repeat(levels),
    };
    let down: PathBuf = to.components().skip(shared).collect();
    Ok(format!("{up}{}", down.display()))
}
