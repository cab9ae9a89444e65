//! Writes post-rendered objects back into a release, from which `helm get manifest` and `helm uninstall` read them.

use serde_json::{Value, json};
use windlass_engine::schema::packing;

use super::{Draft, Part, SOURCE};

impl Draft {
    pub(super) fn rewrite_document(&mut self) {
        let Some(release) = self.document.as_object_mut() else {
            return;
        };
        let ordinary = self.parts.iter().filter(|it| it.hook.is_none());
        let manifest = String::from_iter(ordinary.map(|it| match it.source.as_str() {
            "" => format!("---\n{}", yaml(it)),
            source => format!("{SOURCE}{source}\n{}", yaml(it)),
        }));
        release.insert("manifest".to_owned(), manifest.into());
        release.insert(
            "hooks".to_owned(),
            self.parts.iter().filter_map(hook_entry).collect(),
        );
    }
}

fn hook_entry(part: &Part) -> Option<Value> {
    let settings = part.hook.as_ref().filter(|it| !it.events.is_empty())?;
    Some(json!({
        "name": part.object.name(),
        "kind": part.object.kind_parts().1,
        "path": part.source,
        "manifest": yaml(part),
        "events": settings.events,
        "weight": settings.weight,
        "delete_policies": settings.delete_policies,
    }))
}

fn yaml(part: &Part) -> String {
    let object = packing::unpacked(&part.object.0);
    let text = serde_saphyr::to_string(&*object).unwrap_or_else(|_| object.to_string());
    format!("{}\n", text.strip_suffix('\n').unwrap_or(&text))
}
