//! What the reconcilers of one process share.

use windlass_engine::{Cluster, Resource, cluster::Query};

use crate::{
    event::Reporter,
    names::{BLUEPRINT_LABEL, COMPONENT_LABEL},
    store::Store,
};

pub(crate) struct Context {
    pub cluster: Cluster,
    pub store: Store,
    pub reporter: Reporter,
    /// Selects the objects of every Component in reach, so that one watch serves each kind.
    selector: String,
}

impl Context {
    /// A context for the Components of one blueprint, or for any.
    pub fn new(cluster: &Cluster, reporter: &Reporter, blueprint: Option<&str>) -> Self {
        Self {
            cluster: cluster.clone(),
            store: Store::new(cluster),
            reporter: reporter.clone(),
            selector: match blueprint {
                Some(name) => format!("{COMPONENT_LABEL},{BLUEPRINT_LABEL}={name}"),
                None => COMPONENT_LABEL.to_owned(),
            },
        }
    }

    /// The objects of a kind that carry our labels.
    pub fn labelled(&self, resource: &Resource) -> Query {
        Query::all(resource).labelled(&self.selector)
    }
}
