//! Chooses and does the operator's work on one Component: reconciling it, tearing it down, or nothing.

use windlass_api::{DeletionStatus, DriftMode, ManagementState, names::ORPHAN_ANNOTATION};
use windlass_engine::watch::{Observer, View};

use super::{preconditions::Preconditions, topology::TopologyCache};
use crate::{
    Result,
    apply::{Consent, Writes},
    context::Context,
    delete::{self, ActivePlan, Cause, DeleteRequest, Policy},
    event::Event,
    progress::{Progress, Reason, some_of},
    reconcile::{
        PruneTurn, Reconciler,
        prune::{have_changed, users_in},
        teardown::{Goal, Teardown},
    },
    store::{Record, User},
};

/// The operator's current work on one Component.
pub(super) enum Activity {
    /// Nothing is to be written, the status included.
    Absent,
    /// Only the status is written.
    Idle(Box<Record>, Progress),
    Reconciling(Box<Reconciler>),
    /// It goes once its dependents have.
    Queued(Box<Record>),
    Deleting(Box<Teardown>),
    /// It is deleted, and is planned again when one of these, which use its last objects, has changed.
    InUse(Box<Record>, Vec<User>),
}

impl Activity {
    /// Reads a Component from the server, and does what need be done only once.
    pub async fn load(
        context: &Context,
        name: &str,
        preconditions: &Preconditions,
    ) -> Result<Self> {
        let Some((mut record, malformed)) = context.store.get_even_if_malformed(name).await? else {
            return Ok(Self::Absent);
        };
        let idle = |record, progress| Ok(Self::Idle(Box::new(record), progress));
        // Only the watch can tell how it was deleted, so it must have seen that first.
        if record.is_terminating() && !preconditions.is_terminating {
            return Ok(Self::Absent);
        }
        record.is_abandoned |= preconditions.is_orphaning;
        if record.is_terminating() && record.is_orphan() {
            release(&context.for_record(&record), &record).await?;
            return Ok(Self::Absent);
        }
        let is_down = match &record.owner.blueprint {
            _ if preconditions.lease.version.is_some() => preconditions.lease.is_marked_down,
            // The mark may have been lost with the Lease.
            _ if record.was_going_down() => true,
            Some(blueprint) if !record.is_terminating() && !record.is_operand() => {
                context.store.is_marked_down(blueprint).await?
            }
            _ => false,
        };
        // A delegate heals its objects, and only `down` takes them away: its finalizer holds the record until then.
        if (is_down && !record.is_operand()) || crate::delegate::of(&record).is_some() {
            return Ok(Self::Absent);
        }
        if let Some(error) = malformed.or(record.lost.clone()) {
            return idle(record, Progress::failed(Reason::InvalidSpec, error));
        }
        // The watch reports the finalizer, and then the record is read again.
        if !record.is_operand() && context.store.add_finalizer(&mut record).await? {
            return Ok(Self::Absent);
        }
        let state = record.spec.management_state.unwrap_or_default();
        let is_leaving =
            record.is_terminating() || (state == ManagementState::Removed && !record.is_operand());
        if state == ManagementState::Unmanaged {
            let message = "it is Unmanaged, so its objects are neither repaired nor torn down";
            return idle(record, Progress::idle(Reason::Unmanaged, message));
        }
        if is_leaving && record.spec.is_suspended() {
            return idle(record, suspended("it is suspended, so its teardown waits"));
        }
        if is_leaving && !record.is_terminating() && record.was(Reason::Removed) {
            return Ok(Self::Absent);
        }
        if is_leaving {
            return Ok(Self::Queued(Box::new(record)));
        }
        match context.store.open_payload(&mut record).await {
            Err(error) if !error.is_transient() => {
                return idle(record, Progress::failed(Reason::InvalidSpec, error));
            }
            opened => opened?,
        }
        // An operand's objects have fixed names, and are its own whoever made them.
        let adopts = record.spec.origin.as_ref().is_some_and(|it| it.adopts);
        let consent = Consent {
            adopt: record.is_operand() || adopts,
            ..Consent::default()
        };
        Ok(match Reconciler::new(record, consent) {
            Ok(reconciler) => Self::Reconciling(Box::new(reconciler)),
            Err(invalid) => Self::Idle(Box::new(invalid.0), invalid.1),
        })
    }

    pub fn record(&mut self) -> Option<&mut Record> {
        match self {
            Self::Absent => None,
            Self::Idle(record, _) | Self::Queued(record) | Self::InUse(record, _) => Some(record),
            Self::Reconciling(reconciler) => Some(&mut reconciler.record),
            Self::Deleting(teardown) => Some(&mut teardown.record),
        }
    }

    /// Does all that can be done now, and gives what the status should say, if anything.
    pub async fn pass(
        &mut self,
        context: &Context,
        observer: &Observer,
        all: &View,
        topology_cache: &TopologyCache,
    ) -> Result<Option<Progress>> {
        loop {
            *self = match self {
                Self::Absent => return Ok(None),
                Self::Idle(_, progress) => return Ok(Some(progress.clone())),
                Self::Reconciling(reconciler) => {
                    let progress =
                        reconcile(reconciler, context, observer, all, topology_cache).await;
                    return Ok(Some(progress));
                }
                Self::Queued(record) => match topology_cache.teardown_after(all, record.name()) {
                    Some(waiting) => return Ok(Some(waiting)),
                    None => {
                        Self::Deleting(Box::new(plan_teardown(context, observer, record).await?))
                    }
                },
                Self::InUse(record, users) => match have_changed(users, observer).await? {
                    true => Self::Queued(record.clone()),
                    false => return Ok(Some(waiting_for(users))),
                },
                Self::Deleting(teardown) => {
                    match teardown.pass(context, observer, Goal::ObjectsGone).await {
                        progress if !progress.is_done() => return Ok(Some(progress)),
                        _ if teardown.record.is_terminating() => {
                            let users = users_in(&teardown.deletion.plan.keep_reasons());
                            if users.is_empty() {
                                release(context, &teardown.record).await?;
                                Self::Absent
                            } else {
                                Self::InUse(Box::new(teardown.record.clone()), users)
                            }
                        }
                        _ => {
                            let progress = removed(&mut teardown.record);
                            Self::Idle(Box::new(teardown.record.clone()), progress)
                        }
                    }
                }
            };
        }
    }
}

/// Repairs go ahead at once. Changes wait for the dependencies, which a settled Component therefore does not watch.
async fn reconcile(
    reconciler: &mut Reconciler,
    context: &Context,
    observer: &Observer,
    all: &View,
    topology_cache: &TopologyCache,
) -> Progress {
    let spec = &reconciler.record.spec;
    let is_suspended = spec.is_suspended();
    let mode = spec.drift.as_ref().and_then(|it| it.mode);
    let repairs = !is_suspended && mode != Some(DriftMode::Report);
    loop {
        let had_changes = reconciler.has_changes;
        let waiting = match had_changes {
            true if is_suspended => Some(suspended(
                "it is suspended, with changes that are not applied",
            )),
            true => topology_cache.changes_after(all, &reconciler.record),
            false => None,
        };
        let writes = Writes {
            changes: had_changes && waiting.is_none(),
            repairs,
            rolls: !is_suspended,
            tolerates_drift: !repairs,
        };
        let turn = match reconciler.has_to_prune() {
            true if is_suspended => {
                PruneTurn::After(suspended("it is suspended, with objects to prune"))
            }
            true => topology_cache.prune_turn(all, &reconciler.record),
            // It has nothing to prune, or only what is in use: then it must know of the others when that changes.
            false if reconciler.has_to_delete() && !is_suspended => PruneTurn::Now {
                unready: topology_cache.unready_beside(all, &reconciler.record),
            },
            false if reconciler.has_to_delete() => PruneTurn::Elsewhere,
            false => PruneTurn::Now { unready: None },
        };
        let progress = reconciler.pass(context, observer, writes, turn).await;
        match waiting {
            _ if reconciler.has_changes && !had_changes => {}
            Some(waiting)
                if reconciler.has_changes && progress.reason != Reason::NamespaceTerminating =>
            {
                return waiting.waking(progress.wake_at);
            }
            _ => return progress,
        }
    }
}

fn suspended(message: &str) -> Progress {
    Progress::idle(Reason::Suspended, message)
}

/// Deleting a Component consents to the loss of its own objects, and of nothing else.
async fn plan_teardown(
    context: &Context,
    observer: &Observer,
    record: &Record,
) -> Result<Teardown> {
    context.confirm().await?;
    let (owners, mut going) = (context.store.owners().await?, [record.clone()]);
    let request = DeleteRequest {
        going: &mut going,
        ..DeleteRequest::new(Cause::Deleted, Policy::default(), owners)
    };
    let plan = delete::plan(context, observer, request).await?;
    plan.hand_over(context, observer).await?;
    (plan.kept()).for_each(|remark| context.reporter.emit(Event::Kept(remark)));
    let [record] = going;
    Ok(Teardown::new(
        record,
        ActivePlan::new(plan, &context.reporter),
    ))
}

/// The status of a deleted Component whose record is all that still knows of the objects that `users` name.
fn waiting_for(users: &[User]) -> Progress {
    let users = some_of(users.iter().map(|it| &it.id), 3);
    let message = format!(
        "waiting until {users} no longer uses its objects; to leave them, annotate it {ORPHAN_ANNOTATION}=true"
    );
    Progress::working(Reason::Deleting, message)
}

/// Lets a deleted record go, with its Secrets.
async fn release(context: &Context, record: &Record) -> Result<()> {
    // Listed first, so that none is of a run that has begun since and has yet to store its records.
    let secrets = context.store.garbage_after(&record.owner).await?;
    context.confirm().await?;
    context.store.release(record).await?;
    context.store.release_assignments(record).await?;
    context.store.collect_garbage(&secrets, &[]).await
}

/// Forgets what was applied, so that it starts afresh if it is managed again.
fn removed(record: &mut Record) -> Progress {
    record.status.inventory.clear();
    record.forget_release(|_| true);
    record.status.deletion = DeletionStatus {
        claims: std::mem::take(&mut record.status.deletion.claims),
        ..DeletionStatus::default()
    };
    Progress::idle(Reason::Removed, "its objects are removed")
}
