//! Replaces the node's binary, with `NAME.tmp` and `NAME.previous` beside it. Each step can be repeated after a kill.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{self, Path, PathBuf},
};

use ring::digest::{Context, SHA256};
use windlass_engine::digest::hex;

/// The path of the node's binary.
#[derive(Clone)]
pub struct Binary(PathBuf);

impl Binary {
    /// Resolves the path, so that a symbolic link stays and the file that it leads to is replaced.
    pub fn at(path: &Path) -> Self {
        let resolved = fs::canonicalize(path).or_else(|_| path::absolute(path));
        Self(resolved.unwrap_or(path.to_owned()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The path of the download. It is in the same folder, so that a rename can put it in place.
    pub fn download(&self) -> PathBuf {
        self.0.with_added_extension("tmp")
    }

    fn previous(&self) -> PathBuf {
        self.0.with_added_extension("previous")
    }

    /// Puts the download in place, and keeps the old binary. Without a download, that was done before.
    pub fn swap(&self) -> io::Result<()> {
        if self.download().try_exists()? {
            duplicate(&self.0, &self.previous())?;
            rename(&self.download(), &self.0)?;
        }
        Ok(())
    }

    /// Undoes [`Self::swap`], whether that had ended or not. It needs no room on the disk.
    pub fn restore(&self) -> io::Result<()> {
        if self.download().try_exists()? {
            // An earlier upgrade's must go first, or a repeat would put it in place.
            discard(&self.previous());
            return fs::remove_file(self.download());
        }
        match self.previous().try_exists()? {
            true => rename(&self.previous(), &self.0),
            false => Ok(()),
        }
    }
}

/// Copies a file, by a hard link where the file system has those.
fn duplicate(from: &Path, to: &Path) -> io::Result<()> {
    discard(to);
    fs::hard_link(from, to).or_else(|_| {
        let copied = fs::copy(from, to).and_then(|_| File::open(to)?.sync_all());
        copied.inspect_err(|_| discard(to))
    })
}

/// A rename that outlasts a power cut.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)?;
    let folder = to.parent().and_then(|it| File::open(it).ok());
    // The rename has happened, and some file systems cannot sync a folder.
    let _ = folder.map(|it| it.sync_all());
    Ok(())
}

pub fn discard(path: &Path) {
    if let Err(error) = fs::remove_file(path)
        && error.kind() != io::ErrorKind::NotFound
    {
        tracing::warn!(path = %path.display(), %error, "cannot remove a file");
    }
}

/// `None` for a file that cannot be read.
pub async fn sha256(path: PathBuf) -> Option<String> {
    let hash = move || {
        let (mut file, mut hash) = (File::open(path).ok()?, Context::new(&SHA256));
        let mut buffer = vec![0; 1 << 16];
        loop {
            match file.read(&mut buffer).ok()? {
                0 => return Some(hex(hash.finish().as_ref())),
                read => hash.update(&buffer[..read]),
            }
        }
    };
    tokio::task::spawn_blocking(hash).await.ok()?
}

#[cfg(test)]
mod tests {
    use super::*;

    fn staged() -> (tempfile::TempDir, Binary) {
        let dir = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("node", "old"),
            ("node.previous", "older"),
            ("node.tmp", "new"),
        ] {
            fs::write(dir.path().join(name), text).unwrap();
        }
        std::os::unix::fs::symlink("node", dir.path().join("link")).unwrap();
        let binary = Binary::at(&dir.path().join("link"));
        (dir, binary)
    }

    #[test]
    fn a_swap_and_a_restore_can_each_be_repeated() {
        let (dir, binary) = staged();
        let read = |name| fs::read_to_string(dir.path().join(name)).unwrap();
        for _ in 0..2 {
            binary.swap().unwrap();
            assert_eq!(
                [read("link"), read("node"), read("node.previous")],
                ["new", "new", "old"]
            );
        }
        for _ in 0..2 {
            binary.restore().unwrap();
            assert_eq!(read("link"), "old");
        }
    }

    #[test]
    fn a_swap_that_never_happened_does_not_bring_an_older_binary_back() {
        let (_dir, binary) = staged();
        for _ in 0..2 {
            binary.restore().unwrap();
            assert_eq!(fs::read_to_string(binary.path()).unwrap(), "old");
            assert!(!binary.download().exists());
        }
    }
}
