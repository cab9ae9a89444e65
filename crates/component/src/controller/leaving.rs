//! The teardown of a Component that is deleted or Removed.

use windlass_api::{Deletion, names::ORPHAN_ANNOTATION};
use windlass_engine::watch::Observer;

use crate::{
    Result,
    context::Context,
    delete::{self, ActivePlan, Cause, DeleteRequest, Policy},
    event::Event,
    progress::{Progress, Reason, some_of},
    reconcile::teardown::Teardown,
    store::{Record, User},
};

/// Plans it. Deleting a Component consents to the loss of its own objects, and of nothing else.
pub(super) async fn begin(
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
    Ok(Teardown::new(record, ActivePlan::new(plan)))
}

/// The status of a deleted Component whose record is all that still knows of the objects that `users` name.
pub(super) fn waiting_for(users: &[User]) -> Progress {
    let users = some_of(users.iter().map(|it| &it.id), 3);
    let message = format!(
        "waiting until {users} no longer uses its objects; to leave them, annotate it {ORPHAN_ANNOTATION}=true"
    );
    Progress::working(Reason::Deleting, message)
}

/// Lets a deleted record go, with its Secrets.
pub(super) async fn release(context: &Context, record: &Record) -> Result<()> {
    context.confirm().await?;
    let secrets = context.store.secrets_of_record(record.name()).await?;
    context.store.release(record).await?;
    context.store.release_assignments(record).await?;
    context.store.collect_garbage(&secrets, &[]).await
}

/// Forgets what was applied, so that it starts afresh if it is managed again.
pub(super) fn removed(record: &mut Record) -> Progress {
    record.status.inventory.clear();
    record.status.deletion = Deletion {
        claims: std::mem::take(&mut record.status.deletion.claims),
        ..Deletion::default()
    };
    Progress::resting(Reason::Removed, "its objects are removed")
}
