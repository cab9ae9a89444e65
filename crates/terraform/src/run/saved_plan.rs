//! Saves a component's plan in a private file, and applies exactly that.

use std::path::PathBuf;

use tempfile::TempDir;

use super::{Run, commands::Invocation};
use crate::{Cause, Step, files};

/// Part of the error with which versions without ephemeral variables refuse a variable file. They refuse before
/// they change anything.
const TAKES_NO_VARIABLES: &str = "when applying a saved plan";

/// A plan on disk. The file holds sensitive inputs, and is removed when this is dropped.
pub struct SavedPlan {
    /// Each action, and the resource's address.
    pub changes: Vec<(String, String)>,
    variables: Invocation,
    file: PathBuf,
    _dir: TempDir,
}

impl Run<'_> {
    pub(super) async fn save_plan(
        &self,
        index: usize,
        variables: Invocation,
    ) -> Result<SavedPlan, Cause> {
        // Each plan gets a new folder, because the Terraform of a killed run may still write a plan of its own.
        let dir = files::temporary_dir(&self.terraform.workspace.plans_dir())?;
        let file = dir.path().join("tfplan");
        // The file is created first, as a private one, because Terraform keeps the mode of a file that exists.
        files::write(&file, "")?;
        let mut invocation = variables.clone();
        invocation
            .arguments
            .push(format!("-out={}", file.display()));
        let output = self.call(index, Step::SavePlan, &invocation, b"").await?;
        if !output.is_complete {
            let message = "it did not say what it would change".to_owned();
            let step = Step::SavePlan;
            return Err(Cause::Program { step, message });
        }
        Ok(SavedPlan {
            changes: output.changes,
            variables,
            file,
            _dir: dir,
        })
    }

    /// Applies a saved plan. Terraform refuses it if the state has changed since it was made.
    pub(super) async fn apply_plan(&self, index: usize, plan: SavedPlan) -> Result<(), Cause> {
        let file = plan.file.display().to_string();
        // A plan does not store ephemeral variables, so all are passed again. Later versions compare the others
        // with the plan.
        let mut invocation = plan.variables.clone();
        invocation.arguments.push(file.clone());
        match self.call(index, Step::Apply, &invocation, b"").await {
            Err(Cause::Program { message, .. }) if message.contains(TAKES_NO_VARIABLES) => {
                invocation.arguments = vec![file];
                self.call(index, Step::Apply, &invocation, b"")
                    .await
                    .map(drop)
            }
            applied => applied.map(drop),
        }
    }
}
