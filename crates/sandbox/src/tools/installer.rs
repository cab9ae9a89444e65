//! The programs that can install conda-forge packages, and how each is called.

use std::{
    env,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{Error, Result, files};

const CHANNEL: &str = "conda-forge";
const RATTLER: &str = "py-rattler==0.30.0";

#[derive(Clone, Copy)]
enum Kind {
    Conda,
    Pixi,
    Rattler,
}

const BY_PREFERENCE: [(&str, Kind); 5] = [
    ("micromamba", Kind::Conda),
    ("mamba", Kind::Conda),
    ("conda", Kind::Conda),
    ("pixi", Kind::Pixi),
    ("python3", Kind::Rattler),
];

pub struct Installer {
    name: &'static str,
    kind: Kind,
    program: PathBuf,
}

impl Installer {
    pub fn find() -> Option<Self> {
        let path = env::var_os("PATH")?;
        BY_PREFERENCE.into_iter().find_map(|(name, kind)| {
            let program = env::split_paths(&path)
                .map(|dir| dir.join(name))
                .find(|file| files::is_executable(file))?;
            Some(Self {
                name,
                kind,
                program,
            })
        })
    }

    pub fn name(&self) -> &'static str {
        match self.kind {
            Kind::Rattler => "py-rattler",
            Kind::Conda | Kind::Pixi => self.name,
        }
    }

    /// Leaves the programs in `prefix/bin`. All that is not needed afterwards goes in `scratch`.
    pub fn install(
        &self,
        packages: &[String],
        prefix: &Path,
        scratch: &Path,
        run: impl Fn(&mut Command) -> Result<()>,
    ) -> Result<()> {
        let downloads = scratch.join("downloads");
        let mut command = Command::new(&self.program);
        match self.kind {
            Kind::Conda => run(conda(&mut command, prefix, &downloads).args(packages)),
            Kind::Pixi => {
                run(pixi(&mut command, &prefix.join("pixi"), &downloads).args(packages))?;
                let bin = prefix.join("bin");
                symlink("pixi/envs/tools/bin", &bin).map_err(Error::io("link", &bin))
            }
            Kind::Rattler => {
                let venv = scratch.join("venv");
                let python = || Command::new(venv.join("bin/python"));
                // With -I, no module is taken from the folder that the user happens to be in.
                run(command.args(["-I", "-m", "venv"]).arg(&venv))?;
                run(python().args(["-I", "-m", "pip", "install", "--only-binary=:all:", RATTLER]))?;
                let script = include_str!("rattler_install.py");
                run(python()
                    .args(["-I", "-c", script])
                    .args([prefix, &downloads])
                    .args(packages))
            }
        }
    }
}

fn conda<'a>(command: &'a mut Command, prefix: &Path, downloads: &Path) -> &'a mut Command {
    command
        .env("CONDA_PKGS_DIRS", downloads)
        .env("CONDA_REGISTER_ENVS", "false")
        // Symbolic links would dangle once the downloads are removed.
        .env("CONDA_ALLOW_SOFTLINKS", "false")
        .env("CONDA_ALWAYS_SOFTLINK", "false")
        .args([
            "create",
            "--yes",
            "--override-channels",
            "--channel",
            CHANNEL,
            "--prefix",
        ])
        .arg(prefix)
}

fn pixi<'a>(command: &'a mut Command, home: &Path, downloads: &Path) -> &'a mut Command {
    command
        .env("PIXI_HOME", home)
        .env("PIXI_CACHE_DIR", downloads)
        .args([
            "global",
            "install",
            "--environment",
            "tools",
            "--channel",
            CHANNEL,
        ])
}
