//! The requests that bring one object to what is declared.

use std::sync::Arc;

use tokio::time::Instant;
use windlass_api::{
    Applied,
    names::{ADOPTED_ANNOTATION, COMPONENT_LABEL},
    policy,
};
use windlass_engine::{
    Object, Resource, backoff::SHORT, cluster::Precondition, kinds, order::backing,
};
use windlass_rollout::Marks;

use super::{
    Rules,
    decide::Need,
    declared::Declared,
    item::{Item, Setback},
    served::{Kinds, Served},
    shared, take,
};
use crate::{
    Error,
    context::Context,
    event::Action,
    progress::{Phase, Progress, Reason},
};

/// Why a write did not happen.
pub(super) enum Obstacle {
    Request(Error),
    Refusal(Reason, String),
}

impl<E: Into<Error>> From<E> for Obstacle {
    fn from(error: E) -> Self {
        Self::Request(error.into())
    }
}

struct Writer<'a> {
    context: &'a Context,
    served: &'a Served,
    rules: &'a Rules,
}

impl Item {
    /// Makes the write that `need` calls for. A failure is kept as a setback, with the time of the next try.
    pub async fn write(&mut self, context: &Context, kinds: &Kinds, rules: &Rules) {
        let need = self.need;
        let outcome = match kinds.of(&self.source) {
            Some(Ok(served)) => {
                self.send(&Writer {
                    context,
                    served,
                    rules,
                })
                .await
            }
            // Discovery has no watch, so a kind is asked for until it is there.
            _ => (context
                .cluster
                .resolve(&self.id.kind, self.source.version())
                .await)
                .map(drop)
                .map_err(Obstacle::from),
        };
        let mut backoff = self.setback.take().map(|it| it.backoff).unwrap_or_default();
        if let Err(obstacle) = outcome {
            let progress = self.explain(obstacle, rules);
            let next_try = match progress.phase {
                Phase::Working => backoff.failed(rules.retry_within.min(SHORT)),
                _ => Instant::now() + rules.retry_within.min(std::time::Duration::from_secs(3600)),
            };
            self.setback = Some(Setback {
                progress: progress.waking(next_try),
                backoff,
                need,
            });
        }
    }

    fn explain(&self, obstacle: Obstacle, rules: &Rules) -> Progress {
        let error = match obstacle {
            Obstacle::Refusal(reason, message) => return Progress::failed(reason, message),
            Obstacle::Request(error) => error,
        };
        let mut redactor = self
            .declared
            .as_ref()
            .map(|it| it.redactor.clone())
            .unwrap_or_default();
        self.live
            .iter()
            .for_each(|live| redactor.learn_secret(live));
        let message = redactor.redact(&error.to_string());
        match &error {
            Error::Cluster(windlass_engine::Error::NotServed { .. }) => {
                let advice =
                    backing::of(&self.source).map(|it| format!("; {}", it.without_controller()));
                Progress::working(Reason::KindNotServed, message + &advice.unwrap_or_default())
            }
            // On the way down, nothing is going to make a missing namespace.
            Error::Cluster(error)
                if rules.is_hook
                    && (error.is_not_found() || error.is_in_terminating_namespace()) =>
            {
                Progress::failed(Reason::ApplyFailed, message)
            }
            _ if error.is_transient() => {
                Progress::working(Reason::ApplyFailed, format!("trying again: {message}"))
            }
            _ => Progress::failed(Reason::ApplyFailed, message),
        }
    }

    async fn send(&mut self, writer: &Writer<'_>) -> Result<(), Obstacle> {
        let is_repair = self.is_repair();
        let action = match self.live.clone() {
            Some(live) => self.change(writer, live).await?,
            None => self.create(writer).await?,
        };
        // A namespace takes seconds to go, so making it again is never a tight loop.
        if is_repair && !(action == Some(Action::Created) && self.id.kind == kinds::NAMESPACE) {
            self.fight.repaired(Instant::now());
        }
        let rolled_for = self.roll.as_ref().and_then(|roll| roll.cause.clone());
        let report = |action, cause| {
            writer.context.reporter.wrote_because(
                &writer.rules.owner.name,
                action,
                self.id.clone(),
                cause,
            )
        };
        match action {
            Some(action) if is_repair && action != Action::Deleted => {
                report(Action::Repaired, Some(self.drift.clone()))
            }
            Some(action) if action != Action::Updated || rolled_for.is_none() => {
                report(action, None)
            }
            _ => {}
        }
        if rolled_for.is_some() && matches!(action, Some(Action::Updated | Action::Adopted)) {
            report(Action::Rolled, rolled_for);
        }
        Ok(())
    }

    async fn create(&mut self, writer: &Writer<'_>) -> Result<Option<Action>, Obstacle> {
        if let Some(rival) = &self.rival {
            take::check_absent(writer.context, &self.id, rival).await?;
        }
        let conflict = match self.apply(writer, Precondition::Absent, false).await {
            Err(Obstacle::Request(error)) if error.is_conflict() => error,
            created => return created.map(|_| Some(Action::Created)),
        };
        let (cluster, resource) = (&writer.context.cluster, &writer.served.resource);
        let live = Arc::new(
            cluster
                .get(resource, &self.id.namespace, &self.id.name)
                .await?
                .ok_or(conflict.clone())?,
        );
        let hands_off = live.is_terminating()
            || policy::is_ignored(&live)
            || policy::is_create_only(&self.source)
            || (writer.rules.is_hook && !writer.rules.owner.owns(&live));
        if hands_off {
            // The second time, its watch is only behind.
            let was_watched = std::mem::replace(&mut self.watched_alone, true);
            return if was_watched {
                Err(conflict.into())
            } else {
                Ok(None)
            };
        }
        self.live = Some(live.clone());
        if let Some(roll) = &mut self.roll {
            roll.marks = Marks::of(&live).or(&roll.marks);
        }
        self.is_autoscaled =
            self.declares_autoscaler || shared::has_autoscaler(cluster, &live).await?;
        let changed = self.change(writer, live).await;
        self.watched_alone |= matches!(changed, Err(Obstacle::Refusal(..)));
        if changed.is_err() && !self.watched_alone {
            self.live = None;
        }
        changed
    }

    async fn change(
        &mut self,
        writer: &Writer<'_>,
        live: Arc<Object>,
    ) -> Result<Option<Action>, Obstacle> {
        let was_adopted = live.annotation(ADOPTED_ANNOTATION).is_some();
        let (live, applied, action) = if take::is_ours(writer.rules, &live) {
            let live = self.claim_additions(writer, live).await?;
            let applied = self
                .apply(writer, Precondition::Same(&live), was_adopted)
                .await;
            (live, applied, Action::Updated)
        } else {
            self.rival = live.label(COMPONENT_LABEL).map(str::to_owned);
            let is_foreign = take::check(writer.context, writer.rules, &live).await?;
            let is_adopted =
                is_foreign && take::is_adopted(writer.rules, self.last.as_ref(), &live);
            let live = take::fields(
                writer.context,
                writer.rules,
                &writer.served.resource,
                &self.source,
                live,
            )
            .await?;
            // Stripped in a second apply, they would cost a second rollout.
            let live = self.claim_additions(writer, live).await?;
            let applied = self
                .apply(
                    writer,
                    Precondition::Unchanged(&live),
                    was_adopted || is_adopted,
                )
                .await;
            (live, applied, Action::Adopted)
        };
        match applied {
            Ok(written) => {
                Ok((written.resource_version() != live.resource_version()).then_some(action))
            }
            Err(Obstacle::Request(Error::Cluster(error))) => match error.immutable_fields() {
                Some(fields) => self.replace(writer, &live, &fields).await,
                None => Err(error.into()),
            },
            Err(obstacle) => Err(obstacle),
        }
    }

    /// In strict mode, makes what others have added ours, so that the next apply removes it.
    async fn claim_additions(
        &self,
        writer: &Writer<'_>,
        live: Arc<Object>,
    ) -> Result<Arc<Object>, Obstacle> {
        let declared = self.declared.as_ref().ok();
        let Some(patch) = declared.and_then(|it| it.shared.additions(&live).patch(&live)) else {
            return Ok(live);
        };
        let (cluster, resource) = (&writer.context.cluster, &writer.served.resource);
        Ok(Arc::new(cluster.patch(resource, &live, patch).await?))
    }

    /// What is sent: the declared object, with the live values of what others may change.
    pub fn outgoing(
        &self,
        declared: &Declared,
        resource: &Resource,
        precondition: &mut Precondition<'_>,
    ) -> Object {
        let mut object = declared.object.clone();
        object.set_namespace(resource.scope(&self.id.namespace));
        if let Precondition::Same(live) | Precondition::Unchanged(live) = *precondition
            && declared.shared.keep(live, &mut object, self.is_autoscaled)
        {
            // Or a value that has changed again since would be forced back.
            *precondition = Precondition::Unchanged(live);
        }
        object
    }

    async fn apply(
        &mut self,
        writer: &Writer<'_>,
        mut precondition: Precondition<'_>,
        is_adopted: bool,
    ) -> Result<Arc<Object>, Obstacle> {
        let declared = self
            .declared
            .as_ref()
            .map_err(|it| Obstacle::Refusal(it.reason, it.message.clone()))?;
        let (cluster, resource) = (&writer.context.cluster, &writer.served.resource);
        let mut object = self.outgoing(declared, resource, &mut precondition);
        if let Precondition::Same(live) | Precondition::Unchanged(live) = precondition {
            take::check_scaling(writer.rules, &object, live)
                .map_err(|why| Obstacle::Refusal(Reason::ApplyFailed, why))?;
        }
        if is_adopted {
            object.set_annotation(ADOPTED_ANNOTATION, "true");
        }
        self.roll
            .iter()
            .for_each(|roll| roll.marks.write(&mut object));
        let written = Arc::new(
            cluster
                .apply_as(writer.rules.manager(), resource, object, precondition)
                .await?,
        );
        if !writer.rules.owner.owns(&written) {
            let message = "the server dropped its owner label; look for a mutating webhook";
            return Err(Obstacle::Refusal(Reason::ApplyFailed, message.to_owned()));
        }
        if written.is(&kinds::CRD) {
            cluster.forget_kinds();
        }
        self.last = Some(Applied {
            uid: written.uid().to_owned(),
            declared: declared.digest.clone(),
            live: declared.digest_of_live(&written),
            replicas: declared.shared.replicas(
                &declared.object,
                if self.is_autoscaled {
                    &declared.object
                } else {
                    &written
                },
            ),
            stamp: Marks::of(&written).stamp().map(str::to_owned),
            adopted: is_adopted,
            ..Applied::intended(self.id.clone(), &resource.version)
        });
        self.rival = None;
        writer.served.view.offer(written.clone());
        Ok(written)
    }

    /// Deletes an object whose immutable fields differ, if that is allowed. The next round makes it again.
    async fn replace(
        &mut self,
        writer: &Writer<'_>,
        live: &Object,
        fields: &[String],
    ) -> Result<Option<Action>, Obstacle> {
        if let Err(advice) =
            take::check_replacement(writer.context, writer.rules, &self.source, live).await?
        {
            let message = format!("{} cannot be changed; {advice}", fields.join(", "));
            return Err(Obstacle::Refusal(Reason::ImmutableField, message));
        }
        let (cluster, resource) = (&writer.context.cluster, &writer.served.resource);
        if let Ok(declared) = &self.declared {
            cluster.check_create(resource, &declared.object).await?;
        }
        cluster.delete(resource, live).await?;
        (self.replaced, self.need) = (Some(live.uid().to_owned()), Some(Need::Await));
        Ok(Some(Action::Deleted))
    }
}
