//! The layout of the cache's folder. A revision is added with one rename, so it is never there in part.

use std::{
    fs,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::Duration,
};

use tempfile::TempDir;

use crate::{Digest, Error, Fetched, Revision, Source};

const SCRATCH: &str = "fetching-";
/// A scratch folder of this age belongs to no running fetch.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

/// The cache's folder.
#[derive(Clone, Debug)]
pub struct Store(pub PathBuf);

impl Store {
    fn folder(&self, revision: &Revision) -> PathBuf {
        let kind = match revision {
            Revision::Commit(_) => "git",
            Revision::Digest(_) => "oci",
        };
        self.0
            .join(kind)
            .join(revision.to_string().replace(':', "-"))
    }

    pub fn find(&self, revision: Revision, reference: Option<&str>) -> Option<Fetched> {
        let folder = self.folder(&revision);
        folder.is_dir().then(|| Fetched {
            folder,
            revision,
            reference: reference.map(str::to_owned),
            was_cached: true,
        })
    }

    /// A folder to work in, on the file system of the cache.
    pub fn scratch(&self) -> Result<TempDir, Error> {
        let parent = self.0.join("tmp");
        make_private(&parent)?;
        remove_abandoned(&parent);
        TempDir::with_prefix_in(SCRATCH, &parent).map_err(Error::disk(&parent))
    }

    pub fn keep(
        &self,
        tree: &Path,
        revision: Revision,
        reference: Option<&str>,
    ) -> Result<Fetched, Error> {
        let folder = self.folder(&revision);
        folder.parent().map(make_private).transpose()?;
        match fs::rename(tree, &folder) {
            Err(error) if !folder.is_dir() => Err(Error::disk(&folder)(error)),
            // If the folder exists, another fetch has already stored the same files.
            _ => Ok(Fetched {
                folder,
                revision,
                reference: reference.map(str::to_owned),
                was_cached: false,
            }),
        }
    }

    fn last_known_file(&self, source: &Source) -> PathBuf {
        let name = Digest::of(source.to_string().as_bytes()).to_string();
        self.0.join("seen").join(name.replace(':', "-"))
    }

    /// Records what a source resolved to. That only improves an error message, so a failed write does no harm.
    pub fn remember(&self, source: &Source, revision: &Revision) {
        if self.last_known(source).as_ref() != Some(revision)
            && make_private(&self.0.join("seen")).is_ok()
        {
            let _unwritten = fs::write(self.last_known_file(source), revision.to_string());
        }
    }

    pub fn last_known(&self, source: &Source) -> Option<Revision> {
        let text = fs::read_to_string(self.last_known_file(source)).ok()?;
        let revision = match source {
            Source::Git(..) => Revision::Commit(text.parse().ok()?),
            Source::Oci(..) => Revision::Digest(text.parse().ok()?),
        };
        self.find(revision, None).map(|it| it.revision)
    }
}

/// Creates a folder that only the user can read, because a source may be private.
fn make_private(folder: &Path) -> Result<(), Error> {
    let made = fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder);
    made.map_err(Error::disk(folder))
}

/// Removes the scratch folders of killed runs. Other names are left alone, since the caller chose the folder.
fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let changed = entry.metadata().and_then(|it| it.modified());
        let is_old = changed.is_ok_and(|it| it.elapsed().is_ok_and(|age| age > ABANDONED_AFTER));
        if is_old && entry.file_name().to_string_lossy().starts_with(SCRATCH) {
            let _left_for_next_time = fs::remove_dir_all(entry.path());
        }
    }
}
