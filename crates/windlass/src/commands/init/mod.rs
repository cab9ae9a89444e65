//! `windlass init`.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use clap::Args;
use serde_json::json;
use windlass_deploy::{Failure, shell};

use crate::{output::Message, session::Session, suggest};

/// `STARTER` in them stands for the name.
const FILES: [(&str, &str); 3] = [
    (
        "kustomize/namespace/namespace.yaml",
        include_str!("starter/namespace.yaml"),
    ),
    ("kustomize/web/web.yaml", include_str!("starter/web.yaml")),
    ("blueprint.yaml", include_str!("starter/blueprint.yaml")),
];

#[derive(Args)]
pub struct InitArgs {
    /// A folder that is new or has no blueprint yet
    dir: PathBuf,
    /// The name of the blueprint and of its namespace [default: the folder's]
    #[arg(long, value_parser = label)]
    name: Option<String>,
}

impl InitArgs {
    pub fn run(self, session: &Session) -> Result<(), Failure> {
        let (dir, name) = (&self.dir, self.name.unwrap_or_else(|| name_of(&self.dir)));
        let taken = ["blueprint.yaml", "kustomize", "windsor.yaml"].map(|it| dir.join(it));
        if let Some(path) = taken.iter().find(|it| it.symlink_metadata().is_ok()) {
            let problem = format!("{} exists, and init overwrites nothing", path.display());
            return Err(Failure::Usage(problem));
        }
        let paths = FILES.map(|it| dir.join(it.0));
        for (path, (_, text)) in paths.iter().zip(FILES) {
            create(path, &text.replace("STARTER", &name)).map_err(|error| {
                Failure::failed(format!("cannot write {}: {error}", path.display()))
            })?;
        }
        let lines = vec![format!("Wrote the blueprint {name} to {}", dir.display())];
        let record = json!({"blueprint": name, "files": paths.map(|it| it.display().to_string())});
        let up = format!("up --sandbox {}", shell::path(dir));
        let next = ("Bring it up in the sandbox", suggest::windlass(&up));
        session.output.result(lines, "initialized", &[record]);
        session.output.send(Message::Next(vec![next]));
        Ok(())
    }
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::File::create_new(path)?.write_all(text.as_bytes())
}

fn label(given: &str) -> Result<String, &'static str> {
    let is_valid = !given.is_empty() && as_label(given) == given;
    (is_valid.then(|| given.to_owned()))
        .ok_or("expected at most 63 small letters, digits and inner hyphens")
}

fn as_label(text: &str) -> String {
    let mapped = text.chars().map(|it| match it.is_ascii_alphanumeric() {
        true => it.to_ascii_lowercase(),
        false => '-',
    });
    let label = String::from_iter(mapped.take(63));
    label.trim_matches('-').to_owned()
}

fn name_of(dir: &Path) -> String {
    let dir = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
    let name = as_label(&dir.file_name().unwrap_or_default().to_string_lossy());
    // The starter would adopt that namespace.
    let is_unfit =
        matches!(&*name, "" | "default" | "windlass-system") || name.starts_with("kube-");
    if is_unfit { "starter".to_owned() } else { name }
}
