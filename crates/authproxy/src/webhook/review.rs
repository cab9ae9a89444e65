//! The requests and responses of the admission API.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};
use windlass_engine::Object;

use crate::validation::FieldError;

const API_VERSION: &str = "admission.k8s.io/v1";
const KIND: &str = "AdmissionReview";

/// An incoming AdmissionReview.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Review {
    api_version: String,
    kind: String,
    request: Request,
}

/// The fields of an AdmissionRequest that the webhook reads.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Request {
    pub uid: String,
    pub operation: Operation,
    #[serde(default)]
    namespace: String,
    #[serde(default)]
    pub object: Object,
    pub old_object: Option<Object>,
}

/// The verb of the request that is being admitted.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

impl Request {
    /// The error quotes nothing of the review, which can hold a pod's environment.
    pub fn read(body: &[u8]) -> Result<Self, String> {
        let malformed = format!("this is no {KIND} of {API_VERSION}");
        let review: Review = serde_json::from_slice(body).map_err(|error| {
            let (line, column) = (error.line(), error.column());
            format!("{malformed}: see line {line}, column {column}")
        })?;
        let mut request = review.request;
        if review.api_version != API_VERSION || review.kind != KIND || request.uid.is_empty() {
            return Err(malformed);
        }
        if matches!(request.operation, Operation::Create | Operation::Update) {
            if !request.object.0["metadata"].is_object() {
                return Err(format!("{malformed}: it has no object"));
            }
            // An object need not say where it is being created.
            if request.object.namespace().is_empty() {
                request.object.set_namespace(&request.namespace);
            }
        }
        Ok(request)
    }
}

/// The webhook's response to a review.
pub(super) enum AdmissionResponse {
    Allow,
    /// Allows the object, with the operations of this JSON patch applied.
    Patch(Vec<Value>),
    /// Allows the object, with these warnings.
    Warn(Vec<String>),
    /// Denies it with this `Status`.
    Deny(Value),
}

impl AdmissionResponse {
    pub fn forbidding(message: String) -> Self {
        Self::Deny(json!({"code": 403, "reason": "Forbidden", "message": message}))
    }

    /// In the form of the API server's own validation, which kubectl prints one error a line.
    pub fn invalid(object: &Object, errors: &[FieldError]) -> Self {
        let ((group, kind), name) = (object.kind_parts(), object.name());
        let line = FieldError::to_string;
        let cause = |it: &FieldError| json!({"reason": "FieldValueInvalid", "field": it.field, "message": it.message});
        let lines = match errors {
            [only] => line(only),
            _ => format!("[{}]", Vec::from_iter(errors.iter().map(line)).join(", ")),
        };
        let causes = Vec::from_iter(errors.iter().map(cause));
        Self::Deny(json!({
            "code": 422,
            "reason": "Invalid",
            "message": format!("{kind}.{group} {name:?} is invalid: {lines}"),
            "details": {"group": group, "kind": kind, "name": name, "causes": causes},
        }))
    }

    pub fn into_review(self, uid: &str) -> Vec<u8> {
        let mut response = json!({"uid": uid, "allowed": !matches!(self, Self::Deny(_))});
        match self {
            Self::Deny(status) => response["status"] = status,
            Self::Patch(patch) if !patch.is_empty() => {
                response["patchType"] = "JSONPatch".into();
                response["patch"] = STANDARD.encode(Value::from(patch).to_string()).into();
            }
            Self::Warn(warnings) if !warnings.is_empty() => response["warnings"] = warnings.into(),
            _ => {}
        }
        let review = json!({"apiVersion": API_VERSION, "kind": KIND, "response": response});
        review.to_string().into_bytes()
    }
}
