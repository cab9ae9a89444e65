//! Converts a blueprint's `terraform` entries into components for the Terraform runner.

use std::collections::{BTreeMap, BTreeSet};

use windlass_blueprint::{Diagnostics, Report};
use windlass_engine::GoDuration;
use windlass_expr::{Map, Value};
use windlass_terraform::{
    Backend, Component, Error, Input, InputError, Inputs, Module, Outputs, Problem, Terraform,
    Workspace, env_expressions,
};

use super::{
    Composed, Project,
    model::{Blueprint, Mergeable, TerraformEntry, as_str, is_on},
    scope::Runtime,
    tree,
};

impl Project {
    /// The ids of its Terraform components.
    pub fn terraform_ids(&self) -> &[String] {
        &self.terraform_ids
    }

    /// Its components, checked and ready to run. `environment` beats what the files set.
    pub fn terraform(
        &self,
        environment: BTreeMap<String, String>,
    ) -> Result<Option<Terraform>, Diagnostics> {
        let (mut report, none) = (Report::default(), Map::new());
        let composed = self.compose(&self.runtime(&none, false), &mut report);
        let composed = composed.filter(|it| self.enabled_modules(&it.blueprint).next().is_some());
        let runner = composed.and_then(|it| self.checked(&it, environment, &mut report));
        report.finish(Some(runner)).map(|(runner, _)| runner)
    }

    /// The inputs of one component, once all that it reads has been applied.
    pub fn inputs(&self, component: &Component, outputs: &Outputs) -> Result<Inputs, InputError> {
        let (mut report, known, none) = (Report::default(), values_of(outputs), Map::new());
        let mut inputs_with = |outputs: &Map| {
            let runtime = self.runtime_with_vaults(outputs, false);
            let Composed {
                blueprint,
                bindings,
            } = self.compose(&runtime, &mut report)?;
            let mut modules = blueprint.terraform.into_iter();
            let module = modules.find(|it| it.id() == component.id())?;
            Some((module.inputs, bindings))
        };
        let found = inputs_with(&none).zip(inputs_with(&known));
        let inputs = found.map(|((early, _), (late, bindings))| {
            let runtime = self.runtime_with_vaults(&known, true);
            let result = late.iter().map(|(key, it)| {
                let value = tree::without_blanks(&runtime.scope(&bindings).expand(it, &mut report));
                let input = Input {
                    value: value.to_json(),
                    deferred: early.get(key).is_some_and(Value::has_expression),
                    sensitive: value.is_secret(),
                };
                (key.to_string(), input)
            });
            result.collect()
        });
        Ok(report.finish(inputs)?.0)
    }

    pub(super) fn enabled_modules<'a>(
        &self,
        blueprint: &'a Blueprint,
    ) -> impl Iterator<Item = &'a TerraformEntry> + use<'a> {
        let is_wanted = self.setting("terraform.enabled").as_deref() != Some("false");
        let modules = blueprint.terraform.iter();
        modules.filter(move |it| is_wanted && is_on(&it.settings, "enabled"))
    }

    /// Warns of reading an output of a component that nothing declares. It is null, which a default then hides.
    pub(super) fn warn_of_unknown_reads(&self, composed: &Composed, report: &mut Report) {
        let Composed { blueprint, .. } = composed;
        let inputs = blueprint.terraform.iter().flat_map(|it| it.inputs.values());
        let kustomizations = blueprint.kustomizations();
        let variables = kustomizations
            .iter()
            .flat_map(|it| it.substitutions.values());
        // A facet reads those of other platforms on purpose, so only the ids that nothing declares count.
        let is_declared = |id: &str| self.layers.terraform_ids().any(|it| it == id);
        for value in inputs.chain(variables) {
            let references = self.evaluator.references(value).unwrap_or_default();
            for id in references.components.iter().filter(|it| !is_declared(it)) {
                let message = format!("{id} is no Terraform component, so its outputs are null");
                report.warn(&tree::place(value), message);
            }
        }
    }

    /// A runtime that always reads vaults. A destroy needs its credentials too, though the cluster's teardown reads
    /// none.
    fn runtime_with_vaults<'a>(&'a self, outputs: &'a Map, has_all_outputs: bool) -> Runtime<'a> {
        Runtime {
            vaults: Some(&self.vaults),
            ..self.runtime(outputs, has_all_outputs)
        }
    }

    fn checked(
        &self,
        composed: &Composed,
        environment: BTreeMap<String, String>,
        report: &mut Report,
    ) -> Option<Terraform> {
        let modules = Vec::from_iter(self.enabled_modules(&composed.blueprint));
        let components = modules
            .iter()
            .map(|it| self.component(it, &modules, &composed.bindings, report))
            .collect();
        let mut workspace = self.workspace(&composed.bindings, report);
        workspace.sequential = !modules.iter().any(|it| it.uses_dependencies);
        let backend = composed.blueprint.backend.as_ref().map(as_str);
        workspace.backend_component = backend
            .filter(|id| modules.iter().any(|it| it.id() == *id))
            .map(str::to_owned);
        workspace.environment.extend(environment);
        let place = |id: &str| {
            let module = modules.iter().find(|it| it.id() == id)?;
            Some(tree::place(module.path.as_ref().or(module.name.as_ref())?))
        };
        match Terraform::check(workspace, components) {
            Ok(runner) => return Some(runner),
            Err(Error::Invalid(problems)) => {
                for problem in problems {
                    let at = subject(&problem).and_then(place);
                    report.error(at.as_ref().unwrap_or(&self.layers.place), problem);
                }
            }
            Err(other) => report.error(&self.layers.place, other),
        }
        None
    }

    fn component(
        &self,
        module: &TerraformEntry,
        all: &[&TerraformEntry],
        bindings: &Map,
        report: &mut Report,
    ) -> Component {
        let source = module.source.as_ref();
        let source = source.and_then(|it| self.layers.source(as_str(it)));
        let folder = source.and_then(|it| Some((self.layers.folders.get(&it.name)?, it)));
        let mut depends_on =
            Vec::from_iter(module.depends_on.iter().map(|it| as_str(it).to_owned()));
        depends_on.retain(|id| all.iter().any(|it| it.id() == id));
        let parallelism = module.settings.get("parallelism").and_then(|it| {
            let problem = |_| "parallelism must be a whole number above 0";
            report.accept(&tree::place(it), it.printed().parse().map_err(problem))
        });
        Component {
            name: module.name.as_ref().map(Value::printed),
            module: folder.map_or(Module::Project, |(folder, source)| Module::Source {
                root: folder.entry().to_owned(),
                path_prefix: source.path_prefix.clone(),
            }),
            depends_on,
            reads: self.reads(module, bindings),
            destroy: is_on(&module.settings, "destroy"),
            parallelism,
            ..Component::new(module.path.as_ref().map_or(module.id(), as_str))
        }
    }

    /// The components whose outputs its inputs read, directly or through config blocks.
    fn reads(&self, module: &TerraformEntry, bindings: &Map) -> Vec<String> {
        let none = Map::new();
        let runtime = self.runtime(&none, true);
        let mut all = BTreeSet::new();
        for input in module.inputs.values() {
            let references = self.evaluator.references(input).unwrap_or_default();
            all.extend(references.components.iter().map(ToString::to_string));
            let _only_what_it_asks_for = runtime.scope(bindings).try_expand(input);
        }
        all.extend(runtime.outputs_read.take());
        all.into_iter().collect()
    }

    fn workspace(&self, bindings: &Map, report: &mut Report) -> Workspace {
        let mut workspace = Workspace::new(&self.context.root, &self.context.name);
        let none = Map::new();
        let runtime = self.runtime_with_vaults(&none, true);
        let scope = runtime.scope(bindings);
        let map = |path: &str, report: &mut Report| {
            let result = tree::at(&self.values.all, path).map(|it| scope.expand(it, report));
            tree::map_or_empty(result.as_ref())
        };
        let kind = self.setting("terraform.backend.type").unwrap_or_default();
        let settings = map(&format!("terraform.backend.{kind}"), report);
        let kind = report.accept(&self.place_of("terraform.backend.type"), kind.parse());
        let as_json = settings.iter().map(|it| (it.0.to_string(), it.1.to_json()));
        workspace.backend = Backend {
            kind: kind.unwrap_or_default(),
            prefix: self.setting("terraform.backend.prefix").unwrap_or_default(),
            settings: as_json.collect(),
        };
        if let Some(timeout) = self.setting("terraform.lock.timeout") {
            let place = self.place_of("terraform.lock.timeout");
            let timeout = report.accept(&place, timeout.parse::<GoDuration>());
            workspace.lock_timeout = timeout.map_or(workspace.lock_timeout, |it| it.0);
        }
        workspace.context_id = self.setting("id").unwrap_or_default();
        workspace.driver = self.setting("terraform.driver");
        let file = self.source.place(&self.context.folder().join(".env"));
        workspace.environment = self.cloud_environment();
        for (name, written) in env_expressions(&workspace).unwrap_or_default() {
            let value = scope.expand(&tree::written_at(written, &file), report);
            workspace.environment.insert(name, value.printed());
        }
        let given = map("environment", report);
        for (name, it) in &given {
            workspace.environment.insert(name.to_string(), it.printed());
        }
        let all = given.values().chain(settings.values());
        let sensitive = all.filter(|it| it.is_secret());
        workspace.sensitive = sensitive.map(Value::printed).collect();
        workspace
    }
}

/// The component that a problem is about.
fn subject(problem: &Problem) -> Option<&str> {
    match problem {
        Problem::SharedState(_, id)
        | Problem::UnknownDependency { id, .. }
        | Problem::Component { id, .. }
        | Problem::BadName { text: id, .. } => Some(id),
        Problem::Cycle(ids) => ids.first().map(String::as_str),
        Problem::NoProgram(_) | Problem::Setting { .. } => None,
    }
}

pub fn values_of(outputs: &Outputs) -> Map {
    let of_one = |outputs: &BTreeMap<String, windlass_terraform::Output>| {
        let values = outputs.iter().map(|(name, it)| {
            let value = Value::from(&it.value);
            let value = if it.sensitive { value.secret() } else { value };
            (name.as_str().into(), value)
        });
        Value::from(Map::from_iter(values))
    };
    outputs
        .iter()
        .map(|(id, it)| (id.as_str().into(), of_one(it)))
        .collect()
}
