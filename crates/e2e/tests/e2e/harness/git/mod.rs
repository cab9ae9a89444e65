//! A Git repository that a test commits to, and the real servers that serve it on loopback.

mod over_http;
mod over_ssh;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

pub use self::{
    over_http::GitOverHttp,
    over_ssh::{SshKey, ssh},
};
use super::{Component, Object, blueprint};

/// Its branch is `main`. What is written stays out of sight until [`Self::commit`].
pub struct GitRepository(TempDir);

impl GitRepository {
    pub fn new() -> Self {
        let repository = Self(TempDir::new().unwrap());
        repository.git("init -qb main --template=");
        repository
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn write_file(&self, relative: &str, text: &str) {
        let file = self.path(relative);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }

    /// Replaces a folder with one that has these objects in `objects.yaml`.
    pub fn write_folder(&self, folder: &str, objects: &[&Object]) {
        self.remove(folder);
        fs::create_dir_all(self.path(folder)).unwrap();
        let objects = Vec::from_iter(objects.iter().copied().cloned());
        blueprint::write_yaml(&self.path(folder).join("objects.yaml"), &objects);
    }

    /// Replaces a folder with a blueprint.
    pub fn write_blueprint(&self, folder: &str, name: &str, components: &[Component]) {
        blueprint::write(&self.path(folder), name, components);
    }

    pub fn remove(&self, relative: &str) {
        let path = self.path(relative);
        let _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
    }

    /// Commits the files as they are, even if none has changed, and gives the commit's id.
    #[track_caller]
    pub fn commit(&self) -> String {
        self.git("add --all");
        self.git("commit -q --allow-empty -m change");
        self.head()
    }

    /// Commits the opposite of the last commit.
    #[track_caller]
    pub fn revert(&self) -> String {
        self.git("revert --no-edit HEAD");
        self.head()
    }

    #[track_caller]
    pub fn head(&self) -> String {
        self.git("rev-parse HEAD")
    }

    /// The files of the last commit, as a tar.gz file.
    pub fn archive(&self) -> Vec<u8> {
        self.git("archive --output=.git/files.tar.gz HEAD");
        fs::read(self.path(".git/files.tar.gz")).unwrap()
    }

    /// What `git` prints for a line of arguments.
    #[track_caller]
    pub fn git(&self, line: &str) -> String {
        let mut git = git_in(self.0.path());
        git.args(["-c", "user.name=a", "-c", "user.email=a@example.test"]);
        git.args(["-c", "maintenance.auto=false"]);
        output_of(git.args(line.split(' ')))
    }
}

/// A `git` that reads no settings of the user or of the machine.
fn git_in(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.env_clear().current_dir(folder);
    git.envs(env::var_os("PATH").map(|path| ("PATH", path)));
    git.env("GIT_CONFIG_NOSYSTEM", "1");
    git
}

#[track_caller]
fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}
