//! Reads a state from a backend without the component's module, by using a module that has only a `backend` block.

use std::{
    env,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::{
    BackendKind, Callbacks, Cause, Terraform, backend, check, files,
    layout::{DATA_DIRS, LastBackend, STATE_FILE},
    redact::Redactor,
    state::State,
};

/// A temporary module that is configured to read one remote state.
pub struct StateReader<'a> {
    terraform: &'a Terraform,
    dir: TempDir,
    kind: Option<BackendKind>,
    /// The values of `-backend-config`.
    config: Vec<String>,
    secrets: Redactor,
}

impl<'a> StateReader<'a> {
    /// A reader for the state that an earlier `init` used.
    pub fn of_last(terraform: &'a Terraform, last: &LastBackend) -> Result<Self, Cause> {
        let mut settings = last.config.clone();
        settings.retain(|_, it| !it.is_null());
        let mut reader = Self::new(terraform, &last.kind, &settings)?;
        check::learn_credentials(&settings, &mut reader.secrets);
        Ok(reader)
    }

    /// A reader for the state that a component with this id would have, perhaps under another `secret_suffix`.
    pub fn of_id(terraform: &'a Terraform, id: &str, suffix: Option<&str>) -> Result<Self, Cause> {
        let workspace = &terraform.workspace;
        let mut reader = Self::new(terraform, workspace.backend.kind.name(), &Map::new())?;
        reader.config = backend::remote_config(workspace, id, suffix, reader.dir.path())?;
        Ok(reader)
    }

    fn new(
        terraform: &'a Terraform,
        kind: &str,
        settings: &Map<String, Value>,
    ) -> Result<Self, Cause> {
        let dir = files::temporary_dir(&env::temp_dir())?;
        let module = json!({"terraform": {"backend": {kind: settings}}});
        files::write(&dir.path().join("main.tf.json"), &module.to_string())?;
        Ok(Self {
            terraform,
            dir,
            kind: kind.parse().ok(),
            config: Vec::new(),
            secrets: terraform.secrets.clone(),
        })
    }

    /// The state, or why it cannot be read.
    pub async fn read(
        &self,
        callbacks: &Callbacks,
    ) -> Result<Result<Option<State>, String>, Cause> {
        // The empty plugin folder stops `init` from downloading the state's providers. It then fails, but only
        // after it has set up the backend.
        let init = ["init", "-input=false", "-no-color", "-plugin-dir=."];
        let init_error = self.run(&init, callbacks).await?.err();
        let pulled = self.run(&["state", "pull", "-no-color"], callbacks).await?;
        Ok(match pulled {
            Ok(text) => State::parse(text),
            Err(error) => {
                let error = init_error.unwrap_or(error);
                let is_gone = self.kind.is_some_and(|it| it.is_not_found_error(&error));
                is_gone.then_some(None).ok_or(error)
            }
        })
    }

    /// Its `TF_DATA_DIR`.
    pub fn data_dir(&self) -> PathBuf {
        self.dir.path().join(DATA_DIRS)
    }

    /// Saves the file that says where the state is, as the component's own `init` would have.
    pub fn save_backend_record(&self, file: &Path) -> Result<(), Cause> {
        let own = self.data_dir().join(STATE_FILE);
        let text = files::read(&own)?.unwrap_or_default();
        files::write(file, &String::from_utf8_lossy(&text))
    }

    /// Runs Terraform, and returns its stdout, or its masked stderr if it fails.
    async fn run(
        &self,
        arguments: &[&str],
        callbacks: &Callbacks,
    ) -> Result<Result<Vec<u8>, String>, Cause> {
        let (dir, mut stdout) = (self.dir.path(), Vec::new());
        let mut command = self.terraform.command(dir, &self.data_dir());
        command
            .args(arguments)
            .input("")
            .env("TF_CLI_ARGS_init", backend::init_arguments(&self.config));
        let collect = |line: &[u8]| stdout.extend_from_slice(line);
        let stop = callbacks.stop.clone();
        let exit = command.run_interruptible(stop, collect).await;
        let exit = exit.map_err(Cause::at(&self.terraform.program))?;
        if exit.was_interrupted {
            return Err(Cause::Stopped);
        }
        Ok(match exit.status.success() {
            true => Ok(stdout),
            false => Err(self.secrets.clean(exit.stderr.trim())),
        })
    }
}
