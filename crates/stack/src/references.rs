//! The objects that a Stack reads and writes. All are in its namespace.

use serde::Deserialize;
use windlass_engine::{Object, ObjectId, kinds};

use crate::{
    ApiGroup,
    api::{OutputsTarget, StackSpec, StoreKind},
};

fn spec_of(object: &Object) -> Option<(ApiGroup, StackSpec)> {
    let api_group = ApiGroup::of(object)?;
    Some((api_group, StackSpec::deserialize(&object.0["spec"]).ok()?))
}

/// The ConfigMaps, Secrets and Stacks that a Stack reads. Other kinds read nothing.
pub fn reads(object: &Object) -> Vec<ObjectId> {
    let Some((api_group, spec)) = spec_of(object) else {
        return Vec::new();
    };
    let template = spec.template_from.map(|it| (it.kind.kind(), it.name));
    let parameters =
        (spec.parameters_from.into_iter()).map(|it| (it.kind.kind(api_group), it.name));
    let all = template.into_iter().chain(parameters);
    all.map(|(kind, name)| ObjectId::new(kind, object.namespace(), name))
        .collect()
}

/// The ConfigMaps and Secrets that get a Stack's outputs. Other kinds write nothing.
pub fn writes(object: &Object) -> Vec<ObjectId> {
    let targets = spec_of(object).map(|(api_group, spec)| targets(api_group, object.name(), &spec));
    let id = |it: OutputsTarget| ObjectId::new(it.kind.kind(), object.namespace(), it.name);
    targets.into_iter().flatten().map(id).collect()
}

pub(crate) fn targets(api_group: ApiGroup, name: &str, spec: &StackSpec) -> Vec<OutputsTarget> {
    let implied = OutputsTarget {
        kind: StoreKind::ConfigMap,
        name: format!("{name}-cm"),
        keys: Default::default(),
    };
    let is_declared = (spec.outputs_to.as_ref())
        .is_some_and(|it| it.kind.kind() == kinds::CONFIG_MAP && it.name == implied.name);
    let implied = (api_group == ApiGroup::Cuppett && !is_declared).then_some(implied);
    spec.outputs_to.clone().into_iter().chain(implied).collect()
}
