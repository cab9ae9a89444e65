//! Follows a kustomization to every object that it gathers.

use std::{
    collections::BTreeMap,
    mem::take,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value, json};
use windlass_engine::{object::list, schema::packing};

use super::{
    BuildContext, Overlay,
    enclosing::ListedChart,
    fields::{self, Field},
    is_component, read_document,
};
use crate::{
    diagnostic::{Place, Report},
    manifest::{self, Item},
    source::{ResolvedPath, SourceTree},
    yaml::{Dialect, Node},
};

const MAX_DEPTH: usize = 128;
/// Folders that each list the next one twice would otherwise take exponential time.
const MAX_REPEATS: usize = 10_000;

/// The objects and files that a walk has collected for one kustomize build.
#[derive(Default)]
pub struct BuildInputs {
    /// The objects as their files have them.
    pub items: Vec<Item>,
    /// The first thing that only kustomize can do.
    pub needs_kustomize: Option<(Place, &'static str)>,
    /// The entries of `helmCharts`.
    pub charts: Vec<ListedChart>,
    /// The files to copy, by absolute path.
    pub files: BTreeMap<PathBuf, Vec<u8>>,
    /// The kustomizations to write into the copy, by folder.
    pub kustomizations: BTreeMap<PathBuf, Map<String, Value>>,
    /// The kustomizations, the outermost first, and the patches.
    pub instructions: Vec<Node>,
    /// The files that may hold secret values, such as those of a `secretGenerator`.
    pub secret_files: Vec<PathBuf>,
    /// Some of `files` were decrypted.
    pub has_plaintext: bool,
    /// Kustomize gets a limited time, and may print only so much.
    pub is_limited: bool,
    /// The outermost kustomization.
    pub place: Option<Place>,
}

impl BuildInputs {
    /// Whether any file holds a secret value in the clear.
    pub fn has_secrets(&self) -> bool {
        let mut fields = self.kustomizations.values().flat_map(Map::keys);
        let is_generator = |it: &Node| it.text_of("kind") == "SecretGenerator";
        self.has_plaintext
            || !self.secret_files.is_empty()
            || fields.any(|it| it == "secretGenerator")
            || self.instructions.iter().any(is_generator)
            || self.items.iter().any(Item::is_secret_in_the_clear)
    }

    /// Whether kustomize would give any object.
    pub fn has_objects(&self) -> bool {
        const GENERATORS: [&str; 3] = ["configMapGenerator", "secretGenerator", "generators"];
        let mut fields = self.kustomizations.values().flat_map(Map::keys);
        !self.items.is_empty() || fields.any(|it| GENERATORS.contains(&it.as_str()))
    }
}

/// The indices of the first item and the first chart that a kustomization transforms. The earlier ones are not its own.
#[derive(Clone, Copy, Default)]
pub struct Gathered {
    pub items: usize,
    pub charts: usize,
}

/// A depth-first traversal of a kustomization and all that it references.
pub struct Walk<'a> {
    pub source: &'a SourceTree,
    pub context: &'a BuildContext<'a>,
    pub report: &'a mut Report,
    pub inputs: BuildInputs,
    pub gathered: Gathered,
    stack: Vec<PathBuf>,
    repeats: usize,
}

/// The way in which a kustomization is referenced.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Root,
    Resource,
    Component,
}

pub fn collect(
    source: &SourceTree,
    folder: &Path,
    overlay: &Overlay<'_>,
    referrer: &Place,
    context: &BuildContext<'_>,
    report: &mut Report,
) -> BuildInputs {
    let mut walk = Walk {
        source,
        context,
        report,
        inputs: BuildInputs::default(),
        gathered: Gathered::default(),
        stack: Vec::new(),
        repeats: 0,
    };
    let document = if source.kustomization_in(folder).is_some() {
        walk.kustomization(folder, Role::Root, referrer)
    } else {
        walk.generated(folder, overlay);
        // One subfolder does not speak for the files that may have been beside it.
        walk.report.empty.is_explicit = false;
        None
    };
    walk.overlay(folder, overlay, referrer);
    let document = document.unwrap_or_else(|| Node::plain("", referrer));
    walk.transform_charts(folder, &document);
    walk.inputs.place.get_or_insert_with(|| referrer.clone());
    walk.inputs
}

impl Walk<'_> {
    fn needs_kustomize(&mut self, place: &Place, field: &'static str) {
        self.inputs
            .needs_kustomize
            .get_or_insert_with(|| (place.clone(), field));
    }

    /// The kustomization that the copy will have in `folder`.
    pub fn copy_of(&mut self, folder: &Path) -> &mut Map<String, Value> {
        self.inputs.kustomizations.entry(folder.into()).or_default()
    }

    fn append(&mut self, folder: &Path, field: &str, entry: Value) {
        if let Value::Array(entries) = self.copy_of(folder).entry(field).or_insert(json!([])) {
            entries.push(entry);
        }
    }

    /// Generates a missing kustomization, as Flux does. Kustomize components are included only when they are listed.
    fn generated(&mut self, folder: &Path, overlay: &Overlay<'_>) {
        for found in manifest::scan(self.source, folder, &overlay.skip, self.report) {
            if !(found.is_folder && is_component(self.source, &found.real)) {
                let place = self.source.place(&found.written);
                let path = self.gather(folder, &found, Role::Resource, &place);
                self.append(folder, "resources", path);
            }
        }
    }

    fn overlay(&mut self, folder: &Path, overlay: &Overlay<'_>, referrer: &Place) {
        self.stack.push(folder.to_owned());
        for component in overlay.components {
            let path = self.follow(folder, component, Role::Component);
            self.append(folder, "components", path);
        }
        for patch in &overlay.patches {
            self.needs_kustomize(referrer, "patches");
            self.append(folder, "patches", patch.entry.clone());
            self.inputs.instructions.extend(patch.documents.clone());
        }
        let copy = self.copy_of(folder);
        // Both ways of building then give the order of the files.
        copy.entry("sortOptions")
            .or_insert(json!({"order": "fifo"}));
        let mut images = copy
            .get("images")
            .map(|it| list(it).to_vec())
            .unwrap_or_default();
        (overlay.images.iter()).for_each(|it| it.add_to(&mut images));
        let has_metadata = !overlay.build_metadata.is_empty();
        for (field, written_as, value) in [
            (
                "namespace",
                "targetNamespace",
                overlay.namespace.map(Value::from),
            ),
            (
                "namePrefix",
                "namePrefix",
                overlay.name_prefix.map(Value::from),
            ),
            (
                "nameSuffix",
                "nameSuffix",
                overlay.name_suffix.map(Value::from),
            ),
            (
                "images",
                "images",
                overlay.images.first().map(|_| Value::Array(images)),
            ),
            (
                "buildMetadata",
                "buildMetadata",
                has_metadata.then(|| json!(overlay.build_metadata)),
            ),
        ] {
            if let Some(value) = value {
                self.copy_of(folder).insert(field.to_owned(), value);
                self.needs_kustomize(referrer, written_as);
            }
        }
    }

    /// Gathers what `entry` names, and returns the entry for the copy.
    pub fn follow(&mut self, folder: &Path, entry: &Node, role: Role) -> Value {
        if fields::is_remote(entry.text()) {
            return self.follow_remote(folder, entry, role).unwrap_or_default();
        }
        match self.find(folder, entry, entry.text()) {
            Some(found) => self.gather(folder, &found, role, &entry.place),
            None => Value::Null,
        }
    }

    /// Gathers from another tree, which no path in it may leave.
    pub fn gather_in(
        &mut self,
        tree: &SourceTree,
        folder: &Path,
        found: &ResolvedPath,
        role: Role,
        referrer: &Place,
    ) -> Value {
        let mut inner = Walk {
            source: tree,
            context: self.context,
            report: &mut *self.report,
            inputs: take(&mut self.inputs),
            gathered: self.gathered,
            stack: self.stack.clone(),
            repeats: self.repeats,
        };
        let entry = inner.gather(folder, found, role, referrer);
        (self.inputs, self.repeats) = (inner.inputs, inner.repeats);
        entry
    }

    /// Collects a file or folder, and returns its entry for the copy. The copy holds no links, so that is the real
    /// path.
    fn gather(
        &mut self,
        folder: &Path,
        found: &ResolvedPath,
        role: Role,
        referrer: &Place,
    ) -> Value {
        if self.source.has_too_many_objects() {
            return Value::Null;
        }
        if found.is_folder {
            self.kustomization(&found.real, role, referrer);
        } else if role == Role::Component {
            self.report.error(referrer, "a component must be a folder");
        } else {
            self.manifest(&found.real);
        }
        let pairs = folder.iter().zip(&found.real);
        let shared = pairs.take_while(|(a, b)| a == b).count();
        let up = folder.iter().skip(shared).map(|_| "..".as_ref());
        let path: PathBuf = up.chain(found.real.iter().skip(shared)).collect();
        format!("./{}", path.display()).into()
    }

    fn manifest(&mut self, file: &Path) {
        let Some(text) = self.source.text(file, self.report) else {
            return;
        };
        let items = manifest::read(&text, Dialect::Kustomize, self.report);
        if items.is_empty() {
            self.source.note_empty(file, self.report);
        }
        // Kustomize reads JSON as YAML, which knows neither all its escapes nor two objects in a row.
        let document = |item: &Item| format!("---\n{}\n", packing::to_json(&item.object.0));
        let content = match text.json_values() {
            Some(_) => items.iter().map(document).collect(),
            None => text.content,
        };
        self.inputs.files.insert(file.to_owned(), content.into());
        self.source.count_objects(items.len());
        self.inputs.items.extend(items);
    }

    fn may_enter(&mut self, folder: &Path, referrer: &Place) -> Option<()> {
        let shown = self.source.place(folder);
        self.repeats += usize::from(self.inputs.kustomizations.contains_key(folder));
        let refusal = if let Some(start) = self.stack.iter().position(|open| open == folder) {
            let step = |it: &PathBuf| format!("{} → ", self.source.place(it));
            let path = String::from_iter(self.stack[start..].iter().map(step));
            format!("kustomizations form a cycle: {path}{shown}")
        } else if self.stack.len() >= MAX_DEPTH {
            format!("kustomizations are nested deeper than the limit of {MAX_DEPTH}")
        } else if self.repeats > MAX_REPEATS {
            format!("kustomizations are included again more than the limit of {MAX_REPEATS} times")
        } else if self.source.kustomization_in(folder).is_none() {
            format!("the folder {shown} has no kustomization.yaml")
        } else {
            return Some(());
        };
        self.report.refuse(referrer, refusal)
    }

    /// Gives the kustomization as it is written. The root's transformations reach its charts later, with the overlay's.
    fn kustomization(&mut self, folder: &Path, role: Role, referrer: &Place) -> Option<Node> {
        self.may_enter(folder, referrer)?;
        let document = read_document(self.source, folder, self.report)?;
        self.check_kind(&document, role, referrer);
        if role == Role::Root {
            self.inputs.place = Some(document.place.at(0, 0));
        }
        let resources = document.get("resources").filter(|it| it.is_list());
        self.report.empty.is_explicit |= resources.is_some_and(|it| it.items().is_empty());
        self.inputs.instructions.push(document.clone());
        self.stack.push(folder.to_owned());
        // Kustomize refuses a file with only a header, which Flux lets pass.
        let mut copy = Map::from_iter([("resources".to_owned(), json!([]))]);
        let outer = self.gathered;
        // A component transforms all that its parent has gathered so far.
        if role == Role::Resource {
            (self.gathered.items, self.gathered.charts) =
                (self.inputs.items.len(), self.inputs.charts.len());
        }
        for (name, field, value) in fields::of(&document, self.report) {
            if field != Field::Helm {
                copy.insert(name.to_owned(), self.field(folder, name, field, value));
            } else if name == "helmCharts" {
                self.charts(folder, &document, value);
            }
        }
        self.stack.pop();
        self.inputs.kustomizations.insert(folder.to_owned(), copy);
        if role != Role::Root {
            self.transform_charts(folder, &document);
        }
        self.gathered = outer;
        Some(document)
    }

    fn check_kind(&mut self, document: &Node, role: Role, referrer: &Place) {
        let file = document.place.at(0, 0);
        match (document.text_of("kind"), role) {
            ("Component", Role::Resource) => {
                let message = format!("{file} is a Component; list it under components");
                self.report.error(referrer, message);
            }
            ("" | "Kustomization", Role::Component) => {
                let message = format!("{file} must have kind: Component to be a component");
                self.report.error(referrer, message);
            }
            ("" | "Kustomization" | "Component", _) => {}
            _ => self.report.error(
                &document.nearest(&["kind"]).place,
                "kind must be Kustomization or Component",
            ),
        }
    }

    /// Follows one field, and returns its value for the copy.
    fn field(&mut self, folder: &Path, name: &'static str, field: Field, value: &Node) -> Value {
        let role = match field {
            Field::Header => return value.value(Dialect::Kubectl),
            Field::Resources => Role::Resource,
            Field::Components => Role::Component,
            _ => {
                self.needs_kustomize(&value.place, name);
                return self.transformation(folder, name, field, value);
            }
        };
        if !value.is_list() {
            self.report
                .error(&value.place, format!("{name} must be a list of paths"));
        }
        let follow = |entry| self.follow(folder, entry, role);
        value.items().iter().map(follow).collect()
    }
}
