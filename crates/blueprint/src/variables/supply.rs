//! Where the deferred variables come from, and whether anything can supply them.

use std::collections::HashMap;

use serde_json::Value;
use windlass_component::api::{SourceKind, VariableSource, Variables};
use windlass_engine::{Object, kinds};

use super::{Scope, Usage};
use crate::{
    diagnostic::Report,
    document::{Entry, Reference},
    suggest,
};

/// Where Windsor keeps Flux's objects, and so where Flux would look.
const GITOPS_NAMESPACE: &str = "system-gitops";

/// The ConfigMaps and Secrets that a blueprint declares, by name.
pub struct Suppliers<'a>(HashMap<&'a str, Vec<&'a Object>>);

impl<'a> Suppliers<'a> {
    pub fn among(objects: impl Iterator<Item = &'a Object>) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for object in
            objects.filter(|object| object.is(&kinds::CONFIG_MAP) || object.is(&kinds::SECRET))
        {
            by_name.entry(object.name()).or_default().push(object);
        }
        Self(by_name)
    }

    /// The source, and its declaration if it has one. An empty namespace stands for the default one.
    fn locate(&self, reference: &Reference, entry: &Entry) -> (VariableSource, Option<&'a Object>) {
        let kind = match reference.kind {
            SourceKind::ConfigMap => kinds::CONFIG_MAP,
            SourceKind::Secret => kinds::SECRET,
        };
        let named = self.0.get(reference.name.as_str()).into_iter().flatten();
        let declared: Vec<&Object> = named.copied().filter(|object| object.is(&kind)).collect();
        let namespace = match (
            reference.namespace.as_ref().or(entry.namespace.as_ref()),
            &declared[..],
        ) {
            (Some(given), _) => given,
            (None, [only]) => only.namespace(),
            (None, _) => GITOPS_NAMESPACE,
        };
        let source = VariableSource {
            kind: reference.kind,
            namespace: namespace.to_owned(),
            name: reference.name.clone(),
            optional: reference.optional,
        };
        (
            source,
            declared
                .into_iter()
                .find(|object| object.namespace() == namespace),
        )
    }
}

impl Scope<'_> {
    /// What the stored templates need. `None` when there are no templates.
    pub fn deferred(
        &self,
        entry: &Entry,
        usage: &Usage,
        suppliers: &Suppliers<'_>,
        report: &mut Report,
    ) -> Option<Variables> {
        usage.mentioned.first()?;
        let (from, declared): (Vec<_>, Vec<_>) = self
            .sources
            .iter()
            .map(|source| suppliers.locate(source, entry))
            .unzip();
        check_supply(usage, &from, &declared, report);
        let mut variables = Variables {
            from,
            unset_is_empty: self.shared.unset_is_empty,
            ..Variables::default()
        };
        for name in &usage.mentioned {
            let level = if self.is_deferred(name) {
                &mut variables.defaults
            } else {
                &mut variables.values
            };
            level.extend(
                self.known(name)
                    .map(|value| (name.clone(), value.to_owned())),
            );
        }
        Some(variables)
    }
}

/// A source that is not declared, or declared empty, may get any key from a controller or a Job.
fn check_supply(
    usage: &Usage,
    from: &[VariableSource],
    declared: &[Option<&Object>],
    report: &mut Report,
) {
    let keys = |object: &Option<&'_ Object>| -> Option<Vec<String>> {
        let sections =
            ["data", "stringData"].map(|section| object.and_then(|object| object.0.get(section)));
        let maps = sections.into_iter().flatten().filter_map(Value::as_object);
        Some(maps.flat_map(|map| map.keys().cloned()).collect::<Vec<_>>())
            .filter(|keys| !keys.is_empty())
    };
    let Some(keys) = declared.iter().map(keys).collect::<Option<Vec<_>>>() else {
        return;
    };
    let keys: std::collections::HashSet<&str> = keys.iter().flatten().map(String::as_str).collect();
    let sources: Vec<String> = from
        .iter()
        .map(|source| format!("{:?} {}", source.kind, source.name))
        .collect();
    for (name, place) in usage
        .needed
        .iter()
        .filter(|(name, _)| !keys.contains(name.as_str()))
    {
        let hint = suggest::hint(name, keys.iter().copied(), report);
        let sources = sources.join(" or ");
        report.error(place, format!("nothing can supply the variable {name}: it has no default, and is no key of {sources}{hint}"));
    }
}
