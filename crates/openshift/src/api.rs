//! The parts of OpenShift's kinds that are read and written here.

use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use windlass_engine::{GroupKind, Object, ObjectId};

/// Of the ClusterOperator, and of the blueprint that the two Components form.
pub const NAME: &str = "openshift-controller-manager";
pub const OPERATOR_NAMESPACE: &str = "openshift-controller-manager-operator";
pub const CONFIG_NAMESPACE: &str = "openshift-config";
pub const INFRA_NAMESPACE: &str = "openshift-infra";

pub const CRDS: [&str; 4] = [
    "openshiftcontrollermanagers.operator.openshift.io",
    "clusteroperators.config.openshift.io",
    "clusterversions.config.openshift.io",
    windlass_component::controller::CRDS[0],
];

/// The one `OpenShiftControllerManager` that counts.
pub fn operator_config() -> ObjectId {
    let kind = GroupKind::known("operator.openshift.io", "OpenShiftControllerManager");
    ObjectId::new(kind, "", "cluster")
}

/// An object of `config.openshift.io`.
pub fn setting(kind: &'static str, name: &str) -> ObjectId {
    ObjectId::new(GroupKind::known("config.openshift.io", kind), "", name)
}

/// The value at a JSON pointer. What is absent or null gives the default.
pub fn field<T: DeserializeOwned + Default>(object: &Object, pointer: &str) -> Result<T, String> {
    let value = object.0.pointer(pointer).filter(|it| !it.is_null());
    value.map_or(Ok(T::default()), |it| {
        T::deserialize(it).map_err(|error| format!("{}: {pointer}: {error}", object.id()))
    })
}

/// The value of `logLevel` or `operatorLogLevel`. Its number is klog's verbosity.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum LogLevel {
    #[default]
    Normal = 2,
    Debug = 4,
    Trace = 6,
    TraceAll = 8,
}

impl LogLevel {
    /// As in the original, an unknown word means `Normal`.
    pub fn of(word: &str) -> Self {
        match word {
            "Debug" => Self::Debug,
            "Trace" => Self::Trace,
            "TraceAll" => Self::TraceAll,
            _ => Self::Normal,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ConditionStatus {
    True,
    False,
    #[serde(other)]
    Unknown,
}

impl From<bool> for ConditionStatus {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

/// A status condition in OpenShift's form, which has no observed generation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: ConditionStatus,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(default)]
    pub last_transition_time: Option<Timestamp>,
}

impl Condition {
    pub fn new(
        kind: &str,
        status: impl Into<ConditionStatus>,
        reason: &str,
        message: &str,
    ) -> Self {
        Self {
            kind: kind.to_owned(),
            status: status.into(),
            reason: reason.to_owned(),
            message: message.to_owned(),
            last_transition_time: None,
        }
    }

    /// Takes the place of that of its type. The time moves only with the status.
    pub fn set_in(mut self, all: &mut Vec<Self>, now: Timestamp) {
        let old = all.iter_mut().find(|it| it.kind == self.kind);
        let same = old.as_ref().filter(|it| it.status == self.status);
        self.last_transition_time = same.and_then(|it| it.last_transition_time).or(Some(now));
        match old {
            Some(old) => *old = self,
            None => all.push(self),
        }
    }
}

/// The status of an `OpenShiftControllerManager`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OperatorStatus {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    pub conditions: Vec<Condition>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    pub ready_replicas: i64,
    pub generations: Vec<Generation>,
    #[serde(flatten)]
    pub others: Map<String, Value>,
}

/// An entry of `status.generations`: the last generation seen of a Deployment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Generation {
    #[serde(flatten)]
    pub object: Reference,
    pub last_generation: i64,
    pub hash: String,
}

/// An object as OpenShift's statuses name it, by its resource and not its kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reference {
    pub group: String,
    pub resource: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterOperatorStatus {
    pub conditions: Vec<Condition>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub versions: Vec<Version>,
    pub related_objects: Vec<Reference>,
    #[serde(flatten)]
    pub others: Map<String, Value>,
}

/// An entry of a ClusterOperator's `status.versions`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Version {
    pub name: String,
    pub version: String,
}
