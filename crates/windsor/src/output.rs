//! The fields of a composed blueprint besides `kustomize`, as `render --blueprint` prints them.

use serde_json::json;
use windlass_blueprint::{PLACEHOLDER, remote::Address, without_empty};
use windlass_engine::secret::HIDDEN;
use windlass_expr::{Data, Value};

use super::{
    Project,
    model::{Blueprint, TerraformEntry, is_on},
};

impl Project {
    pub(super) fn extra_fields(&self, blueprint: &Blueprint) -> serde_json::Value {
        let address = |it: &Address| {
            let url = it.public_url(&self.context.root)?;
            Some(without_empty(json!({"url": url, "ref": it.ref_fields()})))
        };
        let sources = self.layers.sources.iter().filter_map(|it| {
            let mut source = address(it.address.as_ref()?)?;
            source["name"] = json!(it.name);
            Some(source)
        });
        without_empty(json!({
            "repository": self.repository.as_ref().and_then(address),
            "sources": Vec::from_iter(sources),
            "backend": blueprint.backend.as_ref().map(Value::printed),
            "terraform": Vec::from_iter(self.enabled_modules(blueprint).map(module)),
        }))
    }
}

fn module(it: &TerraformEntry) -> serde_json::Value {
    let mut module = without_empty(json!({
        "name": it.name.as_ref().map(Value::printed),
        "path": it.path.as_ref().map(Value::printed),
        "source": it.source.as_ref().map(Value::printed),
        "dependsOn": Vec::from_iter(it.depends_on.iter().map(Value::printed)),
    }));
    // These are printed even when they are false or empty.
    module["destroy"] = is_on(&it.settings, "destroy").into();
    module["inputs"] = printable(&super::tree::entries_without_blanks(&it.inputs).into());
    if let Some(count) = it.settings.get("parallelism") {
        module["parallelism"] = count.to_json();
    }
    module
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
        _ if value.has_expression() => PLACEHOLDER.into(),
        _ => value.to_json(),
    }
}
