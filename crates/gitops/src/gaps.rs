//! Deals with the parts of a repository that cannot be expanded.

use std::collections::HashSet;

use windlass_api::template;
use windlass_blueprint::{DeclaredObject, PLACEHOLDER, Place, Report};
use windlass_engine::{ObjectId, schema::packing};

use crate::roles::component_of;

/// Why a source or a Kustomization cannot be used.
#[derive(Clone)]
pub struct Obstacle {
    pub place: Place,
    pub cause: String,
    /// The files are wrong, so it is an error for every command.
    pub is_mistake: bool,
}

impl Obstacle {
    pub fn mistake(place: &Place, cause: String) -> Self {
        Self {
            is_mistake: true,
            ..Self::limit(place, cause)
        }
    }

    /// One that lies with a server, the cluster or Windlass.
    pub fn limit(place: &Place, cause: String) -> Self {
        Self {
            place: place.clone(),
            cause,
            is_mistake: false,
        }
    }

    /// Fails for an object of which a part is not known yet.
    pub fn check_is_known(declared: &DeclaredObject) -> Result<(), Self> {
        let (mut object, id) = (declared.object.clone(), declared.object.id());
        if let Some(name) = template::variables_in(&object).first() {
            let written = declared.node.as_ref();
            let place = written.and_then(|it| it.find(&format!("${{{name}")));
            let cause = format!(
                "{id} needs the variable {name}, whose ConfigMap or Secret was not found; create that first, or use --set"
            );
            return Err(Self::limit(
                place.as_ref().unwrap_or(&declared.place),
                cause,
            ));
        }
        // These only pass the placeholder on.
        object.remove(&["spec", "postBuild"]);
        object.remove(&["spec", "patches"]);
        match packing::to_json(&object.0).contains(PLACEHOLDER) {
            true => Err(Self::limit(
                &declared.place,
                format!("{id} holds a value that is not decrypted"),
            )),
            false => Ok(()),
        }
    }
}

/// What was not expanded.
pub struct Gaps {
    /// The command needs no cluster, so it shows as much as it can.
    pub is_offline: bool,
    /// Some objects are missing, so a name that is not found may be among them.
    pub has_any: bool,
    /// The components of the Kustomizations that were not built.
    pub skipped: HashSet<String>,
}

impl Gaps {
    pub fn new(is_offline: bool) -> Self {
        Self {
            is_offline,
            has_any: false,
            skipped: HashSet::new(),
        }
    }

    /// Notes a Kustomization whose mistakes have been reported.
    pub fn note(&mut self, kustomization: &ObjectId) {
        self.skipped.insert(component_of(kustomization));
        self.has_any = true;
    }

    /// Reports why a Kustomization is not built. Applying the rest could prune its objects, so that is refused.
    pub fn skip(&mut self, kustomization: &ObjectId, obstacle: &Obstacle, report: &mut Report) {
        let (Obstacle { place, cause, .. }, errors) = (obstacle, report.error_count());
        match self.is_offline && !obstacle.is_mistake {
            true => report.warn(
                place,
                format!("{kustomization} and all that it declares are left out: {cause}"),
            ),
            false => report.error(place, cause),
        }
        report.involve(errors, &[&component_of(kustomization)]);
        self.note(kustomization);
    }
}
