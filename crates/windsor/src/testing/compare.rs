//! Compares a composed blueprint with what a test case expects and excludes.

use std::{
    collections::{BTreeSet, HashMap},
    fmt::Display,
};

use windlass_blueprint::Report;
use windlass_engine::secret::HIDDEN;
use windlass_expr::{Data, Map, Value};

use crate::{
    model::{
        Blueprint, Declarations, FluxSystem, Kustomization, Mergeable, TerraformEntry, as_str,
    },
    tree,
};

pub fn all(
    actual: &Blueprint,
    expected: &Declarations,
    excluded: &Declarations,
    report: &mut Report,
) {
    let (kustomizations, label) = (actual.kustomizations(), String::new());
    let mut top = Comparison { label, report };
    for kustomization in &kustomizations {
        let mut seen = BTreeSet::new();
        for twice in kustomization
            .components
            .iter()
            .filter(|it| !seen.insert(as_str(it)))
        {
            top.part("kustomize", kustomization.id())
                .differs(twice, format!("has the component {} twice", as_str(twice)));
        }
    }
    let (tiers, systems) = (by_id(&kustomizations), by_id(&actual.flux));
    for (declared, is_wanted) in [(expected, true), (excluded, false)] {
        for it in declared.terraform.iter().map(|it| &it.item) {
            let found = actual.terraform.iter().find(|own| is_same_module(own, it));
            top.part("terraform", it.id())
                .terraform(found, it, is_wanted);
        }
        for it in declared.kustomize.iter().map(|it| &it.item) {
            let found = tiers.get(it.id()).copied();
            top.part("kustomize", it.id())
                .tier(found, it, &it.name, is_wanted);
        }
        for it in declared.flux.iter().map(|it| &it.item) {
            let found = systems.get(it.id()).copied();
            top.part("flux", it.id()).system(found, it, is_wanted);
        }
        top.list("crds", &actual.crds, &declared.crds, is_wanted);
    }
}

/// Of two with one id, the first counts.
fn by_id<T: Mergeable>(all: &[T]) -> HashMap<&str, &T> {
    all.iter().rev().map(|it| (it.id(), it)).collect()
}

fn is_same_module(own: &TerraformEntry, named: &TerraformEntry) -> bool {
    (named.name.is_some() && own.name == named.name)
        || (named.path.is_some() && own.path == named.path)
}

/// Whether a value matches the expected one. A map may have more keys, and scalars are compared as text.
fn covers(actual: &Value, expected: &Value) -> bool {
    match (actual.data(), expected.data()) {
        (Data::List(own), Data::List(wanted)) => {
            own.len() == wanted.len() && own.iter().zip(&**wanted).all(|(a, b)| covers(a, b))
        }
        (Data::Map(own), Data::Map(wanted)) => wanted
            .iter()
            .all(|(key, it)| own.get(key).is_some_and(|own| covers(own, it))),
        (_, Data::List(_) | Data::Map(_)) => false,
        _ => actual.is_null() == expected.is_null() && actual.printed() == expected.printed(),
    }
}

fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    Some(Vec::from_iter(names).join(", "))
        .filter(|it| !it.is_empty())
        .unwrap_or("nothing".to_owned())
}

/// The comparison of one part of the blueprint, which `label` names in messages.
struct Comparison<'a> {
    label: String,
    report: &'a mut Report,
}

impl Comparison<'_> {
    fn path(&self, field: &str) -> String {
        format!("{}.{field}", self.label)
            .trim_start_matches('.')
            .to_owned()
    }

    fn part(&mut self, list: &str, name: &str) -> Comparison<'_> {
        let label = match name {
            "" => self.path(list),
            _ => format!("{}[{name}]", self.path(list)),
        };
        let report = &mut *self.report;
        Comparison { label, report }
    }

    /// `expectation` gives the place.
    fn differs(&mut self, expectation: &Value, how: impl Display) {
        self.report
            .error(&tree::place(expectation), format!("{} {how}", self.label));
    }

    /// Gives what was found, if its parts are to be compared. An exclusion with no parts is of the whole.
    fn presence<T>(
        &mut self,
        found: Option<T>,
        at: &Value,
        is_wanted: bool,
        has_parts: bool,
    ) -> Option<T> {
        match (&found, is_wanted) {
            (None, true) => self.differs(at, "is missing"),
            (Some(_), false) if !has_parts => self.differs(at, "is there, but is excluded"),
            _ => return found,
        }
        None
    }

    fn list(&mut self, field: &str, actual: &[Value], named: &[Value], is_wanted: bool) {
        for name in named.iter().filter(|it| actual.contains(it) != is_wanted) {
            let present = listed(actual.iter().map(as_str));
            let how = match is_wanted {
                true => format!("lacks {}; it has {present}", as_str(name)),
                false => format!("has {}, which is excluded", as_str(name)),
            };
            self.part(field, "").differs(name, how);
        }
    }

    fn value(&mut self, actual: Option<&Value>, expected: &Value) {
        if let Some((own, wanted)) = actual.and_then(Value::as_map).zip(expected.as_map()) {
            return self.entries(own, wanted);
        }
        let shown = |it: &Value| match it.is_secret() {
            true => HIDDEN.to_owned(),
            false => it.to_json().to_string(),
        };
        let wanted = match actual {
            Some(own) if covers(own, expected) => return,
            Some(own) if own.is_secret() => "another value".to_owned(),
            _ => shown(expected),
        };
        let own = actual.map_or("missing".to_owned(), shown);
        self.differs(expected, format!("is {own}, but {wanted} is expected"));
    }

    fn entries(&mut self, actual: &Map, expected: &Map) {
        expected
            .iter()
            .for_each(|(key, it)| self.part(key, "").value(actual.get(key), it));
    }

    /// Compares a field if the case gives it. It is used only for `path` and `source`: Windsor compares no other
    /// setting, so its projects' tests may be wrong about those.
    fn field(&mut self, name: &str, actual: Option<&Value>, expected: Option<&Value>) {
        if let Some(expected) = expected {
            self.part(name, "").value(actual, expected);
        }
    }

    fn terraform(
        &mut self,
        found: Option<&TerraformEntry>,
        named: &TerraformEntry,
        is_wanted: bool,
    ) {
        let at = named.name.as_ref().or(named.path.as_ref());
        let at = at.cloned().unwrap_or_default();
        let Some(own) = self.presence(found, &at, is_wanted, false) else {
            return;
        };
        self.field("path", own.path.as_ref(), named.path.as_ref());
        self.field("source", own.source.as_ref(), named.source.as_ref());
        self.list("dependsOn", &own.depends_on, &named.depends_on, true);
        self.part("inputs", "").entries(&own.inputs, &named.inputs);
    }

    fn tier(
        &mut self,
        found: Option<&Kustomization>,
        named: &Kustomization,
        at: &Value,
        is_wanted: bool,
    ) {
        let Some(own) = self.presence(found, at, is_wanted, !named.components.is_empty()) else {
            return;
        };
        self.list("components", &own.components, &named.components, is_wanted);
        if is_wanted {
            self.field("path", own.settings.get("path"), named.settings.get("path"));
            self.field("source", own.source.as_ref(), named.source.as_ref());
            self.list("dependsOn", &own.depends_on, &named.depends_on, true);
            self.part("substitutions", "")
                .entries(&own.substitutions, &named.substitutions);
        }
    }

    fn system(&mut self, found: Option<&FluxSystem>, named: &FluxSystem, is_wanted: bool) {
        let has_parts = named.install.is_some() || !named.resources.is_empty();
        let Some(own) = self.presence(found, &named.name, is_wanted, has_parts) else {
            return;
        };
        if is_wanted {
            self.field("path", own.settings.get("path"), named.settings.get("path"));
            self.field("source", own.source.as_ref(), named.source.as_ref());
            self.list("dependsOn", &own.depends_on, &named.depends_on, true);
            if named.is_global && !own.is_global {
                self.differs(&named.name, "is no globalDependency");
            }
        }
        if let Some(install) = &named.install {
            self.part("install", "")
                .tier(own.install.as_ref(), install, &named.name, is_wanted);
        }
        for tier in named.resources.iter().map(|it| &it.tier) {
            let found = variant(own, tier);
            let label = if tier.name.is_null() {
                Vec::from_iter(tier.components.iter().map(as_str)).join(",")
            } else {
                tier.id().to_owned()
            };
            self.part("resources", &label)
                .tier(found, tier, &named.name, is_wanted);
        }
    }
}

/// Finds the variant that a case means: by its name, else by its components, else the only one.
fn variant<'a>(system: &'a FluxSystem, named: &Kustomization) -> Option<&'a Kustomization> {
    let mut tiers = system.resources.iter().map(|it| &it.tier);
    tiers.find(|own| match &named.components[..] {
        _ if !named.name.is_null() => own.name == named.name,
        [] => system.resources.len() == 1,
        wanted => wanted.iter().all(|it| own.components.contains(it)),
    })
}
