//! The webhook configurations as one pass has read them.

use std::sync::Arc;

use windlass_engine::{Error, Object};

use crate::webhook::{
    registration,
    rotation::{Bundle, Trust},
    takeover,
};

/// The live webhook configurations that lead, or could lead, to Windlass.
pub(super) struct Configurations {
    pub mutating: Option<Arc<Object>>,
    /// Pods are admitted without it, so a pass goes on when it cannot be read.
    pub validating: Result<Option<Arc<Object>>, Error>,
    pub original: Option<Arc<Object>>,
}

impl Configurations {
    pub fn repointed(&self) -> Option<&Object> {
        (self.original.as_deref()).filter(|it| takeover::is_repointed(it))
    }

    pub fn trust(&self) -> Trust {
        let mut others = match &self.validating {
            Ok(stored) => bundles(stored.as_deref()),
            // What cannot be read is not known to trust anything.
            Err(_) => vec![Bundle::default()],
        };
        others.extend(bundles(self.repointed()));
        Trust {
            essential: bundles(self.mutating.as_deref()),
            others,
        }
    }

    /// A CA that something has put back in the original's configuration is not among these.
    pub fn own_bundles(&self) -> Vec<Bundle> {
        let mut own = bundles(self.mutating.as_deref());
        if let Ok(validating) = &self.validating {
            own.extend(bundles(validating.as_deref()));
        }
        own
    }

    pub fn takes_pods(&self) -> bool {
        (self.mutating.as_deref()).is_some_and(registration::takes_pods)
    }
}

fn bundles(configuration: Option<&Object>) -> Vec<Bundle> {
    let entries = (configuration.into_iter()).flat_map(|it| it.list("/webhooks"));
    entries.map(registration::bundle_of).collect()
}
