//! Finds, by dry runs, the whole object to write where an apply alone would be refused or would leave something behind.

use serde_json::{Value, json};

use super::{
    merge::{Adjustments, Merge, Merged},
    owners::{Field, named},
    versions,
};
use crate::{Cluster, Error, Object, Resource, Result, kinds};

/// The additions that are left out one by one, where the object cannot do without all of them.
const MOST_SINGLE_TRIALS: usize = 64;

/// The search for the rewrite of one object.
#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    pub cluster: &'a Cluster,
    pub resource: &'a Resource,
    pub merge: Merge<'a>,
    /// The object as the server has it. In a dry run, the merge's live object may be ahead of it.
    pub stored: &'a Object,
}

/// A write of the whole object, which has passed a dry run.
pub(super) struct Rewrite {
    /// The operations of a JSON patch.
    pub patch: Vec<Value>,
    pub predicted: Object,
    pub adjustments: Adjustments,
}

/// The server would not store the object, but might store another.
pub(super) fn is_refusal(error: &Error) -> bool {
    error.is_invalid() || error.is_denial()
}

impl Merged {
    /// The dropped fields that the server may fill in again from the old object, and not from its defaults.
    pub fn may_return<'a>(&'a self, live: &'a Object) -> impl Iterator<Item = &'a Field> {
        let is_single = move |it: &&Field| !it.is_item() && !it.value(live).is_object();
        let dropped = self.dropped.iter().filter(is_single);
        dropped.filter(move |it| has_logic(live, it) && !is_allocated(live, it))
    }

    /// The fields that were dropped or changed, and have their old value in `after`.
    pub fn unmoved<'a>(&'a self, live: &'a Object, after: &Object) -> Vec<&'a Field> {
        // The server has its own spelling for a quantity.
        let is_word = |it: &&Field| {
            let text = it.value(live).as_str();
            has_logic(live, it) && text.is_some_and(|it| it.starts_with(char::is_alphabetic))
        };
        let watched = self
            .may_return(live)
            .chain(self.changed.iter().filter(is_word));
        Vec::from_iter(watched.filter(|it| it.value(after) == it.value(live)))
    }
}

/// Only built-in kinds have aliases and values that carry over, and not in their maps of users' keys.
fn has_logic(live: &Object, field: &Field) -> bool {
    let is_free_form = |it: &String| matches!(it.as_str(), "metadata" | "data" | "binaryData");
    kinds::is_built_in(live.kind_parts().0) && !field.steps.iter().any(is_free_form)
}

/// A new object would get some address or port, so the one that it has is as good as any.
fn is_allocated(live: &Object, field: &Field) -> bool {
    live.is(&kinds::SERVICE)
        && match field.last_key() {
            "f:clusterIP" | "f:clusterIPs" => live.text("/spec/clusterIP") != "None",
            key => matches!(key, "f:nodePort" | "f:healthCheckNodePort"),
        }
}

impl Search<'_> {
    /// The merge that keeps all that others have added.
    pub fn merged(self) -> Merged {
        self.merge.run(&Adjustments::default())
    }

    /// The rewrite that leaves out the least, and in which no dropped or changed field keeps its old value.
    pub async fn run(self, merged: &Merged) -> Result<Rewrite> {
        let valid = self.least(merged, Adjustments::default(), &[]).await?;
        let fresh = self.fresh_values(merged, &valid.predicted).await?;
        if fresh.is_empty() {
            return self.narrow(valid, &[]).await;
        }
        let pinned = fresh.iter().filter(|it| !it.1.is_null()).cloned();
        let adjustments = Adjustments {
            pinned: pinned.collect(),
            ..valid.adjustments
        };
        let right = self.least(merged, adjustments, &fresh).await?;
        self.narrow(right, &fresh).await
    }

    /// Puts back each map or list item that is left out, if only some parts of it are in the way.
    async fn narrow(self, mut best: Rewrite, expected: &[(Field, Value)]) -> Result<Rewrite> {
        let mut open = best.adjustments.left_out.clone();
        while let Some(whole) = open.pop() {
            let mut parts = self.merge.run(&best.adjustments).parts;
            parts.retain(|it| it.keys.split_last().is_some_and(|it| it.1 == whole.keys));
            // Without all its parts at once it may be invalid, as a container is without an image.
            let singles = parts.chunks(1).take(MOST_SINGLE_TRIALS);
            for out in singles.chain(Some(parts.as_slice()).filter(|it| it.len() > 1)) {
                let mut adjustments = best.adjustments.clone();
                adjustments.left_out.retain(|it| *it != whole);
                adjustments.left_out.extend_from_slice(out);
                if let Ok(narrower) = self.trial(adjustments, expected).await? {
                    best = match out.len() {
                        1 => narrower,
                        _ => self.add_back(narrower, out.to_vec(), expected).await?,
                    };
                    open.extend(
                        out.iter()
                            .filter(|it| best.adjustments.left_out.contains(it))
                            .cloned(),
                    );
                    break;
                }
            }
        }
        Ok(best)
    }

    /// The declared object with those dropped fields that a new object would get anyway, as a claim gets the default class.
    ///
    /// `None` if there is no such field. An apply without them would change what cannot change.
    pub async fn with_defaults(self) -> Result<Option<Object>> {
        let (merged, live) = (self.merged(), self.merge.live);
        let mut dropped = Vec::from_iter(merged.may_return(live));
        dropped.retain(|it| it.keys.iter().all(|key| key.starts_with("f:")));
        if dropped.is_empty() {
            return Ok(None);
        }
        let Some(fresh) = self.twin().await? else {
            return Ok(None);
        };
        let mut object = self.merge.declared.clone();
        for field in dropped
            .iter()
            .filter(|it| it.value(&fresh) == it.value(live))
        {
            let path = Vec::from_iter(field.steps.iter().map(String::as_str));
            object.set(&path, field.value(live).clone());
        }
        Ok((object != *self.merge.declared).then_some(object))
    }

    fn twin_name(self) -> String {
        format!("{:.40}0dry", self.merge.declared.name())
    }

    /// The declared object as a create under a free name would store it.
    ///
    /// `None` if a quota, a port or a rule for names is against a second object.
    async fn twin(self) -> Result<Option<Object>> {
        let mut twin = self.merge.declared.clone();
        twin.set(&["metadata", "name"], self.twin_name());
        match self.cluster.dry_run_create(self.resource, &twin).await {
            Err(error) if !error.is_transient() => Ok(None),
            created => created.map(Some),
        }
    }

    /// The unmoved fields that would have another value in a new object, with that value.
    async fn fresh_values(self, merged: &Merged, after: &Object) -> Result<Vec<(Field, Value)>> {
        let unmoved = merged.unmoved(self.merge.live, after);
        if unmoved.is_empty() {
            return Ok(Vec::new());
        }
        let fresh = match self.twin().await? {
            Some(twin) => twin,
            None => {
                let bare = Adjustments {
                    left_out: merged.additions.clone(),
                    pinned: Vec::new(),
                };
                let tried = self.trial(bare, &[]).await?;
                tried.map_or_else(|_| after.clone(), |it| it.predicted)
            }
        };
        // A webhook may make a value from the object's name.
        let is_of_twin = |it: &Field| it.value(&fresh).to_string().contains(&self.twin_name());
        let differing = unmoved
            .into_iter()
            .filter(|it| it.value(&fresh) != it.value(after) && !is_of_twin(it));
        Ok(Vec::from_iter(
            differing.map(|it| (it.clone(), it.value(&fresh).clone())),
        ))
    }

    /// Leaves out as few more additions as it takes for the trial to pass.
    async fn least(
        self,
        merged: &Merged,
        base: Adjustments,
        expected: &[(Field, Value)],
    ) -> Result<Rewrite> {
        let refusal = match self.trial(base.clone(), expected).await? {
            Ok(rewrite) => return Ok(rewrite),
            Err(refusal) => refusal,
        };
        let mut optional = merged.additions.clone();
        optional.retain(|it| !base.left_out.contains(it));
        let without = |fields: &[Field]| Adjustments {
            left_out: [base.left_out.as_slice(), fields].concat(),
            ..base.clone()
        };
        let bare_refusal = match self.trial(without(&optional), expected).await? {
            Ok(bare) => return self.add_back(bare, optional, expected).await,
            Err(refusal) => refusal,
        };
        if is_part_of(&bare_refusal, &refusal) {
            return Err(bare_refusal);
        }
        if is_part_of(&refusal, &bare_refusal) {
            return Err(refusal);
        }
        // The server has set something that must stay, such as a Job's selector.
        let mut immutable = None;
        for field in optional.chunks(1).take(MOST_SINGLE_TRIALS) {
            match self.trial(without(field), expected).await? {
                Ok(rewrite) => return Ok(rewrite),
                Err(error) if error.immutable_fields().is_some() => immutable = Some(error),
                Err(_) => {}
            }
        }
        // If an old value stays, and what would remove it cannot change, that is the cause.
        let immutable = immutable.filter(|_| matches!(refusal, Error::Malformed(_)));
        Err(immutable.unwrap_or(refusal))
    }

    /// Puts the additions back in halves, until none that is still out can go in.
    async fn add_back(
        self,
        mut best: Rewrite,
        mut out: Vec<Field>,
        expected: &[(Field, Value)],
    ) -> Result<Rewrite> {
        loop {
            let before = out.len();
            let mut groups =
                Vec::from_iter(out.chunks(before.div_ceil(2).max(1)).map(<[_]>::to_vec));
            while let Some(mut group) = groups.pop() {
                let mut adjustments = best.adjustments.clone();
                adjustments.left_out.retain(|it| !group.contains(it));
                match self.trial(adjustments, expected).await? {
                    Ok(better) => best = better,
                    Err(_) if group.len() > 1 => {
                        groups.extend([group.split_off(group.len() / 2), group])
                    }
                    Err(_) => {}
                }
            }
            // One addition may need another, as a mount needs its volume.
            out.retain(|it| best.adjustments.left_out.contains(it));
            if out.len() == before || out.len() < 2 {
                return Ok(best);
            }
        }
    }

    /// One dry run. The inner error is the server's verdict on this object, and the outer one says nothing of it.
    async fn trial(
        self,
        adjustments: Adjustments,
        expected: &[(Field, Value)],
    ) -> Result<Result<Rewrite>> {
        let patch = self.patch_to(&self.merge.run(&adjustments).object);
        let tried = self
            .cluster
            .rewrite(self.resource, self.stored, &patch, true);
        let predicted = match tried.await.map_err(without_echo) {
            Err(error) if is_refusal(&error) => return Ok(Err(error)),
            answer => answer?,
        };
        let wrong = expected.iter().filter(|it| *it.0.value(&predicted) != it.1);
        Ok(match named(wrong.map(|it| &it.0)).as_str() {
            "" => Ok(Rewrite {
                patch,
                predicted,
                adjustments,
            }),
            fields => Err(Error::Malformed(format!(
                "the server keeps the old value of {fields}; declare a value for it, or delete the object"
            ))),
        })
    }

    /// It replaces whole sections, so that a dry run does not depend on the object's version.
    fn patch_to(self, wanted: &Object) -> Vec<Value> {
        let objects = [wanted, self.stored].into_iter();
        let names = objects
            .filter_map(|it| it.0.as_object())
            .flat_map(|it| it.keys());
        let names = names
            .filter(|it| !matches!(it.as_str(), "apiVersion" | "kind" | "metadata" | "status"));
        let escaped = |name: &String| format!("/{}", name.replace('~', "~0").replace('/', "~1"));
        let metadata = ["labels", "annotations", "finalizers", "ownerReferences"];
        let mut paths = std::collections::BTreeSet::from_iter(names.map(escaped));
        paths.extend(metadata.map(|it| format!("/metadata/{it}")));
        let operation = |path: String| match (self.stored.0.pointer(&path), wanted.0.pointer(&path))
        {
            (old, new) if old == new => None,
            (_, Some(value)) => Some(json!({"op": "add", "path": path, "value": value})),
            (_, None) => Some(json!({"op": "remove", "path": path})),
        };
        let operations = paths.into_iter().filter_map(operation);
        operations.chain(versions::migration(self.stored)).collect()
    }
}

/// The server quotes the whole of a patched object that it cannot decode. That may be secret, or hold the word "immutable".
fn without_echo(error: Error) -> Error {
    let cause = error.causes().find(|it| it.0 == "patch");
    let reason = cause.and_then(|it| it.1.rsplit("\": ").next());
    let reason = reason.map(str::to_owned);
    reason.map_or(error, Error::Malformed)
}

/// Whether `whole` complains of all that `part` does.
fn is_part_of(part: &Error, whole: &Error) -> bool {
    match part.causes().next() {
        Some(_) => (part.causes()).all(|cause| whole.causes().any(|it| it.0 == cause.0)),
        None => part.to_string() == whole.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_field_is_named_without_the_object_and_is_no_reason_to_replace_it() {
        let reason = r#"strict decoding error: unknown field "dta""#;
        let message = format!(r#"Invalid value: "{{\"immutable\":true}}": {reason}"#);
        let causes = json!([{"field": "patch", "message": message}]);
        let status = json!({"code": 422, "message": message, "details": {"causes": causes}});
        let error = without_echo(Error::Refused(serde_json::from_value(status).unwrap()));
        assert_eq!(error.to_string(), reason);
        assert_eq!(error.immutable_fields(), None);
    }
}
