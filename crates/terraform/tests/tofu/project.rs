//! A project in a temporary folder, and a record of what happens in it.

use std::{
    fs,
    path::PathBuf,
    sync::{Arc, LazyLock},
};

use parking_lot::Mutex;
use windlass_terraform::*;

pub static BIN: LazyLock<PathBuf> = LazyLock::new(|| windlass_sandbox::tools::opentofu().unwrap());

pub struct Project {
    _dir: tempfile::TempDir,
    pub workspace: Workspace,
    events: Arc<Mutex<Vec<Event>>>,
}

impl Project {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap().join("it's a=project");
        let mut workspace = Workspace::new(root, "dev");
        workspace.driver = Some("opentofu".into());
        let in_root = |name| workspace.root.join(name).display().to_string();
        let environment = [
            ("PATH", format!("{}:/usr/bin:/bin", BIN.display())),
            ("CHECKPOINT_DISABLE", "1".into()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
            ("TF_CLI_CONFIG_FILE", in_root("tofurc")),
            ("ROOT", in_root("")),
        ];
        workspace.environment = environment.map(|(key, it)| (key.to_owned(), it)).into();
        let project = Self {
            _dir: dir,
            workspace,
            events: Arc::default(),
        };
        project.write("tofurc", "");
        project
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.workspace.root.join(file)
    }

    pub fn write(&self, file: &str, text: &str) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), text).unwrap();
    }

    /// One resource, whose making and unmaking each run a command in the root and are then logged.
    pub fn module(&self, id: &str, needs: &[&str], [up, down]: [&str; 2]) -> Component {
        let text = format!(
            r#"resource "terraform_data" "it" {{
              provisioner "local-exec" {{
                command = "cd \"$ROOT\" && {{ {up}; }} && echo +{id} >> log"
              }}
              provisioner "local-exec" {{
                when    = destroy
                command = "cd \"$ROOT\" && {{ {down}; }} && echo -{id} >> log"
              }}
            }}
            output "id" {{ value = terraform_data.it.id }}"#
        );
        self.write(&format!("terraform/{id}/main.tf"), &text);
        Component {
            depends_on: needs.iter().map(|it| it.to_string()).collect(),
            ..Component::new(id)
        }
    }

    pub fn plain(&self, id: &str, needs: &[&str]) -> Component {
        self.module(id, needs, ["true", "true"])
    }

    pub fn check(&self, components: &[Component]) -> Terraform {
        Terraform::check(self.workspace.clone(), components.to_vec()).unwrap()
    }

    pub fn callbacks(&self) -> Callbacks {
        self.callbacks_until(std::future::pending())
    }

    pub fn callbacks_until(&self, stop: impl Future<Output = ()> + Send + 'static) -> Callbacks {
        let events = self.events.clone();
        Callbacks::new(move |event| events.lock().push(event), stop)
    }

    pub async fn up(&self, components: &[Component]) -> Result<Outputs, Error> {
        let terraform = self.check(components);
        sendable(terraform.apply(&no_inputs, &self.callbacks())).await
    }

    pub async fn up_agreeing(&self, components: &[Component]) -> Result<Outputs, Error> {
        let callbacks = self.callbacks().with_consent(|_| async { true });
        self.check(components).apply(&no_inputs, &callbacks).await
    }

    pub async fn down(&self, components: &[Component]) -> Result<(), Error> {
        let terraform = self.check(components);
        sendable(terraform.destroy(KeepPolicy::default(), &no_inputs, &self.callbacks())).await
    }

    pub async fn with_state(&self, components: &[Component]) -> Result<String, Error> {
        let resources = self.check(components).resources(&self.callbacks()).await?;
        Ok(Vec::from_iter(resources.into_keys()).join(" "))
    }

    /// What was made and unmade since the last call.
    pub fn log(&self) -> String {
        let log = fs::read_to_string(self.path("log")).unwrap_or_default();
        self.write("log", "");
        log.trim().replace('\n', " ")
    }

    pub fn events(&self) -> Vec<Event> {
        std::mem::take(&mut self.events.lock())
    }

    /// How each component ended since the last call, by id.
    pub fn outcomes(&self) -> String {
        let ended = self.events().into_iter().filter_map(|event| match event {
            Event::Ended { id, outcome } => Some(match outcome {
                Outcome::Blocked { by } => format!("{id}:by-{by}"),
                other => format!("{id}:{other:?}"),
            }),
            _ => None,
        });
        let mut ended = Vec::from_iter(ended);
        ended.sort();
        ended.join(" ")
    }
}

pub fn no_inputs(_: &Component, _: &Outputs) -> Result<Inputs, InputError> {
    Ok(Inputs::new())
}

/// A command that ends once the file exists, and fails after half a minute.
pub fn await_file(file: &str) -> String {
    format!("for i in $(seq 600); do test -e {file} && break; sleep 0.05; done; test -e {file}")
}

fn sendable<T: Send>(future: T) -> T {
    future
}

/// An input that is neither deferred nor sensitive.
pub fn plain_input(value: impl Into<serde_json::Value>) -> Input {
    Input {
        value: value.into(),
        deferred: false,
        sensitive: false,
    }
}
