//! The two operands, and the names in which they differ.

use windlass_engine::{GroupKind, ObjectId, kinds};

/// One of the two operands: the controller manager, or the route controller manager.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Manager {
    Main,
    Route,
}

impl Manager {
    pub const BOTH: [Self; 2] = [Self::Main, Self::Route];

    pub fn pick<T>(self, main: T, route: T) -> T {
        match self {
            Self::Main => main,
            Self::Route => route,
        }
    }

    pub fn namespace(self) -> &'static str {
        self.pick(
            "openshift-controller-manager",
            "openshift-route-controller-manager",
        )
    }

    /// Of its Deployment, its container, its Service and its Component.
    pub fn name(self) -> &'static str {
        self.pick("controller-manager", "route-controller-manager")
    }

    /// Its command, and the stem of its account's name.
    pub fn program(self) -> &'static str {
        self.pick(self.namespace(), self.name())
    }

    pub fn account(self) -> String {
        format!("{}-sa", self.program())
    }

    pub fn id(self, kind: GroupKind, name: &str) -> ObjectId {
        ObjectId::new(kind, self.namespace(), name)
    }

    pub fn deployment(self) -> ObjectId {
        self.id(kinds::DEPLOYMENT, self.name())
    }

    pub fn config_map(self, name: &str) -> ObjectId {
        self.id(kinds::CONFIG_MAP, name)
    }
}
