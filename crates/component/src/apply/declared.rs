//! An object as it is sent: filled in, labelled and digested.

use std::fmt::Display;

use serde_json::{Value, json};
use windlass_api::{
    names::{BLUEPRINT_LABEL, COMPONENT_LABEL, DOWN_ANNOTATION, PAYLOAD_LABEL, RELEASE_LABEL},
    template::{self, FillError, is_template},
};
use windlass_engine::{
    Object,
    apply::our_values,
    digest::{Key, sha256_hex},
    kinds,
    schema::{Schema, packing},
    secret::{self, Redactor},
};

use super::{Rules, Values, decide::removes_itself, shared::SharedFields};
use crate::progress::{Progress, Reason};

/// What `kubectl get -o yaml` leaves in a manifest, and what an apply would take as a precondition or refuse.
const SERVER_FIELDS: [&str; 6] = [
    "creationTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// The labels, beside an object's owner, by which Windlass finds its own data.
const RESERVED_LABELS: [&str; 3] = [PAYLOAD_LABEL, RELEASE_LABEL, DOWN_ANNOTATION];

/// A declared object that is ready to send, with the digest by which a change to it is noticed.
pub(crate) struct Declared {
    pub object: Object,
    pub digest: String,
    /// What [`Applied::template`](windlass_api::Applied::template) is to hold.
    pub template: String,
    /// Knows every secret that went into the object.
    pub redactor: Redactor,
    pub shared: SharedFields,
    /// The type of one of its values depends on the schema of its CRD.
    pub needs_schema: bool,
    key: Option<Key>,
}

/// Whether a plain digest of the object could help to guess a secret.
pub(super) fn may_be_secret(object: &Object, rules: &Rules) -> bool {
    object.is(&kinds::SECRET)
        || is_template(object)
        || !rules.secret_values.found_in(object).is_empty()
}

impl Declared {
    pub fn new(
        source: &Object,
        schema: Option<&Schema>,
        rules: &Rules,
        values: &Values,
        key: Option<&Key>,
    ) -> Result<Self, Progress> {
        let mut object = fill(source, values)?;
        let needs_schema = template::needs_schema(&object);
        template::apply_schema(&mut object, schema);
        secret::normalize(&mut object).map_err(invalid)?;
        for field in SERVER_FIELDS {
            object.remove(&["metadata", field]);
        }
        // The server fills in the rules of such a role, and generated manifests declare them empty.
        if object.kind_parts() == ("rbac.authorization.k8s.io", "ClusterRole")
            && !object.0["aggregationRule"].is_null()
        {
            object.remove(&["rules"]);
        }
        if rules.account.is_some() {
            if let Some(label) = RESERVED_LABELS.iter().find(|it| object.label(it).is_some()) {
                return Err(invalid(format!("only Windlass may set the label {label}")));
            }
            // A Component of no blueprint would not overwrite it.
            object.remove(&["metadata", "labels", BLUEPRINT_LABEL]);
        }
        rules.owner.label(&mut object);
        // It is compared with the live object, which is packed.
        packing::pack(&mut object.0);
        let shared = SharedFields::of(&object, rules).map_err(invalid)?;
        let mut redactor = match is_template(source) {
            true => values.redactor(),
            false => Redactor::default(),
        };
        redactor.learn_secret(&object);
        for value in rules.secret_values.found_in(source) {
            redactor.learn(value.as_bytes());
        }
        let key = key.filter(|_| may_be_secret(source, rules)).cloned();
        Ok(Self {
            digest: declared_digest(key.as_ref(), &object, &shared),
            template: (values.revision.as_ref())
                .filter(|_| is_template(source) && removes_itself(&object))
                .map(|revision| digest(None, &json!([source, revision])))
                .unwrap_or_default(),
            shared,
            needs_schema,
            object,
            redactor,
            key,
        })
    }

    /// The digest that it would have in another Component of the blueprint.
    pub fn digest_under(&self, component: &str) -> String {
        let mut object = self.object.clone();
        object.set_label(COMPONENT_LABEL, component);
        declared_digest(self.key.as_ref(), &object, &self.shared)
    }

    /// A digest of the values that our fields have in `live`.
    pub fn digest_of_live(&self, live: &Object) -> String {
        let values = our_values(
            &self.shared.placeholders.unfilled(live),
            &self.shared.undigested,
        );
        digest(self.key.as_ref(), &values)
    }
}

fn invalid(error: impl Display) -> Progress {
    Progress::failed(Reason::InvalidSpec, error)
}

fn fill(source: &Object, values: &Values) -> Result<Object, Progress> {
    if let Some(missing) = values.missing.first().filter(|_| is_template(source)) {
        let message = format!("waiting for {missing}, which holds its variables");
        return Err(Progress::working(Reason::VariableMissing, message));
    }
    template::fill(source, &values.by_name, values.unset_is_empty).map_err(|error| match error {
        FillError::Unset(name) => {
            let message = format!("waiting for the variable {name}, which no source has yet");
            Progress::working(Reason::VariableMissing, message)
        }
        error => invalid(error),
    })
}

fn declared_digest(key: Option<&Key>, object: &Object, shared: &SharedFields) -> String {
    match shared.ignored.is_empty() {
        true => digest(key, &object.0),
        false => digest(key, &json!([object, shared.ignored])),
    }
}

fn digest(key: Option<&Key>, value: &Value) -> String {
    let json = packing::to_json(value);
    match key {
        Some(key) => key.digest(json.as_bytes()),
        None => format!("{:.24}", sha256_hex(json.as_bytes())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Digests are stored. Were they to change, the first run after an upgrade would write every object.
    #[test]
    fn a_digest_does_not_depend_on_the_order_of_keys() {
        let value: Value = serde_json::from_str(r#"{"b":1,"a":{"d":[],"c":"x"}}"#).unwrap();
        let sorted = sha256_hex(br#"{"a":{"c":"x","d":[]},"b":1}"#);
        assert_eq!(digest(None, &value), sorted[..24]);
    }
}
