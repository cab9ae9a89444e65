//! The dry run of the write that one object needs.

use std::sync::Arc;

use windlass_api::names::COMPONENT_LABEL;
use windlass_engine::{
    Error, Object, Resource, apply::without_released, cluster::Precondition, kinds,
};
use windlass_rollout::RolloutAnnotations;

use super::{Change, Verb, diff, predictions::Predictions};
use crate::{
    Result,
    apply::{
        Declared, Item, Need, Refusal, Rules, Takeover, Write, WriteError, check_replacement,
        is_contested,
    },
    compose::has_placeholder,
    context::Context,
    progress::Reason,
};

/// The result of the dry run of one object.
#[derive(Default)]
pub(super) struct DryRunResult {
    /// `None` if it would change nothing.
    pub change: Option<Change>,
    /// The object afterwards, if that is known.
    pub after: Option<Arc<Object>>,
}

impl DryRunResult {
    fn of(change: Change, after: Option<Arc<Object>>) -> Self {
        let change = Some(change);
        Self { change, after }
    }
}

/// Sends the write of an object as a dry run, and turns the server's answer into a [`Change`].
pub(super) struct ObjectDryRun<'a> {
    pub context: &'a Context,
    pub rules: &'a Rules,
    pub predictions: &'a Predictions,
}

impl ObjectDryRun<'_> {
    /// `resource` is `None` if the kind is not served. It finds the live object of an item that is not ours yet.
    pub async fn run(&self, item: &mut Item, resource: Option<&Resource>) -> Result<DryRunResult> {
        let untouched = |item: &Item| DryRunResult {
            change: None,
            after: item.live.clone(),
        };
        if matches!(item.need, Some(Need::Nothing | Need::Ignore)) {
            return Ok(untouched(item));
        }
        if let Some(resource) =
            resource.filter(|_| item.live.is_none() && !self.is_unknown(&item.id.to_string()))
        {
            let cluster = &self.context.target;
            let live = cluster.get(resource, &item.id.namespace, &item.id.name);
            item.live = live.await?.map(Arc::new);
            match item.live.clone() {
                Some(live) if item.leaves_alone(&live) => return Ok(untouched(item)),
                Some(live) => item.found(cluster, &live).await?,
                None => {}
            }
        }
        let live = item.live.clone().filter(|it| !it.is_terminating());
        let mut outcome = match (&item.declared, &live) {
            (Err(unknown), _) => {
                let action = live.as_ref().map_or(Verb::Create, |_| Verb::Change);
                let change = match unknown.reason {
                    Reason::VariableMissing => Change {
                        unknown: Some(unknown.message.replacen("waiting for", "it needs", 1)),
                        ..Change::new(action, item.id.clone())
                    },
                    _ => refusal(item, &unknown.message),
                };
                DryRunResult::of(change, None)
            }
            (Ok(declared), None) => self.create(item, declared, resource).await?,
            (Ok(declared), Some(live)) => self.change(item, declared, live, resource).await?,
        };
        if let (Some(change), Ok(declared)) = (&mut outcome.change, &item.declared) {
            self.mask(change, item);
            if self.is_unknown(&declared.object) {
                let what = self
                    .predictions
                    .placeholder
                    .map(|it| it.trim_matches(['<', '>']));
                change.unknown = what.map(|it| format!("it holds a value that is {it}"));
                outcome.after = None;
            }
        }
        Ok(outcome)
    }

    fn is_unknown(&self, part: &impl serde::Serialize) -> bool {
        let placeholder = self.predictions.placeholder;
        placeholder.is_some_and(|it| has_placeholder(part, it))
    }

    async fn create(
        &self,
        item: &Item,
        declared: &Declared,
        resource: Option<&Resource>,
    ) -> Result<DryRunResult> {
        let change = Change::new(Verb::Create, item.id.clone());
        let mut change = match item.need {
            _ if item.live.is_some() => {
                change.because("once the one that is being deleted is gone")
            }
            Some(Need::Recreate) => change.because("it was deleted since it was applied"),
            _ => change,
        };
        match resource {
            None if self.predictions.kinds.contains(&item.id.kind) => {
                change.unknown = Some("not checked: its CRD comes first".to_owned())
            }
            None => {
                change.unknown =
                    Some("the cluster does not serve its kind; `up` waits for that".to_owned())
            }
            Some(resource) if item.live.is_none() => {
                let object = Write::create(item, declared, resource).object;
                let (cluster, manager) = (&self.context.target, self.rules.manager());
                let tried = cluster.dry_run_apply(manager, resource, object, Precondition::Absent);
                if let Err(error) = tried.await {
                    change = self.failed(item, change, error)?;
                }
            }
            Some(_) => {}
        }
        Ok(DryRunResult::of(
            change,
            Some(Arc::new(declared.object.clone())),
        ))
    }

    async fn change(
        &self,
        item: &Item,
        declared: &Declared,
        live: &Arc<Object>,
        resource: Option<&Resource>,
    ) -> Result<DryRunResult> {
        let Some(resource) = resource else {
            return Ok(DryRunResult::default());
        };
        let is_contested = is_contested(self.context, self.rules, live).await?;
        let write = match Write::change(item, declared, resource, self.rules, live, is_contested) {
            Ok(write) => write,
            Err(Refusal(_, why)) => {
                return Ok(DryRunResult::of(refusal(item, &why), Some(live.clone())));
            }
        };
        let mut change = described(item, live, write.takeover);
        let (mut object, after_patch) = (write.object, write.after_patch.unwrap_or(live.clone()));
        RolloutAnnotations::of(live).write(&mut object);
        let after = match self
            .apply(resource, object.clone(), live, &after_patch)
            .await
        {
            Ok(after) => after,
            Err(error) => {
                let immutable = error.immutable_fields();
                change = match immutable.filter(|_| !self.is_unknown(&object)) {
                    Some(fields) => {
                        self.replace(item, declared, live, resource, &fields)
                            .await?
                    }
                    None => self.failed(item, change, error)?,
                };
                diff::overlaid(live, &object)
            }
        };
        change.fields = diff::of_objects(live, &after);
        let keeps_values =
            change.action == Verb::Change && change.fields.is_empty() && change.unknown.is_none();
        // The server counts a write that only changes who holds a field.
        let is_idle = keeps_values
            && owners(live) == owners(&after)
            && live.managed_fields() == after_patch.managed_fields();
        if keeps_values {
            change.reason = Some("only which of its fields Windlass holds changes".to_owned());
        }
        Ok(DryRunResult {
            change: (!is_idle).then_some(change),
            after: Some(Arc::new(after)),
        })
    }

    async fn apply(
        &self,
        resource: &Resource,
        object: Object,
        live: &Object,
        after_patch: &Object,
    ) -> Result<Object, Error> {
        let (cluster, manager) = (&self.context.target, self.rules.manager());
        let tried =
            cluster.dry_run_apply(manager, resource, object.clone(), Precondition::Same(live));
        let mut whole = match tried.await {
            applied if after_patch == live => return applied,
            Ok(applied) => without_released(manager, &applied, live, after_patch),
            // What the real apply would remove may clash with what it adds.
            Err(error) if error.is_invalid() => {
                let mut bare = live.clone();
                bare.remove(&["metadata", "managedFields"]);
                diff::overlaid(
                    &without_released(manager, &bare, live, after_patch),
                    &object,
                )
            }
            Err(error) => return Err(error),
        };
        // The server puts its defaults back.
        whole.remove(&["metadata", "managedFields"]);
        match cluster.dry_run_replace(resource, &whole).await {
            Err(error) if error.is_invalid() => Err(error),
            defaulted => Ok(defaulted.unwrap_or(whole)),
        }
    }

    async fn replace(
        &self,
        item: &Item,
        declared: &Declared,
        live: &Object,
        resource: &Resource,
        fields: &[String],
    ) -> Result<Change> {
        match check_replacement(self.context, self.rules, &item.source, live, fields).await {
            Err(WriteError::Refusal(Refusal(_, why))) => return Ok(refusal(item, &why)),
            Err(WriteError::Request(error)) => return Err(error),
            Ok(()) => {}
        }
        let why = format!("{} cannot be changed", fields.join(", "));
        let change = Change::new(Verb::Replace, item.id.clone()).because(why);
        let checked = self.context.target.check_create(resource, &declared.object);
        match checked.await {
            Ok(()) => Ok(change),
            Err(error) => self.failed(item, change, error),
        }
    }

    /// A refusal that the run itself may lift, or that is only about the dry run, leaves the change unchecked.
    fn failed(&self, item: &Item, change: Change, error: Error) -> Result<Change> {
        let (id, said) = (&item.id, error.to_string());
        let lifted = self.predictions.lifting(id, &said);
        let lifted = lifted.map(|rule| format!("{rule} comes first; until then, {said}"));
        let why = match &error {
            Error::Unreachable { .. } => return Err(error.into()),
            _ if error.is_not_found()
                && self.predictions.namespaces.contains(&id.namespace)
                && said.starts_with("namespaces ") =>
            {
                "its namespace comes first"
            }
            _ if self.predictions.is_redefined(&id.kind) => "its CRD changes first",
            _ if self.is_unknown(&item.source)
                || error.is_transient()
                || error.is_forbidden()
                || said.contains("does not support dry run") =>
            {
                &said
            }
            _ => match &lifted {
                Some(why) => why,
                None => return Ok(refusal(item, &said)),
            },
        };
        Ok(Change {
            unknown: Some(format!("not checked: {why}")),
            ..change
        })
    }

    fn mask(&self, change: &mut Change, item: &Item) {
        let redactor = item.redactor();
        for text in change.reason.iter_mut().chain(&mut change.unknown) {
            *text = redactor.redact(text);
        }
        let is_secret = item.source.is(&kinds::SECRET);
        for field in change.fields.iter_mut().filter(|_| !is_secret) {
            // An old value that overlaps the new one would no longer be found once that part is hidden.
            field.clean(&|it| redactor.redact(&self.predictions.secrets.hidden(it)));
        }
    }
}

fn owners(object: &Object) -> Vec<[&serde_json::Value; 2]> {
    let entries = object.managed_fields().iter();
    let mut all = Vec::from_iter(entries.map(|it| [&it["manager"], &it["fieldsV1"]]));
    all.sort_by_key(|it| it[0].as_str());
    all
}

fn refusal(item: &Item, why: &str) -> Change {
    Change::new(Verb::Refuse, item.id.clone()).because(why)
}

/// The change of a live object, without its fields.
fn described(item: &Item, live: &Object, takeover: Option<Takeover>) -> Change {
    let holder = live.label(COMPONENT_LABEL).map(str::to_owned);
    let owner = holder.or_else(|| windlass_engine::apply::other_owner(live));
    let from = owner.map(|it| format!("from {it}"));
    let drift = (item.need == Some(Need::Revert)).then(|| item.drift.clone());
    let (action, reason) = match takeover {
        Some(Takeover::Adopt) => (Verb::Adopt, from),
        Some(Takeover::Move) => (Verb::Move, from),
        None => (Verb::Change, drift),
    };
    Change {
        reason,
        ..Change::new(action, item.id.clone())
    }
}
