//! Evaluates the `secrets` of Flux systems.

use std::collections::BTreeMap;

use windlass_blueprint::{InjectedSecret, Report};

use super::{
    Project,
    document::Placeholders,
    model::{Blueprint, Mergeable, Secret, as_str},
    scope::Scope,
    tree,
};

impl Project {
    /// The Secrets, by the name of the first tier of their system.
    pub(super) fn injected_secrets(
        &self,
        blueprint: &Blueprint,
        scope: &Scope<'_>,
        placeholders: &Placeholders,
        report: &mut Report,
    ) -> BTreeMap<String, Vec<InjectedSecret>> {
        let mut all = BTreeMap::new();
        for system in blueprint
            .enabled_systems()
            .filter(|it| !it.secrets.is_empty())
        {
            let Some(first) = system.tiers().into_iter().next() else {
                let name = system.id();
                let message = format!("{name} has nothing to apply, so its secrets are not placed");
                report.warn(&tree::place(&system.name), message);
                continue;
            };
            let secrets = system.secrets.iter();
            let injected =
                secrets.filter_map(|(name, it)| evaluate(name, it, scope, placeholders, report));
            all.insert(first.id().to_owned(), injected.collect());
        }
        all
    }
}

/// `None` if all of its keys are optional and empty.
fn evaluate(
    name: &str,
    secret: &Secret,
    scope: &Scope<'_>,
    placeholders: &Placeholders,
    report: &mut Report,
) -> Option<InjectedSecret> {
    let mut data = BTreeMap::new();
    for (key, written) in &secret.data {
        let Some(result) = scope.accept(scope.try_expand(written), report) else {
            continue;
        };
        match placeholders.mark(&result).printed() {
            text if !text.is_empty() => drop(data.insert(key.to_string(), text)),
            _ if as_str(written).contains("??") => {}
            _ => report.error(
                &tree::place(written),
                format!("the key {key} of the secret {name} is empty; set its value, or end its expression with ?? '' to make it optional"),
            ),
        }
    }
    let namespaces = scope.names(&secret.namespaces, report);
    (!data.is_empty()).then_some(InjectedSecret {
        name: name.to_owned(),
        place: tree::place(secret.data.values().next()?),
        namespaces: namespaces.iter().map(|it| it.printed()).collect(),
        data,
    })
}
