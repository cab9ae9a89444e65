//! The parts of a composed blueprint that are not its nodes, as `render --blueprint` prints them.

use serde::Serialize;
use windlass_blueprint::{LATER, remote::Shown};
use windlass_engine::secret::HIDDEN;
use windlass_expr::{Data, Value};

use super::{
    Project,
    model::{Blueprint, Terraform, is_on},
};

#[derive(Debug, Serialize)]
pub struct Composition {
    #[serde(skip_serializing_if = "Option::is_none")]
    repository: Option<Shown>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sources: Vec<Source>,
    #[serde(skip_serializing_if = "Option::is_none")]
    backend: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    terraform: Vec<Module>,
}

#[derive(Debug, Serialize)]
struct Source {
    name: String,
    #[serde(flatten)]
    address: Shown,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Module {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    depends_on: Vec<String>,
    destroy: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    parallelism: Option<serde_json::Value>,
    inputs: serde_json::Value,
}

impl Project {
    pub(super) fn shown(&self, blueprint: &Blueprint) -> Composition {
        let root = &self.context.root;
        let sources = self.layers.sources.iter().filter_map(|it| {
            Some(Source {
                name: it.name.clone(),
                address: it.address.as_ref()?.shown(root)?,
            })
        });
        Composition {
            repository: self.repository.as_ref().and_then(|it| it.shown(root)),
            sources: sources.collect(),
            backend: blueprint.backend.as_ref().map(Value::printed),
            terraform: self.enabled_modules(blueprint).map(module).collect(),
        }
    }
}

fn module(it: &Terraform) -> Module {
    let [name, path, source] =
        [&it.name, &it.path, &it.source].map(|it| it.as_ref().map(Value::printed));
    Module {
        name,
        path,
        source,
        depends_on: it.depends_on.iter().map(Value::printed).collect(),
        destroy: is_on(&it.settings, "destroy"),
        parallelism: it.settings.get("parallelism").map(Value::to_json),
        inputs: printable(&super::tree::pruned_entries(&it.inputs).into()),
    }
}

fn printable(value: &Value) -> serde_json::Value {
    match value.data() {
        Data::List(items) => items.iter().map(printable).collect(),
        Data::Map(entries) => entries
            .iter()
            .map(|(key, it)| (key.to_string(), printable(it)))
            .collect(),
        _ if value.is_secret() => HIDDEN.into(),
        // Only secrets and outputs are left unread.
        Data::Text(text)
            if value.has_expression()
                && !text.contains("terraform_output")
                && text.contains("secret") =>
        {
            HIDDEN.into()
        }
        _ if value.has_expression() => LATER.into(),
        _ => value.to_json(),
    }
}
