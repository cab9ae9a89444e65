//! Types the filled-in values of the custom resources whose CRDs the blueprint declares.

use std::collections::HashMap;

use windlass_api::{policy, template};
use windlass_engine::{GroupKind, Object, kinds, schema::Schema};

use crate::loaded::Component;

/// The values of any other custom resource are typed when it is applied, by the CRD in the cluster.
pub fn type_by_declared_crds(components: &mut [Component]) {
    let schemas = schemas(components);
    for component in components {
        for declared in component.objects.iter_mut().chain(&mut component.hook) {
            let object = &mut declared.object;
            if let Some(Some(schema)) = wanted_by(object).and_then(|it| schemas.get(&it)) {
                template::apply_schema(object, Some(schema));
            }
        }
    }
}

/// The kind and the version of an object that has a value whose type is in doubt.
fn wanted_by(object: &Object) -> Option<(GroupKind, String)> {
    let is_in_doubt = template::needs_schema(object) || template::is_template(object);
    is_in_doubt.then(|| (object.kind(), object.version().to_owned()))
}

fn schemas(components: &[Component]) -> HashMap<(GroupKind, String), Option<Schema>> {
    let declared = components.iter().flat_map(Component::declared);
    let (mut crds, mut wanted) = (HashMap::new(), HashMap::new());
    for object in declared.map(|it| &it.object) {
        // The cluster may have another CRD than one that is never updated.
        if let Some((kind, _)) = kinds::defined_by(object)
            && !policy::is_ignored(object)
            && !policy::is_create_only(object)
        {
            crds.insert(kind, object);
        }
        if let Some(key) = wanted_by(object) {
            wanted.insert(key, None);
        }
    }
    for ((kind, version), schema) in &mut wanted {
        *schema = crds.get(kind).and_then(|crd| Schema::of_crd(crd, version));
    }
    wanted
}
