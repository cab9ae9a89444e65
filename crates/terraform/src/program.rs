//! Finds `terraform` or `tofu`.

use std::{
    env,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use crate::Problem;

/// The path of the program that `driver` selects. `search` is the value of `PATH`.
pub fn find(driver: Option<&str>, search: &str) -> Result<PathBuf, Problem> {
    let (names, wanted): (&[_], _) = match &*driver.unwrap_or_default().to_lowercase() {
        "" => (&["terraform", "tofu"], "`terraform` or `tofu`"),
        "terraform" => (&["terraform"], "`terraform`"),
        "opentofu" | "tofu" => (&["tofu"], "`tofu`"),
        other => {
            let reason = format!("{other:?} is none of terraform, opentofu, tofu");
            return Err(Problem::setting("terraform.driver", reason));
        }
    };
    // A relative entry would point into the module's folder, because Terraform runs there.
    let dirs = || env::split_paths(search).filter(|dir| dir.is_absolute());
    names
        .iter()
        .flat_map(|name| dirs().map(move |dir| dir.join(name)))
        .find(|file| is_executable(file))
        .ok_or(Problem::NoProgram(wanted))
}

fn is_executable(file: &Path) -> bool {
    let found = file.metadata();
    found.is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}
