//! A blueprint's `terraform` components, as the crate that runs them takes them.

use std::collections::BTreeMap;

use windlass_blueprint::{Diagnostics, Place, Report};
use windlass_engine::GoDuration;
use windlass_expr::{Map, Value};
use windlass_terraform::{
    Backend, Component, Error, Input, InputError, Inputs, Module, Outputs, Problem,
    Terraform as Runner, Workspace, env_expressions,
};

use super::{
    Composed, Project, compose,
    model::{Blueprint, Member, Terraform, is_on, word},
    scope::World,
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
    ) -> Result<Option<Runner>, Diagnostics> {
        let (mut report, none) = (Report::default(), Map::new());
        let composed = compose(
            &self.layers,
            &self.values,
            &self.world(&none, false),
            &mut report,
        );
        let composed = composed.filter(|it| self.enabled_modules(&it.blueprint).next().is_some());
        let runner = composed.and_then(|it| self.checked(&it, environment, &mut report));
        report.finish(Some(runner)).map(|(runner, _)| runner)
    }

    /// The inputs of one component, once all that it reads has been applied.
    pub fn inputs(&self, component: &Component, outputs: &Outputs) -> Result<Inputs, InputError> {
        let (mut report, known, none) = (Report::default(), values_of(outputs), Map::new());
        let mut inputs_with = |outputs: &Map| {
            let world = self.open_world(outputs, false);
            let Composed { blueprint, names } =
                compose(&self.layers, &self.values, &world, &mut report)?;
            let module = blueprint
                .terraform
                .into_iter()
                .find(|it| it.id() == component.id())?;
            Some((module.inputs, names))
        };
        let found = inputs_with(&none).zip(inputs_with(&known));
        let inputs = found.map(|((early, _), (late, names))| {
            let world = self.open_world(&known, true);
            let made = late.iter().map(|(key, it)| {
                let value = tree::pruned(&world.scope(&names).expand(it, &mut report));
                let input = Input {
                    value: value.to_json(),
                    deferred: early.get(key).is_some_and(Value::has_expression),
                    sensitive: value.is_secret(),
                };
                (key.to_string(), input)
            });
            made.collect()
        });
        Ok(report.finish(inputs)?.0)
    }

    pub(super) fn enabled_modules<'a>(
        &self,
        blueprint: &'a Blueprint,
    ) -> impl Iterator<Item = &'a Terraform> + use<'a> {
        let is_wanted = self.setting("terraform.enabled").as_deref() != Some("false");
        blueprint
            .terraform
            .iter()
            .filter(move |it| is_wanted && is_on(&it.settings, "enabled"))
    }

    /// An output of a component that the blueprint lacks is null, which a default then hides.
    pub(super) fn warn_of_unknown_reads(&self, composed: &Composed, report: &mut Report) {
        let Composed { blueprint, .. } = composed;
        let inputs = blueprint.terraform.iter().flat_map(|it| it.inputs.values());
        let nodes = blueprint.nodes();
        let variables = nodes.iter().flat_map(|it| it.substitutions.values());
        // A facet reads those of other platforms on purpose, so only the ids that nothing declares count.
        let is_declared = |id: &str| self.layers.terraform_ids().any(|it| it == id);
        for value in inputs.chain(variables) {
            let read = self
                .evaluator
                .references(value)
                .unwrap_or_default()
                .components;
            for id in read.iter().filter(|it| !is_declared(it)) {
                report.warn(
                    &tree::place(value),
                    format!("{id} is no Terraform component, so its outputs are null"),
                );
            }
        }
    }

    /// A destroy needs its credentials too, though the cluster's teardown reads no vault.
    fn open_world<'a>(&'a self, outputs: &'a Map, has_all_outputs: bool) -> World<'a> {
        World {
            vaults: Some(&self.vaults),
            ..self.world(outputs, has_all_outputs)
        }
    }

    fn checked(
        &self,
        composed: &Composed,
        environment: BTreeMap<String, String>,
        report: &mut Report,
    ) -> Option<Runner> {
        let modules = Vec::from_iter(self.enabled_modules(&composed.blueprint));
        let components = modules
            .iter()
            .map(|it| self.component(it, &modules, &composed.names, report))
            .collect();
        let mut workspace = self.workspace(&composed.names, report);
        workspace.sequential = !modules.iter().any(|it| it.knows_edges);
        let backend = composed.blueprint.backend.as_ref().map(word);
        workspace.backend_component = backend
            .filter(|id| modules.iter().any(|it| it.id() == *id))
            .map(str::to_owned);
        workspace.environment.extend(environment);
        let place = |id: &str| {
            let module = modules.iter().find(|it| it.id() == id)?;
            module
                .path
                .as_ref()
                .or(module.name.as_ref())
                .map(tree::place)
        };
        match Runner::check(workspace, components) {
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
        module: &Terraform,
        all: &[&Terraform],
        names: &Map,
        report: &mut Report,
    ) -> Component {
        let source = module
            .source
            .as_ref()
            .and_then(|it| self.layers.source(word(it)));
        let folder = source.and_then(|it| Some((self.layers.folders.get(&it.name)?, it)));
        let is_enabled = |id: &&str| all.iter().any(|it| it.id() == *id);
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
            depends_on: module
                .depends_on
                .iter()
                .map(word)
                .filter(is_enabled)
                .map(str::to_owned)
                .collect(),
            reads: self.reads(module, names),
            destroy: is_on(&module.settings, "destroy"),
            parallelism,
            ..Component::new(module.path.as_ref().map_or(module.id(), word))
        }
    }

    /// Those that its inputs name, and those that they reach through config blocks.
    fn reads(&self, module: &Terraform, names: &Map) -> Vec<String> {
        let none = Map::new();
        let world = self.world(&none, true);
        let mut named = Vec::new();
        for input in module.inputs.values() {
            named.extend(
                self.evaluator
                    .references(input)
                    .unwrap_or_default()
                    .components,
            );
            let _only_what_it_asks_for = world.scope(names).try_expand(input);
        }
        let mut all = world.asked.take();
        all.extend(named.iter().map(ToString::to_string));
        all.into_iter().collect()
    }

    fn workspace(&self, names: &Map, report: &mut Report) -> Workspace {
        let mut workspace = Workspace::new(&self.context.root, &self.context.name);
        let none = Map::new();
        let world = self.open_world(&none, true);
        let scope = world.scope(names);
        let place =
            |path| tree::at(&self.values.all, path).map_or(self.layers.place.clone(), tree::place);
        let map = |path: &str, report: &mut Report| {
            let made = tree::at(&self.values.all, path).map(|it| scope.expand(it, report));
            made.as_ref()
                .and_then(Value::as_map)
                .cloned()
                .unwrap_or_default()
        };
        let kind = self.setting("terraform.backend.type").unwrap_or_default();
        let settings = map(&format!("terraform.backend.{kind}"), report);
        workspace.backend = Backend {
            kind: report
                .accept(&place("terraform.backend.type"), kind.parse())
                .unwrap_or_default(),
            prefix: self.setting("terraform.backend.prefix").unwrap_or_default(),
            settings: settings
                .iter()
                .map(|(key, it)| (key.to_string(), it.to_json()))
                .collect(),
        };
        let timeout = self
            .setting("terraform.lock.timeout")
            .map(|it| it.parse::<GoDuration>());
        let timeout = timeout.and_then(|it| report.accept(&place("terraform.lock.timeout"), it));
        workspace.lock_timeout = timeout.map_or(workspace.lock_timeout, |it| it.0);
        workspace.context_id = self.setting("id").unwrap_or_default();
        workspace.driver = self.setting("terraform.driver");
        let file = Place::whole(&self.source.place(&self.context.folder().join(".env")).file);
        let written = env_expressions(&workspace).unwrap_or_default().into_iter();
        let mut environment: BTreeMap<_, _> = self.cloud_environment();
        environment.extend(written.map(|(name, it)| {
            (
                name,
                scope.expand(&tree::written_at(it, &file), report).printed(),
            )
        }));
        let given = map("environment", report);
        environment.extend(
            given
                .iter()
                .map(|(name, it)| (name.to_string(), it.printed())),
        );
        let all = given.values().chain(settings.values());
        workspace.sensitive = all
            .filter(|it| it.is_secret())
            .map(Value::printed)
            .collect();
        workspace.environment = environment;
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
            (
                name.as_str().into(),
                if it.sensitive { value.secret() } else { value },
            )
        });
        Value::from(Map::from_iter(values))
    };
    outputs
        .iter()
        .map(|(id, it)| (id.as_str().into(), of_one(it)))
        .collect()
}
