//! The spec of the `Component` resource.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use windlass_engine::{
    GoDuration, Object, ObjectId, kinds,
    order::backing,
    readiness::{self, HealthCheck},
};

use super::{ComponentStatus, DriftPolicy, Given, Release, Rendered};

/// A set of objects that is applied, awaited and removed as one.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "windlass.dev",
    version = "v1alpha1",
    kind = "Component",
    status = "ComponentStatus",
    derive = "PartialEq",
    validation = Rule::new("self.metadata.name.size() <= 63").message("the name must fit in a label: at most 63 characters"),
    validation = Rule::new("!has(self.spec.dependsOn) || !(self.metadata.name in self.spec.dependsOn)").message("a Component cannot depend on itself"),
    doc = "A set of objects that Windlass applies, awaits and removes as one.",
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ComponentSpec {
    /// Names of the Components that must be ready before this one starts, and that outlive it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 10_000), inner(length(min = 1, max = 63)))]
    pub depends_on: Vec<String>,
    /// Dependencies that the objects imply, such as a custom resource on its CRD. Written by `windlass up`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inferred_depends_on: Vec<InferredDependency>,
    /// Earlier dependencies, which still order the deletion of objects that await pruning. Written by `windlass up`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_depends_on: Vec<String>,
    /// Names of the Components whose objects must be applied, not ready, before this one first starts. One that fails,
    /// does not exist or would close a cycle is not waited for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 10_000), inner(length(min = 1, max = 63)))]
    pub after_applied: Vec<String>,
    /// The Component among whose objects this one was declared. They start together, and this one is deleted after the
    /// parent's custom resources and before its other objects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// The service account as which the objects are written and deleted. Default: Windlass's own identity.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_account: Option<ServiceAccount>,
    /// The Helm release that the objects belong to. Written by `windlass up`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<Release>,
    /// What the operator does with the objects. Default: Managed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub management_state: Option<ManagementState>,
    /// Neither `windlass up` nor the operator writes the objects. The operator does not tear them down, and still reports how they are. Default: false.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suspend: Option<bool>,
    /// What counts as drift, and what the operator does about it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drift: Option<DriftPolicy>,
    /// The objects. Do not put a Secret here: whoever can read Components could read it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<Object>,
    /// A hook that runs to completion before the objects are deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cleanup: Option<Hook>,
    /// The objects are a hook: not applied on the way up, but run before anything is torn down.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub destroy_only: Option<bool>,
    /// False keeps the component and its record when the blueprint goes down. Default: true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub destroy: Option<bool>,
    /// Whether dependents wait until the objects are ready, and not just applied. Default: true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait: Option<bool>,
    /// Objects that must be ready whatever `wait` says, as `<namespace>_<name>_<group>_<Kind>`. They need not be its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub health_checks: Vec<ObjectId>,
    /// Whether an object that is no longer declared is deleted. Default: true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prune: Option<bool>,
    /// Whether an object is deleted and made again when an immutable field changes. Default: false.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub force: Option<bool>,
    /// How long the objects may take to become ready. Default: 5m, or 30m if one stands for cloud resources.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<GoDuration>,
    /// How long a teardown may go without progress. Default: 30m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delete_timeout: Option<GoDuration>,
    /// The longest pause between two tries of a failing request. Default: 2m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_interval: Option<GoDuration>,
    /// How often the operator looks again although no watch has reported a change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<GoDuration>,
    /// CEL that decides when objects of a kind are ready, in place of the built-in rules.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub health_check_exprs: Vec<HealthCheck>,
    /// Fills in the objects that are annotated `windlass.dev/template: "true"`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variables: Option<Variables>,
    /// Where the component was declared. Written by `windlass up`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// Secrets, and whatever is too large for this record. Written by `windlass up`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub payload: Option<BlobRef>,
    /// Every object that may exist: those declared and those that await pruning. Written by `windlass up`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inventory: Vec<Entry>,
    /// Stands in for an inventory that is too large for this record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inventory_ref: Option<BlobRef>,
    /// The values of Secrets that other objects of this component hold too. They are stored only in the payload.
    #[serde(skip)]
    pub secret_values: BTreeSet<String>,
    /// The hooks and other results of the release's render. They are stored only in the payload.
    #[serde(skip)]
    pub rendered: Option<Arc<Rendered>>,
}

impl ComponentSpec {
    /// The fields that say which objects and Components this one owns or needs.
    pub const INDEXED_FIELDS: [&str; 14] = [
        "release",
        "serviceAccount",
        "dependsOn",
        "inferredDependsOn",
        "objects",
        "destroy",
        "destroyOnly",
        "prune",
        "wait",
        "managementState",
        "suspend",
        "variables",
        "inventory",
        "inventoryRef",
    ];

    /// Whether the objects are a hook that only a teardown runs.
    pub fn is_destroy_only(&self) -> bool {
        self.destroy_only.unwrap_or(false)
    }

    /// Whether the operator is to write nothing.
    pub fn is_suspended(&self) -> bool {
        self.suspend.unwrap_or(false)
    }

    /// Whether the component survives a teardown of its blueprint.
    pub fn stays(&self) -> bool {
        !self.destroy.unwrap_or(true)
    }

    /// How long the objects may take to become ready.
    pub fn ready_within(&self) -> Duration {
        let is_slow = self.objects.iter().any(|it| backing::of(it).is_some());
        let ruled = self.objects.iter().filter_map(readiness::rule_for);
        match ruled.map(|it| it.timeout).max() {
            Some(patience) if self.timeout.is_none() => patience,
            _ => or_minutes(self.timeout, if is_slow { 30 } else { 5 }),
        }
    }

    /// How long a teardown may go without progress.
    pub fn progress_within(&self) -> Duration {
        or_minutes(self.delete_timeout, 30)
    }

    /// The longest pause between two tries.
    pub fn retry_within(&self) -> Duration {
        or_minutes(self.retry_interval, 2)
    }

    /// The declared and the inferred dependencies.
    pub fn dependencies(&self) -> impl Iterator<Item = &String> {
        let inferred = self.inferred_depends_on.iter().map(|edge| &edge.name);
        self.depends_on.iter().chain(inferred)
    }

    /// Every Component whose objects must outlive this one's.
    pub fn outlived_by(&self) -> impl Iterator<Item = &String> {
        self.dependencies().chain(&self.former_depends_on)
    }

    /// Whether others may rely on what it declares in a namespace. The server may refuse a team any but its own.
    pub fn speaks_for(&self, namespace: &str) -> bool {
        (self.service_account.as_ref()).is_none_or(|it| it.namespace == namespace)
    }

    /// The Sync that has stored it, if one has.
    pub fn sync(&self) -> Option<&str> {
        self.origin.as_ref()?.sync.as_deref()
    }

    /// Whether it is a release whose chart or values have changed, and are not rendered yet.
    pub fn awaits_render(&self) -> bool {
        self.release.as_ref().is_some_and(|it| it.pending)
    }

    /// The namespace of the service account that it acts as.
    pub fn team(&self) -> Option<&str> {
        self.service_account.as_ref().map(|it| &*it.namespace)
    }
}

fn or_minutes(given: Option<GoDuration>, minutes: u64) -> Duration {
    let given = given.map(|it| it.0).filter(|it| !it.is_zero());
    given.unwrap_or(Duration::from_secs(minutes * 60))
}

/// What the operator does with a component's objects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum ManagementState {
    /// Apply them, and repair them.
    #[default]
    Managed,
    /// The same as Managed.
    Force,
    /// Write none of them.
    Unmanaged,
    /// Tear them down, and keep the Component.
    Removed,
}

/// A service account that a Component acts as.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServiceAccount {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl ServiceAccount {
    /// The object that it names.
    pub fn id(&self) -> ObjectId {
        ObjectId::new(kinds::SERVICE_ACCOUNT, &self.namespace, &self.name)
    }

    /// The name of its user.
    pub fn user(&self) -> String {
        format!("system:serviceaccount:{}:{}", self.namespace, self.name)
    }
}

/// A dependency that nobody declared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InferredDependency {
    /// The name of the Component.
    pub name: String,
    /// Which object needs which.
    pub reason: String,
}

/// Objects that are applied, awaited until they have completed, and deleted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hook {
    /// The objects, typically a Job and its permissions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<Object>,
    /// How long they may take. Default: 30m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<GoDuration>,
}

impl Hook {
    /// How long the hook may take.
    pub fn complete_within(&self) -> Duration {
        or_minutes(self.timeout, 30)
    }
}

/// Variables that are known only in the cluster. `values` beat `from`, which beats `defaults`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Variables {
    /// Used when no source has the variable.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub defaults: BTreeMap<String, String>,
    /// ConfigMaps and Secrets whose keys are variables. A later one wins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub from: Vec<VariableSource>,
    /// Used whatever the sources say.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub values: BTreeMap<String, String>,
    /// A variable that nothing supplies is the empty string, instead of being waited for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unset_is_empty: bool,
}

/// A ConfigMap or Secret whose keys are variables.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct VariableSource {
    /// `ConfigMap` or `Secret`.
    pub kind: SourceKind,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Whether to go on without it when it does not exist.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

impl VariableSource {
    /// The object that it names.
    pub fn id(&self) -> ObjectId {
        let kind = match self.kind {
            SourceKind::ConfigMap => kinds::CONFIG_MAP,
            SourceKind::Secret => kinds::SECRET,
        };
        ObjectId::new(kind, &self.namespace, &self.name)
    }
}

/// The kinds that can hold variables.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum SourceKind {
    /// A ConfigMap.
    ConfigMap,
    /// A Secret.
    Secret,
}

/// Where a component was declared, and what applies it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    /// The component's name in its blueprint.
    pub component: String,
    /// The Git remote and the path inside it, else the folder.
    pub source: String,
    /// The namespace that was given to objects without one. Unset if none needed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// What applies the objects.
    pub driver: Driver,
    /// The blueprint's Terraform components. Only its files can destroy their resources.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub terraform: Vec<String>,
    /// The files set `suspend`, so it ends when they no longer do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspends: bool,
    /// What `windlass up` was given besides the files. Unset if that is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub given: Option<Given>,
    /// The Sync that has stored the component. While that exists and is not suspended, `windlass up` refuses the blueprint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sync: Option<String>,
    /// That Sync has `adopt`, so the operator takes over objects that another tool or blueprint owns.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopts: bool,
}

/// What applies a component's objects.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Driver {
    /// Windlass itself.
    Direct,
    /// Flux, from objects that Windlass writes.
    Flux,
    /// The controller that wrote the record. No teardown ever takes its objects.
    Operand,
}

/// Compressed data in Secrets in `windlass-system`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct BlobRef {
    /// The SHA-256 of the data before compression.
    pub digest: String,
    /// How many Secrets hold it.
    pub chunks: u32,
}

/// One object that may exist.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// `<namespace>_<name>_<group>_<Kind>`.
    pub id: ObjectId,
    /// The API version, without the group.
    pub v: String,
    /// The object is declared in the payload.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_payload: bool,
    /// The object must never be deleted, whatever its live annotations say.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub protected: bool,
    /// The object is a CRD from a chart's `crds` folder, which only a teardown deletes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outlives_pruning: bool,
    /// The Component that declares the object now. It is handed over, never pruned.
    #[serde(rename = "heir", default, skip_serializing_if = "Option::is_none")]
    pub new_owner: Option<String>,
    /// The run of a Job that completed before it moved to this Component.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completion: Option<Completion>,
    /// What a Sync has decided about deleting the object, which is no longer declared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletion: Option<DeletionState>,
    /// The Flux Kustomization that applied the object, if the Component did not.
    #[serde(skip)]
    pub via: Option<ObjectId>,
}

/// The decision of a Sync on an object that its files have dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionState {
    /// It stays until the whole of its source is built and stored, since it may only have moved.
    Deferred,
    /// It stays until somebody consents.
    Held,
    /// Somebody has consented, so it is deleted even if it holds data.
    Approved,
}

/// The run of a Job that has completed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Completion {
    /// The Component that ran it.
    pub component: String,
    /// The digest of what that Component declared. It is empty for a run under Flux.
    pub declared: String,
    /// The digest of its template, if it has variables.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub template: String,
}

impl Completion {
    /// A run from before the takeover from Flux, which stands for the Job as it is first declared.
    pub fn under_flux() -> Self {
        Self {
            component: "flux".to_owned(),
            declared: String::new(),
            template: String::new(),
        }
    }
}

impl Entry {
    /// An entry with nothing special about it.
    pub fn new(id: ObjectId, version: &str) -> Self {
        Self {
            id,
            v: version.to_owned(),
            in_payload: false,
            protected: false,
            outlives_pruning: false,
            new_owner: None,
            completion: None,
            deletion: None,
            via: None,
        }
    }

    /// Whether a Sync keeps the object from being pruned.
    pub fn is_withheld(&self) -> bool {
        matches!(
            self.deletion,
            Some(DeletionState::Deferred | DeletionState::Held)
        )
    }

    /// The entry of an object, at the version that it has.
    pub fn of(object: &Object) -> Self {
        Self::new(object.id(), object.version())
    }

    /// An object that a Flux Kustomization applied, at whichever version is served.
    pub fn applied_by(kustomization: &ObjectId, id: ObjectId) -> Self {
        Self {
            via: Some(kustomization.clone()),
            ..Self::new(id, "")
        }
    }
}
