//! The Leases through which Autopilot's leader and the nodes agree on who drains.

use jiff::Timestamp;
use windlass_engine::{Object, ObjectId, Resource, Result, kinds, lease, watch::Observer};

/// The namespace of the leader's Lease.
pub const NAMESPACE: &str = "k0s-autopilot";
/// The name of the leader's Lease.
pub const LEASE: &str = "k0s-autopilot-controller";
/// On the leader's Lease, names a holder that drains. On a kubelet's, says that the node lets it.
pub const CORDONING_LABEL: &str = "autopilot.k0sproject.io/central-cordoning";
/// What the identity of a Windlass leader begins with.
pub const IDENTITY_PREFIX: &str = "windlass.";

/// The leader's Lease.
pub fn lease_id() -> ObjectId {
    ObjectId::new(kinds::LEASE, NAMESPACE, LEASE)
}

/// A kubelet's Lease.
pub fn node_lease_id(name: &str) -> ObjectId {
    ObjectId::new(kinds::LEASE, "kube-node-lease", name)
}

/// The holder of Autopilot's Lease, which is either Windlass or k0s.
#[derive(Clone, Debug, PartialEq)]
pub struct Leader {
    /// The Lease's holder.
    pub identity: String,
    /// It drains the nodes that let it.
    pub drains: bool,
}

impl Leader {
    /// The holder of a Lease that has not run out.
    pub fn of(lease: &Object, now: Timestamp) -> Option<Self> {
        lease::current_holder(lease, now).map(|(holder, _)| Self {
            identity: holder.to_owned(),
            drains: lease.label(CORDONING_LABEL) == Some(holder),
        })
    }

    /// The current leader, if that is k0s's own Autopilot.
    pub async fn k0s(observer: &Observer) -> Result<Option<Self>> {
        let leases = Resource::built_in(kinds::LEASE);
        let lease = observer.one(&leases, &lease_id()).await?;
        let leader = lease.and_then(|it| Self::of(&it, Timestamp::now()));
        Ok(leader.filter(|it| !it.is_windlass()))
    }

    /// Whether it is not k0s.
    pub fn is_windlass(&self) -> bool {
        self.identity.starts_with(IDENTITY_PREFIX)
    }
}
