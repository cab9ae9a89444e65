//! The dry run of a set of objects: its writes, and the restarts and losses that follow from them.

use std::{collections::HashSet, sync::Arc};

use futures::future::try_join_all;
use windlass_api::{ComponentSpec, ServiceAccount, template::is_template};
use windlass_engine::{
    Object, kinds,
    kinds::RBAC,
    order::{Wave, backing, companion},
    watch::Observer,
};

use super::{
    Change, Preview, Verb, inputs,
    object::{DryRunResult, ObjectDryRun, UNCHECKED},
    predictions::{Predicted, Predictions, is_rule},
    restarts::{Restarts, may_change},
};
use crate::{
    Error, Result,
    apply::{Item, ObjectSet, Writes, rolling},
    context::Context,
    delete::data,
    event::Remark,
    progress::{Phase, Reason, some_of},
};

/// A set of objects, with the result of the dry run of each.
pub(crate) struct DryRun {
    set: ObjectSet,
    outcomes: Vec<DryRunResult>,
}

impl DryRun {
    /// Tries every write that is due, and notes what later components would read.
    pub async fn of(
        mut set: ObjectSet,
        context: &Context,
        observer: &Observer,
        spec: &ComponentSpec,
        predictions: &Predictions,
    ) -> Result<Self> {
        let mut acting = context.clone();
        if let Some(account) = &spec.service_account {
            acting.target = context.target.acting_as(&account.user());
        }
        let context = &acting;
        let (values, uncertainty) =
            inputs::values(observer, set.variables(spec), predictions).await?;
        set.prepare(context, values, Writes::NOTHING).await?;
        let kinds = set.observe(context, observer, Writes::NOTHING).await?;
        let is_unread = |it: &&Item| {
            it.status.reason == Reason::RequestFailed
                && !(it.is_denied && it.status.phase == Phase::Failed)
        };
        if let Some(item) = set.items.iter().find(is_unread) {
            return Err(Error::unreadable(&item.id, &item.status.message));
        }
        let dry_run = ObjectDryRun {
            context,
            rules: &set.rules,
            predictions,
        };
        let mut outcomes = Vec::from_iter(set.items.iter().map(|_| DryRunResult::default()));
        // The others are judged by whether the rules for them change.
        for are_rules in [true, false] {
            let chosen = set.items.iter_mut().zip(&mut outcomes);
            let tries = chosen.filter(|it| is_rule(&it.0.source) == are_rules).map(
                async |(item, outcome)| {
                    let served = kinds.of(&item.source).and_then(|it| it.as_ref().ok());
                    *outcome = dry_run.run(item, served).await?;
                    if let Some(uncertainty) =
                        uncertainty.as_ref().filter(|_| is_template(&item.source))
                    {
                        let bare = || Change::new(Verb::Change, item.id.clone());
                        let change = outcome.change.get_or_insert_with(bare);
                        (change.unknown, outcome.after) = (Some(uncertainty.clone()), None);
                    }
                    note(item, outcome, predictions);
                    Ok::<_, Error>(())
                },
            );
            try_join_all(tries).await?;
        }
        let dry_run = Self { set, outcomes };
        dry_run.note_outputs(predictions);
        Ok(dry_run)
    }

    pub fn uids(&self) -> HashSet<String> {
        self.set.uids()
    }

    /// What a backing object writes is unknown once anything that it reads differs.
    fn note_outputs(&self, predictions: &Predictions) {
        for at in self.set.order.links.upwards.iter().copied() {
            let (item, outcome) = (&self.set.items[at], &self.outcomes[at]);
            let verb = match &item.live {
                _ if item.is_denied || backing::of(&item.source).is_none() => continue,
                None => "created",
                Some(_) if !changed_inputs(item, outcome, predictions).is_empty() => "updated",
                Some(_) => continue,
            };
            let outputs = backing::outputs(&item.source);
            for id in outputs.into_iter().chain([item.id.clone()]) {
                predictions.note(id, Predicted::Unknown(format!("{} is {verb}", item.id)));
            }
        }
    }

    /// Reads together what [`Self::conclude`] needs from the cluster for each of these.
    pub async fn read_ahead(
        all: &[&Self],
        context: &Context,
        observer: &Observer,
        predictions: &Predictions,
    ) {
        let sets = Vec::from_iter(all.iter().map(|it| &it.set));
        inputs::read_ahead(context, observer, &sets, predictions).await;
    }

    /// Once every component has been tried: gives the changes in order, and adds what follows from them.
    pub async fn conclude(
        mut self,
        context: &Context,
        observer: &Observer,
        predictions: &Predictions,
        restarts: &mut Restarts,
        preview: &mut Preview,
    ) -> Result<Vec<Change>> {
        for (at, source, why) in
            inputs::rolls(context, observer, &mut self.set, predictions).await?
        {
            restarts.add(&self.set.items[at].source, may_change(&source, &why), false);
        }
        for (item, outcome) in self.set.items.iter().zip(&mut self.outcomes) {
            if let Some((account, change)) =
                self.set.rules.account.as_ref().zip(outcome.change.as_mut())
            {
                judge_denial(account, item, change, predictions);
            }
            let is_refused = outcome.change.as_ref().map(|it| it.action) == Some(Verb::Refuse);
            let live = item.live.as_ref().filter(|it| !it.is_terminating());
            if let Some(live) = live.filter(|_| !is_refused) {
                note_restart(item, live, outcome, restarts);
                let lost = loss(live, outcome).map(|it| Remark::new(live.id(), it));
                preview.volumes.extend(lost);
                let inputs = changed_inputs(item, outcome, predictions);
                let update =
                    (!inputs.is_empty()).then(|| Remark::new(live.id(), inputs.join("; ")));
                preview.updates.extend(update);
            }
        }
        let pairs = self.set.items.iter().zip(self.outcomes);
        let mut changes =
            Vec::from_iter(pairs.filter_map(|(item, it)| Some((turn(item), it.change?))));
        changes.sort_by_key(|it| it.0);
        Ok(changes.into_iter().map(|it| it.1).collect())
    }
}

/// What the server denies to the account is refused, unless the run itself may give it that right.
fn judge_denial(
    account: &ServiceAccount,
    item: &Item,
    change: &mut Change,
    predictions: &Predictions,
) {
    let Some(said) = change
        .unknown
        .as_deref()
        .and_then(|it| it.strip_prefix(UNCHECKED))
    else {
        return;
    };
    let is_denied = match item.is_denied {
        true => item.status.reason == Reason::ApplyFailed,
        false => said.contains(&format!("\"{}\" cannot ", account.user())),
    };
    if !is_denied {
        return;
    }
    let said = said.to_owned();
    match predictions.granting(&item.id.namespace) {
        Some(right) => {
            change.unknown = Some(format!(
                "{UNCHECKED}{right} comes first; until then, {said}"
            ));
        }
        None => *change = Change::new(Verb::Refuse, item.id.clone()).because(said),
    }
}

fn note(item: &Item, outcome: &DryRunResult, predictions: &Predictions) {
    if item.is_denied {
        return;
    }
    if item.id.kind.group == RBAC && outcome.change.is_some() {
        predictions.change_rights(item.id.clone());
    }
    if let Some((kind, _)) = kinds::defined_by(&item.source).filter(|_| outcome.change.is_some()) {
        predictions.redefine(kind);
    }
    if is_rule(&item.source) && outcome.change.is_some() {
        predictions.change_rule(item.id.clone());
    }
    if rolling::is_source(item) || companion::is_companion(&item.source) {
        let predicted = match (&outcome.after, &outcome.change) {
            (None, Some(_)) => {
                Predicted::Unknown("some of it is known only after apply".to_owned())
            }
            (after, _) => Predicted::Known {
                before: item.live.clone(),
                after: after.clone(),
            },
        };
        predictions.note(item.id.clone(), predicted);
    }
}

fn turn(item: &Item) -> (bool, i64, Wave) {
    let step = windlass_engine::order::step(&item.source);
    (!kinds::is_container(&item.id.kind), step, item.wave)
}

fn note_restart(item: &Item, live: &Object, outcome: &mut DryRunResult, restarts: &mut Restarts) {
    let Some(rollout) = &item.rollout else { return };
    let cause = rollout.cause.as_ref();
    let mut reasons = Vec::from_iter(cause.map(|it| it.replace(" changed", " changes")));
    if rollout.is_due && outcome.change.is_none() {
        let why = match rollout.cause {
            Some(_) => "its pod template is stamped, to restart it",
            None => "only Windlass's digests of its inputs change",
        };
        outcome.change = Some(Change::new(Verb::Change, item.id.clone()).because(why));
    }
    let Some(change) = &outcome.change else {
        return;
    };
    let fields = change.fields.iter();
    let in_template = fields.filter_map(|it| it.path.strip_prefix("spec.template."));
    match some_of(in_template.map(|it| it.trim_start_matches("spec.")), 3) {
        _ if change.action == Verb::Replace => reasons = vec!["it is replaced".to_owned()],
        fields if fields.is_empty() => {}
        fields => reasons.insert(0, format!("its pod template changes in {fields}")),
    }
    let after = outcome.after.as_deref().unwrap_or(live);
    let delay = match () {
        () if after.0["spec"]["paused"] == true => ", once it is no longer paused",
        () if after.text("/spec/updateStrategy/type") == "OnDelete" => ", as each pod is deleted",
        () => "",
    };
    let is_certain = delay.is_empty() && (outcome.after.is_some() || rollout.cause.is_some());
    if reasons.is_empty() && outcome.after.is_none() {
        reasons.push("some of it is known only after apply".to_owned());
    }
    for reason in reasons {
        restarts.add(live, reason + delay, is_certain);
    }
}

fn loss(live: &Arc<Object>, outcome: &DryRunResult) -> Option<&'static str> {
    let is_replaced = outcome.change.as_ref()?.action == Verb::Replace;
    let retention =
        |when: &str| live.0["spec"]["persistentVolumeClaimRetentionPolicy"][when] == "Delete";
    match () {
        () if is_replaced && (live.is(&kinds::CLAIM) || live.is(&kinds::VOLUME)) => {
            Some("it is replaced")
        }
        () if is_replaced && retention("whenDeleted") => {
            Some("it is replaced, and its claims go with it")
        }
        () if (outcome.after.as_ref()).is_some_and(|it| data::is_lost_by_scaling(live, it)) => {
            Some("it is scaled down, and the claims of those pods go with them")
        }
        () => None,
    }
}

/// What differs among the inputs of a backing object. Nothing, for any other.
fn changed_inputs(item: &Item, outcome: &DryRunResult, predictions: &Predictions) -> Vec<String> {
    let Some(domain) = backing::of(&item.source) else {
        return Vec::new();
    };
    let fields = outcome.change.iter().flat_map(|it| &it.fields);
    let in_spec = fields.filter_map(|it| it.path.strip_prefix("spec."));
    let mut inputs = Vec::from_iter(in_spec.map(str::to_owned));
    if outcome.after.is_none() && outcome.change.is_some() {
        inputs.push("values that are known only after apply".to_owned());
    }
    for id in domain.reads(&item.source) {
        match predictions.of(&id) {
            Some(Predicted::Unknown(why)) => inputs.push(may_change(&id, &why)),
            Some(known) if !known.changed_keys().is_empty() => inputs.push(format!(
                "{id} changes in {}",
                some_of(known.changed_keys(), 5)
            )),
            _ => {}
        }
    }
    inputs
}
