//! File operations that treat only "not found" as absent. Any other failure is an error.

use std::{
    fs::{self, DirBuilder, OpenOptions, Permissions},
    io::{ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use tempfile::TempDir;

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

/// Creates a folder and its parents, each accessible only to the user.
pub fn create_dir(path: &Path) -> Result<(), Cause> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(path);
    made.map_err(Cause::at(path))
}

/// Removes other users' permissions from a file or folder. One that is missing, or is another user's, is left
/// alone.
pub fn make_private(path: &Path) {
    let mode = fs::metadata(path).map_or(0, |it| it.permissions().mode());
    if mode & 0o077 != 0 {
        fs::set_permissions(path, Permissions::from_mode(mode & 0o700)).ok();
    }
}

/// A folder in `parent` that only the user can access, and that is removed when it is dropped.
pub fn temporary_dir(parent: &Path) -> Result<TempDir, Cause> {
    create_dir(parent)?;
    let made = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(parent);
    made.map_err(Cause::at(parent))
}

/// The folders at or below `dir` that have a file of this name, sorted. Links to folders are not followed.
pub fn folders_with(dir: &Path, name: &str) -> Result<Vec<PathBuf>, Cause> {
    let (mut found, mut open) = (Vec::new(), vec![dir.to_owned()]);
    while let Some(dir) = open.pop() {
        let entries = match fs::read_dir(&dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            entries => entries.map_err(Cause::at(&dir))?,
        };
        for entry in entries {
            let entry = entry.map_err(Cause::at(&dir))?;
            if entry.file_type().map_err(Cause::at(&dir))?.is_dir() {
                open.push(entry.path());
            } else if entry.file_name() == name {
                found.push(dir.clone());
            }
        }
    }
    found.sort();
    Ok(found)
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

/// The relative path from an existing folder to `to`. It starts with `./` or `../`.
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
