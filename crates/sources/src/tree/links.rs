//! Checks that a symbolic link stays inside its source's folder.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

use crate::Error;

/// The same limit as Linux has.
const MAX_HOPS: usize = 40;

/// Follows the link on disk, for its text is not enough: with `a -> .`, `a/..` is outside.
pub fn check(root: &Path, link: &Path) -> Result<(), Error> {
    let mut walk = Walk {
        root,
        link,
        at: PathBuf::new(),
        hops: 0,
    };
    walk.follow(link)
}

/// The state of following one link, a path component at a time.
struct Walk<'a> {
    root: &'a Path,
    link: &'a Path,
    at: PathBuf,
    hops: usize,
}

impl Walk<'_> {
    fn follow(&mut self, path: &Path) -> Result<(), Error> {
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir if self.at.pop() => {}
                Component::Normal(name) => {
                    self.at.push(name);
                    self.hop()?;
                }
                _ => return Err(Error::Escapes(self.link.to_owned())),
            }
        }
        Ok(())
    }

    fn hop(&mut self) -> Result<(), Error> {
        use io::ErrorKind::{InvalidInput, NotADirectory, NotFound};
        let link = self.link;
        let lost =
            |why: String| Error::Malformed(format!("cannot follow the link {link:?}: {why}"));
        match fs::read_link(self.root.join(&self.at)) {
            Ok(_) if self.hops == MAX_HOPS => Err(lost("it loops".to_owned())),
            Ok(target) => {
                self.hops += 1;
                self.at.pop();
                self.follow(&target)
            }
            Err(error) if matches!(error.kind(), InvalidInput | NotFound | NotADirectory) => Ok(()),
            // A path too long to ask about may still hold a link that the kernel would follow.
            Err(error) => Err(lost(error.to_string())),
        }
    }
}
