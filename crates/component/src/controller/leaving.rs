//! The teardown of a Component that is deleted or Removed.

use std::sync::Arc;

use windlass_engine::{deletion::Readers, watch::Observer};

use crate::{
    Result,
    api::Deletion,
    clear::{Departure, Fates, Policy},
    context::Context,
    event::Event,
    progress::{Progress, Reason},
    store::Record,
    teardown::Teardown,
};

/// Judges it as `down --yes` would.
pub(super) async fn begin(
    context: &Context,
    observer: &Observer,
    record: &Record,
) -> Result<Teardown> {
    context.confirm().await?;
    let claims = context.store.claims().await?;
    let departure = Departure {
        going: std::slice::from_ref(record),
        staying: &[],
        claims: &claims,
    };
    departure.hand_over(context, observer).await?;
    let (going, look) = departure.look(context, observer).await?;
    let runs_hook = !departure.hooks_due(&going).is_empty();
    let fates = Fates::judge(
        &going,
        &claims,
        Policy {
            take_foreign: true,
            readers: Readers::Terminating,
            ..Policy::default()
        },
        look,
    );
    fates
        .kept()
        .for_each(|remark| context.reporter.emit(Event::Kept(remark)));
    Ok(Teardown::new(record.clone(), Arc::new(fates), runs_hook))
}

/// Lets a deleted record go, with its Secrets.
pub(super) async fn release(context: &Context, record: &Record) -> Result<()> {
    context.confirm().await?;
    let secrets = context.store.secrets_of_record(record.name()).await?;
    context.store.release(record).await?;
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
