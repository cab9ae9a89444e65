//! Builds and runs Terraform's command lines. Text from the user is always passed as the value of an option.

use std::path::PathBuf;

use windlass_external::process::Command;

use super::Run;
use crate::{
    BackendKind, Cause, Event, InputSource, Outputs, StateLocation, Step, backend,
    environment::{self, Variables},
    files, layout,
    messages::{self, Message},
    shim,
    state::State,
    variables,
};

/// The extra arguments, environment variables and input of one Terraform command.
#[derive(Clone, Default)]
pub struct Invocation {
    pub arguments: Vec<String>,
    pub environment: Variables,
    /// The text for its stdin.
    pub input: Vec<u8>,
}

/// What a successful Terraform command reported.
#[derive(Default)]
pub struct RunOutput {
    /// What it planned: each action, and the resource's address.
    pub changes: Vec<(String, String)>,
    pub changes_outputs: bool,
    /// Terraform printed its summary, so `changes` is complete.
    pub is_complete: bool,
    stdout: Vec<u8>,
}

impl Run<'_> {
    /// Runs `init`, so that the component's next commands use the state at `location`. It never moves state.
    pub(super) async fn init(&self, index: usize, location: StateLocation) -> Result<(), Cause> {
        if location == StateLocation::Remote {
            self.choose_suffix(index).await?;
        }
        self.prepare(index, location).await
    }

    /// Runs `init` with the backend's settings as they are now, unless it has run with them.
    pub(super) async fn prepare(&self, index: usize, location: StateLocation) -> Result<(), Cause> {
        let checked = &self.terraform.components[index];
        let before = self.prepared.lock().get(&index).copied();
        if before == Some(Some(location)) {
            return Ok(());
        }
        self.prepared.lock().insert(index, None);
        layout::protect_states(&self.terraform.workspace);
        checked.layout.create_dirs(location)?;
        let mut invocation = Invocation::default();
        if checked.component.needs_shim() {
            shim::write(&checked.layout, &checked.interface)?;
            // A shim's lock file is generated, and goes stale when the source changes, so its providers may be
            // upgraded.
            if before.flatten().is_none() {
                invocation.arguments.push("-upgrade".to_owned());
            }
        }
        if let Some(config) = self.choose_backend(index, location)? {
            invocation.arguments.push("-reconfigure".to_owned());
            let arguments = backend::init_arguments(&config);
            invocation.environment = [("TF_CLI_ARGS_init".to_owned(), arguments)].into();
        } else {
            files::remove(&checked.layout.override_file())?;
        }
        let _lock = match environment::lookup(&self.terraform.environment, "TF_PLUGIN_CACHE_DIR") {
            Some(_) => Some(self.plugin_cache.lock().await),
            None => None,
        };
        self.call(index, Step::Init, &invocation).await?;
        self.prepared.lock().insert(index, Some(location));
        Ok(())
    }

    /// Writes the backend's override file and returns its settings. With the backend `none` it does neither.
    fn choose_backend(
        &self,
        index: usize,
        location: StateLocation,
    ) -> Result<Option<Vec<String>>, Cause> {
        let (workspace, layout) = (&self.terraform.workspace, self.layout(index));
        let (kind, config) = match (workspace.backend.kind, location) {
            (BackendKind::None, _) => return Ok(None),
            (BackendKind::Local, _) | (_, StateLocation::Local) => {
                let path = format!("path={}", layout.state_file.display());
                (BackendKind::Local, vec![path])
            }
            (kind, StateLocation::Remote) => {
                let id = self.terraform.id(index);
                let suffix = self.suffixes.lock().get(&index).cloned();
                let config =
                    backend::remote_config(workspace, id, suffix.as_deref(), &layout.work_dir)?;
                (kind, config)
            }
        };
        let text = format!("terraform {{\n  backend \"{}\" {{}}\n}}\n", kind.name());
        files::write(&layout.override_file(), &text)?;
        Ok(Some(config))
    }

    pub(super) async fn pull(
        &self,
        index: usize,
        location: StateLocation,
    ) -> Result<Option<State>, Cause> {
        self.init(index, location).await?;
        self.pull_prepared(index).await
    }

    /// The state that the last `init` chose.
    pub(super) async fn pull_prepared(&self, index: usize) -> Result<Option<State>, Cause> {
        let invocation = Invocation::default();
        let output = self.call(index, Step::ReadState, &invocation).await?;
        State::parse(output.stdout).map_err(Cause::UnreadableState)
    }

    /// Evaluates the inputs, writes the plain ones to the variable file, and puts the others in the environment.
    pub(super) fn variables(
        &self,
        index: usize,
        operation: &str,
        inputs: &InputSource<'_>,
        known: &Outputs,
    ) -> Result<Invocation, Cause> {
        let checked = &self.terraform.components[index];
        let inputs = inputs(&checked.component, known)
            .map_err(|error| Cause::Inputs(self.clean(&error.to_string())))?;
        for (name, input) in &inputs {
            if input.sensitive || checked.interface.is_sensitive(name) {
                self.secrets.lock().add(&input.value);
            }
        }
        for name in variables::undeclared(&inputs, &checked.interface) {
            let id = self.id(index);
            let message =
                format!("the input {name} is left out, as its module has no such variable");
            self.callbacks.emit(Event::Warning { id, message });
        }
        let mut split = variables::split(&inputs, &checked.interface);
        let operation = ("TF_VAR_operation".to_owned(), operation.to_owned());
        split.environment.extend([operation]);
        // The file is written even when it is empty, because one that Windsor left would override the environment.
        files::write(&checked.layout.inputs_file, &split.file)?;
        let mut var_files = layout::var_files(&self.terraform.workspace, &checked.component)?;
        var_files.insert(0, checked.layout.inputs_file.clone());
        let argument = |it: &PathBuf| format!("-var-file={}", it.display());
        Ok(Invocation {
            arguments: var_files.iter().map(argument).collect(),
            environment: split.environment,
            input: Vec::new(),
        })
    }

    pub(super) async fn call(
        &self,
        index: usize,
        step: Step,
        invocation: &Invocation,
    ) -> Result<RunOutput, Cause> {
        if self.callbacks.is_stopped() {
            return Err(Cause::Stopped);
        }
        let id = || self.id(index);
        self.callbacks.emit(Event::Started { id: id(), step });
        let (mut output, mut errors) = (RunOutput::default(), Vec::new());
        let on_line = |line: &[u8]| {
            if step == Step::ReadState {
                return output.stdout.extend_from_slice(line);
            }
            let message = messages::parse(line);
            output.is_complete |= matches!(message, Some(Message::Summary(_)));
            match message {
                Some(Message::Progress(text) | Message::Summary(text)) => {
                    let message = self.clean(&text);
                    self.callbacks.emit(Event::Progress { id: id(), message });
                }
                Some(Message::Warning(text)) => {
                    let message = self.clean(&text);
                    self.callbacks.emit(Event::Warning { id: id(), message });
                }
                Some(Message::Error(text)) => errors.push(text),
                Some(Message::Change(action, address)) => {
                    output.changes.push((action, self.clean(&address)))
                }
                Some(Message::Outputs) => output.changes_outputs = true,
                None => {}
            }
        };
        let mut command = self.command(index, step, invocation);
        command.input(&*invocation.input);
        let stop = self.callbacks.stop.clone();
        let exit = command.run_interruptible(stop, on_line).await;
        self.layout(index).protect_states_beside_module();
        let exit = exit.map_err(Cause::at(&self.terraform.program))?;
        if exit.status.success() {
            return Ok(output);
        }
        // A state that could not be saved must be reported, even after a stop.
        if exit.was_interrupted && !self.layout(index).unsaved_state().exists() {
            return Err(Cause::Stopped);
        }
        errors.push(exit.stderr);
        let message = match self.clean(&errors.join("\n")).trim() {
            "" => exit.status.to_string(),
            text => text.to_owned(),
        };
        Err(Cause::Program { step, message })
    }

    fn command(&self, index: usize, step: Step, invocation: &Invocation) -> Command {
        let (terraform, checked) = (self.terraform, &self.terraform.components[index]);
        let mut command = terraform.command(&checked.layout.work_dir, &checked.layout.data_dir);
        command.args(match step {
            Step::Init => &["init", "-input=false"][..],
            Step::ReadState => &["state", "pull"],
            Step::MoveState(_) => &["state", "push", "-force"],
            Step::Plan => &["plan", "-input=false", "-json", "-lock=false"],
            Step::SavePlan => &["plan", "-input=false", "-json"],
            Step::Apply => &["apply", "-input=false", "-json"],
            Step::Destroy => &["destroy", "-input=false", "-json", "-auto-approve"],
        });
        command.arg("-no-color");
        if step != Step::ReadState {
            let timeout = terraform.workspace.lock_timeout.as_millis();
            command.arg(format!("-lock-timeout={timeout}ms"));
        }
        if let (Step::SavePlan | Step::Apply | Step::Destroy, Some(count)) =
            (step, checked.component.parallelism)
        {
            command.arg(format!("-parallelism={count}"));
        }
        command
            .args(&invocation.arguments)
            .envs(&invocation.environment);
        command
    }
}
