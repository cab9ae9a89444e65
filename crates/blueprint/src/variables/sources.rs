//! Locates the ConfigMaps and Secrets that deferred variables come from, and checks that they can have those keys.

use std::collections::{BTreeSet, HashMap};

use windlass_api::{SourceKind, VariableSource, Variables};
use windlass_engine::{Object, kinds};

use super::{Scope, TemplateUsage};
use crate::{
    diagnostic::Report,
    document::{Entry, SourceReference},
    graph::SourceDependency,
    suggest,
};

/// The ConfigMaps and Secrets that a blueprint declares, by whether they are Secrets, name and namespace.
pub struct DeclaredSources<'a> {
    declared: HashMap<(bool, &'a str), HashMap<&'a str, DeclaredSource<'a>>>,
    /// Where Windsor keeps Flux's objects, and so where Flux would look.
    gitops_namespace: &'a str,
}

/// A ConfigMap or Secret of the blueprint, and the component that declares it.
#[derive(Clone, Copy)]
struct DeclaredSource<'a> {
    object: &'a Object,
    component: &'a str,
}

impl<'a> DeclaredSources<'a> {
    pub fn new(gitops_namespace: &'a str) -> Self {
        Self {
            declared: HashMap::new(),
            gitops_namespace,
        }
    }

    pub fn add(&mut self, component: &'a str, objects: impl Iterator<Item = &'a Object>) {
        for object in objects {
            let is_secret = object.is(&kinds::SECRET);
            if is_secret || object.is(&kinds::CONFIG_MAP) {
                let named = self.declared.entry((is_secret, object.name())).or_default();
                named.insert(object.namespace(), DeclaredSource { object, component });
            }
        }
    }

    /// The source, and its declaration if it has one. An empty namespace stands for the default one.
    fn locate(
        &self,
        reference: &'a SourceReference,
        entry: &Entry,
    ) -> (VariableSource, Option<DeclaredSource<'a>>) {
        let is_secret = reference.kind == SourceKind::Secret;
        let declared = self.declared.get(&(is_secret, &*reference.name));
        let given = reference.namespace.as_ref().or(entry.namespace.as_ref());
        let only = declared.filter(|all| all.len() == 1);
        let only = only.and_then(|all| all.keys().next().copied());
        let namespace = given.map_or(only.unwrap_or(self.gitops_namespace), String::as_str);
        let source = VariableSource {
            kind: reference.kind,
            namespace: namespace.to_owned(),
            name: reference.name.clone(),
            optional: reference.optional,
        };
        (source, declared.and_then(|all| all.get(namespace)).copied())
    }
}

impl<'a> Scope<'a> {
    /// The other components that make a source for which this one waits.
    pub fn source_dependencies(
        &self,
        entry: &'a Entry,
        usage: &TemplateUsage,
        declared_sources: &DeclaredSources<'a>,
    ) -> Vec<SourceDependency<'a>> {
        let awaited = |source: &&&SourceReference| !source.optional && !usage.mentioned.is_empty();
        let dependency = |source: &&'a SourceReference| {
            let producer = declared_sources.locate(source, entry).1?.component;
            (producer != entry.name).then_some(SourceDependency {
                consumer: &entry.name,
                producer,
                place: &source.place,
            })
        };
        Vec::from_iter(self.sources.iter().filter(awaited).filter_map(dependency))
    }

    /// What the stored templates need. `None` when there are no templates.
    pub fn deferred(
        &self,
        entry: &Entry,
        usage: &TemplateUsage,
        declared_sources: &DeclaredSources<'a>,
        report: &mut Report,
    ) -> Option<Variables> {
        usage.mentioned.first()?;
        let located = self
            .sources
            .iter()
            .map(|it| declared_sources.locate(it, entry));
        let (from, declared): (Vec<_>, Vec<_>) = located.unzip();
        check_keys(usage, &from, &declared, report);
        let mut variables = Variables {
            from,
            unset_is_empty: self.shared.unset_is_empty,
            ..Variables::default()
        };
        for name in &usage.mentioned {
            let level = match self.is_deferred(name) {
                true => &mut variables.defaults,
                false => &mut variables.values,
            };
            level.extend(self.known(name).map(|it| (name.clone(), it.to_owned())));
        }
        Some(variables)
    }
}

/// Reports each required variable that no source has. A source that is not declared, or is declared empty, may get any
/// key from a controller or a Job, so nothing is reported then.
fn check_keys(
    usage: &TemplateUsage,
    from: &[VariableSource],
    declared: &[Option<DeclaredSource<'_>>],
    report: &mut Report,
) {
    let mut keys = BTreeSet::new();
    for producer in declared {
        let Some(DeclaredSource { object, .. }) = producer else {
            return;
        };
        let sections = ["data", "stringData"].map(|it| object.0[it].as_object());
        let own = Vec::from_iter(sections.into_iter().flatten().flat_map(|it| it.keys()));
        if own.is_empty() {
            return;
        }
        keys.extend(own);
    }
    let sources = from.iter().map(|it| format!("{:?} {}", it.kind, it.name));
    let sources = Vec::from_iter(sources).join(" or ");
    for (name, place) in usage.needed.iter().filter(|it| !keys.contains(it.0)) {
        let hint = suggest::hint(name, keys.iter().map(|it| it.as_str()), report);
        report.error(place, format!("nothing can supply the variable {name}: it has no default, and is no key of {sources}{hint}"));
    }
}
