//! The archive of a release: the static binary, the licence, the manual, the examples and the agent's files.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::Args;
use flate2::{Compression, write::GzEncoder};
use windlass_engine::digest::sha256_hex;

use crate::{
    cargo,
    image::{Static, archive::append},
};

const SHIPPED: [&str; 7] = [
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    "LICENSE",
    "README.md",
    "agent",
    "docs",
    "examples",
];

#[derive(Args)]
pub struct Options {
    /// A static Linux binary to pack, in place of building one.
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// The folder for the archive and its checksum.
    #[arg(long, value_name = "DIR", default_value = "target/dist")]
    output: PathBuf,
}

pub fn run(options: Options) -> Result<()> {
    let binary = Static::find(options.binary)?;
    let name = format!(
        "windlass-{}-linux-{}",
        env!("CARGO_PKG_VERSION"),
        binary.architecture
    );
    let (file, archive) = (format!("{name}.tar.gz"), pack(&name, &binary.content)?);
    let path = options.output.join(&file);
    let checksum = format!("{}  {file}\n", sha256_hex(&archive));
    fs::create_dir_all(&options.output)
        .and_then(|()| fs::write(&path, archive))
        .and_then(|()| fs::write(options.output.join(file + ".sha256"), checksum))
        .with_context(|| format!("cannot write {}", path.display()))?;
    println!("{}", path.display());
    Ok(())
}

/// Equal input gives equal bytes.
fn pack(name: &str, binary: &[u8]) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    append(&mut archive, &format!("{name}/windlass"), 0o755, binary)?;
    let mut open = Vec::from_iter(SHIPPED.map(PathBuf::from));
    while let Some(relative) = open.pop() {
        let path = cargo::root().join(&relative);
        if path.is_dir() {
            for entry in fs::read_dir(&path)? {
                let name = entry?.file_name();
                // An example that has been run keeps its state there.
                open.extend((name != ".windsor").then(|| relative.join(name)));
            }
            open.sort();
        } else {
            let is_program = path.metadata()?.permissions().mode() & 0o100 != 0;
            let within = Path::new(name).join(relative);
            append(
                &mut archive,
                &within.to_string_lossy(),
                if is_program { 0o755 } else { 0o644 },
                &fs::read(path)?,
            )?;
        }
    }
    Ok(archive.into_inner()?.finish()?)
}

#[cfg(test)]
mod tests {
    use flate2::read::GzDecoder;

    use super::*;

    #[test]
    fn it_unpacks_into_one_folder_with_a_program_and_is_reproducible() {
        let (archive, dir) = (pack("w", b"program").unwrap(), tempfile::tempdir().unwrap());
        assert_eq!(archive, pack("w", b"program").unwrap());
        tar::Archive::new(GzDecoder::new(&archive[..]))
            .unpack(&dir)
            .unwrap();
        let file = |name: &str| dir.path().join("w").join(name).metadata().unwrap();
        for program in ["windlass", "examples/upgrade/run.sh"] {
            assert_eq!(file(program).permissions().mode() & 0o111, 0o111);
        }
        assert!(
            ["LICENSE", "agent/rbac.yaml", "docs/reference/cli.md"]
                .iter()
                .all(|it| file(it).len() > 0)
        );
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 1);
    }
}
