//! Writes a commit's files as they are stored. A checkout would obey the commit's own attributes,
//! which can start filters, and would learn the size only by filling the disk.

use std::{
    ffi::OsStr,
    io::{BufRead, BufReader, Read},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use super::{Git, submodule_marker};
use crate::{
    Commit, Error,
    process::Process,
    tree::{Budget, MAX_PATH, Tree},
};

/// One record of `git ls-tree`.
struct Entry {
    kind: Kind,
    id: String,
    size: u64,
    path: PathBuf,
}

/// The type of an entry in a Git tree.
#[derive(PartialEq)]
enum Kind {
    Folder,
    Submodule,
    File,
    Program,
    Link,
}

impl Kind {
    fn is_blob(&self) -> bool {
        !matches!(self, Self::Folder | Self::Submodule)
    }
}

pub fn export(git: &Git, commit: &Commit, tree: &mut Tree) -> Result<(), Error> {
    let entries = list(git, commit)?;
    let blobs = entries.iter().filter(|it| it.kind.is_blob());
    let ids: String = blobs.flat_map(|it| [it.id.as_str(), "\n"]).collect();
    let mut command = git.command(&["cat-file", "--batch"]);
    let mut blobs = BufReader::new(Process::start(command.input(ids), git.job)?);
    for entry in &entries {
        match entry.kind {
            Kind::Folder => tree.folder(&entry.path)?,
            Kind::Submodule => {
                tree.folder(&entry.path)?;
                tree.file(&submodule_marker(&entry.path), 0, false, std::io::empty())?;
            }
            _ => write(entry, &mut blobs, tree)?,
        }
    }
    finish(git, blobs)
}

fn write(entry: &Entry, blobs: &mut impl BufRead, tree: &mut Tree) -> Result<(), Error> {
    let (kind, size, path) = (&entry.kind, entry.size, &entry.path);
    if record(blobs, b'\n')? != format!("{} blob {size}\n", entry.id).as_bytes() {
        return Err(Error::Malformed(format!("git has no content for {path:?}")));
    }
    if *kind == Kind::Link {
        let mut target = Vec::new();
        let mut content = blobs.take(size.min(MAX_PATH as u64 + 1));
        content.read_to_end(&mut target).map_err(Error::reading)?;
        tree.link(path, Path::new(OsStr::from_bytes(&target)))?;
    } else {
        tree.file(path, size, *kind == Kind::Program, &mut *blobs)?;
    }
    record(blobs, b'\n').map(drop)
}

/// Lists the commit's entries, and checks the whole tree against the limits before any of it is written.
fn list(git: &Git, commit: &Commit) -> Result<Vec<Entry>, Error> {
    let mut command = git.command(&["ls-tree", "-r", "-t", "-l", "-z", &commit.to_string()]);
    let mut listing = BufReader::new(Process::start(&mut command, git.job)?);
    let (mut entries, mut budget) = (Vec::new(), Budget::default());
    loop {
        let record = record(&mut listing, 0)?;
        if record.is_empty() {
            return finish(git, listing).map(|()| entries);
        }
        let why = "the commit has a damaged entry, or a name that is too long";
        let entry = parse(&record).ok_or_else(|| Error::Malformed(why.to_owned()))?;
        budget.spend(entry.size)?;
        entries.push(entry);
    }
}

/// Reads `MODE TYPE ID SIZE<tab>PATH<nul>`.
fn parse(record: &[u8]) -> Option<Entry> {
    let mut halves = record.strip_suffix(b"\0")?.splitn(2, |it| *it == b'\t');
    let mut fields = str::from_utf8(halves.next()?).ok()?.split_whitespace();
    let kind = match (fields.next()?, fields.next()?) {
        ("120000", "blob") => Kind::Link,
        ("100755", "blob") => Kind::Program,
        (_, "blob") => Kind::File,
        (_, "commit") => Kind::Submodule,
        _ => Kind::Folder,
    };
    Some(Entry {
        id: fields.next()?.to_owned(),
        size: match kind.is_blob() {
            true => fields.next()?.parse().ok()?,
            false => 0,
        },
        path: OsStr::from_bytes(halves.next()?).into(),
        kind,
    })
}

fn record(from: &mut impl BufRead, end: u8) -> Result<Vec<u8>, Error> {
    let mut record = Vec::new();
    let mut limited = from.take(MAX_PATH as u64 + 128);
    let read = limited.read_until(end, &mut record);
    read.map(|_| record).map_err(Error::reading)
}

fn finish(git: &Git, output: BufReader<Process>) -> Result<(), Error> {
    let outcome = output.into_inner().finish()?;
    outcome.map_err(|stderr| Error::Malformed(git.error_message(&stderr)))
}
