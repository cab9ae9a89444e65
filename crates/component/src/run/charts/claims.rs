//! Keeps track of which component declares which object, and waits for which other, while charts are being rendered.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use windlass_api::{Blueprint, ComponentSpec, InferredDependency, ServiceAccount, names};
use windlass_engine::{
    Object, ObjectId, kinds,
    order::{Graph, backing, infer_edges},
};

use crate::{
    Error, Result,
    compose::{Composed, Family},
    progress::{Progress, Reason},
    store::{Record, Render},
    team::may_delay,
};

/// The objects and the edges of a blueprint, as far as they are final.
#[derive(Default)]
pub(super) struct Claims {
    declarers: HashMap<ObjectId, String>,
    /// The components whose stored objects are not final, for they are pending or no longer declared.
    pub yielding: HashSet<String>,
    /// The objects that those of other components may have to wait for.
    providers: Vec<(String, Object)>,
    /// Each wait of one component for another.
    pub edges: Vec<(String, String)>,
    family: Family,
    accounts: HashMap<String, ServiceAccount>,
}

fn is_provider(object: &Object) -> bool {
    kinds::is_container(&object.kind())
        || object.is(&kinds::API_SERVICE)
        || object.is(&kinds::STORAGE_CLASS)
        || backing::of(object).is_some()
}

impl Claims {
    pub fn of(composed: &Composed) -> Self {
        let (pending, settled): (Vec<_>, Vec<_>) = composed
            .declared
            .iter()
            .partition(|it| it.spec.awaits_render());
        let objects = settled.iter().flat_map(|record| {
            let objects = record.named_objects();
            objects.filter(move |it| record.spec.speaks_for(it.1.namespace()))
        });
        let accounts = (composed.declared.iter())
            .filter_map(|it| Some((it.name().to_owned(), it.spec.service_account.clone()?)));
        let providers = composed.declared.iter().flat_map(Record::named_objects);
        let edges = composed.declared.iter().flat_map(Record::edges);
        Self {
            declarers: objects
                .map(|(name, it)| (it.id(), name.to_owned()))
                .collect(),
            yielding: (pending.into_iter().chain(&composed.undeclared))
                .map(|it| it.name().to_owned())
                .collect(),
            providers: Vec::from_iter(
                providers
                    .filter(|it| is_provider(it.1))
                    .map(|it| (it.0.to_owned(), it.1.clone())),
            ),
            edges: edges.map(|it| (it.0.to_owned(), it.1.to_owned())).collect(),
            family: Family::of(composed.declared.iter().filter_map(Record::parent_edge)),
            accounts: accounts.collect(),
        }
    }

    /// Says whether the object is this component's.
    pub fn claim_one(&mut self, component: &str, id: ObjectId) -> bool {
        self.declarers
            .entry(id)
            .or_insert_with(|| component.to_owned())
            == component
    }

    /// Makes a render's objects final. It loses the CRDs that another component has, and any other such is a mistake.
    pub fn claim(
        &mut self,
        component: &str,
        spec: &ComponentSpec,
        render: &mut Render,
    ) -> Result<(), Progress> {
        let rival = |it: &Object| self.declarers.get(&it.id()).filter(|it| *it != component);
        let crds = &mut render.rendered.crds;
        (render.objects)
            .retain(|it| !(it.is(&kinds::CRD) && rival(it).is_some() && crds.remove(it.name())));
        if let Some((object, other)) = render.objects.iter().find_map(|it| Some((it, rival(it)?))) {
            let message = format!(
                "its chart gives {}, which {other} declares too",
                object.id()
            );
            return Err(Progress::failed(Reason::RenderFailed, message));
        }
        if !self.yielding.contains(component) {
            self.declarers.retain(|_, it| it != component);
        }
        let own = render
            .objects
            .iter()
            .filter(|it| spec.speaks_for(it.namespace()));
        self.declarers
            .extend(own.map(|it| (it.id(), component.to_owned())));
        self.providers.retain(|it| it.0 != component);
        let providers = render.objects.iter().filter(|it| is_provider(it));
        self.providers
            .extend(providers.map(|it| (component.to_owned(), it.clone())));
        Ok(())
    }

    /// The dependencies that a new render implies, but for those that would close a cycle of waits.
    pub fn infer(&mut self, record: &Record) -> Vec<InferredDependency> {
        let providers = Vec::from_iter(self.providers.iter().map(|(name, it)| (name.as_str(), it)));
        let mut edges = infer_edges(&providers, &Vec::from_iter(record.named_objects()));
        let spec = &record.spec;
        edges.retain(|edge| {
            !spec.depends_on.iter().any(|it| it == edge.to)
                && !self.family.is_line(edge.from, edge.to)
                && may_delay(
                    self.accounts.get(edge.to).map(|it| &*it.namespace),
                    spec.team(),
                )
        });
        if edges.is_empty() {
            return Vec::new();
        }
        let mut graph = Graph::default();
        graph.extend(
            self.edges
                .iter()
                .map(|(from, to)| (from.as_str(), to.as_str())),
        );
        let cyclic = graph.extend(edges.iter().map(|it| (it.from, it.to)));
        let kept = edges
            .into_iter()
            .filter(|it| !cyclic.contains(&(it.from, it.to)));
        let inferred = Vec::from_iter(kept.map(|it| InferredDependency {
            name: it.to.to_owned(),
            reason: it.reason,
        }));
        self.edges.extend(
            inferred
                .iter()
                .map(|it| (record.name().to_owned(), it.name.clone())),
        );
        inferred
    }
}

/// Takes out of the stored renders the objects that another component now declares.
///
/// Only a chart that is about to be rendered again can have given one up. But a CRD is simply left to the other.
pub(in crate::run) fn resolve_overlaps(blueprint: &mut Blueprint) -> Result<()> {
    let mut declarers: HashMap<ObjectId, String> = HashMap::new();
    let mut all = Vec::from_iter(
        blueprint
            .components
            .iter_mut()
            .filter(|it| !it.spec.is_destroy_only()),
    );
    all.sort_by_key(|it| (it.spec.awaits_render(), it.spec.release.is_some()));
    for declaration in all {
        let (name, spec) = (
            names::record(&blueprint.name, &declaration.name),
            &mut declaration.spec,
        );
        let is_pending = spec.awaits_render();
        for object in Vec::from_iter(
            spec.objects
                .extract_if(.., |it| declarers.contains_key(&it.id())),
        ) {
            let mut rendered = spec.rendered.as_mut().map(Arc::make_mut);
            let is_crd = object.is(&kinds::CRD)
                && rendered
                    .as_mut()
                    .is_some_and(|it| it.crds.remove(object.name()));
            match rendered {
                _ if is_crd => {}
                // Without the object, the stored render is no longer what any inputs give.
                Some(rendered) if is_pending => rendered.key.clear(),
                None if is_pending => {}
                _ => {
                    return Err(Error::DeclaredTwice {
                        first: declarers.remove(&object.id()).unwrap_or_default(),
                        object: object.id().into(),
                        second: name,
                    });
                }
            }
        }
        if !is_pending {
            let own = spec
                .objects
                .iter()
                .filter(|it| spec.speaks_for(it.namespace()));
            declarers.extend(own.map(|it| (it.id(), name.clone())));
        }
    }
    Ok(())
}
