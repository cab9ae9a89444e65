//! An AdmissionReview, as it comes and as it goes back.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};
use windlass_engine::Object;

use crate::validation::Fault;

const API_VERSION: &str = "admission.k8s.io/v1";
const KIND: &str = "AdmissionReview";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Review {
    api_version: String,
    kind: String,
    request: Request,
}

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
            format!(
                "{malformed}: see line {}, column {}",
                error.line(),
                error.column()
            )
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

/// By default, to allow the object as it is.
#[derive(Default)]
pub(super) struct Verdict {
    /// The operations of a JSON patch.
    pub patch: Vec<Value>,
    pub warnings: Vec<String>,
    /// A Status.
    denial: Option<Value>,
}

impl Verdict {
    pub fn patching(patch: Vec<Value>) -> Self {
        Self {
            patch,
            ..Self::default()
        }
    }

    pub fn warning(warnings: Vec<String>) -> Self {
        Self {
            warnings,
            ..Self::default()
        }
    }

    pub fn forbidding(message: String) -> Self {
        Self::denying(json!({"code": 403, "reason": "Forbidden", "message": message}))
    }

    /// In the form of the API server's own validation, which kubectl prints one fault a line.
    pub fn invalid(object: &Object, faults: &[Fault]) -> Self {
        let ((group, kind), name) = (object.kind_parts(), object.name());
        let line = |it: &Fault| format!("{}: {}", it.field, it.message);
        let cause = |it: &Fault| json!({"reason": "FieldValueInvalid", "field": it.field, "message": it.message});
        let lines = match faults {
            [only] => line(only),
            _ => format!("[{}]", Vec::from_iter(faults.iter().map(line)).join(", ")),
        };
        let causes = Vec::from_iter(faults.iter().map(cause));
        Self::denying(json!({
            "code": 422,
            "reason": "Invalid",
            "message": format!("{kind}.{group} {name:?} is invalid: {lines}"),
            "details": {"group": group, "kind": kind, "name": name, "causes": causes},
        }))
    }

    fn denying(status: Value) -> Self {
        Self {
            denial: Some(status),
            ..Self::default()
        }
    }

    pub fn into_review(self, uid: &str) -> Vec<u8> {
        let mut response = json!({"uid": uid, "allowed": self.denial.is_none()});
        if let Some(status) = self.denial {
            response["status"] = status;
        }
        if !self.patch.is_empty() {
            response["patchType"] = "JSONPatch".into();
            response["patch"] = STANDARD.encode(Value::from(self.patch).to_string()).into();
        }
        if !self.warnings.is_empty() {
            response["warnings"] = self.warnings.into();
        }
        let review = json!({"apiVersion": API_VERSION, "kind": KIND, "response": response});
        review.to_string().into_bytes()
    }
}
