//! The status of a Stack: what is known about its stack, and what was last asked of AWS.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, MicroTime, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The version of a status.
pub const FORMAT: u32 = 1;

/// What is known about a stack, and what was last asked of AWS.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StackStatus {
    /// The stack's ARN, or the empty string while there is none.
    #[serde(rename = "stackID")]
    pub stack_id: String,
    /// The status that AWS gives it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub stack_status: String,
    /// When it was created.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub created_time: Option<Time>,
    /// When it was last updated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub updated_time: Option<Time>,
    /// Its outputs, but for those that go to a Secret or hold a secret parameter.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub outputs: BTreeMap<String, String>,
    /// The Secrets that hold the other outputs, each with its resource version when it was found to.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub output_secrets: BTreeMap<String, String>,
    /// The keys of the tags that it had under another operator and that nothing declares. Updates keep them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub inherited_tags: BTreeSet<String>,
    /// Its resources, as of the end of the last operation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<StackResource>,
    /// The role that CloudFormation acts as.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub role_arn: String,
    /// The version of this status. One that another operator wrote has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<u32>,
    /// The generation that the conditions describe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready`, `Reconciling` or `Stalled` while they hold, and `Drifted` if drift is looked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The version of each source, and of the annotations, that the conditions describe.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub observed_sources: BTreeMap<String, String>,
    /// The region that the stack is in, or was requested in.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub region: String,
    /// The account that the stack is in, or was requested in.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub account: String,
    /// Why the stack counts as this object's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claim: Option<Ownership>,
    /// The last create or update. It is stored before it is sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<Attempt>,
    /// A delete or a rollback that is repeated until it works. It is stored before it is sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cleanup: Option<Attempt>,
}

/// One resource of a stack.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StackResource {
    /// Its name in the template.
    #[serde(rename = "logicalID")]
    pub logical_id: String,
    /// Its name in AWS, or the empty string while it has none.
    #[serde(rename = "physicalID")]
    pub physical_id: String,
    /// Its type, such as AWS::S3::Bucket.
    #[serde(rename = "type")]
    pub kind: String,
    /// The status that AWS gives it.
    pub status: String,
    /// Why it has that status.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub status_reason: String,
}

/// Why a stack counts as a Stack's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ownership {
    /// Tagged: by its tags. Inherited: another operator left its ID here. Adopting: by annotation, until it is tagged.
    pub basis: OwnershipBasis,
    /// The owner that its tags named then. The claim ends when they name another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
}

/// One request to AWS, however often it is sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    /// What is asked.
    pub action: Action,
    /// A digest of what is sent. It is keyed if any of that is from a Secret.
    pub inputs: String,
    /// The value that the annotation windlass.dev/retry had.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub retry: String,
    /// Its ClientRequestToken.
    pub token: String,
    /// Pending: AWS may or may not have it. Accepted: AWS is at it. Refused: AWS did not begin.
    pub outcome: Outcome,
    /// Why it failed or was refused.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When it was made or, once AWS has, accepted.
    pub time: MicroTime,
    /// How many like it went before.
    #[serde(default)]
    pub repeats: u32,
    /// When the stack was last updated before it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follows: Option<MicroTime>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[allow(
    missing_docs,
    reason = "a variant's comment would become a schema of its own"
)]
pub enum OwnershipBasis {
    Tagged,
    Inherited,
    Adopting,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "as above")]
pub enum Action {
    Create,
    Update,
    Revert,
    Delete,
    Replace,
    ContinueRollback,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "as above")]
pub enum Outcome {
    Pending,
    Accepted,
    Succeeded,
    Failed,
    Refused,
}
