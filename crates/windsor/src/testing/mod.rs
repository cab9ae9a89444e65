//! A project's composition tests: `contexts/_template/tests/**/*.test.yaml`.

mod compare;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde::Serialize;
use windlass_blueprint::{
    Diagnostic, Diagnostics, Place, Report,
    document::Fields,
    parallel,
    remote::Fetch,
    source::{PathError, SourceTree},
    yaml::Node,
};
use windlass_expr::{Evaluator, Map, Value};

use super::{
    compose, context,
    files::{document, files_in},
    layer::{Layer, TEMPLATE},
    layers::{Layers, TEMPLATE_FOLDER},
    model::{self, Blueprint, Declarations, Mergeable, as_str},
    scope::Runtime,
    tree,
    values::Values,
};

const CONTEXT: &str = "test";

/// The result of one test case.
#[derive(Debug, Serialize)]
pub struct CaseResult {
    /// The file that holds it.
    pub file: PathBuf,
    /// Its name.
    pub name: String,
    /// What differs from what it expects. It has passed if there is nothing.
    pub differences: Vec<Diagnostic>,
}

/// One test case: the inputs to compose with, and what the blueprint must and must not have.
struct Case {
    name: String,
    place: Place,
    values: Map,
    env: BTreeMap<String, String>,
    outputs: Map,
    has_defaults: bool,
    expects_error: bool,
    expected: Declarations,
    excluded: Declarations,
}

/// Runs the cases of the project at or above `path`, or those of one name. Gives the files' warnings too.
pub fn run_tests(
    path: &Path,
    only: Option<&str>,
    fetch: &Fetch<'_>,
) -> Result<(Vec<CaseResult>, Vec<Diagnostic>), Diagnostics> {
    let mut report = Report::default();
    let outcomes = root(path, &mut report).and_then(|root| {
        let source = SourceTree::new(Some(&root), &root, None);
        let folder = root.join(TEMPLATE_FOLDER);
        let own = [
            Layer::template(TEMPLATE, &source, &folder, &mut report),
            Layer::default(),
        ];
        // No case has given its values yet.
        let installs = |it: &Value, _: &mut Report| as_str(it) != "false";
        let layers = Layers::gather(&source, own, &installs, fetch, &mut report);
        let folder = folder.join("tests");
        let mut cases = cases(&source, &folder, &mut report);
        cases.retain(|it| only.is_none_or(|name| it.name == name));
        if report.error_count() > 0 {
            return None;
        }
        if cases.is_empty() {
            let wanted = only.map_or("a case".to_owned(), |name| format!("a case named {name:?}"));
            let problem = format!("no *.test.yaml here has {wanted}");
            return report.refuse(&source.place(&folder), problem);
        }
        let evaluator = Evaluator::default();
        Some(parallel::map(&cases, &mut report, |case, _| {
            case.run(&layers, &source, &evaluator)
        }))
    });
    report.finish(outcomes)
}

fn root(path: &Path, report: &mut Report) -> Option<PathBuf> {
    let place = Place::whole(path);
    let real = report.accept(&place, fs::canonicalize(path).map_err(PathError::from))?;
    let is_context = |it: &Path| it.parent().is_some_and(|it| it.ends_with("contexts"));
    let mut folders = real.ancestors();
    let root = folders.find(|it| context::is_root(it) && !is_context(it));
    let problem = "is in no Windsor project: no folder at or above it has a windsor.yaml";
    report.accept(&place, root.map(Path::to_owned).ok_or(problem))
}

fn cases(source: &SourceTree, folder: &Path, report: &mut Report) -> Vec<Case> {
    let mut all = Vec::new();
    for file in files_in(folder) {
        if file.is_dir() && !file.is_symlink() {
            all.extend(cases(source, &file, report));
        } else if file.to_string_lossy().ends_with(".test.yaml")
            && let Some(node) = document(source, &file, report)
        {
            // Its other keys hold anchors.
            let listed = node.get("cases").filter(|it| it.is_list());
            let listed =
                listed.or_else(|| report.refuse(&node.place, "a test file needs a list of cases"));
            for case in listed.map_or(&[][..], Node::items) {
                let fields = Fields::of(case, "a case", report);
                all.extend(fields.and_then(|mut it| Case::read(&mut it)));
            }
        }
    }
    all
}

impl Case {
    fn read(fields: &mut Fields<'_, '_>) -> Option<Self> {
        let mut values = Map::new();
        for (path, value) in model::values(fields, "values") {
            tree::set(&mut values, &path, value);
        }
        values.remove("context");
        let mut env = BTreeMap::from([("WINDSOR_CONTEXT".to_owned(), CONTEXT.to_owned())]);
        for (name, value) in model::variables(fields, "env") {
            env.insert(name.to_string(), value.printed());
        }
        Some(Self {
            place: fields.node.place.clone(),
            values,
            env,
            outputs: model::values(fields, "terraformOutputs"),
            has_defaults: fields.flag("applySchemaDefaults").unwrap_or(false),
            expects_error: fields.flag("expectError").unwrap_or(false),
            expected: fields.map("expect", Declarations::read).unwrap_or_default(),
            excluded: fields
                .map("exclude", Declarations::read)
                .unwrap_or_default(),
            name: fields
                .text("name")
                .or_else(|| fields.reject("name", "is required"))?,
        })
    }

    fn run(&self, layers: &Layers, source: &SourceTree, evaluator: &Evaluator) -> CaseResult {
        let mut report = Report::default();
        let blueprint = self.compose(layers, source, evaluator, &mut report);
        let blueprint = blueprint.filter(|_| report.error_count() == 0);
        match (blueprint, self.expects_error) {
            (None, true) => report = Report::default(),
            (None, false) => {}
            (Some(_), true) => {
                report.error(&self.place, "expected an error, but the blueprint is sound")
            }
            (Some(blueprint), false) => {
                compare::all(&blueprint, &self.expected, &self.excluded, &mut report)
            }
        }
        let differences = report.finish(Some(())).err();
        CaseResult {
            file: self.place.file.to_path_buf(),
            name: self.name.clone(),
            differences: differences.map(|it| it.to_vec()).unwrap_or_default(),
        }
    }

    fn compose(
        &self,
        layers: &Layers,
        source: &SourceTree,
        evaluator: &Evaluator,
        report: &mut Report,
    ) -> Option<Blueprint> {
        let runtime = Runtime {
            evaluator,
            source,
            context: CONTEXT,
            env: &self.env,
            remote: &layers.folders,
            outputs: &self.outputs,
            has_all_outputs: !self.outputs.is_empty(),
            vaults: None,
            masks: false,
            outputs_read: Default::default(),
            reads: &Default::default(),
        };
        let schema = &layers.schema;
        schema.check(&self.values, report);
        let defaults = if self.has_defaults {
            &schema.defaults
        } else {
            &Map::new()
        };
        let values = Values::new(&self.values, defaults, schema);
        let mut blueprint = compose(layers, &values, &runtime, report)?.blueprint;
        // An empty string is how an expression leaves something out.
        for module in &mut blueprint.terraform {
            module.inputs = tree::entries_without_blanks(&module.inputs);
        }
        for entry in &mut blueprint.kustomize {
            entry.substitutions = tree::entries_without_blanks(&entry.substitutions);
        }
        for id in runtime.outputs_read.take() {
            let has_path = |it: &Option<Value>| it.as_ref().is_some_and(|it| as_str(it) == id);
            let mut modules = blueprint.terraform.iter();
            if !modules.any(|it| it.id() == id || has_path(&it.path)) {
                report.error(&self.place, format!("an output of {id} is read, which is no Terraform component of this blueprint"));
            }
        }
        Some(blueprint)
    }
}
