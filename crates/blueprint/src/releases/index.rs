//! Finds the HelmReleases and Flux sources of a whole blueprint by the names that refer to them.

use std::{
    collections::HashMap,
    fmt,
    path::{Path, PathBuf},
    rc::Rc,
};

use windlass_api::{policy, spelling::nearest};
use windlass_engine::{GroupKind, Object, ObjectId};

use crate::{
    diagnostic::Place,
    document::{Fields, namespace},
    loaded::{Component, DeclaredObject},
};

const HELM_GROUP: &str = "helm.toolkit.fluxcd.io";
const KUSTOMIZE_GROUP: &str = "kustomize.toolkit.fluxcd.io";
const SOURCE_GROUP: &str = "source.toolkit.fluxcd.io";
const EXPAND: &str = "windlass.dev/expand";

/// Whether one of Flux's controllers serves its kind.
pub fn is_of_flux(object: &Object) -> bool {
    object.kind_parts().0.ends_with(".toolkit.fluxcd.io")
}

/// Whether it is marked to be applied as it is written.
///
/// A Kustomization or HelmRelease that is marked to be ignored is not: it becomes a suspended component. Without a
/// component, what it has deployed would be pruned.
pub fn is_left_to_flux(object: &Object) -> bool {
    let mut marks = object
        .annotation(EXPAND)
        .into_iter()
        .chain(object.label(EXPAND));
    let deploys = matches!(
        object.kind_parts(),
        (HELM_GROUP, "HelmRelease") | (KUSTOMIZE_GROUP, "Kustomization")
    );
    marks.any(|it| it.eq_ignore_ascii_case("disabled")) || (policy::is_ignored(object) && !deploys)
}

/// Whether it is a HelmRelease whose chart Windlass runs itself.
pub fn is_expanded(object: &Object) -> bool {
    object.kind_parts() == (HELM_GROUP, "HelmRelease")
        && matches!(object.version(), "v2" | "v2beta2" | "v2beta1")
        && !is_left_to_flux(object)
}

/// The objects that `up` applies, each with the index of its component. A hook's objects stay as they are.
pub fn applied(components: &[Component]) -> impl Iterator<Item = (usize, &DeclaredObject)> {
    let numbered = components.iter().enumerate();
    let numbered = numbered.filter(|(_, it)| !it.spec.is_destroy_only());
    numbered.flat_map(|(at, component)| component.objects.iter().map(move |it| (at, it)))
}

/// A field that names one of Flux's objects.
pub struct Reference {
    pub kind: String,
    /// The referrer's, unless it names its own. Empty for the default namespace.
    pub namespace: String,
    pub has_namespace: bool,
    pub name: String,
    pub place: Place,
}

impl Reference {
    /// Reads `name` and `namespace`, and `kind` unless that is given.
    pub fn read(fields: &mut Fields<'_, '_>, kind: Option<&str>, referrer: &str) -> Option<Self> {
        fields.ignore(&["apiVersion"]);
        let kind = kind.map(str::to_owned).or_else(|| fields.required("kind"));
        let (name, own) = (fields.required("name"), namespace(fields, "namespace"));
        Some(Self {
            kind: kind?,
            has_namespace: own.is_some(),
            namespace: own.unwrap_or_else(|| referrer.to_owned()),
            name: name?,
            place: fields.node.place.clone(),
        })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{} {}", self.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}

/// The objects of one kind, each list in the order of the files.
#[derive(Default)]
struct OfKind<'a> {
    all: Vec<&'a DeclaredObject>,
    /// By name, and then by namespace.
    by_name: HashMap<&'a str, HashMap<&'a str, Vec<&'a DeclaredObject>>>,
}

/// The HelmReleases and sources of a blueprint, by kind.
pub struct Index<'a> {
    by_kind: Rc<HashMap<&'a str, OfKind<'a>>>,
    /// The namespace of the team that asks. It finds no source elsewhere, and gets no hint about other namespaces.
    pub team: Option<&'a str>,
    /// The folders that the front end has given for some sources.
    folders: &'a HashMap<ObjectId, PathBuf>,
}

impl<'a> Index<'a> {
    pub fn of(components: &'a [Component], folders: &'a HashMap<ObjectId, PathBuf>) -> Self {
        let mut by_kind: HashMap<&'a str, OfKind<'a>> = HashMap::new();
        for (at, declared) in applied(components) {
            if let (HELM_GROUP | SOURCE_GROUP, kind) = declared.object.kind_parts()
                && components[at].speaks_for(declared.object.namespace())
            {
                let (of_kind, object) = (by_kind.entry(kind).or_default(), &declared.object);
                of_kind.all.push(declared);
                let named = of_kind.by_name.entry(object.name()).or_default();
                named.entry(object.namespace()).or_default().push(declared);
            }
        }
        Self {
            by_kind: Rc::new(by_kind),
            team: None,
            folders,
        }
    }

    /// The same index, for the releases that this component declares.
    pub fn seen_by(&self, component: &'a Component) -> Self {
        Self {
            by_kind: self.by_kind.clone(),
            team: component.team.as_deref(),
            folders: self.folders,
        }
    }

    fn shows(&self, namespace: &str) -> bool {
        self.team.is_none_or(|it| it == namespace)
    }

    /// The folder that stands for a source, if the front end has given one.
    pub fn folder_of(&self, wanted: &Reference) -> Option<&'a Path> {
        let kind = GroupKind {
            group: SOURCE_GROUP.into(),
            kind: wanted.kind.clone().into(),
        };
        let id = ObjectId::new(kind, &wanted.namespace, &wanted.name);
        let found = self.folders.get(&id).filter(|_| self.shows(&id.namespace));
        found.map(PathBuf::as_path)
    }

    /// The object that is meant. The default namespace is not known yet, so it may be any that the other side names.
    pub fn find(&self, wanted: &Reference) -> Option<&'a DeclaredObject> {
        let of_kind = self.by_kind.get(wanted.kind.as_str())?;
        let named = of_kind.by_name.get(wanted.name.as_str())?;
        // As in Flux, a team's release may depend on any other.
        let is_shown = |namespace: &str| wanted.kind == "HelmRelease" || self.shows(namespace);
        let mut namespaces = [wanted.namespace.as_str(), ""].into_iter();
        let exact = namespaces.find_map(|it| named.get(it).filter(|_| is_shown(it)));
        if exact.is_some() || !wanted.namespace.is_empty() {
            return exact?.first().copied();
        }
        let mut shown = named
            .values()
            .flatten()
            .copied()
            .filter(|it| is_shown(it.object.namespace()));
        let first = shown.next()?;
        shown.next().is_none().then_some(first)
    }

    /// The object that a reference which finds none has probably misspelt. No object refers to itself.
    pub fn similar(&self, wanted: &Reference, referrer: &Object) -> Option<&'a Object> {
        let is_near = |given: &str, actual: &str| nearest(given, [actual]).is_some();
        let is_meant = |it: &&Object| match it.name() == wanted.name {
            true => !wanted.has_namespace || is_near(&wanted.namespace, it.namespace()),
            false => it.namespace() == wanted.namespace && is_near(&wanted.name, it.name()),
        };
        let of_kind = self.by_kind.get(wanted.kind.as_str())?;
        let all = of_kind.all.iter().copied().map(|it| &it.object);
        let all = all.filter(|it| self.shows(it.namespace()));
        all.filter(is_meant).find(|it| it.id() != referrer.id())
    }
}
