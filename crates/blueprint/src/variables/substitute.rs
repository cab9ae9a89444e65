//! Substitutes what is known, and leaves the rest in template form.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};
use windlass_api::{
    names::TEMPLATE_ANNOTATION,
    policy,
    template::{self, FillError, Slot, Template, Untyped},
};
use windlass_engine::{Object, schema::packing};

use super::{Mode, Scope};
use crate::{
    diagnostic::{Place, Report},
    manifest::Item,
    suggest,
    yaml::{Dialect, Text},
};

/// Finding a line takes a search of the object, so past this many its first line has to do.
const MAX_SEARCHES: usize = 1_000;

/// The variables that a component's stored templates still refer to.
#[derive(Default)]
pub struct TemplateUsage {
    pub(super) mentioned: BTreeSet<String>,
    /// The variables that only a source can supply, and where each is first needed.
    pub(super) needed: BTreeMap<String, Place>,
}

impl Scope<'_> {
    /// Gives the fields that a schema has yet to type, or `None` when a mistake was reported.
    pub fn substitute(
        &self,
        item: &mut Item,
        usage: &mut TemplateUsage,
        report: &mut Report,
    ) -> Option<Untyped> {
        let errors = report.error_count();
        let untyped = match self.mode {
            _ if policy::skips_substitution(&item.object) => Untyped::default(),
            Mode::Literal => Untyped::default(),
            Mode::Checked => {
                warn_of_escape(item, report);
                self.fill(item.object.clone(), item, usage, report);
                Untyped::default()
            }
            Mode::CommandLine | Mode::Flux => {
                let written = std::mem::take(&mut item.object);
                let (filled, untyped) = self.fill(written, item, usage, report);
                item.object = filled;
                untyped
            }
        };
        (report.error_count() == errors).then_some(untyped)
    }

    fn fill(
        &self,
        mut written: Object,
        item: &Item,
        usage: &mut TemplateUsage,
        report: &mut Report,
    ) -> (Object, Untyped) {
        let slot = Slot::of(&written);
        // A schema with no variable may still have a `$` that a template must escape.
        packing::unpack(&mut written.0);
        template::escape_fn_sub(&mut written.0);
        let mut substitution = Substitution {
            scope: self,
            item,
            usage,
            report,
            path: Vec::new(),
            is_template: false,
            untyped: Untyped::default(),
        };
        substitution.is_template = substitution.defers(&written.0, slot);
        let mut filled = Object(substitution.value(written.0, slot));
        packing::pack(&mut filled.0);
        if substitution.is_template {
            filled.set_annotation(TEMPLATE_ANNOTATION, "true");
        }
        (filled, substitution.untyped)
    }
}

/// Whoever writes `$${…}` probably expects substitution to make `${…}` of it.
fn warn_of_escape(item: &Item, report: &mut Report) {
    if item.object.0.to_string().contains("$${") {
        let message = "$${…} stays as it is written, because this component uses no variable of --set; write ${…} if you mean that text, and annotate the object windlass.dev/substitute: disabled";
        report.warn(&item.place_of(&[], "$${"), message);
    }
}

/// The state of substituting variables into one object.
struct Substitution<'a> {
    scope: &'a Scope<'a>,
    item: &'a Item,
    usage: &'a mut TemplateUsage,
    report: &'a mut Report,
    path: Vec<String>,
    is_template: bool,
    untyped: Untyped,
}

impl Substitution<'_> {
    fn has_deferred(&self, template: &Template<'_>) -> bool {
        let names = template.variables();
        names.iter().any(|name| self.scope.is_deferred(name))
    }

    fn defers(&self, value: &Value, slot: Slot) -> bool {
        match value {
            _ if self.scope.sources.is_empty() || slot.is_identity() => false,
            Value::String(text) => {
                Template::parse(text).is_ok_and(|template| self.has_deferred(&template))
            }
            Value::Array(items) => items.iter().any(|item| self.defers(item, slot)),
            Value::Object(map) => map
                .iter()
                .any(|(key, item)| self.defers(item, slot.child(key))),
            _ => false,
        }
    }

    fn value(&mut self, value: Value, slot: Slot) -> Value {
        match value {
            Value::String(text) if text.contains('$') => self
                .string(&text, slot)
                .unwrap_or_else(|error| self.fail(&text, &error).into()),
            Value::Array(items) => {
                let item =
                    |(item, index): (Value, usize)| self.below(index.to_string(), item, slot);
                items.into_iter().zip(0..).map(item).collect()
            }
            Value::Object(map) => Value::Object(self.map(map, slot)),
            other => other,
        }
    }

    fn below(&mut self, step: String, value: Value, slot: Slot) -> Value {
        self.path.push(step);
        let result = self.value(value, slot);
        self.path.pop();
        result
    }

    fn map(&mut self, map: Map<String, Value>, slot: Slot) -> Map<String, Value> {
        let mut done = Map::new();
        for (written, item) in map {
            let key = self.key(&written);
            let key = key.unwrap_or_else(|error| self.fail(&written, &error));
            let item = self.below(written, item, slot.child(&key));
            done.insert(key, item);
        }
        done
    }

    fn key(&self, written: &str) -> Result<String, FillError> {
        let template = self.scope.parse(written)?;
        self.check_name(&template)?;
        template.expand(&|name| self.lookup(name, true))
    }

    /// Refuses a name or a key that a source which was not read may decide.
    fn check_name(&self, template: &Template<'_>) -> Result<(), FillError> {
        let mut names = template.variables().into_iter();
        match names.find(|name| self.scope.blocks_names(name)) {
            Some(name) => Err(FillError::Unset(name.to_owned())),
            None => Ok(()),
        }
    }

    /// Where the answer is needed `now`, a variable that a source may hold is not simply unset.
    fn lookup(&self, name: &str, now: bool) -> Option<&str> {
        let is_empty = self.scope.shared.unset_is_empty && !(now && self.scope.is_deferred(name));
        self.scope.known(name).or(is_empty.then_some(""))
    }

    fn string(&mut self, text: &str, slot: Slot) -> Result<Value, FillError> {
        let template = self.scope.parse(text)?;
        let lookup = |name: &str| self.lookup(name, slot.is_identity());
        if slot.is_identity() {
            self.check_name(&template)?;
            return Ok(template.value(slot, &lookup)?.value);
        }
        if self.has_deferred(&template) {
            let narrowed = template.narrow(&|name| self.scope.is_deferred(name), &lookup)?;
            self.note(&Template::parse(&narrowed)?);
            return Ok(narrowed.into());
        }
        let filled = template.value(slot, &lookup)?;
        let mut value = filled.value;
        if let Some(untyped) = filled.untyped {
            if !slot.is_text() {
                value = self.collection(&untyped).unwrap_or(value);
            }
            // The path is as it was written, and a key may have a variable too.
            let path = Vec::from_iter(self.path.iter().map(|it| self.key(it).unwrap_or_default()));
            self.untyped.note(path, untyped);
        }
        if self.is_template {
            template::escape_strings(&mut value);
        }
        Ok(value)
    }

    /// Flux reads the text again, so a value such as `[a, b]` becomes a list.
    fn collection(&self, text: &str) -> Option<Value> {
        text.strip_prefix(['[', '{'])?;
        let text = Text::new(text, &self.item.node.place);
        let mut report = Report::default();
        match &text.documents(Dialect::Kubectl, &mut report)[..] {
            [node] if report.error_count() == 0 => Some(node.value(Dialect::Kubectl)),
            _ => None,
        }
    }

    fn note(&mut self, template: &Template<'_>) {
        let names = template.variables().into_iter();
        self.usage.mentioned.extend(names.map(str::to_owned));
        for name in template.required() {
            if self.lookup(name, false).is_none() && !self.usage.needed.contains_key(name) {
                let place = self.place_of(name);
                self.usage.needed.insert(name.to_owned(), place);
            }
        }
    }

    fn place_of(&self, name: &str) -> Place {
        if self.report.error_count() + self.usage.needed.len() > MAX_SEARCHES {
            return self.item.node.place.clone();
        }
        self.item.place_of(&self.path, &format!("${{{name}"))
    }

    /// Reports every unset variable in `text`, not just the first, and returns `text`.
    fn fail(&mut self, text: &str, error: &FillError) -> String {
        let (FillError::Unset(first), Ok(template)) = (error, Template::parse(text)) else {
            self.report.error(&self.place_of(""), error);
            return text.to_owned();
        };
        let required = template.required().into_iter();
        let mut names = Vec::from_iter(required.filter(|name| self.scope.known(name).is_none()));
        if self.scope.blocks_names(first) {
            for name in template.variables() {
                if self.scope.blocks_names(name) && !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        for name in names {
            let message = if self.scope.is_deferred(name) {
                let hint = match self.scope.names_need_sources {
                    true => {
                        "; a source of substituteFrom is missing or empty, so create that first, or use --set"
                    }
                    false => "",
                };
                format!(
                    "the variable {name} is known only in the cluster, so it cannot be part of apiVersion, kind, a name, a namespace or a key{hint}"
                )
            } else {
                let mut hint = suggest::hint(name, self.scope.names(), self.report);
                if hint.is_empty() {
                    let way_out = match self.scope.mode {
                        Mode::Checked => {
                            "annotate the object windlass.dev/substitute: disabled".to_owned()
                        }
                        _ => format!("write $${{{name}}}"),
                    };
                    hint = format!("; set it, or {way_out} to keep it as text");
                }
                format!("{}{hint}", FillError::Unset(name.to_owned()))
            };
            self.report.error(&self.place_of(name), message);
        }
        text.to_owned()
    }
}
