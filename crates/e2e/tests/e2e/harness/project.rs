//! A scene whose files are a Windsor project, with the real `tofu` at hand.

use std::{
    env, fs, ops::Deref, os::unix::fs::symlink, path::PathBuf, process::Command, sync::LazyLock,
};

use serde_json::{Value, json};

use super::{Object, Run, Scene};

static TOFU: LazyLock<PathBuf> = LazyLock::new(|| windlass_sandbox::tools::opentofu().unwrap());

/// Makes one resource from `text`, and runs the scripts `made` and `gone` around its life.
const MODULE: &str = r#"
variable "text" { default = "none" }
variable "made" { default = "true" }
variable "gone" { default = "true" }
variable "project_root" {}
resource "terraform_data" "it" {
  input = { text = var.text, gone = var.gone, root = var.project_root }
  provisioner "local-exec" {
    command     = var.made
    working_dir = var.project_root
  }
  provisioner "local-exec" {
    when        = destroy
    command     = self.input.gone
    working_dir = self.input.root
  }
}
output "text" { value = terraform_data.it.output.text }
"#;

/// Its one context has the scene's name.
pub struct ProjectScene(pub Scene);

impl Deref for ProjectScene {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.0
    }
}

impl ProjectScene {
    pub fn new() -> Self {
        let scene = Self(Scene::new());
        scene.write("windsor.yaml", "version: v1alpha1");
        scene.write(".windsor/context", &scene.name);
        scene.write("terraform/thing/main.tf", MODULE);
        // Otherwise a `terraform` of the machine's would be preferred to the pinned program.
        fs::create_dir(scene.path("bin")).unwrap();
        symlink(TOFU.join("tofu"), scene.path("bin/terraform")).unwrap();
        scene
    }

    /// A path in the project, in which `@` stands for the context's folder.
    pub fn file(&self, path: &str) -> PathBuf {
        self.path("project")
            .join(path.replace('@', &format!("contexts/{}", self.name)))
    }

    pub fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.file(path).parent().unwrap()).unwrap();
        fs::write(self.file(path), text).unwrap();
    }

    pub fn blueprint(&self, fields: Value) {
        let head = Object(
            json!({"apiVersion": "blueprints.windsorcli.dev/v1alpha1", "kind": "Blueprint"}),
        );
        self.write("@/blueprint.yaml", &head.with(fields).0.to_string());
    }

    pub fn manifest(&self, folder: &str, object: &Object) {
        self.write(
            &format!("kustomize/{folder}/{}.json", object.name()),
            &object.0.to_string(),
        );
    }

    /// With `bin` in the scene's folder first on its `PATH`.
    pub fn prepare(&self, line: &str) -> Command {
        let mut command = self.command();
        let path = format!(
            "{}:{}:{}",
            self.path("bin").display(),
            TOFU.display(),
            env::var("PATH").unwrap()
        );
        command
            .env("PATH", path)
            .current_dir(self.file(""))
            .args(line.split(' '))
            .args(["-o", "json"]);
        command
    }

    pub fn windlass(&self, line: &str) -> Run {
        self.launch(&mut self.prepare(line))
    }

    /// Whether the state of that Terraform component holds a resource.
    pub fn has_resources(&self, id: &str) -> bool {
        let file = self.file(&format!(".windsor/@/.tfstate/{id}/terraform.tfstate"));
        let state = fs::read(file)
            .ok()
            .and_then(|it| serde_json::from_slice(&it).ok());
        state.is_some_and(|it: Object| !it.list("/resources").is_empty())
    }
}

/// An entry of `terraform[]` for the scene's module.
pub fn thing(name: &str, inputs: Value) -> Value {
    json!({"name": name, "path": "thing", "inputs": inputs})
}
